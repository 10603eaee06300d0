"""All that a search may vary, and the scenario that each point of its cube stands for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from acl import Robot
from acl.learn.arrays import Floats
from qsl.errors import Error, suggestion
from runtime.drivers.faults import SENSOR_FAULTS, SKILL_FAULTS, Fault
from runtime.trials.falsifying.cube import Axis, Cube

SEEDS = 1_000_000
EVERY_FAULT = "all"
_KINDS = (*SENSOR_FAULTS, *SKILL_FAULTS, "cancel")
_WORDS = ("by", "with", "at", "for")
_REQUIRED = {"cancel": "at", "lag": "by", "bias": "by", "late": "by"}
_GREATEST = {"lag": 1.0, "late": 5.0}  # seconds, unless the user says
_WITHIN_PILOT = 0.85  # the share of faults that begin within the time that the first run took
_PASSING = 0.7  # the share that end


@dataclass(frozen=True)
class Scenario:
    """With the program and the robot, it decides a run."""

    parameters: Mapping[str, float]
    seed: int
    limit: float
    faults: tuple[Fault, ...] = ()

    def __str__(self) -> str:
        values = [f"{name} = {value:.15g}" for name, value in self.parameters.items()]
        return ", ".join([*values, f"seed {self.seed}", *map(str, self.faults)])


class Hazard(NamedTuple):
    """A fault that may be injected. Its `by` and `for`, if `given`, are the most; its `at` is exact."""

    fault: Fault
    given: tuple[str, ...]


def hazards(patterns: Sequence[str], robot: Robot, used: Sequence[str]) -> list[Hazard]:
    """A pattern is a fault with any of its parts left out. With no target, it has each that is `used`."""
    found = []
    for pattern in patterns:
        kind, *words = pattern.split() or [""]
        if pattern.strip() == EVERY_FAULT:
            found += [each for kind in _KINDS for each in _hazards(kind, [], robot, used)]
        elif matched := _hazards(kind, words, robot, used):
            found += matched
        else:
            raise Error(f"--fault {pattern} has nothing to act on in this program")
    return list(dict.fromkeys(found))


def _hazards(kind: str, words: list[str], robot: Robot, used: Sequence[str]) -> list[Hazard]:
    if kind not in _KINDS:
        Fault.parse(kind)  # which says what the kinds are
    if kind == "cancel":
        targets = [""]
    elif words and words[0] not in _WORDS:
        targets, words = words[:1], words[1:]
    else:
        targets = [name for name in _targets(kind, robot) if name in used]
    given = tuple(words[::2])
    required = _REQUIRED.get(kind)
    filler = [required, "1"] if required and required not in given else []  # the search replaces it
    faults = [Fault.parse(" ".join([kind, target, *words, *filler])) for target in targets]
    for fault in faults:
        fault.require_possible(robot)
    if kind == "fail" and "with" not in given:
        faults += [
            replace(each, outcome=name) for each in faults for name in robot.skills[each.target].outcomes
        ]
    return [Hazard(fault, given) for fault in faults]


def _targets(kind: str, robot: Robot) -> Iterable[str]:
    if kind == "bias":
        return (name for name in robot.sensors if name not in (robot.text_sensors or ()))
    return robot.sensors if kind in SENSOR_FAULTS else robot.skills


@dataclass(frozen=True)
class Space:
    ranges: Mapping[str, tuple[float, float]]
    limit: float
    period: float
    hazards: Sequence[Hazard] = ()
    most_faults: int = 0
    integers: Sequence[str] = ()  # the parameters that take whole numbers only
    # What the first run showed: how long it took, and the size of each sensor's readings.
    duration: float = 0.0
    sizes: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.integers:
            if name not in self.ranges:
                raise Error(f"--integer {name}: there is no such parameter{suggestion(name, self.ranges)}")
            if not all(float(end).is_integer() for end in self.ranges[name]):
                raise Error(f"--integer {name}: its range must begin and end with whole numbers")

    @property
    def cube(self) -> Cube:
        parameters = [Axis(family=re.sub(r"\d+", "#", name)) for name in self.ranges]
        faults = [axis for choices in self._slots for axis in (Axis(len(choices)), Axis(), Axis(), Axis())]
        return Cube([*parameters, *faults, Axis(SEEDS)])

    @property
    def _slots(self) -> list[list[Hazard | None]]:
        """What each fault of a run can be. The first is seldom absent, and the others half the time."""
        count = len(self.hazards)
        absences = [1 + count // 10, *[count] * (self.most_faults - 1)]
        return [[None] * absent + [*self.hazards] for absent in absences] if count else []

    @property
    def middle(self) -> Floats:
        """Every parameter halfway, no fault, and seed 0."""
        cube = self.cube
        return cube.snapped(np.where(cube.is_choice, 0.0, 0.5))

    def scenario(self, point: Floats) -> Scenario:
        shares = iter(point.tolist())
        parameters = {name: self._value(name, next(shares)) for name in self.ranges}
        faults = []
        for choices in self._slots:
            which, when, length, size = islice(shares, 4)
            if hazard := choices[int(which * len(choices))]:
                faults.append(self._fault(hazard, when, length, size))
        return Scenario(parameters, int(next(shares) * SEEDS), self.limit, tuple(dict.fromkeys(faults)))

    def sources(self, fault: Fault) -> list[Hazard]:
        """The hazards that it may have come from."""
        key = (fault.kind, fault.target, fault.outcome)
        return [
            each for each in self.hazards if (each.fault.kind, each.fault.target, each.fault.outcome) == key
        ]

    def strongest(self, fault: Fault) -> list[Fault]:
        """As long and as large as it may be, from its own moment and from the earliest."""
        from_own_moment, from_the_start = [], []
        for hazard in self.sources(fault):
            worst = self._fault(hazard, when=0.0, length=1.0, size=float(fault.amount > 0))
            from_the_start.append(worst)
            if "at" not in hazard.given:
                from_own_moment.append(replace(worst, at=fault.at))
        return list(dict.fromkeys(from_own_moment + from_the_start))

    def _value(self, parameter: str, share: float) -> float:
        low, high = self.ranges[parameter]
        if parameter in self.integers:
            return min(low + math.floor(share * (high - low + 1)), high)
        return _between(low, high, share)

    def _fault(self, hazard: Hazard, when: float, length: float, size: float) -> Fault:
        fault, given = hazard
        usual = min(1.2 * self.duration or self.limit, self.limit)
        if "at" not in given:
            at = float(np.interp(when, [0, _WITHIN_PILOT, 1], [0, usual, self.limit]))
            fault = replace(fault, at=self._on_a_tick(at))
        if fault.kind == "cancel":
            return fault
        if "for" in given:
            duration = max(self._on_a_tick(length * fault.duration), self.period)
            fault = replace(fault, duration=min(duration, fault.duration))
        elif length < _PASSING:
            fault = replace(fault, duration=self._on_a_tick(self.period + usual * (length / _PASSING) ** 2))
        if fault.kind == "bias":
            most = abs(fault.amount) if "by" in given else self.sizes.get(fault.target) or 1.0
            return replace(fault, amount=_between(-most, most, size))
        if fault.kind in _GREATEST:
            most = fault.amount if "by" in given else _GREATEST[fault.kind]
            return replace(fault, amount=_between(0, most, size))
        return fault

    def _on_a_tick(self, seconds: float) -> float:
        return round(round(seconds / self.period) * self.period, 6)


def _between(low: float, high: float, share: float) -> float:
    """To about a hundred-millionth of the range, which keeps it readable."""
    if share in (0, 1) or low == high:
        return high if share else low
    return min(max(round(low + share * (high - low), 8 - math.ceil(math.log10(high - low))), low), high)
