"""The least whole number at which a monotone test passes, and the values that whole numbers stand for."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

_LARGEST = 1e150  # the product of two such is still finite
_MOST_TICKS = 2**52


@dataclass(frozen=True)
class Scale:
    """Numbers a constant's values from tight to loose: every float, or `ticks` of them to a unit."""

    direction: int
    ticks: float | None

    @property
    def limit(self) -> int:
        return _MOST_TICKS if self.ticks else _ordinal(_LARGEST)

    def position(self, value: float) -> int:
        value = max(-_LARGEST, min(value * self.direction, _LARGEST))
        position = round(value * self.ticks) if self.ticks else _ordinal(value)
        return max(-self.limit, min(position, self.limit))

    def value(self, position: int) -> float:
        size = abs(position) / self.ticks if self.ticks else _float_at(abs(position))
        return size if position * self.direction >= 0 else -size


def _ordinal(value: float) -> int:
    """Floats of one sign are in the order of their bits."""
    bits: int = struct.unpack("q", struct.pack("d", abs(value)))[0]
    return bits if value >= 0 else -bits


def _float_at(ordinal: int) -> float:
    value: float = struct.unpack("d", struct.pack("q", ordinal))[0]
    return value


class Bracket:
    """`fails` and `passes` close in on each other. Each begins just beyond `limit`."""

    def __init__(self, test: Callable[[int], bool], limit: int) -> None:
        self._test, self.fails, self.passes = test, -limit - 1, limit + 1

    def is_open(self, position: int) -> bool:
        return self.fails < position < self.passes

    def probe(self, position: int) -> bool:
        if self.is_open(position):
            if self._test(position):
                self.passes = position
            else:
                self.fails = position
        return position >= self.passes

    def close(self, near: int, stride: int) -> None:
        """Strides out from a guess, ever further, and then halves."""
        passed = self.probe(near)
        while self.probe(near - stride if passed else near + stride) == passed:
            stride *= 16
        while self.passes - self.fails > 1:
            self.probe((self.passes + self.fails) // 2)
