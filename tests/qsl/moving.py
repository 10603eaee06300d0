"""The terms that look over time, transcribed with exact fractions, and random formulas that use them."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from qsl import core
from tests.qsl.semantics import NAN, TRUE, UNKNOWN, EveryInstant, Semantics, missing

STATISTICS = ("min", "max", "mean", "rms", "std", "integral")


def weighted(statistic, pairs):
    """Of (value, weight) pairs, with weights in microseconds."""
    if statistic == "rms":
        return math.sqrt(weighted("mean", [(value * value, weight) for value, weight in pairs]))
    if infinite := [value for value, _ in pairs if math.isinf(value)]:
        return NAN if statistic == "std" else sum(infinite)
    total = sum(Fraction(value) * weight for value, weight in pairs)
    if statistic == "integral":
        return float(total / 10**6)
    whole = sum(weight for _, weight in pairs)
    if statistic == "mean":
        return float(total / whole)
    return math.sqrt(sum((Fraction(value) - total / whole) ** 2 * weight for value, weight in pairs) / whole)


class OverTime:
    def _term(self, node, i):
        match node:
            case core.Now():
                return self.times[i] / 1e6
            case core.Frequency(term, span):
                recent = [j for j in self.samples(term, i) if self.times[i] - self.times[j] < span.length]
                is_old_enough = self.times[i] - self.times[0] >= span.length
                return len(recent) / (span.length / 1e6) if is_old_enough else NAN
            case core.Unwrap(term):
                if not math.isfinite(angle := self.term(term, i)):
                    return NAN
                earlier = [value for j in range(i) if not missing(value := self.term(node, j))] or [angle]
                return angle + round((earlier[-1] - angle) / math.tau) * math.tau
            case core.Over("percentile"):
                return self.percentile(node, i)
            case core.Over():
                return self.over(node, self.weights(node.span, i))
        return super()._term(node, i)

    def weights(self, span, i):
        """Each row of a window, with how long its value lasts in it."""
        if span and span.in_steps:
            real = list(self.real_rows())
            so_far = [j for j in real if j <= i] or real[:1]
            return dict.fromkeys(so_far[-span.length - 1 :], 1)
        times = self.times
        edge = max(times[i] - span.length, times[0]) if span else times[0]
        rows = [j for j in range(i) if times[j] >= edge or times[j + 1] > edge] + [i]
        return {j: times[k] - max(times[j], edge) for j, k in pairwise(rows)} | {i: 0}

    def percentile(self, node, i):
        span = node.span
        if span and span.in_steps:
            rows = list(self.weights(span, i))
        else:
            rows = [j for j in range(i + 1) if not span or self.times[i] - self.times[j] <= span.length]
        if missing(self.over(replace(node, statistic="max"), dict.fromkeys(rows, 1))):
            return NAN
        samples = [j for j in self.samples(node.term, i) if j in rows]
        kept = [
            self.term(node.term, j) for j in samples if not node.during or self.truth(node.during, j) == TRUE
        ]
        if not kept:
            return NAN
        low, high = (float(np.percentile(kept, node.percent, method=way)) for way in ("lower", "higher"))
        if low == high or math.isinf(low) or math.isinf(high):
            return low if low == high else low + high
        return float(np.percentile(np.clip(kept, low, high), node.percent))

    def over(self, node, weights):
        during = {j: self.truth(node.during, j) if node.during else TRUE for j in weights}
        kept = [(self.term(node.term, j), weight) for j, weight in weights.items() if during[j] == TRUE]
        if UNKNOWN in during.values() or any(missing(value) for value, _ in kept):
            return NAN
        lasting = [(value, weight) for value, weight in kept if weight]
        if node.statistic == "integral":
            return weighted("integral", lasting)
        if not kept:
            return NAN
        if node.statistic in ("min", "max"):
            return {"min": min, "max": max}[node.statistic](value for value, _ in kept)
        return weighted(node.statistic, lasting or [(kept[-1][0], 1)])


class OnRows(OverTime, Semantics):
    pass


class OnEveryInstant(OverTime, EveryInstant):
    pass


class Statistics:
    """For a Grammar. `second` is how long its spans typically are."""

    second = 1.0

    def atom(self, depth=0):
        if self.rng.random() < 0.4:
            return super().atom(depth)
        # The limits are never met exactly, since sums may be rounded differently.
        limit = core.Scalar(self.rng.choice([-0.371, 0.137, 0.413, 0.771, 1.291]))
        return core.Compare(self.rng.choice(["<", ">="]), self.statistic(), limit)

    def statistic(self):
        roll = self.rng.random()
        if roll < 0.08:
            span = core.Span(self.span(1).length, in_steps=False)
            return core.Binary("*", core.Frequency(self.term(0), span), core.Scalar(self.second / 2))
        if roll < 0.13:
            return core.Count(self.plain_formula(), None)
        if roll < 0.18:
            return core.Unwrap(core.Binary("*", self.term(0), core.Scalar(2.9)))
        if roll < 0.26:
            return core.If(self.plain_formula(), self.over(self.term(0)), self.term(0))
        if roll < 0.34:
            return self.over(core.If(self.plain_formula(), core.Scalar(1.0), core.Scalar(0.0)))
        if roll < 0.42:
            return self.over(self.over(self.term(0), ("min", "max")))
        if roll < 0.55 and core.signals(term := self.term(0)):
            return replace(self.over(term, ("percentile",)), percent=self.rng.choice([0, 25, 50, 87.5, 100]))
        return self.over(self.term(0))

    def plain_formula(self):
        return self._past_formula(0)

    def over(self, term, statistics=STATISTICS):
        rng = self.rng
        statistic, span = rng.choice(statistics), self.span(0) if rng.random() < 0.8 else None
        if statistic == "integral" and span and span.in_steps:
            span = None
        over = core.Over(statistic, term, span, self.plain_formula() if rng.random() < 0.3 else None)
        return core.Binary("/", over, core.Scalar(self.second)) if statistic == "integral" else over
