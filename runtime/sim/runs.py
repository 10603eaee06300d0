"""A run on a simulator, with its coast, and a formula's result on it. Tests and searches share this."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import acl
from qsl import Error, Trace, core
from qsl.checker import Result
from qsl.traces import Names
from runtime.control.faults import ACTUAL, INJECTED, Faulty, unfaulted
from runtime.control.jobs import Job
from runtime.control.loop import Loop
from runtime.control.setup import Setup
from runtime.drivers.faults import SKILL_FAULTS, Fault
from runtime.guards import Guards
from runtime.recording import Header, Table, Tick
from runtime.sim import coasting

LONGEST_COAST = 30.0  # seconds
_LEAST_STILLNESS = 100  # ticks, since a command may take a while to show
_STUCK = 10_000  # ticks at one time, after which the time limit would never come
_NUDGE = 1e-3  # the share of a command that upsets only what is balanced on an edge


class Judgement(NamedTuple):
    result: Result
    coast: float = 0.0  # the seconds after the program's end that the result covers
    is_excused: bool = False  # it fails in the coast, but only by the plant's own dynamics


class _Alone(NamedTuple):
    table: Table
    has_broken: bool  # the simulator raised


class SimulatedRun:
    """Making one runs it. With `coast` given, it goes on for just so many seconds, and they all count.

    The `constants` join the true state, unless a signal has their name.
    """

    def __init__(
        self,
        setup: Setup,
        job: Job,
        run: acl.Run,
        coast: float | None = None,
        guards: Guards | None = None,
        constants: Mapping[str, float] = {},
    ) -> None:
        self._setup, self._is_coast_given = setup, coast is not None
        self.header = Header.of(setup.driver)
        ticks: list[Tick] = []
        with setup.loop(guards) as loop:
            loop.sinks.append(ticks.append)
            loop.start(job, run)
            while loop.current:
                loop.tick()
                if len(ticks) > _STUCK and ticks[-1].time == ticks[-_STUCK].time:
                    raise Error(f"the simulator's time stands still at {ticks[-1].time:g} s")
            assert loop.report is not None
            if not ticks:
                raise Error(f"the simulator ended before its first tick: {loop.report.reason}")
            self.report, self._end, self.ticks = loop.report, len(ticks) - 1, ticks[:]
            self.ran_out = self.report.reason == setup.driver.ran_out  # the simulator ended the episode
            if not (self.timed_out or self.ran_out):
                self._coast(loop, coast)
        if constants:
            signals = Names([*self.header.robot.sensors, *ticks[0].truth])
            added = {name: value for name, value in constants.items() if not signals.find(name)}
            ticks = [tick._replace(truth={**tick.truth, **added}) for tick in ticks]
        self.ticks, self.coast_ticks = ticks[: self._end + 1], ticks[self._end + 1 :]

    def _coast(self, loop: Loop, seconds: float | None) -> None:
        if seconds is not None:
            loop.idle(round(seconds / self.header.period))
            return
        try:
            _come_to_rest(loop)
        except Exception as error:
            # With nothing to control it, an unstable plant may leave the range of its model.
            rows = loop.ticks + math.ceil(LONGEST_COAST / self.header.period)
            if not isinstance(error, OverflowError) and not self._run_alone(rows, self._nudge()).has_broken:
                raise

    @property
    def timed_out(self) -> bool:
        """Whether it was the time limit that cancelled the program."""
        report, limit = self.report, self._setup.limit or math.inf
        is_cancelled = report.outcome == "cancelled" and not report.reason.startswith(INJECTED)
        return is_cancelled and report.time >= limit - self.header.period

    def has_suffered(self, fault: Fault) -> bool:
        """Whether one of its faults acted while the program ran."""
        driver = self._setup.driver
        if fault.kind in SKILL_FAULTS:
            return isinstance(driver, Faulty) and driver.has_met_a_goal(fault)
        return fault.at <= self.report.time

    @cached_property
    def columns(self) -> dict[str, Any]:
        """The true signals, up to the program's end."""
        return {name: column[: len(self.ticks)] for name, column in self._table.columns.items()}

    @cached_property
    def _table(self) -> Table:
        return true_table(self.header, [*self.ticks, *self.coast_ticks])

    def judge(self, check: Callable[[Trace], Result]) -> Judgement:
        """The coast can turn any result into a failure, and changes none otherwise."""
        own = check(self._own_trace)
        if own.holds is False or not self.coast_ticks:
            return Judgement(own)
        moving = set(filter(self._moves_in_the_coast, coasting.signals_read(own.bound.root) & self._plant))
        if not (moving or self._is_coast_given):
            return Judgement(own)
        whole = check(self._trace())
        counted = whole if self._is_coast_given else self._counted(whole, moving, check)
        coast = round(len(self.coast_ticks) * self.header.period, 6)
        has_failed = whole.holds is False and counted.holds is False
        if has_failed and (self._is_coast_given or not self._fails_standing_still(check)):
            return Judgement(whole, coast)
        if counted.holds and own.holds and counted.doubts == own.doubts:
            return Judgement(counted, coast, whole.holds is False)  # for its margins
        return Judgement(own, 0.0, whole.holds is False)

    def _moves_in_the_coast(self, signal: str) -> bool:
        column = self._table.columns[signal]
        return bool(column != coasting.held(column, self._end))

    def _counted(self, whole: Result, moving: set[str], check: Callable[[Trace], Result]) -> Result:
        """The result when signals that need the program keep only their momentum."""
        alone = self._left_alone
        controlled = coasting.controlled_signals(check(self._trace(alone)), self._plant)
        if whole.holds is False and (nudge := self._nudge()):
            nudged = self._signals_alone(nudge)
            if upset := coasting.controlled_signals(check(self._trace(nudged)), self._plant) - controlled:
                alone, controlled = nudged, controlled | upset
        if controlled.isdisjoint(moving):
            return whole
        affected = {name: self._table.columns[name] for name in {*self._affected(), *controlled}}
        return check(self._trace(coasting.by_momentum(affected, alone, controlled, self._end)))

    def _fails_standing_still(self, check: Callable[[Trace], Result]) -> bool:
        """Whether it fails anyway, by what goes on regardless: the time, a passer-by, an idle drain."""
        columns = self._table.columns
        if self._has_driven:
            alone = self._left_alone
            still = {name: coasting.drifting(columns[name], alone[name], self._end) for name in self._plant}
        else:
            still = {name: coasting.held(columns[name], self._end) for name in self._plant}
        return check(self._trace(still)).holds is False

    def _affected(self) -> Iterator[str]:
        """The plant's signals that depend on the program. If it never drove, any of them may."""
        for name in self._plant:
            if not self._has_driven or self._table.columns[name] != self._left_alone[name]:
                yield name

    @cached_property
    def _has_driven(self) -> bool:
        commands = (command for tick in self.ticks for command in tick.commands.values())
        return any(each.goal or not each.arguments or any(each.arguments) for each in commands)

    def _nudge(self) -> acl.Commands:
        """A small share of the first command that has a size."""
        for tick in self.ticks:
            for actuator, command in tick.commands.items():
                numbers = [each for each in command.arguments if not isinstance(each, str)]
                if not command.goal and any(numbers) and len(numbers) == len(command.arguments):
                    return {actuator: acl.Command(command.action, tuple(_NUDGE * each for each in numbers))}
        return {}

    @cached_property
    def _plant(self) -> frozenset[str]:
        """The signals that are the simulator's, and not the program's."""
        return frozenset([*self.header.robot.sensors, *self.ticks[0].truth])

    @cached_property
    def _own_trace(self) -> Trace:
        return Trace(self.columns, self._table.time[: len(self.ticks)], name="the run")

    @cached_property
    def _left_alone(self) -> dict[str, Any]:
        return self._signals_alone({})

    def _signals_alone(self, nudge: acl.Commands) -> dict[str, Any]:
        """The plant's signals in the same scene, for as many rows, when no program runs."""
        rows = len(self._table)
        table = self._run_alone(rows, nudge).table
        if not len(table) and nudge:  # which the simulator refused
            return self._left_alone
        alone = {name: coasting.held(column, len(table) - 1, rows) for name, column in table.columns.items()}
        return {name: alone.get(name.removeprefix(ACTUAL), self._table.columns[name]) for name in self._plant}

    def _run_alone(self, rows: int, nudge: acl.Commands) -> _Alone:
        table = Table(self.header)
        try:
            with replace(self._setup, faults=()).loop() as loop:
                loop.sinks.append(table)
                if nudge:
                    loop.driver.read(0.0)
                    loop.driver.write(nudge)
                while len(table) < rows and loop.tick() and not loop.driver.is_at_rest():
                    pass
        except Exception:  # what it did until then will do
            return _Alone(table, has_broken=True)
        return _Alone(table, has_broken=False)

    def _trace(self, changed: Mapping[str, Any] = {}) -> Trace:
        return Trace({**self._table.columns, **changed}, self._table.time, name="the run")


def coast_note(duration: float) -> str:
    return f"this comes in the coast, after the program's end at {duration:g} s; a coast of 0 leaves that out"


def sees_only_the_start(formula: core.Formula) -> bool:
    """As `speed < 1` does. A metric is of the whole run."""
    return not any(core.is_future(node) or isinstance(node, core.AtEnd) for node in core.walk(formula))


def true_table(header: Header, ticks: Sequence[Tick]) -> Table:
    """With what each sensor would have read without its fault."""
    table = Table(header)
    for tick in ticks:
        table(unfaulted(tick))
    return table


def run_command(
    file: str,
    program: str,
    arguments: Mapping[str, Any],
    setup: Setup,
    coast: float,
    more: Sequence[str] = (),
) -> str:
    """The `acl run` that repeats a run."""
    words = ["acl", "run", file, program]
    for name, value in arguments.items():
        words += ["--arg", f"{name}={_spelt(value)}"]
    words += [*more, *setup.command_line()]
    return shlex.join([*words, "--coast", _spelt(coast)] if coast else words)


def _spelt(value: Any) -> str:
    """The reverse of `acl.literal`."""
    if isinstance(value, str):
        return value if acl.literal(value) == value else json.dumps(value, ensure_ascii=False)
    return str(value).lower().removesuffix(".0")


def _come_to_rest(loop: Loop) -> None:
    period = loop.driver.period
    table, second = Table(loop.driver), math.ceil(1 / period)
    stillness = max(second, _LEAST_STILLNESS)
    table(loop.latest)
    loop.sinks.append(table)
    for count in range(1, math.ceil(LONGEST_COAST / period) + 1):
        # The state that the simulator speaks of is the one that the next tick records.
        is_at_rest = loop.driver.is_at_rest()
        if loop.tick() is None or is_at_rest:
            return
        is_due = is_at_rest is None and count >= stillness and count % second == 0
        if is_due and coasting.is_still(table.columns, stillness):
            return
