"""The meaning of the functions of text, and of comparisons with a string or a message's constant."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qsl import core
from qsl.core.patterns import compiled
from qsl.errors import Error
from qsl.language import calls, syntax
from qsl.language.environment import Written

if TYPE_CHECKING:
    from qsl.language.binding import Binder


def text_signal(binder: Binder, written: Written, complaint: str) -> core.Text:
    is_string = isinstance(written.resolved().expression, syntax.Text)
    if is_string or not isinstance(signal := binder.term(written), core.Text):
        raise Error(complaint)
    return signal


def number(binder: Binder, call: Written) -> core.Number:
    (text,) = calls.arguments(call, 1)
    return core.Number(text_signal(binder, text, "number takes a text signal, as in number(status.message)"))


def search(binder: Binder, call: Written, name: str) -> core.TextHas:
    """`contains` or `matches`."""
    text, sought = calls.arguments(call, 2)
    complaint = f"{name} takes a text signal and then a string, as in {calls.FUNCTIONS[name].usage}"
    part = sought.resolved().expression
    if not isinstance(part, syntax.Text):
        raise Error(complaint, sought.expression.place)
    if name == "matches":
        try:
            compiled(part.value)
        except Error as error:
            raise Error(error.diagnostics[0].message, part.place) from None
    return core.TextHas(text_signal(binder, text, complaint), part.value, is_pattern=name == "matches")


def with_constant(binder: Binder, side: Written, other: Written) -> Written:
    """One side of a comparison or, if it names a constant of the other's message, that constant's value."""
    found = side.resolved()
    name = found.expression
    if not isinstance(name, syntax.Name) or not binder.signals.is_unclaimed(found):
        return side
    value = binder.signals.constant(str(name))
    if value is None and (route := binder.routes.of(other)) and (field := binder.signals.locate(route.path)):
        value = binder.signals.names.constants(field).get(name.parts[-1])
    if value is None:
        return side
    place = side.expression.place
    return side.part(
        syntax.Text(place, value) if isinstance(value, str) else syntax.Numeral(place, float(value))
    )
