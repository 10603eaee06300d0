"""The comments of a plan, which say where its numbers came from, and its times as they are written."""

import math

import acl
from acl.learn.expressions import figure
from acl.learn.operators.conditions import in_words
from acl.learn.operators.model import Prediction, Ramp
from qsl.wording import counted


def working(aim: float, ramp: Ramp, stop: float) -> str:
    moving = [piece for piece in ramp.deactivation if piece.slope]
    if not moving:
        return f"It stops dead, so the mark is the goal, {figure(aim)}."
    phases = ", then ".join(
        f"{figure(piece.slope, 3)} a second for {figure(piece.end - piece.start, 2)} s" for piece in moving
    )
    evidence = counted(ramp.stops, "stop") + (f" (scaled from {ramp.slows_like})" if ramp.slows_like else "")
    return (
        f"After deactivation it changes by {phases}: {figure(ramp.coast)} in all, over {evidence}. "
        f"Working back from {figure(aim)} gives {acl.show(stop)}."
    )


def record(prediction: Prediction) -> str:
    record = f"in {prediction.happened} of {prediction.tried} experiences"
    if prediction.conditions:
        record += " that began when " + " and ".join(map(in_words, prediction.conditions))
    return record


def rounded_up(seconds: float) -> float:
    """Rounded up to three digits."""
    scale = 10.0 ** (2 - math.floor(math.log10(seconds)))
    return round(math.ceil(round(seconds * scale, 6)) / scale, 9)
