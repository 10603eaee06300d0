"""What terms remember of earlier rows."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from qsl import core
from qsl.core import curves, drift

Value = TypeVar("Value")


class Delay(Generic[Value]):
    """Gives the value on the latest row that is at least `length` back, or `before` if there is none."""

    def __init__(self, length: int, before: Value) -> None:
        self.length = length
        self.latest = before
        self.waiting: deque[tuple[int, Value]] = deque()

    def step(self, position: int, value: Value) -> Value:
        waiting = self.waiting
        waiting.append((position + self.length, value))
        while waiting and waiting[0][0] <= position:
            self.latest = waiting.popleft()[1]
        return self.latest

    def next_change(self) -> float:
        """When the value can next change. A step that changed nothing is dropped, or it would recur."""
        waiting = self.waiting
        if waiting and repr(waiting[-1][1]) == repr(waiting[-2][1] if len(waiting) > 1 else self.latest):
            waiting.pop()
        return waiting[0][0] if waiting else math.inf


class Slope:
    """The change per second from a sample back to the latest one that is at least `length` older."""

    def __init__(self, length: int, in_steps: bool) -> None:
        self.older = Delay(length, (0, math.nan))
        self.in_steps = in_steps
        self.samples = 0

    def sample(self, now: int, value: float) -> float:
        self.samples += 1
        then, earlier = self.older.step(self.samples if self.in_steps else now, (now, value))
        return (value - earlier) / ((now - then) / 1e6) if now != then else math.nan


@dataclass(slots=True)
class _Stretch:
    start: int
    last: int
    lasted: int  # until the next row; this counts for a window from a pause that falls between the two


class Witnesses:
    """Two-valued `since[low, high]` in time, with `low` above 0. It keeps the stretches with a witness."""

    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high
        self.stretches: deque[_Stretch] = deque()
        self.was_witness = False

    def step(self, now: int, real: bool, is_broken: bool, is_witness: bool) -> bool:
        stretches = self.stretches
        if self.was_witness:
            stretches[-1].lasted = max(stretches[-1].last, now - 1)
        self.was_witness = is_witness
        if is_broken:
            stretches.clear()
        if is_witness and stretches and stretches[-1].last >= now - 1:
            stretches[-1].last = stretches[-1].lasted = now
        elif is_witness:
            stretches.append(_Stretch(now, now, now))
        while len(stretches) > 1 and stretches[1].start + self.low <= now:
            stretches.popleft()
        if not stretches:
            return False
        oldest = stretches[0]
        return (
            oldest.start + self.low <= now <= (oldest.last + self.high if real else self._seen_until(oldest))
        )

    def next_change(self, now: int) -> float:
        """The next instant at which the value can change, if the operands stay as they are."""
        oldest = list(islice(self.stretches, 2))
        instants = [each.start + self.low for each in oldest]
        instants += [self._seen_until(each) + 1 for each in oldest if each.lasted != now]
        return min((instant for instant in instants if instant > now), default=math.inf)

    def _seen_until(self, stretch: _Stretch) -> int:
        return max(stretch.last + self.high, stretch.lasted + self.low)

    def linger(self, end: int, is_broken: bool) -> None:
        """The latest witness lasted until `end`."""
        self.stretches[-1] = _Stretch(end if is_broken else self.stretches[-1].start, end, end)


def last_before_flip(sides: Callable[[int], object], now: int, end: int) -> int:
    """The last instant up to `end` at which a comparison of terms that drift is as it is now."""
    present = sides(now)
    if sides(end) == present:
        return end
    return now + bisect_left(range(now, end + 1), True, key=lambda instant: sides(instant) != present) - 1


def last_in_turn(node: core.Node, number: Callable[[int], float], now: int, end: int) -> int:
    """The last instant up to `end` at which the `number` of a function's period or step is as it is now."""
    passed = abs(number(end) - number(now))
    if drift.MOST_TURNS < passed < math.inf:
        raise drift.too_many_turns(node)
    return last_before_flip(number, now, end) if passed > 0 else end


class Straightening:
    """Ends the pieces of a pause while a term that curves is still nearly straight."""

    def __init__(self) -> None:
        self.cuts = 0  # in a row

    def last(
        self,
        node: core.Node,
        curve: curves.Curve,
        at: Callable[[int], tuple[float, float]],
        now: int,
        end: int,
    ) -> int:
        """`at` gives the curve's value and size at an instant."""
        last = end
        while last - now > 2:
            instants = curves.probes(now, last)
            values, sizes = zip(*map(at, instants), strict=True)
            if not curve.bends(instants, values, sizes[0] + sizes[3]):
                break
            last = instants[1]
        self.cuts = self.cuts + 1 if last < end else 0
        if self.cuts > drift.MOST_TURNS:
            raise curves.too_many_bends(node)
        return now + 1 if last - now == 2 else last


class Unwrapping:
    """Whole turns are counted, so rounding does not build up."""

    def __init__(self) -> None:
        self.latest, self.turns = math.nan, 0.0

    def step(self, angle: float) -> float:
        if math.pi < abs(self.latest - angle) < math.inf:
            self.turns += round((self.latest - angle) / math.tau)
        self.linger(angle)
        return self.at(angle)

    def at(self, angle: float) -> float:
        return angle + self.turns * math.tau if math.isfinite(angle) else math.nan

    def linger(self, angle: float) -> None:
        if math.isfinite(angle):
            self.latest = angle
