"""What the experiences of one activity show of each sensor: its rates, and the values that it ends at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from acl.learn.arrays import Flags, Floats
from acl.learn.operators import rest
from acl.learn.operators.experiences import Experience
from acl.learn.operators.model import Sensor
from acl.learn.operators.sensors import wrapped

_FEWEST_CHANGES = 4  # rows with readings, to measure a rate
USUALLY, NEARLY_ALWAYS = 0.6, 0.75


class Ending(NamedTuple):
    """A value at which an activity leaves a sensor."""

    value: float
    tolerance: float
    tried: Flags  # the experiences that began elsewhere
    arrived: Flags  # those of them that ended there


@dataclass(frozen=True)
class Evidence:
    """All the experiences of one activity. Each array has a row an experience and a column a sensor."""

    sensors: Sequence[Sensor]
    members: Sequence[Experience]
    tick: float
    ends_itself: bool

    @cached_property
    def starts(self) -> Floats:
        return np.array([one.start for one in self.members])

    @cached_property
    def ends(self) -> Floats:
        return np.array([one.values[-1] for one in self.members])

    @cached_property
    def notable(self) -> Floats:
        return np.array([sensor.notable for sensor in self.sensors])

    @cached_property
    def rates(self) -> Floats:
        """While active, over the rows with readings; 0 where the change is within the noise."""
        return np.array([self._rate(one.active, self.notable / 2) for one in self.members])

    @cached_property
    def changes(self) -> Floats:
        """While active, over the rows with readings."""
        return np.array([np.nansum(np.diff(one.active, axis=0), axis=0) for one in self.members])

    @cached_property
    def late_rates(self) -> Floats:
        """Over the second half of the activation."""
        return np.array([self._rate(one.active[(one.off - one.on) // 2 :], 0) for one in self.members])

    @cached_property
    def drifting(self) -> set[str]:
        """Sensors that it mostly moves one way. Running on changes them, so they are no preconditions."""
        levels_off = np.abs(self.late_rates) < np.abs(self.rates) / 10  # as a speed does
        up, down = (((way * self.rates > 0) & ~levels_off).sum(axis=0) for way in (1, -1))
        most = np.maximum(up, down)
        drifts = (
            (most >= 0.7 * (up + down)) & (most >= 0.3 * (~np.isnan(self.rates)).sum(axis=0)) & (most > 0)
        )
        return {
            sensor.name
            for sensor, drift in zip(self.sensors, drifts, strict=True)
            if drift and not sensor.levels
        }

    @cached_property
    def disturbed(self) -> tuple[str, ...]:
        lost = np.isnan(self.ends) & ~np.isnan(self.starts)
        shares = ((np.abs(self.ends - self.starts) > self.notable) | lost).mean(axis=0)
        return tuple(sensor.name for sensor, share in zip(self.sensors, shares, strict=True) if share > 0.02)

    def _rate(self, readings: Floats, least: Floats | float) -> Floats:
        changes = np.diff(readings, axis=0)
        total, count = np.nansum(changes, axis=0), (~np.isnan(changes)).sum(axis=0)
        rates = np.where(np.abs(total) > least, total, 0) / (np.maximum(count, 1) * self.tick)
        return np.where(count >= min(_FEWEST_CHANGES, max(len(changes), 1)), rates, np.nan)

    def steady(self, column: int, direction: int) -> tuple[Flags, Flags]:
        """The experiences in which it moves this way at its usual rate, and those that do to the end."""
        rates, late = direction * self.rates[:, column], direction * self.late_rates[:, column]
        if self.sensors[column].levels or not (rates > 0).any():
            return np.zeros(len(rates), bool), np.zeros(len(rates), bool)
        usual = np.median(rates[rates > 0])
        # A speed rises once and then stays, which averages to a rate too. So the second half must agree.
        steady = (np.abs(rates / usual - 1) < 0.4) & (np.isnan(late) | (late > usual / 10))
        members = list(compress(self.members, steady))
        resting = np.concatenate([rest.slopes_before(members, column), rest.slopes_after(members, column)])
        if rest.is_explained(resting / (direction * usual * self.tick)):
            steady[:] = False
        return steady, steady & (np.abs(late / usual - 1) < 0.5) & ~np.isnan(self.ends[:, column])

    def at_an_end(self, column: int) -> Flags:
        """The experiences that met the end of the sensor's range while stopping. A limit spoils a coast."""
        sensor = self.sensors[column]
        inside = np.array([sensor.low + sensor.notable, sensor.high - sensor.notable])
        stops = (one.values[one.off :, column] for one in self.members)
        return np.array(
            [not sensor.period and ((stop < inside[0]) | (stop > inside[1])).any() for stop in stops]
        )

    def controlled(self) -> set[str]:
        """The sensors that it can be relied on to ramp, or to bring to one value."""
        found = set()
        for column, sensor in enumerate(self.sensors):
            measured = max((~np.isnan(self.rates[:, column])).sum(), 1)
            shares = [self.steady(column, direction)[0].sum() / measured for direction in (1, -1)]
            shares += [end.arrived.sum() / end.tried.sum() for end in self.endings(column)]
            if max(shares) >= NEARLY_ALWAYS:
                found.add(sensor.name)
        return found

    def endings(self, column: int) -> Iterator[Ending]:
        sensor, starts, ends = self.sensors[column], self.starts[:, column], self.ends[:, column]

        def near(readings: Floats, value: float, tolerance: float) -> Flags:
            return np.abs(wrapped(readings - value, sensor.period)) <= tolerance

        tolerance = 0 if sensor.levels else max(3 * sensor.noise, 0.02 * sensor.span)
        moved = ends[~np.isnan(ends) & ~(np.abs(ends - starts) <= tolerance)]
        values = list(sensor.levels)
        if not values and len(moved):
            common = max(moved[:200], key=lambda value: near(moved, value, tolerance).sum())
            there = moved[near(moved, common, tolerance)]
            middle = float(np.sort(there)[len(there) // 2])
            at_limit = middle in (sensor.floor, sensor.ceiling)
            # Anywhere else, a common end only shows how long the activity happened to be left running.
            if (self.ends_itself or at_limit) and len(there) >= USUALLY * len(moved):
                values = [middle % sensor.period if sensor.period else middle]
                tolerance = min(tolerance, max(2 * float(np.ptp(there)), 3 * sensor.noise))
        for value in values:
            tried = ~near(starts, value, tolerance)
            arrived = tried & near(ends, value, tolerance)
            if arrived.sum() < (1 if sensor.levels else min(3, tried.sum())) or not arrived.any():
                continue
            if sensor.levels:
                happens_anyway = rest.flips_anyway(self.members, column, partial(np.equal, value))
            else:
                members = list(compress(self.members, arrived))
                happens_anyway = rest.slides_there(members, column, value, tolerance)
            if not happens_anyway:
                yield Ending(value, tolerance, tried, arrived)
