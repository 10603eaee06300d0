"""Stopping a step that is not having its learned effect, as when the machine pushes at a wall."""

from collections.abc import Iterator

from acl.language.syntax import Part
from acl.learn.expressions import all_of, comment, figure, rounded
from acl.learn.operators.conditions import has_reading, shorter_way, symbol
from acl.learn.operators.model import Operators, Ramp
from acl.learn.operators.remarks import rounded_up
from acl.learn.operators.sensors import GLITCH_ROWS
from acl.learn.operators.steps import Arrive

_SHORTEST_WAIT = 1.0  # seconds


def watchdog(model: Operators, ramp: Ramp) -> Iterator[Part]:
    """A form that ends, with `stalled`, only if the ramp's sensor stops advancing or goes the wrong way."""
    sensor = model.sensor(ramp.sensor)
    stride = sensor.stride(ramp.rate)
    if sensor.period:
        stride = min(stride, sensor.period / 8)
    wait = patience(ramp, stride, abs(ramp.rate))
    name = symbol(sensor)
    mark = f"{name}-before"
    advance = shorter_way(sensor, ("-", name, mark) if ramp.rate > 0 else ("-", mark, name))
    test = all_of(has_reading(sensor), (">=", advance, rounded(stride, stride, 3)))
    if sensor.glitches:  # so that a stray reading is neither progress nor the next mark
        test = ("held-for", rounded_up(GLITCH_ROWS * model.tick), test)
        wait += GLITCH_ROWS * model.tick
    yield comment(f"Give up unless {sensor.name} keeps advancing, by {figure(stride, 3)} at a time.")
    yield (
        "repeat",
        ("wait-until", has_reading(sensor)),
        ("let", [(mark, name)], ("with-timeout", rounded_up(wait), ("wait-until", test))),
        ("conditional", (":timeout", ("conditional", (has_reading(sensor), ("finish", "stalled"))))),
    )


def patience(ramp: Ramp, stride: float, speed: float) -> float:
    """The seconds to wait for one stride."""
    # Where the model does not say, starting is taken to last as long as stopping.
    lull = ramp.settles + stride / speed if ramp.lull is None else ramp.lull
    return max(_SHORTEST_WAIT, 1.5 * lull, 2 * stride / speed)


def witness(model: Operators, step: Arrive) -> Ramp | None:
    """The ramp that best shows the step's activity to be working, while it waits for something else."""
    operator = step.means.operator
    if operator.note.ends_itself:
        # A program may do one thing after another, so only the change that it is run for says anything.
        own = (ramp for ramp in operator.ramps if ramp.sensor == step.goal.sensor and ramp.lull is not None)
        return None if operator.note.file else next(own, None)
    needed = {condition.sensor for condition in step.means.effect.prediction.conditions}
    in_view = {model.sensor(name).source for name in needed}

    def merit(ramp: Ramp) -> tuple[bool, float]:
        sensor = model.sensor(ramp.sensor)
        return not sensor.can_vanish or sensor.source in in_view, ramp.prediction.probability

    applying = (
        ramp for ramp in operator.ramps if {one.sensor for one in ramp.prediction.conditions} <= needed
    )
    return max(applying, key=merit, default=None)
