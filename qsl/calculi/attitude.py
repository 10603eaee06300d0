"""The angles of a quaternion, as ROS has them: roll about x, then pitch about y, then yaw about z."""

from qsl.calculi.algebra import add, binary, multiply, scale, subtract
from qsl.core import Term


def angles(x: Term, y: Term, z: Term, w: Term) -> dict[str, Term]:
    """Its length does not matter, but one of all zeros was never set, and has no angles."""
    xx, yy, zz, ww = (multiply(part, part) for part in (x, y, z, w))
    yaw = scale(add(multiply(w, z), multiply(x, y)), 2), subtract(add(ww, xx), add(yy, zz))
    roll = scale(add(multiply(w, x), multiply(y, z)), 2), subtract(add(ww, zz), add(xx, yy))
    pitch = scale(subtract(multiply(w, y), multiply(z, x)), 2), binary("hypot", *roll)
    norm = add(add(ww, xx), add(yy, zz))
    return {
        name: binary("atan2", binary("/", sine, norm), binary("/", cosine, norm))
        for name, (sine, cosine) in {"heading": yaw, "roll": roll, "pitch": pitch}.items()
    }
