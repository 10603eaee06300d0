"""The built-in functions, and checking a call's arguments."""

from collections.abc import Iterable
from typing import NamedTuple

from qsl.errors import Error, suggestion
from qsl.language import syntax
from qsl.language.environment import Written
from qsl.wording import counted

_AXES_BY_KEYWORD = {"plane": ("xy", "yz", "xz"), "axis": ("x", "y", "z")}

_OVER = "over that much of the past, or all of it; while is optional"
_EACH = "p in list by p.id where g: f"

OF_ONE_NUMBER = (
    *("abs", "sqrt", "sin", "cos", "tan", "asin", "acos", "exp", "log"),
    *("floor", "ceil", "round", "sign", "wrap"),
)
OF_TWO_NUMBERS = ("atan2", "mod", "bit")


class Function(NamedTuple):
    gives: str  # "number", "formula" or "object"
    usage: str
    help: str


FUNCTIONS = {
    "abs": Function("number", "abs(x)", "x without its sign"),
    "sqrt": Function("number", "sqrt(x)", "the square root"),
    "sin": Function("number", "sin(x)", "the sine of x radians"),
    "cos": Function("number", "cos(x)", "the cosine of x radians"),
    "tan": Function("number", "tan(x)", "the tangent of x radians"),
    "asin": Function("number", "asin(x)", "the angle in radians whose sine is x"),
    "acos": Function("number", "acos(x)", "the angle in radians whose cosine is x"),
    "exp": Function("number", "exp(x)", "e to the power of x"),
    "log": Function("number", "log(x)", "the natural logarithm"),
    "floor": Function("number", "floor(x)", "x rounded down"),
    "ceil": Function("number", "ceil(x)", "x rounded up"),
    "round": Function("number", "round(x)", "the nearest whole number; a half goes away from zero"),
    "sign": Function("number", "sign(x)", "-1, 0 or 1"),
    "mod": Function("number", "mod(x, y)", "the remainder, with the sign of y"),
    "bit": Function("number", "bit(x, 3)", "that bit of x, counted from 0; it can stand as a formula"),
    "wrap": Function("number", "wrap(angle)", "the same direction, from -pi up to pi"),
    "unwrap": Function("number", "unwrap(angle)", "the angle without its jumps of a whole turn"),
    "if": Function("number", "if(f, x, y)", "x where f holds, and y elsewhere"),
    "number": Function("number", "number(text)", "the number that a text spells"),
    "atan2": Function("number", "atan2(y, x)", "the angle of (x, y) in radians"),
    "hypot": Function("number", "hypot(x, y, ...)", "the length of a vector"),
    "min": Function("number", "min(x, y, ...), min(array) or min(p in list: x)", "the least"),
    "max": Function("number", "max(x, y, ...), max(array) or max(p in list: x)", "the greatest"),
    "sum": Function("number", "sum(array) or sum(p in list: x)", "the sum of an array's entries"),
    "mean": Function("number", "mean(array) or mean(p in list: x)", "the mean of an array's entries"),
    "length": Function("number", "length(array)", "the number of an array's entries"),
    "nonzero": Function(
        "number", "min(nonzero(array))", "an array without its zeros and NaNs, to be reduced"
    ),
    "valid": Function("number", "max(valid(array))", "an array without its NaNs, to be reduced"),
    "count": Function(
        "number",
        "count(f, 60s), count(f) or count(p in list: f)",
        "the past samples, or the entries, for which f holds",
    ),
    "min_over": Function("number", "min_over(x, 2s, while: f)", f"the least x {_OVER}"),
    "max_over": Function("number", "max_over(x, 2s, while: f)", f"the greatest x {_OVER}"),
    "mean_over": Function("number", "mean_over(x, 2s, while: f)", f"the mean of x, by time, {_OVER}"),
    "rms_over": Function("number", "rms_over(x, 2s, while: f)", f"the root mean square of x {_OVER}"),
    "std_over": Function("number", "std_over(x, 2s, while: f)", f"the standard deviation of x {_OVER}"),
    "percentile_over": Function(
        "number", "percentile_over(x, 99, 2s, while: f)", f"that percentile of x's samples {_OVER}"
    ),
    "integral": Function("number", "integral(x, 2s, while: f)", f"x times seconds, summed {_OVER}"),
    "duration": Function("number", "duration(g, 2s, while: f)", f"the seconds for which g held {_OVER}"),
    "now": Function("number", "now()", "seconds on the log's own clock"),
    "frequency": Function("number", "frequency(topic, 2s)", "messages a second, over that much of the past"),
    "ago": Function("number", "ago(x, 2s)", "x as it was that long ago"),
    "at_last": Function("number", "at_last(f, x)", "x on the latest row where f held"),
    "rate": Function("number", "rate(x, 100ms)", "the slope of x, per second, over its own samples"),
    "age": Function("number", "age(x)", "seconds since the latest sample of x before this row"),
    "distance": Function("number", "distance(a, b)", "the distance between two objects' centres"),
    "clearance": Function("number", "clearance(a, b)", "the distance between their surfaces; 0 on contact"),
    "time_to_collision": Function(
        "number", "time_to_collision(a, b)", "seconds until they touch, at their present velocities"
    ),
    "gap": Function("number", "gap(a, b)", "the widest space between two objects on any axis"),
    "overhang": Function("number", "overhang(a, b)", "the furthest that a sticks out of b"),
    "tolerance": Function("number", "tolerance(a, b)", "the tolerance that applies between two objects"),
    "all": Function("formula", f"all({_EACH})", "f holds for every entry; by and where are optional"),
    "any": Function("formula", f"any({_EACH})", "f holds for some entry; by and where are optional"),
    "contains": Function("formula", 'contains(text, "part")', "the text has that part"),
    "matches": Function(
        "formula", 'matches(text, "pattern")', "part of the text fits the regular expression"
    ),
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
    "circle": Function("object", "circle(x: 1, y: 2, radius: 0.3)", "a disc in the plane"),
    "polygon": Function(
        "object", "polygon((0, 0), (4, 0), (0, 3))", "a shape by its corners; a pose before them carries it"
    ),
    "relative": Function("object", "relative(a, b)", "a's pose in b's frame: x is ahead, y to the left"),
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


def works_by_entry(call: syntax.Call) -> bool:
    """Whether, given arrays, it would give one."""
    if str(call.name) in ("min", "max"):
        return len(call.arguments) > 1
    return str(call.name) in (*OF_ONE_NUMBER, *OF_TWO_NUMBERS, "hypot", "if", "number")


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
