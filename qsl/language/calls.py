"""The built-in functions, and checking a call's arguments."""

from collections.abc import Iterable
from typing import NamedTuple

from qsl.errors import Error, suggestion
from qsl.language import syntax
from qsl.language.environment import Written
from qsl.wording import counted

_AXES_BY_KEYWORD = {"plane": ("xy", "yz", "xz"), "axis": ("x", "y", "z")}


class Function(NamedTuple):
    gives: str  # "number", "formula" or "object"
    usage: str
    help: str


FUNCTIONS = {
    "abs": Function("number", "abs(x)", "x without its sign"),
    "sqrt": Function("number", "sqrt(x)", "the square root"),
    "sin": Function("number", "sin(x)", "the sine of x radians"),
    "cos": Function("number", "cos(x)", "the cosine of x radians"),
    "atan2": Function("number", "atan2(y, x)", "the angle of (x, y) in radians"),
    "hypot": Function("number", "hypot(x, y, ...)", "the length of a vector"),
    "min": Function("number", "min(x, y, ...) or min(array)", "the least"),
    "max": Function("number", "max(x, y, ...) or max(array)", "the greatest"),
    "sum": Function("number", "sum(array)", "the sum of an array's entries"),
    "mean": Function("number", "mean(array)", "the mean of an array's entries"),
    "length": Function("number", "length(array)", "the number of an array's entries"),
    "nonzero": Function(
        "number", "min(nonzero(array))", "an array without its zeros and NaNs, to be reduced"
    ),
    "valid": Function("number", "max(valid(array))", "an array without its NaNs, to be reduced"),
    "count": Function("number", "count(f, 60s)", "the samples on which f held in that much of the past"),
    "ago": Function("number", "ago(x, 2s)", "x as it was that long ago"),
    "at_last": Function("number", "at_last(f, x)", "x on the latest row where f held"),
    "rate": Function("number", "rate(x, 100ms)", "the slope of x, per second, over its own samples"),
    "age": Function("number", "age(x)", "seconds since the latest sample of x before this row"),
    "distance": Function("number", "distance(a, b)", "the distance between two objects' centres"),
    "gap": Function("number", "gap(a, b)", "the widest space between two objects on any axis"),
    "overhang": Function("number", "overhang(a, b)", "the furthest that a sticks out of b"),
    "tolerance": Function("number", "tolerance(a, b)", "the tolerance that applies between two objects"),
    "rises": Function("formula", "rises(f)", "f holds, and did not on the row before"),
    "falls": Function("formula", "falls(f)", "f does not hold, and did on the row before"),
    "known": Function("formula", "known(x)", "x has a value"),
    "received": Function("formula", "received(topic)", "a message arrives at this instant"),
    "every_axis": Function("formula", "every_axis(relation, a, b)", "the relation holds on each axis"),
    "is_ground": Function("formula", "is_ground(a)", "a is the built-in ground"),
    "point": Function("object", "point(x: 1, y: 2, z: 0)", "a point; z is optional"),
    "pose": Function("object", "pose(x: 1, y: 2, heading: 0) or pose(path)", "a point with a heading"),
    "box": Function(
        "object", "box(x: 1, y: 2, z: 0, size: (1, 1, 1))", "a box, turned by its heading if it has one"
    ),
    "interval": Function("object", "interval(lo: 0, hi: 1)", "a stretch of one axis"),
    "polygon": Function("object", "polygon((0, 0), (4, 0), (0, 3))", "a zone in the plane, by its corners"),
    "tf": Function("object", 'tf("map", "base_link")', "the pose of the second frame in the first"),
}


def arguments(
    call: Written, least: int, most: int | None = None, keywords: Iterable[str] = ()
) -> list[Written]:
    """The positional arguments of a built-in function, once they and the keywords are found in order."""
    check_keywords(call.expression, keywords)
    given = call.expression.arguments
    if not least <= len(given) <= (most or least):
        name = str(call.expression.name)
        raise Error(
            f"{name} cannot take {counted(len(given), 'argument')}; write {FUNCTIONS[name].usage}",
            call.expression.place,
        )
    return [call.part(argument) for argument in given]


def check_keywords(call: syntax.Call, allowed: Iterable[str]) -> None:
    allowed, seen = tuple(allowed), set()
    for keyword in call.keywords:
        name = str(keyword.name)
        if name not in allowed:
            hint = suggestion(name, allowed) or (f"; it takes {', '.join(allowed)}" if allowed else "")
            raise Error(f"{call.name} takes no {name}{hint}", keyword.name.place)
        if name in seen:
            raise Error(f"{name} is given twice", keyword.name.place)
        seen.add(name)


def named_axes(call: Written) -> tuple[str, ...] | None:
    """The axes of a `plane:` or an `axis:` argument."""
    keywords = call.expression.keywords
    if len(keywords) > 1:
        raise Error("give a plane or an axis, not both", keywords[1].place)
    for keyword in keywords:
        choices = _AXES_BY_KEYWORD[str(keyword.name)]
        value = call.part(keyword.value).as_passed()
        if not value.is_word(*choices):
            raise Error(f"{keyword.name} is one of {', '.join(choices)}", keyword.value.place)
        return tuple(str(value.expression))
    return None
