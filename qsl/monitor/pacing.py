"""Takes the rows that an engine cannot take by itself: the first ones, and any after a pause or a silence.

Whether a stream's first intervals are steady is known only after five of them. Until then it is evaluated
both ways, and a verdict is given if the two agree.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from itertools import pairwise
from typing import Any

from qsl.errors import Error
from qsl.monitor.circuit import Circuit
from qsl.monitor.course import Course
from qsl.monitor.engine import Caller, Program
from qsl.monitor.gates import SETTLED, Gate
from qsl.monitor.inputs import UNTIMED, Samples
from qsl.monitor.silence import Silence, Stale
from qsl.traces.pace import FAST, JITTER, RUN, SHORTEST_SILENCE, are_steady

_SLOW = SHORTEST_SILENCE // 4
_LONGEST_DOUBT = 2_000_000  # for which `reach` waits to see whether a stream's first rows come steadily


class Pacer:
    """One monitor of a program. `start` and `end` are the microseconds of `from` and `to`.

    If the formula `has_events`, no interval is steady, since a message lasts only an instant.
    """

    def __init__(
        self, program: Program, start: int | None, end: int | None, has_events: bool = False
    ) -> None:
        self.program, self._has_events = program, has_events
        self._crop = start or 0, math.inf if end is None else end
        self.origin = self.start = self._end = math.inf  # instants, known once the stream has begun
        self._row, self._last = -1, -math.inf
        self._times: deque[int] = deque(maxlen=RUN + 1)  # of the latest rows, each once
        self._silences = [Silence(signal.stale_after) for signal in program.signals]
        taken = [silence.taken for silence in self._silences]
        self._engine = program.start(
            Caller(self._detour, self._fail, self._horizon_after, self._times, taken)
        )
        self._course = Course(program, self._engine)
        self._uneven: Course | None = None  # the evaluation in which the first intervals are pauses
        self.has_origin = self._is_admitting = self._has_begun = False
        self._is_paused = False  # `reach` has taken the time since the last row for a pause
        self._shortest = 0.0  # of the intervals that the engine takes by itself
        self.stale: Stale | None = None  # the first that can bear on the verdict
        self.gone_stale: dict[str, None] = {}  # the names of all those
        self._failure: Error | None = None
        self.step, self.values = self._engine.step, self._engine.values

    def finish(self) -> bool | None:
        if self._failure:
            raise self._failure.with_traceback(None)
        if not self.has_origin:
            raise Error("the monitor has had no rows, and an empty trace has no verdict")
        if not self._has_begun:
            raise Error(
                f"the stream has ended before `from`, which is {self._crop[0] / 1e6:g} s after its start"
            )
        return self._course_so_far().finish()

    def reach(self, now: int) -> bool | None:
        """No row has come before this instant. Before the first row, it is the stream's start."""
        if self._failure:
            raise self._failure.with_traceback(None)
        if not self.has_origin:
            self._begin(now)
        awaits_a_row = self.program.held_steps and self.now() < self.start
        if now > self._end:
            self.end(now)
        elif now > max(self.now() + 1, self.start) and not awaits_a_row and self._is_pause(now):
            self._pass(now)
        return self._agreed_verdict()

    def end(self, now: int) -> None:
        """The stream ends at this instant."""
        self._end = min(self._end, now)
        if self._end >= self.start:
            self._pass(int(self._end) + 1)
            for course in self._courses():
                course.close()

    def _is_pause(self, now: int) -> bool:
        """Whether the next row is too late to be a steady one."""
        if self._is_paused or self._has_events or not self._times:
            return True
        recent, gap = self._intervals()[1 - RUN :], now - self._times[-1]
        if not recent or (len(recent) < RUN - 1 and gap > _LONGEST_DOUBT):
            return gap > _LONGEST_DOUBT
        return not are_steady([*recent, *[max(gap, *recent)] * (RUN - len(recent))])

    def _pass(self, now: int) -> None:
        """Take the instants before this one as a pause."""
        self.now()
        expiries = [each for each in self._expiries(now, [None] * len(self._silences)) if each[0] < now]
        self._note_stale(now, expiries)
        for course in self._courses():
            if not course.is_closed:
                self._reach(course, now, expiries, is_pause=True)
                course.catch_up()
        self._last, self._is_paused, self._has_begun = max(self._last, now - 1), True, True

    def could_be(self, verdict: bool) -> bool:
        """False if no later rows can lead to this verdict."""
        return any(course.could_be(verdict) for course in self._courses())

    def is_open(self) -> bool:
        """False once the verdict is final, even if it is unknown."""
        return not self._has_begun or any(course.is_open() for course in self._courses())

    def is_judging(self, now: int | None) -> bool:
        """Whether `from` and `to` leave this time in."""
        return now is None or self.start <= now <= self._end

    def circuit(self) -> tuple[Gate, Circuit]:
        return self._course_so_far().circuit()

    def now(self) -> float:
        """The time of the latest row, in microseconds."""
        if self._is_admitting:
            self._stop_admitting()
        return self._last

    def _fail(self, error: Error) -> None:
        self._failure = error
        self._stop_admitting()

    def _stop_admitting(self) -> None:
        row, now = self._engine.admit(0, 0, 0, 0)
        if self._is_admitting:
            self._row, self._last = row, now
            self._course.resume(now)
        self._is_admitting = False

    def _detour(self, time: float | None, samples: Mapping[str, Any]) -> bool | None:
        if self._failure:
            raise self._failure.with_traceback(None)
        last = self.now()
        now, values = self.program.read(time, samples, self._row, last)
        if not self.has_origin:
            self._begin(now)
        try:
            self._take(now, values)
        except Error as error:
            self._fail(error)
            raise
        self._row, self._last = self._row + 1, now
        if not self._has_begun or (self.program.every_row and now > self._end):
            return None
        if self._uneven is None:
            self._admit_steady_rows(now, now - last)
            return self._course.verdict
        return self._course_so_far().verdict if self.program.every_row else self._agreed_verdict()

    def _agreed_verdict(self) -> bool | None:
        verdict = self._course.verdict
        return verdict if self._uneven is None or self._uneven.verdict == verdict else None

    def _begin(self, origin: int) -> None:
        if origin == UNTIMED and self._crop != (0, math.inf):
            raise Error("row 0 has no time, which `from` and `to` need")
        self.has_origin, self.origin = True, origin
        self.start, self._end = origin + self._crop[0], origin + self._crop[1]
        if not (self.program.is_timeless or self._has_events or origin == UNTIMED):
            self._uneven = Course(self.program, self.program.start())

    def _take(self, now: int, values: Samples) -> None:
        expiries = self._expiries(now, values)
        pausing = self._pausing(now, bool(expiries))
        if self._is_paused:
            pausing, self._is_paused = self._courses(), False
        self._note_stale(now, expiries)
        is_head = self._last < self.start <= now
        if is_head and self.start < now <= self._end and self.program.held_steps:
            self._rehearse(now, values, expiries)
        for course in self._courses():
            if not course.is_closed:
                self._reach(course, now, expiries, is_head or now > self._end or course in pausing)
                self._give(course, now, values)
        self._has_begun = now >= self.start
        for silence, value in zip(self._silences, values, strict=True):
            silence.interrupt()
            if value is not None:
                silence.taken.append(now)

    def _note_stale(self, now: int, expiries: list[tuple[int, int]]) -> None:
        for instant, index in expiries:
            if now > self.start and instant <= self._end:
                name = str(self.program.signals[index].channel)
                self.gone_stale[name] = None
                self.stale = self.stale or Stale(name, self._row + 1, (instant - 1) / 1e6)

    def _give(self, course: Course, now: int, values: Samples) -> None:
        if now < self.start:
            course.engine.carry(now, values)
        elif now > self._end:
            course.close()
        else:
            course.row(self._row + 1, now, values)
            course.catch_up()

    def _rehearse(self, now: int, values: Samples, expiries: list[tuple[int, int]]) -> None:
        """Find the first row's values in steps, which the pause between `from` and that row shares."""
        rehearsal = Course(self.program, self.program.start())
        rehearsal.engine.load(*deepcopy(self._engine.save(), {id(gate): gate for gate in SETTLED}))
        self._reach(rehearsal, now, expiries, is_pause=True)
        rehearsal.row(self._row + 1, now, values)
        for course in self._courses():
            course.begin_with_steps_of(rehearsal)

    def _expiries(self, now: int, values: Samples) -> list[tuple[int, int]]:
        """The instants since the last row at which signals went stale, each with the signal's index."""
        found = []
        for index, silence in enumerate(self._silences if now != UNTIMED else ()):
            instant = silence.expiry(now)
            if self._last < instant < now or (instant == now > self._last and values[index] is None):
                found.append((int(instant), index))
        return sorted(found)

    def _pausing(self, now: int, has_expiry: bool) -> list[Course]:
        """The evaluations in which the time since the last row is a pause."""
        times = self._times
        if times and now == times[-1]:
            return []
        times.append(now)
        if len(times) == 1:
            return []
        if self._has_events:
            return self._courses()
        if self._uneven:
            self._judge_first_intervals()
        if self._uneven and not has_expiry:
            return [self._uneven]
        is_steady = self.program.is_timeless or (len(times) > RUN and are_steady(self._intervals()))
        return [] if is_steady and not has_expiry else self._courses()

    def _judge_first_intervals(self) -> None:
        assert self._uneven
        intervals = self._intervals()
        if not are_steady(intervals + intervals[-1:] * (RUN - len(intervals))):
            self._engine.load(*self._uneven.engine.save())
            self._course, self._uneven = self._uneven, None
            self._course.engine = self._engine
        elif len(intervals) == RUN:
            self._uneven = None

    def _reach(self, course: Course, now: int, expiries: list[tuple[int, int]], is_pause: bool) -> None:
        """Take an evaluation through the time before a row."""
        start, stop = max(self._last + 1, self.start), min(now, self._end + 1)
        for instant, index in [*expiries, (now, None)]:
            if is_pause and start < min(instant, stop):
                course.pause(self._row, int(start), int(min(instant, stop)) - 1, is_alone=now > self._end)
                start = instant
            if index is not None:
                course.engine.hold(
                    [math.nan if each == index else None for each in range(len(self._silences))]
                )

    def _admit_steady_rows(self, now: int, interval: float) -> None:
        """Let the engine take rows by itself while they are surely steady, and nothing goes stale."""
        if now != UNTIMED and not self._course.is_level:
            return
        if band := (0, math.inf) if now == UNTIMED else self._band(interval):
            self._shortest, longest = band
            self._engine.admit(self._row, now, self._shortest, longest)
            self._is_admitting = True

    def _horizon_after(self, now: int) -> float:
        horizon = self._end if self._is_admitting else -math.inf
        for silence in self._silences if self._is_admitting and now != UNTIMED else ():
            horizon = min(horizon, silence.horizon(now, self._shortest))
        return horizon

    def _band(self, interval: float) -> tuple[float, float] | None:
        """Bounds within which any further intervals are steady."""
        if self.program.is_timeless:  # any will do, but slow rows are cheaper if known to stay slow
            return (interval / JITTER if interval > _SLOW else 0), math.inf
        recent = self._intervals()[1 - RUN :]
        if self._has_events or len(self._times) <= RUN or not are_steady([*recent, recent[-1]]):
            return None
        if max(recent) <= FAST:
            return 1, FAST
        shortest = min(*recent, math.ceil(math.sqrt(min(recent) * max(recent) / JITTER)))
        return shortest, shortest * JITTER

    def _intervals(self) -> list[int]:
        return [later - earlier for earlier, later in pairwise(self._times)]

    def _courses(self) -> list[Course]:
        return [self._course, self._uneven] if self._uneven else [self._course]

    def _course_so_far(self) -> Course:
        """The evaluation that is right if no more rows come."""
        if self._uneven and (intervals := self._intervals()) and not are_steady(intervals):
            return self._uneven
        return self._course
