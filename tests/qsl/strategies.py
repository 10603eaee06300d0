"""Random core formulas, and logs with gaps and uneven time, in the form that semantics.py reads.

Every log has the numbers x and y and the text mode. Formulas and logs grow from one drawn seed, because
drawing each node and sample through hypothesis costs a hundred times what checking them does.
"""

import math
import random
from dataclasses import dataclass

from hypothesis import strategies as st

from qsl import Trace, core
from qsl.core.channels import Column

NUMBERS = ("x", "y")
LABELS = ("idle", "run", "stop")
TICK = 100_000  # microseconds; times and bounds are its multiples, so windows often end on a row
WORD_EDGES = (1, 2, 63, 64, 65, 127, 128, 129)


@dataclass(frozen=True)
class Log:
    rows: list[dict]  # the samples taken on each row
    times: list[int]  # microseconds


def random_log(rng, length, gaps=True):
    """With `gaps`: rows without a sample, NaN samples, infinities and silences that make a signal stale."""
    steps = rng.choice([(1,), (1, 1, 1, 2), (0, 1, 1, 2, 3, 7), (1,) * 12 + (15,)])
    times = [rng.choice([0, 1_700_000_000_000_000])]
    while len(times) < length:
        times.append(times[-1] + TICK * rng.choice(steps))
    rows = [{} for _ in times]
    for name in (*NUMBERS, "mode"):
        choices = LABELS if name == "mode" else (-1.0, 0.0, 0.5, 1.0, 2.0)
        changing = rng.choice([1, 0.5, 0.1, 0.02])
        absent, odd = (rng.choice([0, 0, 0.1, 0.6]), rng.choice([0, 0, 0.02, 0.2])) if gaps else (0, 0)
        value, silent_until = rng.choice(choices), 0
        for index, row in enumerate(rows):
            if rng.random() < changing:
                value = rng.choice(choices)
            if rng.random() < absent / 20:
                silent_until = index + rng.randrange(25)
            if index >= silent_until and rng.random() >= absent:
                is_odd = name != "mode" and rng.random() < odd
                row[name] = rng.choice([math.nan, math.nan, math.nan, math.inf]) if is_odd else value
    return Log(rows, times)


class Grammar:
    """Draws formulas whose parts are sometimes shared. The flags say which operators may occur."""

    def __init__(self, rng, *, future=True, past=True, timed=True, history=True, widest=6, functions=False):
        self.functions = functions  # rounding, bits, `if`, searches in text, and `count` with no span
        self.rng, self.timed, self.history, self.widest = rng, timed, history, widest
        self.directions = [False] * future + [True] * past
        self.signals = {name: self._signal(name, 0.0) for name in NUMBERS}
        self.mode = self._signal("mode", "idle")
        self.drawn = []

    def _signal(self, name, default):
        stale_after = self.rng.choice(["steady", "steady", "never", *[2 * TICK] * self.timed])
        return core.Signal(Column(name), self.rng.choice([None, None, default]), stale_after)

    def formula(self, depth):
        rng = self.rng
        if self.drawn and rng.random() < 0.1:
            return core.Named("part", rng.choice(self.drawn))
        formula = self.atom(depth) if depth == 0 or rng.random() < 0.1 else self._compound(depth - 1)
        self.drawn.append(formula)
        return formula

    def _compound(self, depth):
        rng = self.rng
        kinds = [core.Not, core.And, core.Or, core.Implies, core.Iff]
        if self.directions:
            kinds += [core.Next, core.Eventually, core.Always, core.Until, core.Until] * 2
        kind = rng.choice(kinds)
        if kind is core.Not:
            return kind(self.formula(depth))
        if kind in (core.And, core.Or):
            return kind(tuple(self.formula(depth) for _ in range(rng.choice([2, 2, 3]))))
        if kind in (core.Implies, core.Iff):
            return kind(self.formula(depth), self.formula(depth))
        past = rng.choice(self.directions)
        if kind is core.Next:
            return kind(self.formula(depth), rng.random() < 0.5, past)
        if kind is core.Until:
            return kind(self.formula(depth), self.formula(depth), self.window(), past)
        return kind(self.formula(depth), self.window(), past)

    def atom(self, depth=0):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.04:
            return core.Constant(rng.random() < 0.5)
        if self.functions and roll < 0.08:
            return core.TextHas(self.mode, *rng.choice([("u", False), ("^[is]", True)]))
        if roll < 0.14:
            return core.TextIs(self.mode, rng.choice(LABELS))
        if roll < 0.2:
            return core.Known(rng.choice([self.mode, self.term(1)]))
        if roll < 0.26:
            return self._spatial()
        return self._comparison(self.term(rng.choice([0, 0, 1, 2])))

    def _comparison(self, left):
        rng = self.rng
        right = self.term(0) if rng.random() < 0.2 else core.Scalar(rng.choice([0.0, 0.5, 1.0]))
        sides = (left, right) if rng.random() < 0.8 else (right, left)
        return core.Compare(rng.choice(["<", "<=", "==", "!=", ">=", ">"]), *sides)

    def _spatial(self):
        x, y = self.signals.values()
        first, second, third = (self._comparison(term) for term in (x, core.Binary("-", x, y), x))
        definition = core.Or((core.And((first, core.Not(second))), third))
        return core.Spatial(core.Constraint("star", 4, (frozenset({"s0"}),), ()), definition, (x, y))

    def term(self, depth):
        rng = self.rng
        if depth == 0:
            return self.signals[rng.choice(NUMBERS)]
        if self.history and rng.random() < 0.5:
            return self._history(depth - 1)
        # Only functions that are exact on every machine, since terms are compared with ==.
        if rng.random() < 0.3:
            functions = [
                "neg",
                "abs",
                "sqrt",
                "positive",
                *["floor", "ceil", "round", "sign"] * self.functions,
            ]
            return core.Unary(rng.choice(functions), self.term(depth - 1))
        if self.functions and rng.random() < 0.2:
            return core.If(self._comparison(self.term(0)), self.term(depth - 1), self.term(depth - 1))
        other = self.term(depth - 1) if rng.random() < 0.6 else core.Scalar(rng.choice([0.0, 2.0]))
        operands = rng.sample([self.term(depth - 1), other], 2)
        return core.Binary(
            rng.choice(["+", "-", "*", "/", "min", "max", *["mod", "bit"] * self.functions]), *operands
        )

    def _history(self, depth):
        rng = self.rng
        kind = rng.choice([core.Count, core.Ago, core.AtLast, *[core.Rate, core.Age] * self.timed])
        if kind is core.Count:
            return kind(
                self._past_formula(depth), None if self.functions and rng.random() < 0.3 else self.span(0)
            )
        if kind is core.AtLast:
            return kind(self._past_formula(depth), self.term(depth))
        if kind is core.Age:
            return kind(self.term(depth))
        return kind(self.term(depth), self.span(kind is core.Rate))

    def _past_formula(self, depth):
        atom = self._comparison(self.term(depth))
        if True in self.directions and self.rng.random() < 0.3:
            return core.Eventually(atom, self.window(), past=True)
        return atom

    def _unit(self):
        in_steps = not self.timed or self.rng.random() < 0.5
        return in_steps, 1 if in_steps else TICK

    def span(self, least):
        in_steps, unit = self._unit()
        return core.Span(self.rng.randint(least, self.widest) * unit, in_steps)

    def window(self):
        rng = self.rng
        if rng.random() < 0.3:
            return core.Window()
        in_steps, unit = self._unit()
        widest = rng.choice([2, self.widest])
        low = rng.choice([0, rng.randint(0, widest)])
        high = None if rng.random() < 0.15 else (low + rng.randint(0, widest)) * unit
        return core.Window(low * unit, high, in_steps)


_generators = st.integers(0, 2**48).map(random.Random)


def formulas(depth=3, **flags):
    """Core formulas; `flags` are Grammar's."""
    return _generators.map(lambda rng: Grammar(rng, **flags).formula(rng.randint(1, depth)))


def logs(lengths=range(1, 25), gaps=True):
    return _generators.map(lambda rng: random_log(rng, rng.choice(lengths), gaps))


def bound(root):
    return core.Bound("formula", root, {})


def trace_of(log):
    columns = {name: [row.get(name) for row in log.rows] for name in (*NUMBERS, "mode")}
    return Trace(columns, time=[time / 1e6 for time in log.times])
