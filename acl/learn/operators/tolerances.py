"""How near a goal must be reached, and whether what was learned can get that near."""

from acl.learn.operators.model import ENOUGH_STOPS, Condition, Ramp, Sensor

_USUAL_SHARE, _LARGEST_SHARE = 0.02, 0.05  # of a sensor's range, for a goal that came with no tolerance


def errors(ramp: Ramp, sensor: Sensor, tick: float) -> dict[str, float]:
    """How far off a stop may be, by cause."""
    found = {
        "it moves that far between two readings": abs(ramp.rate) * tick,
        "its stops scatter that much": 2 * ramp.scatter,
    }
    if ramp.stops < ENOUGH_STOPS:  # otherwise the scatter shows the noise
        found["the sensor is that noisy"] = 2 * sensor.noise
    if ramp.coast * ramp.rate < 0 and ramp.stops < ENOUGH_STOPS:
        cause = "it sprang back that far in the few stops that were seen, perhaps off an obstacle"
        found[cause] = abs(ramp.coast)
    if pieces := ramp.deactivation:
        watched = pieces[-1].end - pieces[0].start
        found["it was still moving when the rests in the logs ended"] = abs(pieces[-1].slope) * watched / 2
    return found


def precision(ramp: Ramp, sensor: Sensor, tick: float) -> float:
    return max(errors(ramp, sensor, tick).values())


def widest(sensor: Sensor, travel: float = 0.0) -> float:
    """The most that `=` may be off when the user gave no tolerance. `travel` is the motion in one tick.

    Nothing that was learned about stopping has a say in it.
    """
    span, resolution = sensor.period or sensor.span, max(1.5 * travel, 3 * sensor.noise)
    return 0.0 if sensor.levels else min(max(_USUAL_SHARE * span, resolution), _LARGEST_SHARE * span)


def stated(goal: Condition, sensor: Sensor) -> float | None:
    """Half the width of a range that can be missed on either side."""
    if goal.low is None or goal.high is None or goal.low == goal.high:
        return None
    return None if goal.low == sensor.floor or goal.high == sensor.ceiling else (goal.high - goal.low) / 2


def allowed(goal: Condition, ramp: Ramp, sensor: Sensor, tick: float) -> float | None:
    """How far from its aim a stop may be; None if the goal is open on one side."""
    return widest(sensor, abs(ramp.rate) * tick) if goal.is_exact else stated(goal, sensor)
