"""What is learned of each activity. These classes are also the layout of the model file."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from acl.learn.operators.activities import ActivityNote, activity_call
from acl.learn.operators.segments import Piece
from qsl.errors import Error

ENOUGH_STOPS = 8  # to know a coast well


@dataclass(frozen=True)
class Sensor:
    name: str
    low: float
    high: float
    noise: float = 0.0  # standard deviation at rest
    sentinels: tuple[float, ...] = ()  # values that mean "no reading"
    has_gaps: bool = False  # it is sometimes missing outright
    glitches: bool = False  # single rows are sometimes lost or wild
    period: float | None = None  # it wraps round, as a heading does
    levels: tuple[float, ...] = ()  # the few values of a switch
    floor: float | None = None  # readings pile up there, so it seems to go no lower
    ceiling: float | None = None
    seen_with: str | None = None  # an earlier sensor that is missing on the same rows

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def notable(self) -> float:
        """The least change that is more than noise."""
        return max(6 * self.noise, 0.01 * self.span)

    def stride(self, rate: float) -> float:
        """The least advance which shows that a ramp of this rate is under way."""
        return max(abs(rate) / 4, 4 * self.noise)

    @property
    def source(self) -> str:
        """The same for all sensors that come and go together."""
        return self.seen_with or self.name

    @property
    def can_vanish(self) -> bool:
        return self.has_gaps or bool(self.sentinels)


@dataclass(frozen=True)
class Condition:
    """The sensor reads from `low` to `high`; with neither, it has a reading at all.

    For a sensor that wraps, the range runs upward from `low` and may pass the end of the scale.
    """

    sensor: str
    low: float | None = None
    high: float | None = None
    typical: float | None = None  # the middle of the readings that this was learned from
    absent: bool = False  # instead, it has no reading

    @property
    def is_exact(self) -> bool:
        return self.low is not None and self.low == self.high

    @property
    def is_unbounded(self) -> bool:
        """It asks only whether there is a reading."""
        return self.low is None and self.high is None

    def intersection(self, other: "Condition") -> "Condition | None":
        """The range that lies in both, if there is one."""
        low = max((one.low for one in (self, other) if one.low is not None), default=None)
        high = min((one.high for one in (self, other) if one.high is not None), default=None)
        is_empty = low is not None and high is not None and low > high
        return None if is_empty else Condition(self.sensor, low, high)

    def holds(self, value: float, period: float | None = None) -> bool:
        if self.absent or math.isnan(value):
            return self.absent and math.isnan(value)
        if period and self.low is not None and self.high is not None:
            return (value - self.low) % period <= self.high - self.low
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


@dataclass(frozen=True)
class Prediction:
    """Of `tried` experiences that began with every condition holding, `happened` went this way."""

    conditions: tuple[Condition, ...]
    happened: int
    tried: int

    @property
    def probability(self) -> float:
        return self.happened / max(self.tried, 1)


@dataclass(frozen=True)
class Prototype:
    """One sensor's average course. Time is 0 at activation, and `duration` at deactivation."""

    sensor: str
    duration: float
    time: tuple[float, ...]
    values: tuple[float | None, ...]
    preactivation: tuple[Piece, ...]
    activation: tuple[Piece, ...]
    deactivation: tuple[Piece, ...]

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self.preactivation + self.activation + self.deactivation


@dataclass(frozen=True)
class Mark:
    """What a sensor typically did while the activity ran."""

    sensor: str
    change: float
    reading: str | None  # "lost" or "found"


@dataclass(frozen=True)
class Outcome:
    members: tuple[int, ...]  # positions in the operator's experiences
    prediction: Prediction
    prototypes: tuple[Prototype, ...] = ()  # for a group's outcome
    marks: tuple[Mark, ...] = ()  # for an outcome of all groups together


@dataclass(frozen=True)
class Group:
    sensors: tuple[str, ...]
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True)
class Sign:
    """A reading that shows another outcome under way, once `after` seconds have passed."""

    condition: Condition
    after: float
    seen: int  # in so many experiences that lacked the effect
    # Set if the sign appears when the effect's own sensor passes this value, and does not stop it there.
    onset: float | None = None


@dataclass(frozen=True)
class Ramp:
    """The sensor changes steadily for as long as the activity runs, then by the deactivation pieces."""

    sensor: str
    prediction: Prediction
    rate: float
    deactivation: tuple[Piece, ...]
    stops: int = 1  # the experiences that those pieces average
    scatter: float = 0.0  # of their total changes
    signs: tuple[Sign, ...] = ()
    slows_like: str | None = None  # the pieces are this sensor's, scaled
    lull: float | None = None  # the most seconds that one stride usually takes; version 1 lacks it

    @property
    def settles(self) -> float:
        """Seconds from deactivation until what is left of the coast stays too small to matter."""
        pieces = self.deactivation
        left = [abs(sum(later.change for later in pieces[index:])) for index in range(len(pieces))]
        least = max(max(left, default=0) / 20, self.scatter / 2)
        ends = (piece.end for piece, way in zip(pieces, left, strict=True) if way > least)
        return round(max((end - pieces[0].start for end in ends), default=0.0), 6)

    @property
    def coast(self) -> float:
        return sum(piece.change for piece in self.deactivation)


@dataclass(frozen=True)
class Arrival:
    """The sensor comes to rest at `value` wherever it began; with None, it gains a reading."""

    sensor: str
    prediction: Prediction
    value: float | None
    tolerance: float
    longest: float  # seconds that it ever took
    signs: tuple[Sign, ...] = ()


@dataclass(frozen=True)
class Origin:
    log: str
    time: float  # of activation, on the log's clock


@dataclass(frozen=True)
class Operator:
    activity: str
    note: ActivityNote = field(default_factory=ActivityNote)  # its file is relative to the model's
    experiences: tuple[Origin, ...] = ()
    groups: tuple[Group, ...] = ()
    outcomes: tuple[Outcome, ...] = ()  # with all groups taken together
    ramps: tuple[Ramp, ...] = ()
    arrivals: tuple[Arrival, ...] = ()
    disturbs: tuple[str, ...] = ()  # sensors that it often leaves changed
    settles: float = 0.0  # seconds from deactivation to rest

    @property
    def effects(self) -> tuple[Ramp | Arrival, ...]:
        return (*self.ramps, *self.arrivals)

    @property
    def can_be_called(self) -> bool:
        try:
            activity_call(self.activity)
        except Error:
            return False
        return self.note.can_be_called


@dataclass(frozen=True)
class Operators:
    KIND: ClassVar[str] = "operators"
    VERSION: ClassVar[int] = 2

    tick: float
    sensors: tuple[Sensor, ...]
    operators: tuple[Operator, ...]

    def __post_init__(self) -> None:
        effects = [effect for operator in self.operators for effect in operator.effects]
        named = {effect.sensor for effect in effects}
        named |= {condition.sensor for effect in effects for condition in effect.prediction.conditions}
        named |= {sign.condition.sensor for effect in effects for sign in effect.signs}
        is_still = any(isinstance(effect, Ramp) and effect.rate == 0 for effect in effects)
        if self.tick <= 0 or is_still or not named <= {sensor.name for sensor in self.sensors}:
            raise ValueError("the parts of the model do not fit together")

    def sensor(self, name: str) -> Sensor:
        return next(sensor for sensor in self.sensors if sensor.name == name)
