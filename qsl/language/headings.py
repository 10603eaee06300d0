"""`rate`, which does not jump where a heading wraps round.

A column such as `yaw` may not say its unit. From -3 to 3 is a small turn in radians, but a jolt in degrees.
Each jump is judged by the column's past alone, as it must be on a stream. It is a wrap if it fits one
closely, and a rate across one that is in doubt is unknown.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from qsl import core
from qsl.calculi.algebra import ZERO, add, all_of, least, multiply, scale, subtract, unary
from qsl.language import objects, syntax
from qsl.language.environment import Written
from qsl.language.routes import plain

if TYPE_CHECKING:
    from qsl.language.binding import Binder

_ANGLE = re.compile(r"(?P<name>heading|theta|yaw|roll)(\W*_?(?P<unit>rad(ians)?|deg(rees)?)\W*)?", re.I)
_ATTITUDE = re.compile(r"att|attitude|ahrs?\d?|euler|rpy|orientation|pose|odom|compass", re.I)
_RADIANS = re.compile(r"[(\[]\s*(rads?|radians?)\s*[)\]]\s*$", re.I)


class _Unit(NamedTuple):
    """How to read a jump of over half a turn, in a column that has never been larger than `reach`.

    The jump's misfit is how far it is from a whole turn, give or take the step before it.
    """

    reach: float
    turn: float
    wraps_within: float  # a misfit below this is a wrap
    doubted_within: float = math.inf  # one above this is a real jump


_LARGER_UNITS = (_Unit(360.5, 360, 30), _Unit(36_000, 36_000, 3_000))  # degrees and centidegrees
_MEANT_AS_RADIANS = (_Unit(6.3, math.tau, math.inf), *_LARGER_UNITS)
# From 0 to 2 pi is never a sure wrap: a column in degrees often rests at 0 before a jolt.
_UNSTATED = (_Unit(3.15, math.tau, 0.125), _Unit(6.3, math.tau, 0, 0.8), *_LARGER_UNITS)


def rate(binder: Binder, written: Written, span: core.Span) -> core.Term:
    term, headings = binder.term(written), _Headings(binder)
    slope = core.Rate(headings.unwrapped(written) or term, span)
    if not headings.doubts:
        return slope
    doubts = scale(term, 0)  # so that their rate is taken between the same two samples
    for count in headings.doubts.values():
        doubts = add(doubts, count)
    rise = core.Rate(doubts, span)
    name = next(iter(headings.doubts))
    reason = (
        f"{' or '.join(headings.doubts)} jumps, and with no unit that may or may not be a whole turn; "
        f"write unwrap({name}) for radians, or unwrap({name} * pi / 180) for degrees"
    )
    is_doubtful = core.And((core.Known(rise), core.Compare(">", rise, ZERO)))
    return core.Withheld(is_doubtful, core.Scalar(math.nan), slope, reason)


class _Headings:
    """Finds the headings in a term's sums and products, and unwraps each."""

    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._found: dict[Written, core.Term | None] = {}
        self.doubts: dict[str, core.Term] = {}  # by column, the number of its doubtful jumps so far

    def unwrapped(self, written: Written) -> core.Term | None:
        """None if it has no heading."""
        written = written.resolved()
        if written not in self._found:
            term = self._binder.term(written)
            self._found[written] = None if isinstance(term, core.Scalar) else self._unwrapped(written, term)
        return self._found[written]

    def _unwrapped(self, written: Written, term: core.Term) -> core.Term | None:
        match written.expression, term:
            case syntax.Negative(operand=operand), core.Unary():
                inner = self.unwrapped(written.part(operand))
                return inner and replace(term, operand=inner)
            case syntax.Arithmetic(operator="+" | "-" | "*" | "/", left=first, right=second), core.Binary():
                left, right = self.unwrapped(written.part(first)), self.unwrapped(written.part(second))
                return (left or right) and replace(term, left=left or term.left, right=right or term.right)
            case syntax.Call(name=name), _ if str(name) in ("wrap", "atan2"):
                return core.Unwrap(term)
            case syntax.Name() | syntax.Field(), _:
                return self._named(self._binder.routes.named(written), term)
        return None

    def _named(self, written: Written, term: core.Term) -> core.Term | None:
        name = written.expression
        angle = _ANGLE.fullmatch(name.parts[-1])
        if angle is None:
            return None
        is_declared = written.definition("object") and name.parts[1:] in (("heading",), ("roll",))
        if is_declared or not isinstance(term, core.Text) or isinstance(name, syntax.Field):
            return core.Unwrap(term)
        word, unit = angle["name"].casefold(), (angle["unit"] or "").casefold()
        if not self._is_direction(name, word):
            return None
        column = self._binder.signals.find(str(name)) or ""
        if unit.startswith("deg") or objects.DEGREES.search(column):
            return _unwrapped_degrees(term)
        is_in_radians = unit or _RADIANS.search(column)
        if word == "roll" and not is_in_radians:
            return None  # it seldom wraps, and in degrees it often stays small enough to pass for radians
        units = _MEANT_AS_RADIANS if is_in_radians or self._is_an_objects(name) else _UNSTATED
        unwrapped, self.doubts[plain(str(name))] = _unwrapped_by_its_past(term, units)
        return unwrapped

    def _is_direction(self, name: syntax.Name, word: str) -> bool:
        """`gyro.yaw` is a rate and `stick.roll` a command, and either may really jump."""
        if word == "heading" or len(name.parts) == 1 or _ATTITUDE.fullmatch(name.parts[-2]):
            return True
        return self._is_an_objects(name)

    def _is_an_objects(self, name: syntax.Name) -> bool:
        owner = syntax.Name(name.place, name.parts[:-1])
        route = self._binder.routes.of_name(str(name))
        return bool(owner.parts and (route.variables or objects.found_by_columns(self._binder, owner)))


def _unwrapped_degrees(term: core.Term) -> core.Term:
    """Adds whole turns, so that converting to radians and back rounds nothing."""
    radians = scale(term, math.pi / 180)
    turns = scale(subtract(core.Unwrap(radians), radians), 1 / math.tau)
    return add(term, scale(core.Unary("round", turns), 360))


def _unwrapped_by_its_past(column: core.Term, units: tuple[_Unit, ...]) -> tuple[core.Term, core.Term]:
    """The column without its wraps, and the number of its doubtful jumps so far."""
    has_value, size = core.Known(column), unary("abs", column)
    outgrown = {unit: _once(has_value, core.Compare(">", size, core.Scalar(unit.reach))) for unit in units}

    def of_unit(figure: Callable[[_Unit], float]) -> core.Term:
        """Of the first unit that the column has not outgrown; 0 if there is none."""
        term: core.Term = ZERO
        for unit in reversed(units):
            term = core.If(outgrown[unit], term, core.Scalar(figure(unit)))
        return term

    turn, angle = of_unit(lambda unit: unit.turn), _latest(has_value, column)
    step = core.If(_previous(_once(has_value)), subtract(angle, _before(angle)), ZERO)
    is_long = core.Compare(">", unary("abs", step), scale(turn, 0.5))
    jumps = core.And((core.Not(outgrown[units[-1]]), is_long))
    short_way = core.If(jumps, subtract(step, multiply(core.Unary("sign", step), turn)), step)
    earlier_step = _before(_latest(core.Compare("!=", step, ZERO), short_way))
    misfit = least(unary("abs", short_way), unary("abs", subtract(short_way, earlier_step)))
    wraps = core.And((jumps, core.Compare("<", misfit, of_unit(lambda unit: unit.wraps_within))))
    may_wrap = core.And((jumps, core.Compare("<", misfit, of_unit(lambda unit: unit.doubted_within))))

    # A column that outgrows its unit shows that its earlier wraps were none.
    outgrows = core.Or(tuple(core.And((each, core.Not(_previous(each)))) for each in outgrown.values()))
    was_misread = core.And((outgrows, _previous(_once(wraps))))
    is_doubtful = core.Or((core.And((may_wrap, core.Not(wraps))), was_misread))

    down, up = (core.Count(core.And((wraps, core.Compare(sign, step, ZERO))), None) for sign in ("<", ">"))
    return add(column, multiply(turn, subtract(down, up))), core.Count(is_doubtful, None)


def _once(*together: core.Formula) -> core.Formula:
    return core.Eventually(all_of(together), past=True)


def _previous(formula: core.Formula) -> core.Formula:
    return core.Next(formula, past=True)


def _latest(formula: core.Formula, term: core.Term) -> core.Term:
    """As `at_last`, but 0 where that is unknown."""
    latest = core.AtLast(formula, term)
    return core.If(core.Known(latest), latest, ZERO)


def _before(term: core.Term) -> core.Term:
    """The term on the row before. `Ago` has a warm-up, which would make the rate start a row late."""
    lower, higher = (core.Over(extreme, term, core.Span(1, in_steps=True)) for extreme in ("min", "max"))
    return core.If(core.Compare("==", term, higher), lower, higher)
