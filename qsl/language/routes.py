"""Routes: paths into a message with an entry chosen from each list, as in `status["motor"].level`.

A quantifier's variable stands for a route. So that it can go wherever a name can, as into a relation or
`pose(...)`, it is replaced by an alias: a name in angle brackets, which no file or log uses.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING

from qsl.core.channels import Step, Variable
from qsl.errors import Error, Place
from qsl.language import syntax
from qsl.language.environment import Written
from qsl.traces import fold

if TYPE_CHECKING:
    from qsl.language.binding import Binder

_OPEN, _CLOSE = "⟨", "⟩"


@dataclass(frozen=True)
class Route:
    path: str  # as written, without its choices
    steps: tuple[Step, ...] = ()

    @property
    def variables(self) -> list[Variable]:
        return [step.choice for step in self.steps if isinstance(step.choice, Variable)]

    def into(self, *parts: str) -> Route:
        return Route(".".join([self.path, *parts]), self.steps)

    def choosing(self, choice: int | str | Variable) -> Route:
        return Route(self.path, (*self.steps, Step(self.path, choice)))

    def steps_to(self, found: str) -> tuple[Step, ...]:
        """With each list named as in `found`, which is the log's own name for something on this route."""
        return tuple(replace(step, list=start_of(found, step.list)) for step in self.steps)


def start_of(found: str, path: str) -> str:
    """As much of the log's own name `found` as `path` stands for."""
    depth = fold(path).count(".")
    if fold(found).count(".") <= depth or fold(found) == f"{fold(path)}.data":
        return found
    start = re.match(rf"[/# ]*(?:[^./]*[./]){{{depth}}}[^./]*", found)
    return start[0] if start else found


def plain(name: str) -> str:
    """A name with its alias as the user wrote it."""
    return re.sub(rf"{_OPEN}(.*?)( \d+)?{_CLOSE}", r"\1", name)


class Routes:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._aliases: dict[str, Route] = {}
        self._names: dict[Route, str] = {}
        self._serial = count(2)

    def alias(self, route: Route, text: str, place: Place) -> syntax.Name:
        if route not in self._names:
            name = f"{_OPEN}{text}{_CLOSE}"
            if name in self._aliases:
                name = f"{_OPEN}{text} {next(self._serial)}{_CLOSE}"
            self._aliases[name], self._names[route] = route, name
        return syntax.Name(place, (self._names[route],))

    def split(self, name: str) -> tuple[str, Route]:
        """The alias that a name begins with, if any, and the name's route."""
        head, close, rest = name.rpartition(_CLOSE)
        if route := self._aliases.get(head + close):
            return head + close, Route(route.path + rest, route.steps)
        return "", Route(name)

    def of_name(self, name: str) -> Route:
        return self.split(name)[1]

    def of(self, written: Written) -> Route | None:
        """None for what is no path."""
        written = written.resolved()
        match written.expression:
            case syntax.Name() as name:
                return self.of_name(str(name))
            case syntax.Field(base=base, parts=parts):
                route = self.of(written.part(base))
                return route and route.into(*parts)
            case syntax.Index(base=base, key=key):
                return self.required(written.part(base)).choosing(self._choice(written.part(key)))
        return None

    def required(self, written: Written) -> Route:
        if route := self.of(written):
            return route
        raise Error("expected the name of an array, as in scan.ranges", written.resolved().expression.place)

    def named(self, written: Written) -> Written:
        """With an alias in place of a path that chooses entries."""
        found = written.resolved()
        if isinstance(found.expression, syntax.Index | syntax.Field) and (route := self.of(found)):
            place = written.expression.place
            return found.part(self.alias(route, " ".join(place.text.split()), place))
        return written

    def sliced(self, written: Written) -> tuple[Written, int | None, int | None]:
        """An array without its slice, and the slice's ends."""
        part = written.expression
        if not isinstance(part, syntax.Slice):
            return written, None, None
        start, stop = (self._position(written.part(end)) if end else None for end in (part.start, part.stop))
        if start is not None and stop is not None and stop <= start and (start < 0) == (stop < 0):
            raise Error(f"the slice {start}:{stop} has no entries; a slice does not wrap round", part.place)
        return written.part(part.base), start, stop

    def _choice(self, written: Written) -> int | str:
        key = written.resolved().expression
        return key.value if isinstance(key, syntax.Text) else self._position(written)

    def _position(self, written: Written) -> int:
        value = self._binder.number(written)
        if isinstance(written.resolved().expression, syntax.Measured):
            message = "a position in an array is not a time; always and historically look across rows"
            raise Error(message, written.expression.place)
        if abs(value) > 2**31 or value != round(value):
            raise Error("a position in an array is a whole number", written.expression.place)
        return round(value)
