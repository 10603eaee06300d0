"""What to run, in a form that can be recorded or sent to the daemon and built again there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import acl
from acl import Read
from qsl.errors import Place, Source
from runtime.recording import Defined

TYPED = "<repl>"

# Files by name. The first is the one that was asked for, and the rest are those that it loads.
Sources: TypeAlias = Mapping[str, str]


@dataclass(frozen=True)
class Script:
    """Definitions, and the texts that they came from in the order given."""

    module: acl.Module = field(default_factory=lambda: acl.parse(""))
    steps: tuple[Sources, ...] = ()

    @staticmethod
    def load(path: str | Path) -> Script:
        module = acl.load(path)
        return Script(module, (dict(module.sources),))

    @staticmethod
    def rebuild(
        steps: Sequence[Sources], robot: acl.Robot, earlier: Script | None = None, *, has_run: bool = False
    ) -> Script:
        """The script that had these `steps`, going on from `earlier` if it can. It reads no file."""
        script = Script(replace(acl.parse(""), has_run=has_run))
        if earlier and earlier.steps and earlier.steps == tuple(steps[: len(earlier.steps)]):
            script = earlier
        for sources in steps[len(script.steps) :]:
            name, text = next(iter(sources.items()))
            script = script.extended(text, robot, name, acl.reader(sources))
        return script

    def extended(self, text: str, robot: acl.Robot, name: str = TYPED, read: Read = Source.read) -> Script:
        """With these definitions and loads in place of any of the same names."""
        sources = {name: text}

        def remember(path: str, place: Place | None = None) -> Source:
            source = read(path, place)
            sources[source.name] = source.text
            return source

        base = self.module if self.steps else replace(self.module, name=name)
        return Script(base.extended(text, robot, name, read=remember), (*self.steps, sources))


@dataclass(frozen=True)
class Job:
    """A program of a script (by default its only one, or `main`), or else a form."""

    script: Script
    program: str | None = None
    arguments: Mapping[str, float | str | bool] = field(default_factory=dict)
    form: str | None = None
    activity: str | None = None  # what to record as the activity, in place of the program's own account
    cleanup_limit: float = acl.CLEANUP_LIMIT
    defined: Defined | None = None  # by the whole script, where it has been cut down to what is needed

    def start(self, robot: acl.Robot) -> acl.Run:
        module = self.script.module
        if self.form is not None:
            return module.start_form(self.form, robot, cleanup_limit=self.cleanup_limit)
        return module.start(self.program, robot, dict(self.arguments), cleanup_limit=self.cleanup_limit)

    def names(self, robot: acl.Robot) -> Defined:
        return self.defined or Defined.by(robot, self.script.module)

    def to_json(self) -> dict[str, Any]:
        return {
            "program": self.program,
            "arguments": dict(self.arguments),
            "form": self.form,
            "cleanup_limit": self.cleanup_limit,
            "sources": list(self.script.steps),
        }

    @staticmethod
    def from_json(stored: Mapping[str, Any], script: Script) -> Job:
        program, arguments = stored["program"], stored["arguments"]
        return Job(script, program, arguments, stored["form"], cleanup_limit=stored["cleanup_limit"])
