"""Temporal operators over gates. Each takes its operands on a row and gives its own gate for that row.

A position is a row's number or its time. A piece of a pause has a first and a last, with one value
throughout, and operators that look ahead take it at the last. They open a promise only if their value on
this row is `wanted`, and close all of them when told that no row to come can matter (`ended`).

Operators with a `bias` take pieces whose instants may differ, and give that value if any instant may have it.
So a window is widened to the union of the instants' windows if the bias is its `top`, and is otherwise
narrowed to what they share.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import takewhile

from qsl.errors import Error
from qsl.monitor.gates import PENDING, SETTLED, TRUE, UNKNOWN, Ending, Gate, join, keep, pending
from qsl.monitor.history import Delay
from qsl.monitor.inputs import UNTIMED

_MOST_TALLIED = 100_000


class Operator:
    bias: int | None = None
    widens = narrows = False

    def __init__(self, top: int) -> None:
        self.top = top
        self.bottom = SETTLED[TRUE - top]

    def set_bias(self, value: int) -> None:
        self.bias, self.widens, self.narrows = value, value == self.top, value != self.top

    def held(self) -> Iterable[Gate]:
        """Every gate that a later row may still use."""
        raise NotImplementedError

    def end(self, ending: Ending) -> None:
        """Give each open promise the value that it has if no row follows."""

    def suppose(self, ending: Ending, value: int) -> None:
        """Give each open promise this value, as far as the rows so far allow it."""
        for gate in pending(self.held(), ending.values):
            if not gate.inputs:
                ending.values[gate] = value


class Held(Operator):
    """The gate of the latest real row, which an operator in steps keeps through a pause."""

    def __init__(self, top: int) -> None:
        super().__init__(top)
        self.gate = self.bottom
        self.head: Gate | None = None

    def begin(self, real: bool) -> None:
        """A pause before the first real row takes that row's value."""
        if real and self.head:
            keep(self.head, self.gate)
            self.head = None
        elif not (real or self.head):
            self.head = self.gate = Gate()

    def held(self) -> Iterable[Gate]:
        return [self.gate]

    def end(self, ending: Ending) -> None:
        if self.head:  # no real row ever came
            ending.values[self.head] = UNKNOWN


class HeldAhead(Operator):
    """For a window from a pause that falls between two steady rows, the operand on the first; else bottom."""

    def __init__(self, top: int, low: int, high: int) -> None:
        super().__init__(top)
        self.low, self.high = low, high
        self.latest = self.bottom
        self.open: deque[tuple[int, Gate]] = deque()

    def step(self, start: int, last: int, operand: Gate, wanted: bool) -> Gate:
        promises, result = self.open, self.bottom
        while promises and promises[0][0] + self.low <= last:
            asked, promise = promises.popleft()
            keep(promise, self.latest if asked + self.high < start else self.bottom)
        if wanted and not (self.narrows and start < last):
            result = Gate()
            promises.append((start if self.widens else last, result))
        self.latest = operand if promises else self.bottom
        return result

    def held(self) -> Iterable[Gate]:
        return [self.latest, *(promise for _, promise in self.open)]

    def end(self, ending: Ending) -> None:
        ending.values.update((promise, self.bottom.value) for _, promise in self.open)


class HeldBehind(Operator):
    """The same for a window in the past."""

    def __init__(self, top: int, low: int, high: int) -> None:
        super().__init__(top)
        self.high = high
        self.delay = Delay(low, (0, self.bottom))

    def step(self, start: int, last: int, operand: Gate) -> Gate:
        seen, gate = self.delay.step(start, (last, operand))
        return gate if seen < start - self.high and not (self.narrows and start < last) else self.bottom

    def held(self) -> Iterable[Gate]:
        return [self.delay.latest[1], *(gate for _, (_, gate) in self.delay.waiting)]


class Later(Operator):
    """The operand on the first row that is at least `length` ahead; bottom if there is none."""

    def __init__(self, top: int, length: int) -> None:
        super().__init__(top)
        self.length = length
        self.open: deque[tuple[int, int, Gate]] = deque()  # first and last position, promise

    def step(self, start: int, last: int, operand: Gate, wanted: bool, ended: bool) -> Gate:
        promises, result = self.open, self.bottom
        if wanted:
            result = Gate()
            promises.append((start + self.length, last + self.length, result))
        while promises and promises[0][1] <= last:
            keep(promises.popleft()[2], operand)
        if self.bias is not None and promises and promises[0][0] <= last:
            first, final, promise = promises[0]
            rest = Gate()
            promises[0] = first, final, rest
            keep(promise, join(self.bias, operand, rest))
        while ended and promises:
            keep(promises.popleft()[2], self.bottom)
        return result

    def held(self) -> Iterable[Gate]:
        return (promise for _, _, promise in self.open)

    def end(self, ending: Ending) -> None:
        ending.values.update(dict.fromkeys(self.held(), self.bottom.value))


class Until(Operator):
    """Unbounded: `right`, or `left` and the same on the next row, for which `rest` stands."""

    rest: Gate | None = None

    def step(self, left: Gate, right: Gate, wanted: bool, ended: bool) -> Gate:
        earlier, bottom = self.rest, self.bottom.value
        if earlier is None and not wanted:
            return self.bottom
        if ended or right.value == self.top or left.value == bottom:
            result, self.rest = right, None
        elif earlier and right.value == bottom and left.value == self.top:
            return earlier
        else:
            self.rest = Gate()
            result = join(self.top, right, join(bottom, left, self.rest))
        if earlier:
            keep(earlier, result)
        return result

    def held(self) -> Iterable[Gate]:
        return [self.rest] if self.rest else []

    def end(self, ending: Ending) -> None:
        ending.values.update(dict.fromkeys(self.held(), self.bottom.value))


class Ever(Operator):
    """Unbounded `eventually` on the first row alone. Unlike `Until`, it lets go of rows as they settle."""

    def __init__(self, top: int) -> None:
        super().__init__(top)
        self.so_far = self.bottom
        self.promise = Gate()
        self.is_open = True

    def step(self, operand: Gate, ended: bool) -> None:
        if self.is_open:
            self.so_far = join(self.top, self.so_far, operand)
            if ended or self.so_far.value == self.top:
                self.is_open = False
                keep(self.promise, self.so_far)

    def held(self) -> Iterable[Gate]:
        return self.so_far, self.promise

    def end(self, ending: Ending) -> None:
        ending.values[self.promise] = ending(self.so_far)

    def suppose(self, ending: Ending, value: int) -> None:
        if self.is_open:
            ending.values[self.promise] = join(self.top, SETTLED[ending(self.so_far)], SETTLED[value]).value


class Tally(Operator):
    """The share of the trace on which its operand is true: of its time or, if it has none, of its rows."""

    def __init__(self) -> None:
        super().__init__(TRUE)
        self.promise = Gate()
        self.true_for = self.total = 0
        self.since, self.latest = 0, self.bottom
        self.has_begun = False
        self.open: deque[tuple[int, Gate]] = deque()  # each with its length

    def step(self, now: int, operand: Gate) -> Gate:
        if now == UNTIMED:
            self._add(1, operand)
        elif self.has_begun:  # a value lasts until the next
            self._add(now - self.since, self.latest)
        self.since, self.latest, self.has_begun = now, operand, True
        return self.promise

    def _add(self, length: int, gate: Gate) -> None:
        self.total += length
        if self.open and self.open[-1][1] is gate:
            length += self.open.pop()[0]
        self.open.append((length, gate))
        while self.open and self.open[0][1].value != PENDING:
            length, gate = self.open.popleft()
            self.true_for += length if gate.value == TRUE else 0
        if len(self.open) > _MOST_TALLIED:
            raise Error("too many rows are still open to be tallied")

    def share(self, ending: Ending) -> float:
        true_for = self.true_for + sum(length for length, gate in self.open if ending(gate) == TRUE)
        return true_for / self.total if self.total else 0.0

    def held(self) -> Iterable[Gate]:
        return [self.promise, self.latest, *(gate for _, gate in self.open)]

    def end(self, ending: Ending) -> None:
        ending.values[self.promise] = UNKNOWN


class Sliding(Operator):
    """The join of a queue of gates, at O(1) gates an entry.

    New entries go on `back`, whose join is kept. When an old one must leave and `front` is empty, they
    all move there, each joined with those after it. So the whole is always one join of two gates.
    """

    def __init__(self, top: int, low: int, high: int) -> None:
        super().__init__(top)
        self.low, self.high = low, high
        self.front: list[tuple[int, Gate]] = []
        self.back: list[tuple[int, Gate]] = []
        self.back_total = self.bottom

    def push(self, key: int, gate: Gate) -> None:
        self.back.append((key, gate))
        self.back_total = join(self.top, self.back_total, gate)

    def since(self, first_key: int) -> Gate:
        """Drop the entries before `first_key`, and give the join of what is left in `front`."""
        front = self.front
        while front and front[-1][0] < first_key:
            front.pop()
        if not front and self.back and self.back[0][0] < first_key:
            total = self.bottom
            for key, gate in reversed(self.back):
                if key < first_key:
                    break
                total = join(self.top, total, gate)
                front.append((key, total))
            self.back, self.back_total = [], self.bottom
        return front[-1][1] if front else self.bottom

    def held(self) -> Iterable[Gate]:
        return [self.back_total, *(gate for _, gate in self.front + self.back)]


class Within(Sliding):
    """Bounded `eventually`.

    The queue holds the rows of the oldest open window. Any row that decides a younger window is in that
    one too, so only the oldest needs watching.
    """

    def __init__(self, top: int, low: int, high: int, in_steps: bool) -> None:
        super().__init__(top, low, high)
        self.in_steps = in_steps
        self.key = 0
        self.open: deque[tuple[int, int, Gate]] = deque()  # first key, last position, promise

    def step(self, start: int, position: int, operand: Gate, wanted: bool, ended: bool) -> Gate:
        windows, top, result = self.open, self.top, self.bottom
        while windows and windows[0][1] < start:
            self._close()
        # Time may repeat, and a window that starts now leaves out earlier rows with this time.
        key = self.key = position if self.low else self.key + 1
        if wanted:
            result = Gate()
            first_key = (start if self.widens and self.low else key) + self.low
            windows.append((first_key, (start if self.narrows else position) + self.high, result))
        if windows and operand.value != TRUE - top and key >= windows[0][0]:
            self.push(key, operand)
        while windows:
            first_key, last, _ = windows[0]
            is_complete = ended or (self.in_steps and last == position)
            if not (is_complete or self.since(first_key).value == top or self.back_total.value == top):
                break
            self._close()
        return result

    def _close(self) -> None:
        first_key, _, promise = self.open.popleft()
        keep(promise, join(self.top, self.since(first_key), self.back_total))

    def held(self) -> Iterable[Gate]:
        return [*super().held(), *(promise for _, _, promise in self.open)]

    def end(self, ending: Ending) -> None:
        # Newest first, so that one pass over the entries serves every window.
        entries = [*reversed(self.front), *self.back]
        total = self.bottom
        for first_key, _, promise in reversed(self.open):
            while entries and entries[-1][0] >= first_key:
                total = join(self.top, total, SETTLED[ending(entries.pop()[1])])
            ending.values[promise] = total.value


class Earlier(Operator):
    """The operand on the latest row that is at least `length` back; bottom if there is none."""

    def __init__(self, top: int, length: int) -> None:
        super().__init__(top)
        self.delay = Delay(length, self.bottom)

    def step(self, start: int, last: int, operand: Gate) -> Gate:
        result = self.delay.step(start, operand)
        if self.bias is not None:
            for _, gate in takewhile(lambda entry: entry[0] <= last, self.delay.waiting):
                result = join(self.bias, result, gate)
        return result

    def held(self) -> Iterable[Gate]:
        return [self.delay.latest, *(gate for _, gate in self.delay.waiting)]


class Previous(Held):
    """The operand of the step before; bottom if there was none."""

    def step(self, operand: Gate, has_more_instants: bool = False) -> Gate:
        earlier, self.gate = self.gate, operand
        return join(self.bias, earlier, operand) if has_more_instants and self.bias is not None else earlier


class Since(Operator):
    """Unbounded: `right`, or `left` and the same on the row before."""

    def __init__(self, top: int) -> None:
        super().__init__(top)
        self.latest = self.bottom

    def step(self, left: Gate, right: Gate) -> Gate:
        self.latest = join(self.top, right, join(TRUE - self.top, left, self.latest))
        return self.latest

    def held(self) -> Iterable[Gate]:
        return [self.latest]


class BoundedOnce(Sliding):
    """`once[low, high]`, or its dual `historically`."""

    def __init__(self, top: int, low: int, high: int) -> None:
        super().__init__(top, low, high)
        self.too_recent: deque[tuple[int, int, Gate]] = deque()

    def step(self, start: int, last: int, operand: Gate) -> Gate:
        too_recent = self.too_recent
        if operand.value != self.bottom.value:
            too_recent.append((start, last, operand))
        while too_recent and too_recent[0][0] + self.low <= (last if self.widens else start):
            self.push(*too_recent.popleft()[1:])
        return join(self.top, self.since((last if self.narrows else start) - self.high), self.back_total)

    def held(self) -> Iterable[Gate]:
        return [*super().held(), *(gate for _, _, gate in self.too_recent)]
