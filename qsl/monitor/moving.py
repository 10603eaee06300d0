"""Statistics over a window of the past, in amortised constant time a step, and `ago` of a term that drifts.

The method is that of checker/moving.py: a front and a back, so that nothing is subtracted from a total.
Here a value that repeats, or goes on along a straight line, lengthens its stretch. So a long pause is cheap.

Within a piece of a pause, `step` comes first, `at` may be asked of any instant before `next_change`, and
`linger` says where a term that drifts had got to by the end.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from qsl import core
from qsl.core.drift import peak

NAN, INF = math.nan, math.inf
Total = TypeVar("Total")
# A weight, an origin, and the weighted sums of the distances from that origin and of their squares.
Sums: TypeAlias = tuple[float, float, float, float]


@dataclass(slots=True)
class _Stretch:
    """It is `level` at `start` and `final` at `last`, and has weight until `stop`. None is not kept."""

    start: int
    last: int
    level: float | None
    final: float
    slope: float = 0.0
    stop: int = 0

    def value_at(self, instant: float) -> float:
        if self.level is None:
            return NAN
        return self.final if instant >= self.last else self.level + self.slope * max(instant - self.start, 0)

    def leads_to(self, instant: int, value: float) -> bool:
        """Whether its slope does, to within rounding."""
        expected = self.final + self.slope * (instant - self.last)
        return math.isclose(value, expected, rel_tol=1e-15, abs_tol=abs(self.slope) / 100)


class _Track(ABC):
    """A term's past, as stretches. The latest is still open."""

    def __init__(self, span: float) -> None:
        self.span = span
        self.open = _Stretch(0, 0, None, NAN)
        self.has_begun = False

    def _take(self, now: int, real: bool, value: float | None) -> None:
        latest = self.open
        if latest.slope:
            goes_on = not real and value is not None and latest.leads_to(now, value)
        else:
            goes_on = value == latest.level or (value != value and latest.level != latest.level)
        if goes_on and self.has_begun:
            latest.last, latest.final = now, NAN if value is None else value
        else:
            self._begin(now, value)

    def _begin(self, now: int, value: float | None) -> None:
        if self.has_begun:
            ended = self.open
            ended.stop, ended.last = now, max(ended.last, now - 1)
            self._close(ended)
        self.open, self.has_begun = _Stretch(now, now, value, NAN if value is None else value), True

    def linger(self, end: int, value: float) -> None:
        latest = self.open
        if end == latest.last or not math.isfinite(value - latest.final):
            return
        if latest.start < latest.last and not latest.leads_to(end, value):
            self._begin(latest.last, latest.final)
            latest = self.open
        latest.slope = (value - latest.value_at(latest.start)) / (end - latest.start)
        latest.last, latest.final = end, value

    def _tail(self, instant: int, value: float) -> _Stretch:
        """What follows the latest step, if the term gets to this value by this instant."""
        latest = self.open
        slope = (value - latest.final) / (instant - latest.last)
        return _Stretch(latest.last, instant, latest.final, value, slope if math.isfinite(slope) else 0.0)

    @abstractmethod
    def _close(self, stretch: _Stretch) -> None: ...


class DriftingDelay(_Track):
    def __init__(self, span: int) -> None:
        super().__init__(span)
        self.closed: deque[_Stretch] = deque()

    def _close(self, stretch: _Stretch) -> None:
        self.closed.append(stretch)

    def step(self, now: int, real: bool, value: float) -> float:
        self._take(now, real, value)
        while self.closed and self.closed[0].stop + self.span <= now:
            self.closed.popleft()
        return self.at(now, value)

    def at(self, instant: int, value: float) -> float:
        then, oldest = instant - self.span, self.closed[0] if self.closed else self.open
        if then > self.open.last:
            oldest = self._tail(instant, value)
        return oldest.value_at(then) if then >= oldest.start else NAN

    def next_change(self, now: int) -> float:
        arrives = (self.closed[0] if self.closed else self.open).start + self.span
        return arrives if arrives > now or not self.closed else self.closed[0].stop + self.span


class _Window(_Track, Generic[Total]):
    nothing: Total

    def __init__(self, statistic: core.Statistic, span: core.Span | None) -> None:
        super().__init__(span.length if span else INF)
        self.statistic = statistic
        self.own_weight = int(span is not None and span.in_steps)  # of the present row
        # The oldest comes last, and each has the total of the later ones.
        self.front: list[tuple[_Stretch, Total]] = []
        self.back: list[_Stretch] = []
        self.back_total = self.nothing
        self.kept: _Stretch | None = None  # the latest closed stretch that is kept,
        self.unknown: _Stretch | None = None  # and the latest that is unknown

    @abstractmethod
    def _total(self, stretch: _Stretch, start: float, stop: int) -> Total:
        """Of what lies from `start` to `stop`."""

    @abstractmethod
    def _joined(self, a: Total, b: Total) -> Total: ...

    @abstractmethod
    def _result(self, total: Total, latest: float) -> float: ...

    def step(self, now: int, real: bool, value: float, during: int = 2) -> float:
        """`during` is 0, 1 or 2 for false, unknown or true."""
        self._take(now, real, value if during == 2 else NAN if during else None)
        edge, front = now - self.span, self.front
        while (front or self._refill()) and front[-1][0].last < edge:
            front.pop()
        return self.at(now, value)

    def _close(self, stretch: _Stretch) -> None:
        if stretch.level is not None:
            self.kept = stretch
            if stretch.level != stretch.level:
                self.unknown = stretch
        self._add_to_back(stretch)
        if self.span < INF:
            self.back.append(stretch)

    def _add_to_back(self, stretch: _Stretch) -> None:
        self.back_total = self._joined(self.back_total, self._total(stretch, -INF, stretch.stop))

    def _refill(self) -> bool:
        if not self.back:
            return False
        total = self.back_total = self.nothing
        for stretch in reversed(self.back):
            self.front.append((stretch, total))
            total = self._joined(total, self._total(stretch, -INF, stretch.stop))
        self.back.clear()
        return True

    def _whole(self, instant: int, value: float) -> Total:
        edge, latest, total = instant - self.span, self.open, self.back_total
        if self.front:
            oldest, later = self.front[-1]
            total = self._joined(self._joined(total, later), self._total(oldest, edge, oldest.stop))
        if latest.last >= edge:
            total = self._joined(total, self._total(latest, edge, latest.last + self.own_weight))
        if instant > latest.last and latest.level is not None:
            total = self._joined(total, self._total(self._tail(instant, value), edge, instant))
        return total

    def at(self, instant: int, value: float) -> float:
        edge, level = instant - self.span, self.open.level
        if level != level or (self.unknown and self.unknown.last >= edge):
            return NAN
        if level is not None:
            latest = value
        elif self.kept and self.kept.last >= edge:
            latest = self.kept.final
        else:
            return 0.0 if self.statistic == "integral" else NAN
        return self._result(self._whole(instant, value), latest)

    def next_change(self, now: int) -> float:
        """The first instant at which it may jump, or leave its course."""
        oldest = self.front[-1][0] if self.front else self.open
        if oldest.start + self.span > now:
            return oldest.start + self.span
        return oldest.last + self.span + 1 if self.front else INF


class Extreme(_Window[float]):
    """`min_over` or `max_over`. A total is the greatest of the values times `sign`."""

    nothing = -INF

    def __init__(self, statistic: core.Statistic, span: core.Span | None) -> None:
        super().__init__(statistic, span)
        self.sign = 1.0 if statistic == "max" else -1.0

    def _total(self, stretch: _Stretch, start: float, stop: int) -> float:
        if stretch.level is None:
            return -INF
        final = self.sign * stretch.final
        return max(final, self.sign * stretch.value_at(start)) if stretch.slope else final

    def _joined(self, a: float, b: float) -> float:
        return b if b > a else a

    def _result(self, total: float, latest: float) -> float:
        return self.sign * total


class Weighted(_Window[Sums]):
    """`integral`, `mean_over`, `rms_over` or `std_over`."""

    nothing = (0.0, 0.0, 0.0, 0.0)

    def __init__(self, statistic: core.Statistic, span: core.Span | None) -> None:
        super().__init__(statistic, span)
        self.lost_distances = self.lost_squares = 0.0  # what rounding has taken from sums that grow for ever

    def _total(self, stretch: _Stretch, start: float, stop: int) -> Sums:
        level, slope, variance = stretch.level, stretch.slope, 0.0
        start = start if start > stretch.start else stretch.start
        if level is None or (weight := float(stop - start)) <= 0:
            return self.nothing
        if slope:
            level += slope * (start - stretch.start + (weight - 1) / 2)
            variance = slope * slope * (weight * weight - 1) / 12
        if self.statistic == "rms":
            level = level * level + variance
        if self.statistic == "integral" or not -INF < level < INF:
            return weight, 0.0, weight * level, NAN
        return weight, level, 0.0, weight * variance

    def _joined(self, a: Sums, b: Sums) -> Sums:
        weight, origin, distances, squares = a
        more_weight, other_origin, more_distances, more_squares = b
        if not (weight and more_weight):
            return a if weight else b
        shift = other_origin - origin
        moved = more_weight * shift
        more_squares += shift * (moved + 2 * more_distances)
        return weight + more_weight, origin, distances + (more_distances + moved), squares + more_squares

    def _add_to_back(self, stretch: _Stretch) -> None:
        weight, origin, total, squares = self.back_total
        if self.span < INF or not weight:
            super()._add_to_back(stretch)
            return
        weight, _, more_total, more_squares = self._joined(
            (weight, origin, 0.0, 0.0), self._total(stretch, -INF, stretch.stop)
        )
        self.lost_distances += _lost(total, more_total)
        self.lost_squares += _lost(squares, more_squares)
        self.back_total = weight, origin, total + more_total, squares + more_squares

    def _result(self, total: Sums, latest: float) -> float:
        weight, origin, distances, squares = total
        distances, statistic = distances + self.lost_distances, self.statistic
        if statistic == "integral":
            return distances / 1e6
        if statistic == "std":
            spread = (squares + self.lost_squares) * weight - distances * distances
            return math.sqrt(max(spread, 0.0)) / weight if weight else latest - latest
        if not weight:
            return abs(latest) if statistic == "rms" else latest
        mean = (origin * weight + distances) / weight if distances else origin
        return math.sqrt(max(mean, 0.0)) if statistic == "rms" else mean

    def next_change(self, now: int) -> float:
        is_new_infinity = self.open.start == now and math.isinf(self.open.final)  # it has no weight yet
        return now + 1 if is_new_infinity else super().next_change(now)

    def peak(self, now: int) -> float:
        """The first instant after a standard deviation is greatest, if the term does not drift."""
        weight, origin, distances, squares = self._whole(now, self.open.final)
        if not weight:
            return INF
        oldest, offset = self.front[-1][0] if self.front else self.open, distances / weight
        gain = shift = spread = 0.0
        for sign, level in (
            (1, self.open.level),
            (-1, oldest.level if oldest.start + self.span <= now else None),
        ):
            if level is not None:
                distance = level - origin - offset
                gain += sign
                shift += sign * distance
                spread += sign * distance * distance
        above, below = peak(weight, squares / weight - offset * offset, gain, shift, spread)
        return now + int(above / below) + 1 if below and 0 < above / below < INF else INF


def _lost(a: float, b: float) -> float:
    """What rounding takes from a + b (Knuth's two-sum)."""
    total = a + b
    share = total - a
    lost = (a - (total - share)) + (b - share)
    return lost if lost == lost else 0.0
