"""The semantics of QSL, transcribed with no thought for speed: the oracle for kernels and monitors.

A log is a list of rows, each a dict of the samples taken then, and a list of times in microseconds.
A sample of an array is a list, or lists within lists. Moving statistics are in moving.py.
Truth is Kleene's: 0 false, 0.5 unknown, 1 true, so that `and` is min, `or` is max and `not` is 1 - x.
"""

import math
import re
from copy import copy
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal
from functools import cache

import numpy as np

from qsl import core
from qsl.core.channels import Variable
from qsl.traces.pace import silence_limit

FALSE, UNKNOWN, TRUE = 0, 0.5, 1
NAN, INF = math.nan, math.inf

UNARY = {
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "nonnegative": lambda x: np.where(x >= 0, x, np.nan)[()],
    "positive": lambda x: np.heaviside(x, 0),
    "floor": np.floor,
    "ceil": lambda x: np.ceil(x) + 0.0,
    "round": lambda x: float(Decimal(x).to_integral_value(ROUND_HALF_UP)) + 0.0,
    "sign": np.sign,
    "exp": np.exp,
    "log": np.log,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "wrap": lambda x: np.mod(x + np.pi, 2 * np.pi) - np.pi,
}
BINARY = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "hypot": np.hypot,
    "atan2": np.arctan2,
    "mod": np.mod,
    "bit": lambda x, n: (
        int(x) // 2 ** int(n) % 2 if abs(x) < 2**53 and x % 1 == 0 and n in range(64) else NAN
    ),
}
REDUCE = {"min": min, "max": max, "sum": sum, "mean": lambda values: sum(values) / len(values)}
COMPARE = {
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    "==": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    ">=": lambda a, b: a >= b,
    ">": lambda a, b: a > b,
}


def missing(value):
    return isinstance(value, float) and math.isnan(value)


class Semantics:
    """On rows that come steadily, and so stand for the time between them."""

    def __init__(self, rows, times=None):
        self.rows, self.times = rows, times
        self.bindings = {}  # for each variable, its position in each list, as a function of the row
        self.forget()

    def forget(self):
        self.term, self.truth, self.margins = cache(self._term), cache(self._truth), cache(self._margins)

    def verdicts(self, formula):
        return [
            {TRUE: True, FALSE: False, UNKNOWN: None}[self.truth(formula, i)] for i in range(len(self.rows))
        ]

    def margin(self, formula):
        """NaN wherever it depends on an unknown atom."""
        pairs = [self.margins(formula, i) for i in range(len(self.rows))]
        return [low if low == high else NAN for low, high in pairs]

    def distance(self, i, j, in_steps):
        return abs(i - j) if in_steps else abs(self.times[i] - self.times[j])

    def window(self, node, i):
        low, high = node.window.low, INF if node.window.high is None else node.window.high
        side = range(i, -1, -1) if node.past else range(i, len(self.rows))
        return [j for j in side if low <= self.distance(i, j, node.window.in_steps) <= high]

    def samples(self, term, last):
        names = [str(signal.channel) for signal in core.signals(term)]
        return [j for j in range(last + 1) if any(name in self.rows[j] for name in names)]

    def count(self, formula, truths):
        """`truths` has the formula's value on each row of the span."""
        counted = self.samples(formula, max(truths)) if core.signals(formula) else self.real_rows()
        return NAN if UNKNOWN in truths.values() else float(sum(truths.get(j, 0) for j in counted))

    def real_rows(self):
        return range(len(self.rows))

    def held(self, signal, i):
        taken = self.samples(signal, i)
        if not taken:
            return NAN if signal.default is None else signal.default
        if self.times is not None and signal.stale_after != "never":
            limit = signal.stale_after
            if limit == "steady":
                limit = silence_limit([self.times[j] for j in taken])
            if self.times[i] - self.times[taken[-1]] > limit:
                return NAN
        return self.rows[taken[-1]][str(signal.channel)]

    def follow(self, signal, steps, i):
        value = self.held(signal, i)
        for step in steps:
            position = step.choice
            if isinstance(position, Variable):
                position = self.bindings[position](i).get(step.list)
            if missing(value) or position is None or not -len(value) <= position < len(value):
                return NAN
            value = value[position]
        return value

    def given(self, variable, positions):
        other = copy(self)
        other.bindings = {**self.bindings, variable: positions}
        other.forget()
        return other

    def positions(self, node, i):
        """Each entry's position in each of a quantifier's lists; None if they are unknown or unequal."""
        lists = [self.follow(each.signal, each.steps, i) for each in node.over]
        if any(map(missing, lists)):
            return None
        ranges = [
            range(len(found))[each.start : each.stop] for found, each in zip(lists, node.over, strict=True)
        ]
        if len(set(map(len, ranges))) > 1:
            return None
        names = [each.list for each in node.over]
        return [dict(zip(names, together, strict=True)) for together in zip(*ranges, strict=True)]

    def entries(self, node, i):
        """The semantics as each entry of this row sees it; None if the list is unknown."""

        def fixed(position):
            return self.given(node.variable, lambda _: position)

        def tracked(position):
            key = fixed(position).term(node.key, i)

            def find(j):
                same = (
                    each for each in self.positions(node, j) or () if fixed(each).term(node.key, j) == key
                )
                return next(same, {})

            return self.given(node.variable, cache(find))

        positions = self.positions(node, i)
        return positions and [tracked(each) if node.key else fixed(each) for each in positions]

    def is_kept(self, node, i):
        return self.truth(node.where, i) if node.where else TRUE

    def aggregate(self, node, i):
        entries = self.entries(node, i)
        if entries is None or any(entry.is_kept(node, i) == UNKNOWN for entry in entries):
            return NAN
        values = [entry.term(node.body, i) for entry in entries if entry.is_kept(node, i)]
        if any(map(missing, values)) or (not values and node.reduction != "sum"):
            return NAN
        return float(REDUCE[node.reduction](values))

    def quantified(self, node, i):
        if (entries := self.entries(node, i)) is None:
            return UNKNOWN
        pairs = [(entry.is_kept(node, i), entry.truth(node.body, i)) for entry in entries]
        if node.kind == "all":
            return min((max(1 - kept, holds) for kept, holds in pairs), default=TRUE)
        return max((min(kept, holds) for kept, holds in pairs), default=FALSE)

    def quantified_margins(self, node, i):
        """An entry that may or may not be kept widens the range."""
        if (entries := self.entries(node, i)) is None:
            return -INF, INF
        surely = [entry.margins(node.body, i) for entry in entries if entry.is_kept(node, i) == TRUE]
        perhaps = [entry.margins(node.body, i) for entry in entries if entry.is_kept(node, i)]
        if node.kind == "all":
            return min((low for low, _ in perhaps), default=INF), min(
                (high for _, high in surely), default=INF
            )
        return max((low for low, _ in surely), default=-INF), max((high for _, high in perhaps), default=-INF)

    def _term(self, node, i):
        match node:
            case core.Member(signal, steps):
                return self.follow(signal, steps, i)
            case core.Entries(signal, _, steps, start, stop):
                entries = self.follow(signal, steps, i)
                return NAN if missing(entries) else float(len(entries[start:stop]))
            case core.Aggregate():
                return self.aggregate(node, i)
            case core.If(condition, then, otherwise):
                a, b, truth = self.term(then, i), self.term(otherwise, i), self.truth(condition, i)
                return a if truth == TRUE else b if truth == FALSE else a if a == b else NAN
            case core.Number(signal):
                try:
                    return float(self.term(signal, i))
                except ValueError:
                    return NAN
            case core.Count(formula, None):
                return self.count(formula, {j: self.truth(formula, j) for j in range(i + 1)})
            case core.Scalar(value):
                return value
            case core.Signal():
                return self.held(node, i)
            case core.Unary(function, operand):
                with np.errstate(all="ignore"):
                    return float(UNARY[function](self.term(operand, i)))
            case core.Binary(function, left, right):
                a, b = self.term(left, i), self.term(right, i)
                with np.errstate(all="ignore"):
                    return NAN if missing(a) or missing(b) else float(BINARY[function](a, b))
            case core.Count(formula, span):
                rows = [j for j in range(i + 1) if self.distance(i, j, span.in_steps) <= span.length]
                return self.count(formula, {j: self.truth(formula, j) for j in rows})
            case core.Ago(term, span):
                rows = [j for j in range(i + 1) if self.distance(i, j, span.in_steps) >= span.length]
                return self.term(term, rows[-1]) if rows else NAN
            case core.AtLast(formula, term):
                rows = [j for j in range(i + 1) if self.truth(formula, j) != FALSE]
                return self.term(term, rows[-1]) if rows and self.truth(formula, rows[-1]) == TRUE else NAN
            case core.Rate(term, span):
                taken = self.samples(term, i)
                if not taken or missing(self.term(term, i)):
                    return NAN
                now = taken[-1]
                if span.in_steps:
                    older = taken[: -span.length]
                else:
                    older = [j for j in taken if self.times[now] - self.times[j] >= span.length]
                if not older or self.times[now] == self.times[older[-1]]:
                    return NAN
                change = self.term(term, now) - self.term(term, older[-1])
                return change / ((self.times[now] - self.times[older[-1]]) / 1e6)
            case core.Age(term):
                return (self.times[i] - self.times[max(self.samples(term, i - 1), default=0)]) / 1e6
            case core.Received(term):
                return float(i in self.samples(term, i))
        raise AssertionError(node)

    def _truth(self, node, i):
        value = self.truth
        match node:
            case core.Constant(constant):
                return int(constant)
            case core.Compare(operator, left, right):
                a, b = self.term(left, i), self.term(right, i)
                return UNKNOWN if missing(a) or missing(b) else int(COMPARE[operator](a, b))
            case core.TextIs(signal, text):
                return UNKNOWN if missing(self.term(signal, i)) else int(self.term(signal, i) == text)
            case core.TextHas(signal, part, is_pattern):
                if missing(text := self.term(signal, i)):
                    return UNKNOWN
                return int(bool(re.search(part, text)) if is_pattern else part in text)
            case core.Quantified():
                return self.quantified(node, i)
            case core.Known(term):
                return int(not missing(self.term(term, i)))
            case core.Spatial(_, definition, reads):
                return UNKNOWN if any(missing(self.term(term, i)) for term in reads) else value(definition, i)
            case core.Named(_, operand) | core.Mark(_, operand):
                return value(operand, i)
            case core.Not(operand):
                return 1 - value(operand, i)
            case core.Implies(premise, conclusion):
                return max(1 - value(premise, i), value(conclusion, i))
            case core.Iff(left, right):
                a, b = value(left, i), value(right, i)
                return min(max(1 - a, b), max(1 - b, a))
        return self.monotone(node, i, value, FALSE, TRUE)

    def monotone(self, node, i, value, bottom, top):
        """The operators that are the same minima and maxima for truth and for margins."""
        match node:
            case core.And(operands):
                return min((value(operand, i) for operand in operands), default=top)
            case core.Or(operands):
                return max((value(operand, i) for operand in operands), default=bottom)
            case core.Next(operand, weak, past):
                j = i - 1 if past else i + 1
                return value(operand, j) if 0 <= j < len(self.rows) else top if weak else bottom
            case core.Eventually(operand):
                return max((value(operand, j) for j in self.window(node, i)), default=bottom)
            case core.Always(operand):
                return min((value(operand, j) for j in self.window(node, i)), default=top)
            case core.Until(left, right, _, past):
                witnesses = (
                    min([value(right, j), *(value(left, k) for k in range(i, j, -1 if past else 1))])
                    for j in self.window(node, i)
                )
                return max(witnesses, default=bottom)
        raise AssertionError(node)

    def _margins(self, node, i):
        """The least and the greatest margin that unknown atoms allow."""
        match node:
            case core.Compare() | core.Spatial() | core.TextIs() | core.TextHas() if (
                self.truth(node, i) == UNKNOWN
            ):
                return -INF, INF
            case core.Quantified():
                return self.quantified_margins(node, i)
            case core.Compare(left=left) if isinstance(self.term(left, i), str):
                return (INF, INF) if self.truth(node, i) else (-INF, -INF)
            case core.Constant() | core.TextIs() | core.TextHas() | core.Known():
                return (INF, INF) if self.truth(node, i) else (-INF, -INF)
            case core.Compare(operator, left, right):
                a, b = self.term(left, i), self.term(right, i)
                gap = 0.0 if a == b else a - b
                margin = {">": gap, ">=": gap, "<": -gap, "<=": -gap, "==": -abs(gap), "!=": abs(gap)}
                return margin[operator], margin[operator]
            case core.Spatial(_, operand) | core.Named(_, operand) | core.Mark(_, operand):
                return self.margins(operand, i)
            case core.Not(operand):
                low, high = self.margins(operand, i)
                return -high, -low
            case core.Implies(premise, conclusion):
                return self.margins(core.Or((core.Not(premise), conclusion)), i)
            case core.Iff(left, right):
                return self.margins(core.And((core.Implies(left, right), core.Implies(right, left))), i)
        low = self.monotone(node, i, lambda part, j: self.margins(part, j)[0], -INF, INF)
        high = self.monotone(node, i, lambda part, j: self.margins(part, j)[1], -INF, INF)
        return low, high


class EveryInstant(Semantics):
    """On rows that do not come steadily: the same log with a row at every microsecond from `first` to `last`.

    `next`, `previous` and steps are worked out on the real rows, and keep their value between them.
    """

    def __init__(self, rows, times, first, last):
        added = [(time, None) for time in range(first, last + 1) if time not in times]
        filled = sorted([*zip(times, rows, strict=True), *added], key=lambda pair: pair[0])
        super().__init__([row or {} for _, row in filled], [time for time, _ in filled])
        self.real = [i for i, (_, row) in enumerate(filled) if row is not None]

    def real_rows(self):
        return self.real

    def step(self, i):
        """Which real row an instant goes with: the latest, or else the first."""
        return max(sum(j <= i for j in self.real) - 1, 0)

    def _term(self, node, i):
        if not (isinstance(node, core.Ago | core.Count) and node.span and node.span.in_steps):
            return super()._term(node, i)
        now, steps = self.step(i), node.span.length
        if isinstance(node, core.Ago):
            return self.term(node.term, self.real[now - steps]) if now >= steps else NAN
        rows = self.real[max(now - steps, 0) : now + 1]
        return self.count(node.formula, {j: self.truth(node.formula, j) for j in rows})

    def monotone(self, node, i, value, bottom, top):
        is_next = isinstance(node, core.Next) and not node.in_edge
        in_steps = isinstance(node, core.Windowed) and node.window.in_steps and node.window != core.Window()
        if not (is_next or in_steps):
            return super().monotone(node, i, value, bottom, top)
        on_real_rows, every_instant = Semantics(self.real), super().monotone
        if isinstance(node, core.Eventually | core.Always) and node.window.high is None:
            unbounded, low = replace(node, window=core.Window()), node.window.low
            return on_real_rows.monotone(
                replace(node, window=core.Window(low, low)),
                self.step(i),
                lambda _, k: every_instant(unbounded, self.real[k], value, bottom, top),
                bottom,
                top,
            )
        return on_real_rows.monotone(
            node, self.step(i), lambda part, k: value(part, self.real[k]), bottom, top
        )
