"""A vector machine that runs everything free of temporal operators, a block of rows at a time.

A program's temporaries are one block each, so they stay in the processor's cache, and
each column is read from memory once however many atoms use it. One compiled kernel serves every formula.
"""

import math
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qsl.checker.native import kernel

if TYPE_CHECKING:
    from qsl.checker.intrinsics import (
        at_most,
        codes_at,
        difference_at_most,
        difference_less,
        difference_nan,
        either_nan,
        equal,
        floats_at,
        fma,
        less,
        prefetch,
        words_at,
    )

WORDS = 4  # in a block
LANES = 64 * WORDS
_WORD_BYTES, _BLOCK_BYTES = 8 * 64, 8 * LANES
_CACHE_LINE = 64
_PIECE_BYTES = 4 * _CACHE_LINE
PIECES = _BLOCK_BYTES // _PIECE_BYTES  # of a column, in a block
_ALL = np.uint64(2**64 - 1)

Word = np.uint64


class Op(IntEnum):
    """An instruction is (op, target, a, b, c): registers, but for the streams that reads and writes name."""

    READ = auto()  # points the target at stream a
    READ_CODES = auto()
    WRITE = auto()  # copies a to the target stream
    WRITE_TRUTH = auto()  # a's true rows to the target stream, its unknown rows to the one after
    REQUIRE_POSITIVE = auto()  # flags the target stream if a or b is 0 or less
    ADD = auto()
    ADD_SCALED = auto()  # a + b * c, for a constant c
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
    NONNEGATIVE = auto()  # a, but NaN unless b is 0 or more
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()
    SIGN = auto()
    EXP = auto()
    LOG = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    WRAP = auto()
    MOD = auto()
    BIT = auto()
    SELECT = auto()  # b where the CERTAINTY a is true, and c where it is false
    EXCESS = auto()  # a - b, but 0 for equal infinities
    OR_ELSE = auto()  # a, or b where a is NaN
    CERTAINTY = auto()  # a truth as a margin: infinite, or NaN where it is unknown
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    DIFFERENCE_LESS = auto()  # a - b < c
    DIFFERENCE_AT_MOST = auto()
    NUMBERS = auto()  # true where a and b are both numbers, else unknown
    COMPARED_NUMBERS = auto()  # the same, where a NaN would have shown in an earlier comparison
    NOT = auto()
    AND = auto()
    OR = auto()
    GIVEN = auto()  # a, but unknown wherever b is
    KNOWN = auto()


def run(
    code: NDArray[np.uint32],
    registers: NDArray[np.int64],
    streams: NDArray[np.int64],
    columns: NDArray[np.int64],
    blocks: int,
    flagged: NDArray[np.bool_],
) -> None:
    """`registers`, `streams` and the `columns` among them are addresses.

    An instruction's last entry says how many pieces of the columns' next block to have asked for by then.
    `flagged` gets the streams that unknown rows went to.
    """
    true, unknown = np.zeros((2, len(registers), WORDS), np.uint64)
    _run(code, registers, streams, columns, blocks, flagged, true, unknown)


@kernel()
def _run(  # noqa: C901, PLR0912 - a flat opcode switch
    code: NDArray[np.uint32],
    registers: NDArray[np.int64],
    streams: NDArray[np.int64],
    columns: NDArray[np.int64],
    blocks: int,
    flagged: NDArray[np.bool_],
    true: NDArray[np.uint64],
    unknown: NDArray[np.uint64],
) -> None:
    for block in range(blocks):
        saw_nan, fetched = False, 0
        for step in range(len(code)):
            op, target, a, b, c = code[step, 0], code[step, 1], code[step, 2], code[step, 3], code[step, 4]
            while fetched < code[step, 5]:
                column, piece = np.uint64(fetched // PIECES), fetched % PIECES
                for line in range(0, _PIECE_BYTES, _CACHE_LINE):
                    prefetch(columns[column] + (block + 1) * _BLOCK_BYTES + piece * _PIECE_BYTES + line)
                fetched += 1
            if op == Op.READ:
                registers[target] = streams[a] + block * _BLOCK_BYTES
            elif op == Op.COMPARED_NUMBERS and not saw_nan:
                for word in range(WORDS):
                    true[target, word], unknown[target, word] = _ALL, 0
            elif Op.LESS <= op <= Op.COMPARED_NUMBERS:
                for word in range(WORDS):
                    at = word * _WORD_BYTES
                    holds, gaps = _compare(op, registers[a] + at, registers[b] + at, registers[c] + at)
                    true[target, word], unknown[target, word] = holds, gaps
                    saw_nan |= gaps != 0
            elif op >= Op.NOT:
                for word in range(WORDS):
                    true[target, word], unknown[target, word] = _logic(
                        op, true[a, word], unknown[a, word], true[b, word], unknown[b, word]
                    )
            elif op == Op.WRITE_TRUTH:
                for word in range(WORDS):
                    words_at(streams[target])[block * WORDS + word] = true[a, word]
                    if unknown[a, word]:  # otherwise that stream's pages are never touched
                        words_at(streams[target + 1])[block * WORDS + word] = unknown[a, word]
                        flagged[target + 1] = True
            elif op == Op.WRITE:
                out, x = floats_at(streams[target] + block * _BLOCK_BYTES), floats_at(registers[a])
                for lane in range(LANES):
                    out[lane] = x[lane]
            elif op == Op.REQUIRE_POSITIVE:
                x, y, flat = floats_at(registers[a]), floats_at(registers[b]), 0
                for lane in range(LANES):
                    flat += (x[lane] <= 0) | (y[lane] <= 0)
                flagged[target] |= flat > 0
            elif op == Op.READ_CODES:
                out, codes = floats_at(registers[target]), codes_at(streams[a] + block * 4 * LANES)
                for lane in range(LANES):
                    out[lane] = codes[lane] if codes[lane] >= 0 else math.nan
            elif op == Op.CERTAINTY:
                for word in range(WORDS):
                    _certainty(registers[target] + word * _WORD_BYTES, true[a, word], unknown[a, word])
            else:
                _arithmetic(op, registers[target], registers[a], registers[b], registers[c])


@kernel(forceinline=True)
def _compare(op: Any, a: int, b: int, c: int) -> tuple[Word, Word]:
    """The true and the unknown rows of one word."""
    if op == Op.DIFFERENCE_LESS or op == Op.DIFFERENCE_AT_MOST:
        holds, any_nan = difference_less(a, b, c) if op == Op.DIFFERENCE_LESS else difference_at_most(a, b, c)
        return holds, difference_nan(a, b, c)[0] if any_nan else any_nan
    if op == Op.LESS:
        holds, any_nan = less(a, b)
    elif op == Op.AT_MOST:
        holds, any_nan = at_most(a, b)
    elif op == Op.EQUAL:
        holds, any_nan = equal(a, b)
    else:
        holds, any_nan = _ALL, either_nan(a, b)[1]
    gaps = either_nan(a, b)[0] if any_nan else any_nan
    return holds & ~gaps, gaps


@kernel(forceinline=True)
def _logic(op: Any, a: Word, a_unknown: Word, b: Word, b_unknown: Word) -> tuple[Word, Word]:
    if op == Op.AND:
        return a & b, (a | a_unknown) & (b | b_unknown) & ~(a & b)
    if op == Op.OR:
        return a | b, (a_unknown | b_unknown) & ~(a | b)
    if op == Op.NOT:
        return ~(a | a_unknown), a_unknown
    if op == Op.GIVEN:
        return a & ~b_unknown, a_unknown | b_unknown
    return ~a_unknown, np.uint64(0)


@kernel()
def _certainty(target: int, true: Word, unknown: Word) -> None:
    out = floats_at(target)
    for lane in range(64):
        bit = np.uint64(1) << np.uint64(63 - lane)
        out[lane] = math.nan if unknown & bit else math.inf if true & bit else -math.inf


@kernel(forceinline=True)
def _arithmetic(op: Any, target: int, a: int, b: int, c: int) -> None:  # noqa: C901, PLR0912 - an opcode switch
    out, x, y = floats_at(target), floats_at(a), floats_at(b)
    if op == Op.ADD:
        for lane in range(LANES):
            out[lane] = x[lane] + y[lane]
    elif op == Op.ADD_SCALED:
        factor = floats_at(c)[0]
        for lane in range(LANES):
            out[lane] = x[lane] + y[lane] * factor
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
            out[lane] = (left if left < right else right) if left == left else left
    elif op == Op.MAX:
        for lane in range(LANES):
            left, right = x[lane], y[lane]
            out[lane] = (left if left > right else right) if left == left else left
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
    elif op == Op.NONNEGATIVE:
        for lane in range(LANES):
            value = x[lane]
            out[lane] = value if y[lane] >= 0 else math.nan
    elif op == Op.EXCESS:
        for lane in range(LANES):
            out[lane] = 0.0 if x[lane] == y[lane] else x[lane] - y[lane]
    elif op == Op.OR_ELSE:
        for lane in range(LANES):
            left, right = x[lane], y[lane]
            out[lane] = left if left == left else right
    elif op == Op.SELECT:
        z = floats_at(c)
        for lane in range(LANES):
            test, then, otherwise = x[lane], y[lane], z[lane]
            out[lane] = then if test > 0 else otherwise if (test < 0) | (then == otherwise) else math.nan
    elif op == Op.HYPOT:
        _hypot(target, a, b)
    elif op == Op.QUICK_SIN:
        _sine(target, a, 0)
    elif op == Op.QUICK_COS:
        _sine(target, a, 1)
    else:
        _function(op, target, a, b)


@kernel()
def _function(op: Any, target: int, a: int, b: int) -> None:  # noqa: C901, PLR0912 - an opcode switch
    """Each gives what its namesake in core/functions.py does, to the bit."""
    out, x, y = floats_at(target), floats_at(a), floats_at(b)
    if op == Op.FLOOR:
        for lane in range(LANES):
            out[lane] = np.floor(x[lane]) + 0.0
    elif op == Op.CEIL:
        for lane in range(LANES):
            out[lane] = np.ceil(x[lane]) + 0.0
    elif op == Op.ROUND:
        for lane in range(LANES):
            whole = np.floor(abs(x[lane]))
            whole += 1.0 if abs(x[lane]) - whole >= 0.5 else 0.0
            out[lane] = whole if x[lane] >= 0 else 0.0 - whole
    elif op == Op.SIGN:
        for lane in range(LANES):
            out[lane] = 1.0 if x[lane] > 0 else -1.0 if x[lane] < 0 else abs(x[lane])
    elif op == Op.WRAP:
        for lane in range(LANES):
            out[lane] = _mod(x[lane] + math.pi, 2 * math.pi) - math.pi
    elif op == Op.MOD:
        for lane in range(LANES):
            out[lane] = _mod(x[lane], y[lane])
    elif op == Op.BIT:
        for lane in range(LANES):
            value, position = x[lane], y[lane]
            is_whole = value == np.floor(value) and position == np.floor(position)
            fits = is_whole and abs(value) < 2.0**53 and 0 <= position < 64
            out[lane] = np.int64(value) >> np.int64(position) & 1 if fits else math.nan
    elif op == Op.ATAN2:
        for lane in range(LANES):
            out[lane] = math.atan2(x[lane], y[lane])
    else:
        for lane in range(LANES):
            out[lane] = _transcendental(op, x[lane])


@kernel(forceinline=True)
def _transcendental(op: Any, value: float) -> float:
    if op == Op.SIN:
        return math.sin(value)
    if op == Op.COS:
        return math.cos(value)
    if op == Op.EXP:
        return math.exp(value)
    if op == Op.LOG:
        return math.log(value)
    if op == Op.TAN:
        return math.tan(value)
    return math.asin(value) if op == Op.ASIN else math.acos(value)


@kernel(forceinline=True)
def _mod(value: float, divisor: float) -> float:
    if 0 < value < divisor:
        return value
    rest: float = np.fmod(value, divisor)
    if rest == 0:
        return 0.0 if divisor > 0 else -0.0
    return rest + divisor if (rest < 0) != (divisor < 0) else rest


@kernel()
def _hypot(target: int, a: int, b: int) -> None:
    """A square root, then one Newton step on its exact residual, which rounds it as math.hypot does."""
    out, x, y = floats_at(target), floats_at(a), floats_at(b)
    extreme = False
    for lane in range(LANES):
        p, q = abs(x[lane]), abs(y[lane])
        long, short = (p, q) if p > q else (q, p)
        out[lane] = math.sqrt(fma(long, long, short * short))
        extreme |= (long > 1e140) | ((long < 1e-140) & (long > 0))
    for lane in range(LANES):
        p, q = abs(x[lane]), abs(y[lane])
        long, short, root = p if p > q else q, q if p > q else p, out[lane]
        square, long_square = root * root, long * long
        residual = fma(-short, short, square - long_square) + fma(root, root, -square)
        residual -= fma(long, long, -long_square)
        out[lane] = 0.0 if root == 0 else root - residual / (2 * root)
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
