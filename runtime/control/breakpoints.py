"""Breakpoints: `PROGRAM`, `TEST`, or `PROGRAM TEST` for a test on that program's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import acl
from acl.engine.outline import calls, within
from acl.engine.probe import Probe
from qsl.errors import suggestion
from runtime.control.jobs import TYPED


class Hit(NamedTuple):
    reason: str
    program: str | None  # in lower case: where expressions are to be evaluated


class Breakpoint:
    """It is hit when its program or skill starts, or when its test becomes true."""

    def __init__(self, text: str, module: acl.Module, robot: acl.Robot) -> None:
        self.text = text
        self._program: str | None = None
        self._test: Probe | None = None
        self._held = False
        nodes = list(acl.code(acl.read(text, TYPED)))
        parameters = _parameters(module, robot)
        known = list(parameters)
        if nodes and isinstance(name := nodes[0], acl.Symbol):
            if name.key in known:
                self._program = name.key
                del nodes[0]
            elif name.key not in module.visible(robot):
                raise acl.Error(f"there is no program {name.name}{suggestion(name.name, known)}", name.place)
        if len(nodes) > 1 or not (nodes or self._program):
            raise acl.Error("a breakpoint is a program, a test, or a program and a test")
        if nodes:
            assert nodes[0].place is not None
            names = parameters[self._program] if self._program else ()
            self._test = module.probe(nodes[0].place.text, robot, names, is_test=True)

    def replacing(self, earlier: Breakpoint | None) -> Breakpoint:
        """Take over from one with the same text, so that a test that has held is not hit again."""
        self._held = earlier is not None and earlier._held
        return self

    def forget(self) -> None:
        self._held = False
        if self._test:
            self._test.forget()

    def hit(self, run: acl.Run, time: float, readings: acl.Readings) -> Hit | None:
        """To be asked on each tick on which the run has made a step."""
        hit = Hit(f"the breakpoint {self.text}", self._program)
        started = (each for each in run.events if each.kind == "start" and each.subject != "cleanup")
        has_started = any(each.name.casefold() == self._program for each in started)
        if self._test is None:
            return hit if has_started else None
        running = run.outline()
        if has_started:
            self.forget()
        if self._program and not any(calls(each.form, self._program) for each in running):
            return None
        try:
            scope = within(running, self._program)
            holds = self._test.value(time, readings, run.variables, scope, if_missing=False)
        except acl.Error as error:
            holds = True
            hit = hit._replace(reason=f"{hit.reason}, which failed: {error.diagnostics[0].message}")
        held, self._held = self._held, bool(holds)
        return hit if holds and not held else None


def _parameters(module: acl.Module, robot: acl.Robot) -> dict[str, Sequence[str]]:
    """What a test may name, by activity. An action's arguments are worked out only after the test."""
    programs = {key: each for key, each in module.visible(robot).items() if each.kind == "program"}
    return {
        **{name.casefold(): () for name in robot.actions},
        **{name.casefold(): skill.parameters for name, skill in robot.skills.items()},
        **{key: [each.name for each in program.parameters] for key, program in programs.items()},
    }
