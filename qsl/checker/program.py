"""Translates terms and formulas free of temporal operators into a program for the vector machine."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker import machine
from qsl.checker.machine import LANES, WORDS, Op
from qsl.core.patterns import has_part
from qsl.traces import Series
from qsl.traces.spelling import number_in

_FUNCTIONS = {
    "+": Op.ADD,
    "-": Op.SUBTRACT,
    "*": Op.MULTIPLY,
    "/": Op.DIVIDE,
    "min": Op.MIN,
    "max": Op.MAX,
    "hypot": Op.HYPOT,
    "atan2": Op.ATAN2,
    "neg": Op.NEGATE,
    "abs": Op.ABS,
    "sqrt": Op.SQRT,
    "sin": Op.SIN,
    "cos": Op.COS,
    "positive": Op.POSITIVE,
    "nonnegative": Op.NONNEGATIVE,
    "floor": Op.FLOOR,
    "ceil": Op.CEIL,
    "round": Op.ROUND,
    "sign": Op.SIGN,
    "exp": Op.EXP,
    "log": Op.LOG,
    "tan": Op.TAN,
    "asin": Op.ASIN,
    "acos": Op.ACOS,
    "wrap": Op.WRAP,
    "mod": Op.MOD,
    "bit": Op.BIT,
}
# A calculus allows for rounding in a heading; a sine that the user wrote must match the monitor's to the bit.
_GEOMETRY_FUNCTIONS = _FUNCTIONS | {"sin": Op.QUICK_SIN, "cos": Op.QUICK_COS}
_OPPOSITES: dict[core.Comparison, core.Comparison] = {">": "<=", ">=": "<", "!=": "=="}
_CONVERSES: dict[core.Comparison, core.Comparison] = {"<": ">", "<=": ">="}
_WRITES = (Op.WRITE, Op.WRITE_TRUTH, Op.REQUIRE_POSITIVE)
# What an instruction costs, in additions, where that is far from one.
_WORK = dict.fromkeys((Op.READ, Op.COMPARED_NUMBERS, Op.NOT, Op.AND, Op.OR, Op.GIVEN, Op.KNOWN), 0.1)
_HIDES_NAN = core.History | core.If | core.Aggregate
_NOT_POSITIVE = 0  # the stream that is only ever flagged


@dataclass(frozen=True)
class Given:
    """A formula read as a term: its truth as 1, 0 or NaN or, with a `side`, its margin."""

    formula: core.Formula
    side: int | None = None


class _Instruction(NamedTuple):
    """Its position in the program is the value that it makes. `op` is None for a constant."""

    op: Op | None
    operands: tuple[int, ...] = ()
    stream: int = 0
    constant: float = 0.0


class Program:
    """Ask for values with `term`, `truth` and `margin`, say which to keep, then `run`.

    `read` supplies, on each of `rows` rows, whatever needs more than arithmetic on that row's values.
    """

    def __init__(self, rows: int, read: Callable[[core.Term | Given], Series]) -> None:
        self._rows, self._blocks, self._read = rows, -(-rows // LANES), read
        self._instructions: list[_Instruction] = []
        self._values: dict[object, int] = {}
        self._streams: list[NDArray[Any]] = [np.empty(0)]
        self._inputs: list[int] = []
        self._in_geometry = False
        self.found_no_length = False  # whether `run` met an object that a calculus refuses

    def term(self, node: core.Term | Given) -> int:
        key = (node, self._in_geometry and isinstance(node, core.Unary | core.Binary))
        if key not in self._values:
            self._values[key] = self._term(node)
        return self._values[key]

    def truth(self, node: core.Formula) -> int:
        if (key := (node, self._in_geometry)) not in self._values:
            self._values[key] = self._truth(node)
        return self._values[key]

    def margin(self, node: core.Formula, side: int) -> int:
        """Unknown atoms count as `side` times infinity, so a side of 0 makes them NaN."""
        if (key := (node, self._in_geometry, side)) not in self._values:
            self._values[key] = self._margin(node, side)
        return self._values[key]

    def keep(self, value: int) -> NDArray[np.float64]:
        """The array that `run` will fill."""
        stream = np.empty(self._blocks * LANES)
        self._instructions.append(_Instruction(Op.WRITE, (value,), len(self._streams)))
        self._streams.append(stream)
        return stream[: self._rows]

    def keep_truth(self, value: int) -> int:
        """The position of this truth among those that `run` returns."""
        position = len(self._streams)
        self._instructions.append(_Instruction(Op.WRITE_TRUTH, (value,), position))
        self._streams += [
            np.empty(self._blocks * WORDS, np.uint64),
            np.zeros(self._blocks * WORDS, np.uint64),
        ]
        return position

    def watch(self, value: int) -> int:
        """`keep_truth` of a truth that is unknown just where the value is NaN."""
        return self.keep_truth(self._emit(Op.AT_MOST, value, value))

    def unsigned_zeros(self, value: int) -> int:
        return self._emit(Op.ADD, value, self._constant(0))

    def run(self) -> dict[int, tuple[NDArray[np.uint64], NDArray[np.uint64] | None]]:
        """For each truth kept, its true rows and its unknown ones, if any, padded with the last row."""
        code, constants, count = self._assemble()
        floats = np.empty(count * LANES + 8)
        floats = floats[-floats.ctypes.data % 64 // 8 :][: count * LANES]  # starts on a cache line
        for register, constant in constants.items():
            floats[register * LANES : (register + 1) * LANES] = constant
        registers = floats.ctypes.data + 8 * LANES * np.arange(count, dtype=np.int64)
        streams = np.array([stream.ctypes.data for stream in self._streams], np.int64)
        flagged = np.zeros(len(streams), np.bool_)
        columns = streams[code[code[:, 0] == Op.READ, 3]]
        whole = self._rows // LANES
        machine.run(code, registers, streams, columns, whole, flagged)
        if whole < self._blocks:
            streams += [whole * stream.nbytes // self._blocks for stream in self._streams]
            last_rows = np.minimum(whole * LANES + np.arange(LANES), self._rows - 1)
            padded = [self._streams[stream][last_rows] for stream in self._inputs]
            streams[self._inputs] = [tail.ctypes.data for tail in padded]
            machine.run(code, registers, streams, columns, 1, flagged)
        self.found_no_length, words = bool(flagged[_NOT_POSITIVE]), -(-self._rows // 64)
        return {
            at: (self._streams[at][:words], self._streams[at + 1][:words] if flagged[at + 1] else None)
            for at in (step.stream for step in self._instructions if step.op == Op.WRITE_TRUTH)
        }

    def _assemble(self) -> tuple[NDArray[np.uint32], dict[int, float], int]:
        """Gives each value a register, which is used again once the value has been read for the last time."""
        last_use = {value: at for at, step in enumerate(self._instructions) for value in step.operands}
        code, constants, assigned, free, count = [], {}, list[int](), list[int](), 0
        for at, step in enumerate(self._instructions):
            if free and step.op not in (None, Op.READ, *_WRITES):
                register = free.pop()
            else:
                register, count = count, count + 1
            assigned.append(register)
            if step.op is None:
                constants[register] = step.constant
                continue
            operands = [assigned[value] for value in step.operands] or [step.stream]
            operands += operands[-1:] * (3 - len(operands))
            code.append((step.op, step.stream if step.op in _WRITES else register, *operands))
            # Freed only now: a target that overlapped an operand would keep the loops from using SIMD.
            for value in set(step.operands):
                if last_use[value] == at and self._instructions[value].op not in (None, Op.READ):
                    free.append(assigned[value])
        return _with_prefetches(np.array(code)), constants, count

    def _emit(self, op: Op, *operands: int) -> int:
        return self._add((op, operands), _Instruction(op, operands))

    def _constant(self, value: float) -> int:
        return self._add(repr(float(value)), _Instruction(None, constant=value))

    def _add(self, key: object, instruction: _Instruction) -> int:
        if key not in self._values:
            self._values[key] = len(self._instructions)
            self._instructions.append(instruction)
        return self._values[key]

    def _join(self, op: Op, values: Sequence[int]) -> int:
        return reduce(lambda left, right: self._emit(op, left, right), values)

    def _term(self, node: core.Term | Given) -> int:
        functions = _GEOMETRY_FUNCTIONS if self._in_geometry else _FUNCTIONS
        match node:
            case core.Scalar(value):
                return self._constant(value)
            case core.Unary(function, operand):
                return self._emit(functions[function], self.term(operand))
            case core.Binary("+" | "-" as sign, left, core.Binary("*", scaled, core.Scalar(factor))):
                by = self._constant(factor if sign == "+" else -factor)
                return self._emit(Op.ADD_SCALED, self.term(left), self.term(scaled), by)
            case core.Binary("max", term, core.Binary("min", same, core.Unary("nonnegative", size))) if (
                same is term
            ):  # what `algebra.unless_negative` writes, in one instruction
                return self._emit(Op.NONNEGATIVE, self.term(term), self.term(size))
            case core.Binary(function, left, right):
                return self._emit(functions[function], self.term(left), self.term(right))
            case core.If(condition, then, otherwise):
                test = self._emit(Op.CERTAINTY, self.truth(condition))
                return self._emit(Op.SELECT, test, self.term(then), self.term(otherwise))
            case core.Number(text) if self._read(text).labels is None:
                return self.term(text)
            case core.Number(text):
                return self._of_text(node, text, number_in)
        return self._input(node, self._read(node))

    def _of_text(self, key: object, text: core.Term, function: Callable[[str], float]) -> int:
        """A function of a text, which is called once for each label that occurs."""
        series = self._read(text)
        if not series.labels:
            return self._constant(math.nan)
        occurs, table = np.zeros(len(series.labels) + 1, np.bool_), np.full(len(series.labels) + 1, math.nan)
        occurs[series.values] = True
        codes = np.flatnonzero(occurs[:-1])
        table[codes] = [function(series.labels[code]) for code in codes.tolist()]
        return self._input(key, Series(table[series.values]))

    def _input(self, key: object, series: Series) -> int:
        op, kind = (Op.READ, np.float64) if series.labels is None else (Op.READ_CODES, np.int32)
        self._inputs.append(len(self._streams))
        self._streams.append(np.ascontiguousarray(series.values, kind))
        return self._add((op, key), _Instruction(op, stream=self._inputs[-1]))

    def _truth(self, node: core.Formula) -> int:
        match node:
            case core.Constant(value):
                return self._emit(Op.AT_MOST if value else Op.LESS, self._constant(0), self._constant(0))
            case core.Compare(operator, left, right):
                return self._compare(operator, left, right)
            case core.TextIs(signal, text):
                labels = self._read(signal).labels or ()
                code = labels.index(text) if text in labels else -1
                return self._emit(Op.EQUAL, self.term(signal), self._constant(code))
            case core.TextHas(text, part, is_pattern):
                found = self._of_text(node, text, lambda label: has_part(label, part, is_pattern))
                return self._emit(Op.EQUAL, found, self._constant(1))
            case core.Known(term):
                return self._emit(Op.KNOWN, self._emit(Op.NUMBERS, self.term(term), self.term(term)))
            case core.Spatial():
                return self._spatial(node)
            case core.Not(operand):
                return self._emit(Op.NOT, self.truth(operand))
            case core.And(operands) | core.Or(operands):
                parts = operands or (core.Constant(isinstance(node, core.And)),)
                op = Op.AND if isinstance(node, core.And) else Op.OR
                return self._join(op, [self.truth(part) for part in parts])
            case core.Implies() | core.Iff():
                return self.truth(_without_implication(node))
        return self._emit(Op.EQUAL, self.term(Given(node)), self._constant(1))

    def _compare(self, operator: core.Comparison, left: core.Term, right: core.Term) -> int:
        if operator in _OPPOSITES:
            return self._emit(Op.NOT, self._compare(_OPPOSITES[operator], left, right))
        match operator, left, right:
            case "==", _, _ if labels := self._labels(left):
                codes = {label: code for code, label in enumerate(labels)}
                same = self._of_text((left, right), right, lambda label: codes.get(label, -1))
                return self._emit(Op.EQUAL, self.term(left), same)
            case "==", _, _:
                return self._emit(Op.EQUAL, self.term(left), self.term(right))
            case _, core.Binary("-", a, b), core.Unary("neg", negated):
                return self._compare(_CONVERSES[operator], core.Binary("-", b, a), negated)
            case _, core.Binary("-", a, b), _:
                op = Op.DIFFERENCE_LESS if operator == "<" else Op.DIFFERENCE_AT_MOST
                return self._emit(op, self.term(a), self.term(b), self.term(right))
        return self._emit(Op.LESS if operator == "<" else Op.AT_MOST, self.term(left), self.term(right))

    def _labels(self, term: core.Term) -> Sequence[str] | None:
        return self._read(term).labels if isinstance(term, core.Text) else None

    def _spatial(self, node: core.Spatial) -> int:
        outside, self._in_geometry = self._in_geometry, True
        truth = self.truth(node.definition)
        # Arithmetic keeps NaN, so what the definition computes with needs a look only once one has shown.
        used = set(core.walk(node.definition))
        hidden = {
            part
            for term in used
            if isinstance(term, _HIDES_NAN)
            for part in core.walk(term)
            if part is not term
        }
        reads = [term for term in node.reads if not _is_number(term)]
        for op, shown in ((Op.COMPARED_NUMBERS, True), (Op.NUMBERS, False)):
            for pair in self._pairs(term for term in reads if (term in used and term not in hidden) is shown):
                truth = self._emit(Op.GIVEN, truth, self._emit(op, *pair))
        for pair in self._pairs(length for _, length in node.lengths):
            self._add((Op.REQUIRE_POSITIVE, pair), _Instruction(Op.REQUIRE_POSITIVE, pair, _NOT_POSITIVE))
        self._in_geometry = outside
        return truth

    def _pairs(self, terms: Iterable[core.Term]) -> list[tuple[int, ...]]:
        values = [self.term(term) for term in terms]
        return [tuple(values[first : first + 2]) for first in range(0, len(values), 2)]

    def _margin(self, node: core.Formula, side: int) -> int:
        match node:
            case core.Not(operand):
                return self._emit(Op.NEGATE, self.margin(operand, -side))
            case core.And(operands) | core.Or(operands) if operands:
                op = Op.MIN if isinstance(node, core.And) else Op.MAX
                return self._join(op, [self.margin(operand, side) for operand in operands])
            case core.Implies() | core.Iff():
                return self.margin(_without_implication(node), side)
            case core.Compare(operator, left, right) if not self._labels(left):
                sides = self.term(left), self.term(right)
                margin = self._emit(Op.EXCESS, *(sides[::-1] if "<" in operator else sides))
                if operator in ("==", "!="):
                    margin = self._emit(Op.ABS, margin)
                if operator == "==":
                    margin = self._emit(Op.NEGATE, margin)
            case core.Spatial(_, definition):
                # Infinite where the atom is known and NaN where it is not. Inside a known atom, an unknown
                # comparison need not make the margin NaN, but a NaN only sends the caller to the two sides.
                limit = self._emit(Op.ABS, self._emit(Op.CERTAINTY, self.truth(node)))
                outside, self._in_geometry = self._in_geometry, True
                margin = self._emit(Op.MIN, self.margin(definition, side), limit)
                self._in_geometry = outside
            case core.Quantified() | core.Next() | core.Eventually() | core.Always() | core.Until():
                margin = self.term(Given(node, side))
            case _:
                margin = self._emit(Op.CERTAINTY, self.truth(node))
        return self._emit(Op.OR_ELSE, margin, self._constant(side * math.inf)) if side else margin


def calculate(term: core.Term, rows: int, read: Callable[[core.Term | Given], Series]) -> NDArray[np.float64]:
    program = Program(rows, read)
    values = program.keep(program.term(term))
    program.run()
    return values


def _with_prefetches(code: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Spreads the fetching of the next block evenly over this block's work, so that the two overlap."""
    work = np.cumsum([_WORK.get(op, 1) for op in code[:, 0].tolist()])
    pieces = machine.PIECES * np.count_nonzero(code[:, 0] == Op.READ)
    return np.column_stack((code, np.rint(work / work[-1] * pieces))).astype(np.uint32)


def _is_number(term: core.Term) -> bool:
    return isinstance(term, core.Scalar) and not math.isnan(term.value)


def _without_implication(node: core.Implies | core.Iff) -> core.Formula:
    if isinstance(node, core.Implies):
        return core.Or((core.Not(node.premise), node.conclusion))
    return core.And((core.Implies(node.left, node.right), core.Implies(node.right, node.left)))
