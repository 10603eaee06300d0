"""What an activity can be used for: the sensors that it ramps, and those that it brings to a value.

One effect often shows in several outcomes, since the heading turns alike whatever the sonars see. So an
effect pools the experiences that show it, and the outcomes that lack it give the signs to stop on.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from acl.learn.arrays import Flags, Floats, Integers
from acl.learn.operators import rest
from acl.learn.operators.evidence import NEARLY_ALWAYS, USUALLY, Evidence
from acl.learn.operators.experiences import Experience
from acl.learn.operators.model import ENOUGH_STOPS, Arrival, Condition, Prediction, Ramp, Sign
from acl.learn.operators.preconditions import predict
from acl.learn.operators.prototypes import prototype
from acl.learn.operators.signs import find_signs

_FEWEST_CLEAR_STOPS = 3


@dataclass(frozen=True)
class Effects:
    evidence: Evidence
    outcomes: Sequence[Integers]  # of each group
    controlled: Mapping[str, Set[str]]  # each sensor that any activity sets, and by which

    def ramps(self) -> tuple[Ramp, ...]:
        """A sensor that seldom had a reading at the stop is taken to slow as the best seen one does."""
        ramps = list(self._ramps())
        if well_seen := [ramp for ramp in ramps if ramp.stops >= ENOUGH_STOPS]:
            best = min(well_seen, key=lambda ramp: ramp.scatter / abs(ramp.rate))
            ramps = [ramp if ramp in well_seen else _slowing_like(best, ramp) for ramp in ramps]
        return tuple(ramp for ramp in ramps if ramp.stops)

    def _ramps(self) -> Iterator[Ramp]:
        evidence = self.evidence
        for column in range(len(evidence.sensors)):
            measured = ~np.isnan(evidence.rates[:, column])
            for direction in (1, -1):
                steady, throughout = evidence.steady(column, direction)
                if steady.sum() < min(ENOUGH_STOPS, max(1, len(steady) // 4)):
                    continue
                conditions: tuple[Condition, ...] = ()
                if steady.sum() < NEARLY_ALWAYS * measured.sum():
                    conditions = self._predict(column, measured, steady).conditions
                is_conditional = bool(conditions)
                conditions = conditions or self._keeping_the_reading(column)
                tried = measured & self._meeting(conditions)
                prediction = Prediction(conditions, int((steady & tried).sum()), int(tried.sum()))
                if prediction.probability >= (NEARLY_ALWAYS if is_conditional else USUALLY):
                    yield self._ramp(column, prediction, steady, throughout)

    def arrivals(self) -> Iterator[Arrival]:
        evidence = self.evidence
        for column, sensor in enumerate(evidence.sensors):
            for ending in evidence.endings(column):
                yield from self._arrival(column, *ending)
            is_sought = sensor.can_vanish and not sensor.seen_with
            if is_sought and not rest.flips_anyway(evidence.members, column, rest.has_lasting_reading):
                tried = np.isnan(evidence.starts[:, column])
                found = np.array([not np.isnan(one.active[:, column]).all() for one in evidence.members])
                if evidence.ends_itself:
                    found = ~np.isnan(evidence.ends[:, column])
                yield from self._arrival(column, None, 0.0, tried, tried & found)

    def _ramp(self, column: int, prediction: Prediction, steady: Flags, throughout: Flags) -> Ramp:
        evidence, name = self.evidence, self.evidence.sensors[column].name
        stopped = throughout & [one.was_watched_stopping for one in evidence.members]
        if (in_the_clear := stopped & ~evidence.at_an_end(column)).sum() >= _FEWEST_CLEAR_STOPS:
            stopped = in_the_clear
        endings = [_around_the_stop(one) for one in compress(evidence.members, stopped)]
        is_well_seen = len(endings) >= min(ENOUGH_STOPS, steady.sum())
        rates = evidence.late_rates[throughout] if is_well_seen else evidence.rates[steady]
        rate = float(np.median(rates[:, column]))
        if not endings:
            return Ramp(name, prediction, rate, (), 0)
        drift = rest.drift(evidence.members, column, rate * evidence.tick)
        endings = [_without_drift(one, drift) for one in endings]
        typical, weights, scatter = _typical_stops(endings, column, travel=abs(rate) * evidence.tick)
        course = prototype(name, column, list(compress(endings, typical)), evidence.tick, weights)
        stopped[stopped] = typical  # the others ran into something at the last moment
        signs = self._signs([one.active for one in evidence.members], stopped, column)
        stride = evidence.sensors[column].stride(rate)
        unhindered = compress(evidence.members, steady if evidence.ends_itself else throughout)
        lulls = [_longest_lull(np.sign(rate) * one.active[:, column], stride) for one in unhindered]
        lull = round(float(np.quantile(lulls, 0.9)) * evidence.tick, 6)
        return Ramp(name, prediction, rate, course.deactivation, len(weights), scatter, signs, lull=lull)

    def _signs(self, spans: Sequence[Floats], wanted: Flags, column: int) -> tuple[Sign, ...]:
        evidence = self.evidence
        if evidence.ends_itself:  # such a program has its own conditions, and knows better when to give up
            return ()
        return find_signs(
            evidence.sensors, spans, wanted, self.outcomes, column, evidence.drifting, evidence.tick
        )

    def _arrival(
        self, column: int, value: float | None, tolerance: float, tried: Flags, arrived: Flags
    ) -> Iterator[Arrival]:
        evidence = self.evidence
        if arrived.sum() < min(2, len(tried)):
            return
        spans = [one.active for one in evidence.members]
        for index in np.flatnonzero(arrived) if not evidence.ends_itself else ():
            readings = spans[index][:, column]
            there = ~np.isnan(readings) if value is None else np.abs(readings - value) <= tolerance
            spans[index] = spans[index][: there.argmax() + 1 if there.any() else None]
        longest = max(len(spans[index]) - 1 for index in np.flatnonzero(arrived)) * evidence.tick
        prediction = Prediction((), int(arrived.sum()), int(tried.sum()))
        if value is not None:
            prediction = self._predict(column, tried, arrived)
        signs = self._signs(spans, arrived, column) if value is not None else ()
        yield Arrival(evidence.sensors[column].name, prediction, value, tolerance, longest, signs)

    def _predict(self, column: int, tried: Flags, happened: Flags) -> Prediction:
        evidence = self.evidence
        # A sensor that nearly always changes along with this one only reports the same effect.
        moved = np.abs(evidence.ends - evidence.starts)[tried & happened] > evidence.notable
        along = {
            sensor.name
            for sensor, share in zip(evidence.sensors, moved.T, strict=True)
            if sensor.levels and share.sum() > 0.3 * len(share)
        }
        excluded = {evidence.sensors[column].name, *evidence.drifting, *along}
        switches = {sensor.name for sensor in evidence.sensors if sensor.levels}
        likely = {name: by for name, by in self.controlled.items() if name not in excluded}
        others = switches - excluded
        return predict(
            evidence.sensors, evidence.starts[tried], happened[tried], likely=likely, others=others
        )

    def _keeping_the_reading(self, column: int) -> tuple[Condition, ...]:
        """Whether a thing stays in view can depend on where the sensors that vanish with it see it."""
        evidence, own = self.evidence, self.evidence.sensors[column]
        together = {
            sensor.name for sensor in evidence.sensors if sensor.source == own.source and sensor is not own
        }
        began = ~np.isnan(evidence.starts[:, column])
        likely = {name: by for name, by in self.controlled.items() if name in together - evidence.drifting}
        return predict(
            evidence.sensors, evidence.starts[began], ~np.isnan(evidence.ends[began, column]), likely=likely
        ).conditions

    def _meeting(self, conditions: Sequence[Condition]) -> Flags:
        meeting = np.ones(len(self.evidence.members), bool)
        for column, sensor in enumerate(self.evidence.sensors):
            for condition in conditions:
                if condition.sensor == sensor.name:
                    meeting &= [
                        condition.holds(value, sensor.period) for value in self.evidence.starts[:, column]
                    ]
        return meeting


def _around_the_stop(one: Experience) -> Experience:
    """From the last stretch of the activation on."""
    rows = min((one.off - one.on + 1) // 2, len(one.values) - one.off)
    return replace(one, values=one.values[one.off - rows :], on=0, off=rows)


def _typical_stops(endings: Sequence[Experience], column: int, travel: float) -> tuple[Flags, Floats, float]:
    """Which coasts are of the usual length, the weights of those, and how much coasts scatter.

    A range finder is far coarser at a distance, so each stop counts by how smooth its readings were.
    """
    bends = [np.diff(one.values[:, column], 2) for one in endings]
    errors = np.hypot([np.sqrt(np.nansum(bend**2) / max(len(bend), 1) / 3) for bend in bends], travel / 4)
    coasts = np.nan_to_num([one.values[-1, column] - one.values[one.off, column] for one in endings])
    usual = np.quantile(coasts, 0.5, weights=1 / errors, method="inverted_cdf")
    typical = np.abs(coasts - usual) <= 3 * errors + travel / 2
    # Only a minority of odd stops can be put down to accidents.
    counted = typical | (typical.mean() < USUALLY)
    scatter = float(np.sqrt(np.average((coasts[counted] - usual) ** 2, weights=errors[counted] ** -2.0)))
    return typical, errors[typical] ** -2.0, scatter


def _without_drift(one: Experience, drift: float) -> Experience:
    """What would have changed anyway is no part of the coast."""
    resting = np.maximum(np.arange(len(one.values)) - one.off, 0)
    return replace(one, values=one.values - drift * resting[:, None])


def _longest_lull(rising: Floats, stride: float) -> int:
    """The most rows that the readings took to rise by one more stride."""
    readings = rising[~np.isnan(rising)].tolist()
    longest = marked = 0
    for row, reading in enumerate(readings):
        longest = max(longest, row - marked)
        if reading >= readings[marked] + stride:
            marked = row
    return longest


def _slowing_like(best: Ramp, ramp: Ramp) -> Ramp:
    scale = ramp.rate / best.rate
    pieces = tuple(piece.scaled(scale) for piece in best.deactivation)
    return replace(
        ramp, deactivation=pieces, stops=best.stops, scatter=best.scatter * abs(scale), slows_like=best.sensor
    )
