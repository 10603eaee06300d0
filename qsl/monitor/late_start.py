"""A verdict that is unknown only because signals began a moment apart is taken once all have a value.

The formula is monitored twice: as it stands, and restated so that it begins at that moment. The second
answer counts only if the first cannot be the opposite, and every signal came in time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from qsl import core
from qsl.core import skipping
from qsl.core.channels import Ragged
from qsl.core.timing import is_invariant
from qsl.core.vigilance import certainly, is_known, needs
from qsl.monitor.completions import completed
from qsl.monitor.engine import Program
from qsl.monitor.inputs import UNTIMED
from qsl.monitor.nodes import Reported, Started
from qsl.monitor.pacing import Pacer
from qsl.monitor.responses import conjuncts, restated
from qsl.traces.pace import LATE_START, REMEMBERED_SAMPLES, start_limit


class Programs(NamedTuple):
    verdict: Program
    has_started: Program
    is_only_late: Program  # before the start, no value is missing for another reason
    # Starting later moves the windows, and must not move them off a value that is missing after the start.
    # So the start must be to blame for the first value that the verdict misses.
    is_start_to_blame: Program  # unknown until then
    rates: dict[core.Node, Program]  # whether each has begun


class LateStart:
    """The programs that judge a formula from its late start. They are compiled when first needed."""

    def __init__(self, root: core.Formula, is_cropped: bool) -> None:
        self._root, self._is_cropped = root, is_cropped
        self._ahead = core.looking_ahead(root)
        self._per_entry = {node for node, variables in core.free_variables(root).items() if variables}
        self._awaited: dict[core.Node, list[core.Term]] = {}  # the signals and histories that each part needs
        self._come: dict[core.Node, core.Formula] = {}
        for node in core.walk(root):
            self._awaited[node] = self._awaited_by(node)
        self.awaited = self._awaited[root]
        self.signals = [str(node.channel) for node in self.awaited if isinstance(node, core.Signal)]
        self.has_warm_up = len(self.signals) < len(self.awaited)
        self._started = Started((self._ready(root),))

    def _awaited_by(self, node: core.Node) -> list[core.Term]:
        if isinstance(node, core.Age | core.Received):
            return []
        if isinstance(node, core.Frequency):
            return [] if node in self._per_entry else [node]
        below = [each for child in node.children for each in self._awaited[child]]
        if isinstance(node, core.Rate | core.Ago) and node in self._per_entry:
            # The formula waits for as much history of the list itself.
            listed = next(signal for signal in core.signals(node) if isinstance(signal.channel, Ragged))
            of_list = replace(node, term=listed)
            self._awaited[of_list] = self._awaited_by(of_list)
            below += [] if node in self._ahead else self._awaited[of_list]
        elif isinstance(node, core.Rate | core.Ago) or (
            isinstance(node, core.Signal) and node.default is None
        ):
            below.append(node)
        return list(dict.fromkeys(below))

    def _ready(self, node: core.Node) -> core.Formula:
        """All that the node reads has come."""
        parts = [each for each in self._awaited[node] if each not in self._ahead]
        return core.And(tuple(map(self._has_come, parts)))

    def _has_come(self, node: core.Term) -> core.Formula:
        if node not in self._come:
            if isinstance(node, core.Ago | core.Rate):
                self._come[node] = self._has_history(node)
            else:
                self._come[node] = (
                    core.Known(node) if isinstance(node, core.Frequency) else _is_set(Reported(node))
                )
        return self._come[node]

    def _has_history(self, node: core.Ago | core.Rate) -> core.Formula:
        span, ready = node.span, self._ready(node.term)
        long_ago = core.Window(span.length, None, span.in_steps)
        if isinstance(node, core.Ago):
            return core.Eventually(ready, long_ago, past=True)
        sampled = core.And((ready, _is_set(core.Received(node.term))))
        if span.in_steps:
            return core.Compare(">", core.Count(sampled, None), core.Scalar(span.length))
        return core.Eventually(core.And((sampled, core.Eventually(sampled, long_ago, past=True))), past=True)

    @cached_property
    def programs(self) -> Programs:
        started, late = self._started, dict[core.Node, Any]()
        early: dict[core.Node, Any] = {}  # before the start, only statistics pass over anything
        for node in core.walk(self._root):
            if isinstance(node, core.Over):
                late[node] = early[node] = self._leaving_out_gaps(node, late, early)
            else:
                late[node] = self._passing_over(node, late, early)
                early[node] = self._before_the_start(node, late, early)
        rates = [node for node in self.awaited if isinstance(node, core.Rate) and node not in self._ahead]
        return Programs(
            Program(restated(_from(started, late[self._root]), self._is_cropped), every_row=False),
            Program(started, every_row=True),
            Program(core.Always(core.Or((started, self._is_only_late())), past=True), every_row=True),
            Program(self._is_start_to_blame(late), every_row=True),
            {rate: Program(self._ready(rate), every_row=True) for rate in rates if not rate.span.in_steps},
        )

    def _is_start_to_blame(self, late: Mapping[core.Node, Any]) -> core.Formula:
        """The first value that the verdict misses comes before the start, or is known if it begins there."""
        needed = needs(self._root).items()
        missing = core.Or(tuple(core.And((test, core.Not(is_known(part)))) for part, test in needed))
        none_before = core.Next(core.Always(core.Not(missing), past=True), weak=True, past=True, in_edge=True)
        is_whole = core.And(tuple(core.Implies(test, is_known(late[part])) for part, test in needed))
        blame = core.If(core.Implies(self._started, is_whole), core.Scalar(1), core.Scalar(0))
        return _is_set(core.AtLast(core.And((missing, none_before)), blame))

    def allowances(
        self, limits: Mapping[str, int], delays: Mapping[core.Node, float]
    ) -> dict[core.Node, float]:
        """How long after the stream's start each part may begin, given the signals' limits."""
        allowed: dict[core.Node, float] = {}
        for node in self.awaited:
            if isinstance(node, core.Rate | core.Ago):
                below = max((allowed[each] for each in self._awaited[node.term]), default=LATE_START)
                allowed[node] = (
                    max(below, delays.get(node, 0)) if node.span.in_steps else below + node.span.length
                )
            elif isinstance(node, core.Frequency):
                allowed[node] = LATE_START + node.span.length
            elif isinstance(node, core.Signal):
                allowed[node] = limits[str(node.channel)]
        return allowed

    def _is_only_late(self) -> core.Formula:
        """No value is missing on this row for another reason: a NaN must not turn into a pass."""
        remembering = skipping.remembering(self._root)
        tests: list[core.Formula] = [completed(test, True) for test in skipping.entry_tests(self._root)]
        for node in core.walk(self._root):
            if node in self._per_entry:
                continue
            if isinstance(node, core.Over) and node.term not in self._ahead and node.term not in remembering:
                tests.append(core.Implies(self._ready(node.term), core.Known(node.term)))
            if isinstance(node, core.Withheld) and node not in self._ahead:
                tests.append(core.Implies(self._ready(node), core.Known(node)))
            if node in self._ahead or node in remembering:
                continue
            if isinstance(node, core.Signal) and (node in self.awaited or node.default is not None):
                tests.append(core.Implies(self._ready(node), core.Known(node)))
            elif isinstance(node, core.Rate | core.Ago):
                tests.append(core.Implies(self._ready(node.term), core.Known(node.term)))
            elif isinstance(node, core.Compare | core.Spatial | core.Quantified):
                tests.append(core.Implies(self._ready(node), is_known(node)))
        return core.And(tuple(tests))

    def _spliced(self, early: core.Formula, late: core.Formula) -> core.Formula:
        return core.Or((core.And((self._started, late)), core.And((core.Not(self._started), early))))

    def _before_the_start(
        self, node: core.Node, late: Mapping[core.Node, Any], early: Mapping[core.Node, Any]
    ) -> core.Node:
        if core.is_future(node):  # it sees rows on both sides of the start
            early = {part: self._spliced(early[part], late[part]) for part in node.children}
        return replace(node, **core.fields_with(node, early))

    def _passing_over(
        self, node: core.Node, late: Mapping[core.Node, Any], early: Mapping[core.Node, Any]
    ) -> core.Node:
        """The node with whatever it remembers from before the start taken to change nothing where unknown."""
        fields = core.fields_with(node, late)

        def passed(operand: core.Formula, neutral: bool) -> core.Formula:
            if not self._awaited[operand]:
                return core.And((late[operand],))
            return self._spliced(completed(early[operand], neutral), late[operand])

        match node:
            case core.Until(left, right, past=True):
                fields |= {"left": passed(left, True), "right": passed(right, False)}
            case core.Next(operand, past=True) | core.Eventually(operand, past=True):
                fields["operand"] = passed(operand, isinstance(node, core.Next) and node.weak)
            case core.Always(operand, past=True):
                fields["operand"] = passed(operand, True)
            case core.Count(formula) | core.AtLast(formula) if self._awaited[formula]:
                # Until the start it stays unknown, for a `rate` or an `ago` that looks back at it.
                has_no_gap = core.Always(is_known(early[formula]), past=True)
                fields["formula"] = passed(formula, False)
                term = replace(node, **fields)
                return core.If(core.Or((self._started, has_no_gap)), term, core.Scalar(math.nan))
        return replace(node, **fields)

    def _leaving_out_gaps(
        self, node: core.Over, late: Mapping[core.Node, Any], early: Mapping[core.Node, Any]
    ) -> core.Term:
        """What is unknown before the start is left out, and is unknown only on its own row."""
        started, term = self._started, node.term
        during, was_kept = (
            (late[node.during], early[node.during]) if node.during else [core.Constant(True)] * 2
        )
        was_known = core.And((certainly(was_kept), core.Known(early[term])))
        over = replace(
            node, term=core.If(started, late[term], early[term]), during=self._spliced(was_known, during)
        )
        return core.If(
            core.Or((started, was_known, certainly(core.Not(was_kept)))), over, core.Scalar(math.nan)
        )


def _is_set(flag: core.Term) -> core.Formula:
    return core.Compare("!=", flag, core.Scalar(0))


def _from(started: core.Formula, root: core.Formula) -> core.Formula:
    at_start = core.And((started, core.Next(core.Not(started), weak=True, past=True, in_edge=True)))
    parts: list[core.Formula] = []
    for part in conjuncts(root):
        if isinstance(part, core.Always) and is_invariant(part):
            parts += [core.Always(core.Implies(started, clause)) for clause in conjuncts(part.operand)]
        else:
            parts.append(core.Until(core.Not(started), core.And((at_start, part))))
    return core.And(tuple(parts))


class LateRun:
    """The second monitor of a stream that did not begin all at once. It is given each row after `strict`."""

    def __init__(self, rules: LateStart, strict: Pacer, start: Callable[[Program], Pacer]) -> None:
        programs = rules.programs
        self._rules, self._strict = rules, strict
        self._late, self._started = start(programs.verdict), start(programs.has_started)
        self._only_late, self._to_blame = start(programs.is_only_late), start(programs.is_start_to_blame)
        self._rates = {rate: start(program) for rate, program in programs.rates.items()}
        self._delays: dict[core.Node, float] = {}
        self._samples: dict[str, list[int]] = {name: [] for name in rules.signals}
        self._followed = set(rules.signals)  # those whose next samples may still bear on the rule
        self._has_started = self._was_missed = self.is_void = False
        self._is_allowed: bool | None = None
        self._was_open = True  # the first monitor, before this row

    def step(self, time: float | None, samples: Mapping[str, Any]) -> bool | None:
        verdict = self._late.step(time, samples)
        if self._is_allowed is None:
            self._follow_start(time, samples)
        if not self._was_missed and self._was_open:
            is_to_blame = self._to_blame.step(time, samples)
            self._was_missed = is_to_blame is not None
            self.is_void |= is_to_blame is False
            self._was_open = self._strict.is_open()
        if verdict is None or not self._is_allowed or self.is_void:
            return None
        if (self._was_open and not self._was_missed) or self._strict.could_be(not verdict):
            return None
        return verdict

    def end(self, now: int) -> None:
        self._late.end(now)

    def finish(self) -> bool | None:
        return self._late.finish() if self._has_started and self._came_in_time(start_limit) else None

    def _follow_start(self, time: float | None, samples: Mapping[str, Any]) -> None:
        now = self._strict.now()
        for name in [name for name in self._followed if samples.get(name) is not None]:
            self._samples[name].append(int(now) if now != UNTIMED else 0)
            if len(self._samples[name]) == REMEMBERED_SAMPLES:
                self._followed.remove(name)
        if not self._has_started:
            for rate, run in self._rates.items():
                if run.step(time, samples):
                    self._delays.setdefault(rate, now - self._strict.start)
            self._has_started = bool(self._started.step(time, samples))
            is_late_untimed = now == UNTIMED and not all(self._samples.values())
            self.is_void = self._only_late.step(time, samples) is False or is_late_untimed
        if self._has_started and self._came_in_time(_least_limit):
            self._is_allowed = True
        elif self._has_started and not self._followed:
            self.is_void = True

    def _came_in_time(self, limit_of: Callable[[list[int]], int]) -> bool:
        start = self._strict.start
        limits = {name: limit_of(times) for name, times in self._samples.items()}
        allowed = self._rules.allowances(limits, self._delays)
        signals_did = all(times and times[0] - start <= limits[name] for name, times in self._samples.items())
        return signals_did and all(delay <= allowed[rate] for rate, delay in self._delays.items())


def _least_limit(times: list[int]) -> int:
    """What `start_limit` will be at the least, whatever samples follow these."""
    return start_limit(times) if len(times) == REMEMBERED_SAMPLES else LATE_START
