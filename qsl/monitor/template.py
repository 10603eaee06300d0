"""A bound formula, compiled once into functions of which each monitor gets its own copy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from qsl import core
from qsl.core.channels import Column
from qsl.core.gaps import Gap
from qsl.errors import Error
from qsl.monitor.derived import Derived
from qsl.monitor.engine import Program, Step
from qsl.monitor.explaining import Explainer
from qsl.monitor.late_start import LateRun, LateStart
from qsl.monitor.lists.rewriting import with_one_signal_an_array
from qsl.monitor.nodes import Tallied
from qsl.monitor.pacing import Pacer
from qsl.monitor.responses import restated
from qsl.monitor.silence import Stale


class Template:
    """Makes fresh monitors cheaply. Their samples are flat, and keyed by the names that were bound.

    With `every_row`, a step gives the formula's value on that row, and not the verdict on the trace.
    """

    def __init__(self, bound: core.Bound, *, every_row: bool = False) -> None:
        self.bound, self.every_row = bound, every_row
        for word, offset in (("from", bound.start), ("to", bound.end)):
            if offset is not None and offset < 0:
                raise Error(f"a stream's end is not known beforehand, so `{word}` cannot count back from it")
        if bound.end is not None and (bound.start or 0) > bound.end:
            raise Error("`from` is later than `to`, which leaves nothing of the stream")
        for node in core.walk(bound.root):
            if isinstance(node, core.AtEnd):
                raise Error(
                    f"the metric {node.name} has no value until a log ends; "
                    "for its value so far, define it with signal",
                    node.place,
                )
        root, is_cropped = core.Sharing()(with_one_signal_an_array(bound.root)), bool(bound.start)
        self._root = root
        self.program = Program(root if every_row else restated(root, is_cropped), every_row)
        self.has_events = any(type(node) is core.Received for node in core.walk(root))
        self.kinds = self.program.kinds
        self.derived = [signal.channel for signal in core.signals(root) if type(signal.channel) is not Column]
        self.late_start = None if every_row else LateStart(root, is_cropped)
        if self.late_start and self.late_start.has_warm_up:
            _ = self.late_start.programs  # every run needs them, and a control loop has no time to compile

    def start(self, explains: bool = False) -> Run:
        """A monitor that `explains` takes longer over each step, and has a `gap`."""
        return Run(self, explains)

    @cached_property
    def tally(self) -> Program | None:
        """It finds how long the formula holds, or the operand of its `always`."""
        root = self._root
        try:
            program = Program(
                Tallied(root.operand if isinstance(root, core.Always) else root), every_row=False
            )
            _ = program.shifts
        except Error:  # the formula can be followed from the first row, but not from every one
            return None
        return program

    def __reduce__(self) -> tuple[Callable[..., Template], tuple[core.Bound]]:
        return partial(Template, every_row=self.every_row), (self.bound,)


class Run:
    """One monitor. `step` and `finish` are as in Monitor; `values` gives what each signal now holds."""

    def __init__(self, template: Template, explains: bool) -> None:
        self._template = template
        self._origin: int | None = None  # if the stream began before its first row
        self._strict = self._pacer(template.program)
        self._derived = Derived(template.bound.root) if template.derived else None
        self._late_start = template.late_start  # until the first row has shown whether it is needed
        self._late: LateRun | None = None
        self._late_verdict: bool | None = None
        self.step: Step = self._step  # it gives way to a shorter path once there is one
        self.values = self._strict.values
        self._tally = self._pacer(template.tally) if explains and template.tally else None
        awaited = template.late_start.signals if template.late_start else ()
        self._explainer = Explainer(self._strict, self._tally, awaited) if explains else None

    def reach(self, time: float) -> bool | None:
        now = round(time * 1e6)
        if not self._strict.has_origin:
            self._origin = now
            if self._tally:
                self._tally.reach(now)
        verdict = self._strict.reach(now)
        return self._late_verdict if verdict is None else verdict

    def end(self, time: float) -> None:
        self.reach(time)
        self._strict.end(round(time * 1e6))
        if self._late:
            self._late.end(round(time * 1e6))
        if self._explainer:
            self._explainer.end(round(time * 1e6))

    def finish(self) -> bool | None:
        for error in self._derived.never_found.values() if self._derived else ():
            raise error  # an entry that was never there may be misspelt
        verdict = self._strict.finish()
        if verdict is None and self._late:
            return self._late.finish()
        return self._late_verdict if verdict is None else verdict

    @property
    def stale(self) -> Stale | None:
        """The first signal to have been silent for too long."""
        return self._strict.stale

    def gap(self) -> Gap | None:
        """What leaves the verdict unknown, if `finish` gives None and the monitor `explains`."""
        return self._explainer.gap() if self._explainer else None

    def _pacer(self, program: Program) -> Pacer:
        bound = self._template.bound
        pacer = Pacer(program, bound.start, bound.end, self._template.has_events)
        if self._origin is not None:
            pacer.reach(self._origin)
        return pacer

    def _step(self, time: float | None, samples: Mapping[str, Any]) -> bool | None:
        if self._derived:
            samples = self._derived.added_to(samples, time)
        verdict = self._strict.step(time, samples)
        if self._explainer and verdict is None and self._late_verdict is None:
            self._explainer.step(time, samples)
        if self._late_start:
            rules, self._late_start = self._late_start, None
            is_late = self._origin is not None and self._strict.now() > self._origin
            if is_late or rules.has_warm_up or any(samples.get(name) is None for name in rules.signals):
                self._late = LateRun(rules, self._strict, self._pacer)
        if self._late:
            if verdict is None:
                self._late_verdict = self._late.step(time, samples)
            if verdict is not None or self._late_verdict is not None or self._late.is_void:
                self._late = None
        elif self._late_verdict is None and not (self._derived or self._explainer):
            self.step = self._strict.step
        return self._late_verdict if verdict is None else verdict
