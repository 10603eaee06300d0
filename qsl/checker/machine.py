"""A vector machine that runs everything free of temporal operators, 64 rows at a time.

A program's temporaries are 64 floats or two words each, so they never leave the first-level cache, and
each column is read from memory once however many atoms use it. One compiled kernel serves every formula.
"""

import math
from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.checker.intrinsics import (
    at_most,
    codes_at,
    either_nan,
    equal,
    floats_at,
    fma,
    less,
    prefetch,
    reversed_bits,
    words_at,
)
from qsl.kernel import kernel

LANES = 64
_FLOAT_BYTES = 8 * LANES
_PREFETCH_BYTES = 4 * _FLOAT_BYTES
_CACHE_LINE = 64


class Op(IntEnum):
    """An instruction is (op, target, a, b): registers, but for the streams that reads and writes name."""

    READ = auto()  # points the target at stream a
    READ_CODES = auto()
    WRITE = auto()  # copies a to the target stream
    WRITE_TRUTH = auto()  # a's true rows to the target stream, its unknown rows to the one after
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MIN = auto()
    MAX = auto()
    HYPOT = auto()
    ATAN2 = auto()
    NEGATE = auto()
    ABS = auto()
    SQRT = auto()
    SIN = auto()
    COS = auto()
    QUICK_SIN = auto()
    QUICK_COS = auto()
    POSITIVE = auto()
    EXCESS = auto()  # a - b, but 0 for equal infinities
    OR_ELSE = auto()  # a, or b where a is NaN
    CERTAINTY = auto()  # a truth as a margin: infinite, or NaN where it is unknown
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    NUMBERS = auto()  # true where a and b are both numbers, else unknown
    NOT = auto()
    AND = auto()
    OR = auto()
    GIVEN = auto()  # a, but unknown wherever b is
    KNOWN = auto()


@kernel()
def run(
    code: NDArray[np.uint32],
    registers: NDArray[np.int64],
    streams: NDArray[np.int64],
    words: int,
    gappy: NDArray[np.bool_],
) -> None:
    """`registers` and `streams` are addresses. `gappy` gets the streams that unknown rows went to."""
    true, unknown = np.zeros(len(registers), np.uint64), np.zeros(len(registers), np.uint64)
    for word in range(words):
        for step in range(len(code)):
            op, target, a, b = code[step, 0], code[step, 1], code[step, 2], code[step, 3]
            if op == Op.READ:
                registers[target] = address = streams[a] + word * _FLOAT_BYTES
                for line in range(0, _FLOAT_BYTES, _CACHE_LINE):
                    prefetch(address + _PREFETCH_BYTES + line)
            elif op == Op.LESS:
                left, right = registers[a], registers[b]
                true[target], unknown[target] = less(left, right), either_nan(left, right)
            elif op == Op.AT_MOST:
                left, right = registers[a], registers[b]
                true[target], unknown[target] = at_most(left, right), either_nan(left, right)
            elif op == Op.EQUAL:
                left, right = registers[a], registers[b]
                true[target], unknown[target] = equal(left, right), either_nan(left, right)
            elif op == Op.NUMBERS:
                gaps = either_nan(registers[a], registers[b])
                true[target], unknown[target] = ~gaps, gaps
            elif op == Op.NOT:
                true[target], unknown[target] = ~(true[a] | unknown[a]), unknown[a]
            elif op == Op.AND:
                both = true[a] & true[b]
                true[target], unknown[target] = both, (true[a] | unknown[a]) & (true[b] | unknown[b]) & ~both
            elif op == Op.OR:
                either = true[a] | true[b]
                true[target], unknown[target] = either, (unknown[a] | unknown[b]) & ~either
            elif op == Op.GIVEN:
                true[target], unknown[target] = true[a] & ~unknown[b], unknown[a] | unknown[b]
            elif op == Op.KNOWN:
                true[target], unknown[target] = ~unknown[a], 0
            elif op == Op.WRITE_TRUTH:
                words_at(streams[target])[word] = reversed_bits(true[a])
                if unknown[a]:  # otherwise that stream's pages are never touched
                    words_at(streams[target + 1])[word] = reversed_bits(unknown[a])
                    gappy[target + 1] = True
            elif op == Op.WRITE:
                out, x = floats_at(streams[target] + word * _FLOAT_BYTES), floats_at(registers[a])
                for lane in range(LANES):
                    out[lane] = x[lane]
            elif op == Op.READ_CODES:
                out, codes = floats_at(registers[target]), codes_at(streams[a] + word * 4 * LANES)
                for lane in range(LANES):
                    out[lane] = codes[lane] if codes[lane] >= 0 else math.nan
            elif op == Op.CERTAINTY:
                out, holds, gaps = floats_at(registers[target]), true[a], unknown[a]
                for lane in range(LANES):
                    bit = np.uint64(1) << np.uint64(lane)
                    out[lane] = math.nan if gaps & bit else math.inf if holds & bit else -math.inf
            else:
                _arithmetic(op, registers[target], registers[a], registers[b])


@kernel(inline="always")
def _arithmetic(op: Any, target: int, a: int, b: int) -> None:
    out, x, y = floats_at(target), floats_at(a), floats_at(b)
    if op == Op.ADD:
        for lane in range(LANES):
            out[lane] = x[lane] + y[lane]
    elif op == Op.SUBTRACT:
        for lane in range(LANES):
            out[lane] = x[lane] - y[lane]
    elif op == Op.MULTIPLY:
        for lane in range(LANES):
            out[lane] = x[lane] * y[lane]
    elif op == Op.DIVIDE:
        for lane in range(LANES):
            out[lane] = x[lane] / y[lane]
    elif op == Op.MIN:
        for lane in range(LANES):
            left, right = x[lane], y[lane]
            out[lane] = left if (left < right) | (left != left) else right
    elif op == Op.MAX:
        for lane in range(LANES):
            left, right = x[lane], y[lane]
            out[lane] = left if (left > right) | (left != left) else right
    elif op == Op.NEGATE:
        for lane in range(LANES):
            out[lane] = -x[lane]
    elif op == Op.ABS:
        for lane in range(LANES):
            out[lane] = abs(x[lane])
    elif op == Op.SQRT:
        for lane in range(LANES):
            out[lane] = math.sqrt(x[lane])
    elif op == Op.POSITIVE:
        for lane in range(LANES):
            out[lane] = 1.0 if x[lane] > 0 else 0.0 if x[lane] <= 0 else math.nan
    elif op == Op.EXCESS:
        for lane in range(LANES):
            out[lane] = 0.0 if x[lane] == y[lane] else x[lane] - y[lane]
    elif op == Op.OR_ELSE:
        for lane in range(LANES):
            left, right = x[lane], y[lane]
            out[lane] = left if left == left else right
    elif op == Op.HYPOT:
        _hypot(target, a, b)
    elif op == Op.QUICK_SIN:
        _sine(target, a, 0)
    elif op == Op.QUICK_COS:
        _sine(target, a, 1)
    else:
        for lane in range(LANES):
            angle = x[lane]
            out[lane] = (
                math.sin(angle)
                if op == Op.SIN
                else math.cos(angle)
                if op == Op.COS
                else math.atan2(angle, y[lane])
            )


@kernel()
def _hypot(target: int, a: int, b: int) -> None:
    """A square root, then one Newton step on its exact residual, which rounds it as math.hypot does."""
    out, x, y = floats_at(target), floats_at(a), floats_at(b)
    extreme = False
    for lane in range(LANES):
        p, q = abs(x[lane]), abs(y[lane])
        long, short = (p, q) if p > q else (q, p)
        root = math.sqrt(fma(long, long, short * short))
        square, long_square = root * root, long * long
        residual = fma(-short, short, square - long_square) + fma(root, root, -square)
        residual -= fma(long, long, -long_square)
        out[lane] = 0.0 if root == 0 else root - residual / (2 * root)
        extreme |= (long > 1e140) | ((long < 1e-140) & (long > 0))
    if extreme:  # the squares overflow or vanish
        for lane in range(LANES):
            out[lane] = math.nan if np.isnan(x[lane]) or np.isnan(y[lane]) else math.hypot(x[lane], y[lane])


_PI_REST = 1.2246467991473532e-16  # pi less the float nearest to it
_SINE_SERIES = tuple((-1) ** power / math.factorial(2 * power + 1) for power in range(10, 0, -1))


@kernel()
def _sine(target: int, a: int, quarter_turns: int) -> None:
    """sin(a + quarter_turns * pi / 2) to within 1e-15: take off whole half turns, then sum its series."""
    out, x = floats_at(target), floats_at(a)
    extreme = False
    shift = quarter_turns / 2
    for lane in range(LANES):
        half_turns = np.rint(fma(x[lane], 1 / math.pi, shift))
        rest = fma(shift - half_turns, _PI_REST, fma(shift - half_turns, math.pi, x[lane]))
        square, series = rest * rest, 0.0
        for coefficient in _SINE_SERIES:
            series = fma(series, square, coefficient)
        sine = fma(series * square, rest, rest)
        out[lane] = sine if 2 * np.rint(half_turns / 2) == half_turns else -sine
        extreme |= abs(x[lane]) > 1e9
    if extreme:
        for lane in range(LANES):
            out[lane] = math.cos(x[lane]) if quarter_turns else math.sin(x[lane])
