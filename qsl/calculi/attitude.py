"""The angles of a quaternion, as ROS has them: roll about x, then pitch about y, then yaw about z."""

from qsl.calculi.algebra import add, binary, multiply, scale, subtract
from qsl.core import Term


def angles(x: Term, y: Term, z: Term, w: Term) -> dict[str, Term]:
    """Its length does not matter, but one of all zeros has no roll or pitch."""
    xx, yy, zz, ww = (multiply(part, part) for part in (x, y, z, w))
    yaw = scale(add(multiply(w, z), multiply(x, y)), 2), subtract(add(ww, xx), add(yy, zz))
    roll = scale(add(multiply(w, x), multiply(y, z)), 2), subtract(add(ww, zz), add(xx, yy))
    pitch = scale(subtract(multiply(w, y), multiply(z, x)), 2), binary("hypot", *roll)
    norm = add(add(ww, xx), add(yy, zz))
    return {
        "heading": binary("atan2", *yaw),
        "roll": binary("atan2", *(binary("/", part, norm) for part in roll)),
        "pitch": binary("atan2", *(binary("/", part, norm) for part in pitch)),
    }
