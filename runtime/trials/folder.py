"""A folder of trials: its settings, a recording of each trial that was kept, and a journal of all.

A trial is done once its line is in the journal. Its recording is complete before that, in a hidden folder,
and is moved out after; so a kill at any moment leaves nothing that `resumed` cannot finish or discard.
"""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, ClassVar

from acl.learn import read_model, write_model
from acl.learn.forward import Examiner, Finding, Performer
from qsl import Error, Trace
from runtime.recording import Header, Recorder, Tick, read_header, read_ticks
from runtime.trials.runner import trace_of


@dataclass(frozen=True)
class Settings:
    """All that decides what the trials are. Its version is also the journal's."""

    KIND: ClassVar[str] = "babbling"
    VERSION: ClassVar[int] = 1

    robot: str  # with any --set options
    seed: int
    performer: Performer
    ranges: dict[str, tuple[float, float]]
    design: str
    keep: str | None
    task: str | None  # its digest, if trials are kept or chosen by its formulas
    guards: str
    limit: float

    def differences(self, other: Settings) -> list[str]:
        """The program's file may have moved."""
        moved = replace(other, performer=replace(other.performer, file=self.performer.file))
        words = {
            "robot": "robot or --set",
            "performer": "program",
            "design": "choice of actions",
            "keep": "--keep",
            "task": "task file",
        }
        changed = (
            each.name for each in fields(self) if getattr(self, each.name) != getattr(moved, each.name)
        )
        return [words.get(name, name) for name in changed]


@dataclass(frozen=True)
class Entry:
    trial: int  # from 1
    action: Mapping[str, float]
    outcome: str
    kept: bool
    effects: Mapping[str, float]  # only where they decide later trials

    @property
    def finding(self) -> Finding:
        return Finding(self.action, self.effects)


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._settings = path / "babbling.json"
        self._journal = path / "trials.journal"

    def settings(self) -> Settings:
        if not self._settings.exists():
            raise Error(f"{self.path} is not a folder of acl babble: it has no {self._settings.name}")
        return read_model(self._settings, Settings)

    def recording(self, trial: int) -> Path:
        return self.path / f"trial-{trial:05}.csv"

    def entries(self) -> list[Entry]:
        """A last line that was cut short is no entry."""
        *lines, _ = self._journal.read_bytes().split(b"\n")
        return [self._entry(number, line) for number, line in enumerate(lines, 1)]

    def findings(self, examiner: Examiner) -> Iterator[Finding]:
        """One for each entry. Only a trial that succeeded and was kept has effects."""
        declared, tried = list(examiner.task.parameters), list(self.settings().ranges)
        if sorted(declared) != sorted(tried):
            raise Error(f"{self.path} varies {', '.join(tried)}, but the task has {', '.join(declared)}")
        for entry in self.entries():
            if entry.kept and entry.outcome == "success":
                yield examiner.examine(entry.action, self._trace(entry.trial))
            else:
                yield Finding(entry.action)

    @contextmanager
    def resumed(
        self, settings: Settings, to_disk: bool
    ) -> Iterator[Callable[[Entry, Header, list[Tick]], None]]:
        """Gives the function that adds a trial. With `to_disk`, each trial outlasts a power cut too."""
        if not self._settings.exists() and any(self.path.glob("trial-*.csv")):
            raise Error(f"{self.path} holds trials but no {self._settings.name}; choose another folder")
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lock").open("ab") as lock, self._journal.open("a+b") as journal:
            try:
                # Unlike flock's, this lock does not pass to forked workers, which may outlive a kill.
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise Error(f"another acl babble is writing to {self.path}") from None
            self._recover(journal, settings)
            yield partial(self._add, journal, to_disk)

    def _recover(self, journal: BinaryIO, settings: Settings) -> None:
        journal.seek(0)
        written = journal.read()
        done = written.count(b"\n")
        if done and (changed := self.settings().differences(settings)):
            raise Error(
                f"the trials in {self.path} were made with other settings ({', '.join(changed)}); "
                "give the same ones to go on, or choose another folder"
            )
        if self.recording(done + 1).exists() or (not done and any(self.path.glob("trial-*.csv"))):
            raise Error(f"{self._journal} lacks trials that {self.path} holds; choose another folder")
        journal.truncate(written.rfind(b"\n") + 1)
        if self._pending(done).exists():
            self._pending(done).rename(self.recording(done))
        self._pending(done + 1).unlink(missing_ok=True)
        write_model(self._settings, settings, overwrite=True)

    def _add(self, journal: BinaryIO, to_disk: bool, entry: Entry, header: Header, ticks: list[Tick]) -> None:
        if entry.kept:
            with Recorder(self._pending(entry.trial), header) as recorder:
                for tick in ticks:
                    recorder(tick)
            if to_disk:
                recorder.sync()
        journal.write(json.dumps(vars(entry), allow_nan=False).encode() + b"\n")
        journal.flush()
        if to_disk:
            os.fsync(journal)
        if entry.kept:
            self._pending(entry.trial).rename(self.recording(entry.trial))

    def _pending(self, trial: int) -> Path:
        # Apart from the rest, because a new recorder lists its folder, and this one may be huge.
        return self.path / ".pending" / self.recording(trial).name

    def _trace(self, trial: int) -> Trace:
        path = self._pending(trial) if self._pending(trial).exists() else self.recording(trial)
        header = read_header(path) if path.is_file() else None
        if header is None:
            raise Error(f"{path} is in the journal, but is missing or is no longer a recording")
        return trace_of(header, read_ticks(path, header), str(path))

    def _entry(self, number: int, line: bytes) -> Entry:
        try:
            entry = Entry(**json.loads(line))
            numbers = [*entry.action.values(), *entry.effects.values()]
            if entry.trial == number and all(isinstance(each, float) for each in numbers):
                return entry
        except (ValueError, TypeError, AttributeError):
            pass
        raise Error(f"{self._journal}:{number}: this is not the entry of trial {number}")
