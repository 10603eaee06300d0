"""The page of a recording. Which forms ran is found by running its programs again on its readings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qsl
from qsl import core
from qsl.errors import Error
from qsl.report import illustrated
from qsl.traces.columns import signals_read
from runtime.control.faults import ACTUAL
from runtime.control.jobs import Job, Script
from runtime.control.outlines import Outliner
from runtime.control.replay import Follower
from runtime.control.report import Report
from runtime.recording import Event, Header, Tick, read_header, read_ticks
from runtime.view.objects import scene_of
from runtime.view.page import page
from runtime.view.story import Story
from runtime.view.timeline import Bar

_TONES = {"success": "held", "cancelled": "unknown"}


def recording_page(path: str | Path, formulas: Sequence[qsl.Formula] = ()) -> tuple[str, list[str]]:
    """The HTML, and notes on what it lacks."""
    header = read_header(path)
    if header is None:
        raise Error(f"{path} is not a recording that acl made; qsl report draws any other log")
    notes: list[str] = []
    story, rerun, first = Story(header), _Rerun(header, notes), None
    for row, tick in enumerate(read_ticks(path, header, notes.append)):
        first = first or tick
        if forms := rerun.forms(row, tick):
            story.add_forms(forms)
        story.add(tick)
    if first is None:
        raise Error(f"{path} has no ticks")
    if not rerun.program:
        notes.append("no run starts in this recording, so it has no source to show")
    data: dict[str, Any] = {
        "chapter": story.chapter(),
        "focus": rerun.focus,
        "plotted": [],
        "bodies": [],
        "showsTruth": True,
    }
    verdicts = []
    if formulas:
        trace = _unfaulted(qsl.read_trace(path))
        verdicts = [illustrated(formula, trace) for formula in formulas]
        _add_violations(data, formulas, trace)
        data["bodies"], data["showsTruth"], left_out = scene_of(formulas, trace, header.truth)
        if left_out:
            names = ", ".join(left_out)
            notes.append(f"true and sensed poses have different frames, so the scene leaves out {names}")
    title = f"{rerun.program} in {Path(path).name}" if rerun.program else Path(path).name
    return page(title, data, rerun.ending, verdicts, notes), notes


class _Rerun:
    def __init__(self, header: Header, notes: list[str]) -> None:
        self.program = ""
        self.ending: tuple[str, str] | None = None
        self.focus: float | None = None  # the tick before a run first ended badly
        self._robot, self._notes = header.robot, notes
        self._outliner, self._script = Outliner(), Script()
        self._follower: Follower | None = None
        self._before: float | None = None

    def forms(self, row: int, tick: Tick) -> dict[str, Any] | None:
        for event in tick.events:
            if event["event"] == "run":
                self._start(event, tick.time)
            elif event["event"] == "reset":
                self._follower = None
            elif event["event"] == "end":
                self._end(event)
        follower, self._before = self._follower, tick.time
        run = follower.run if follower else None
        if follower and follower.follow(row, tick):
            self._follower = None
            # Nothing is lit, rather than what did not happen. A fault leaves a last tick with no readings.
            if follower.comparison.difference:
                run = None
                self._notes.append(
                    f"no forms are lit from {tick.time:g} s in {self.program}, which does not replay as it "
                    "was recorded; acl replay shows the difference"
                )
        told = self._outliner.changes(run, tick.time)
        if told and told["sources"]:  # a file that has only functions is the place of no form
            files = self._script.module.sources.items()
            told["sources"] |= {name: [name, text] for name, text in files if name.lower().endswith(".acl")}
        return told

    def _start(self, event: Event, time: float) -> None:
        self.program, self._follower = event["name"], None
        self.ending = "unknown", f"{self.program}: still running where the recording ends"
        try:
            self._script = Script.rebuild(event["sources"], self._robot, self._script, has_run=True)
            self._follower = Follower(Job.from_json(event, self._script).start(self._robot), event, time)
        except Error as error:
            self._notes.append(f"no forms are lit in {self.program}: {error.diagnostics[0].message}")

    def _end(self, event: Event) -> None:
        outcome = event["outcome"]
        report = Report(
            self.program or "the run", outcome, event["time"], event["reason"], values=event.get("values", ())
        )
        self.ending = _TONES.get(outcome, "failed"), report.in_words().splitlines()[0]
        if outcome != "success" and self.focus is None:
            self.focus = self._before


def _unfaulted(trace: qsl.Trace) -> qsl.Trace:
    """A requirement is about what the sensors would have read, had no fault been injected."""
    actual = {name.removeprefix(ACTUAL): name for name in trace if name.startswith(ACTUAL)}
    if not actual:
        return trace
    signals = {name: trace[actual.get(name, name)] for name in trace}
    return qsl.Trace(signals, time=trace.time, name=trace.name)


def _add_violations(data: dict[str, Any], formulas: Sequence[qsl.Formula], trace: qsl.Trace) -> None:
    bars, firsts = data["chapter"]["bars"], []
    assert trace.time is not None
    for formula in formulas:
        result = formula.check(trace)
        if result.holds is not False:
            continue
        violations = sorted(result.violations, key=lambda each: each.start)
        spans = [(each.start_time, each.end_time) for each in violations if each.start_time is not None]
        for start, end in spans or [(float(trace.time[-1]),) * 2]:
            bars.append(Bar("Formulas", formula.name, start, end, "failed", "violated"))
        blamed = violations[0].time if spans else None
        firsts.append(bars[-1].start if blamed is None else blamed)
        for signal in core.signals(result.bound.root):
            for name in signals_read(signal.channel, trace.names):
                data["plotted"] += [name, ACTUAL + name]
    data["focus"] = min(firsts, default=data["focus"])
