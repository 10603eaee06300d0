"""From a name in a formula to a channel of the log, with the file's `default` and `stale` settings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qsl import core
from qsl.calculi import PARTS, SIDES, algebra
from qsl.core.channels import (
    Channel,
    Column,
    Entry,
    Nested,
    OfArray,
    Ragged,
    Reports,
    Transform,
    Variable,
    spelled,
)
from qsl.core.truth_values import IsTrue, no_truth_value
from qsl.errors import Error, Place, suggestion
from qsl.language import syntax
from qsl.language.durations import span
from qsl.language.environment import Written
from qsl.language.routes import Route, start_of
from qsl.traces import Names, fold
from qsl.traces.names import KEY_FIELDS

if TYPE_CHECKING:
    from qsl.language.binding import Binder


_ACROSS_ROWS = "always and historically look across rows, as do min_over and the like"
_WITHOUT_THE_WORD = {
    "true": "1",
    "false": "0",
    "pi": "atan2(0, -1)",
    "inf": "1e308",
    "tolerance": "its value",
}


class OpenNames(Names):
    """No log: whatever is asked for exists, as a number or as an array."""

    def __init__(self) -> None:
        super().__init__(())

    def find(self, name: str, place: Place | None = None) -> str | None:
        head, _, last = name.rpartition(".")
        return None if (head == "ground" and last in PARTS) or (head and last in SIDES) else name


class Signals:
    def __init__(self, binder: Binder, names: Names) -> None:
        self.names = names
        self.is_open = isinstance(names, OpenNames)
        self._binder = binder
        # By folded name. A setting for a topic or an object covers every signal under it.
        self._settings: dict[str, dict[str, Any]] = {"default": {}, "stale": {}}
        self.policy_names: list[syntax.Name] = []
        self.identities: dict[Variable, core.Term] = {}  # what `by` gave each variable

    def read_policies(self) -> None:
        top = self._binder.top
        for policy in top.scope.policies.values():
            name = Written(policy.name, top).resolved().expression
            if not isinstance(name, syntax.Name):
                message = f"{policy.name} is computed; set {policy.kind} on the signals that it reads"
                raise Error(message, policy.name.place)
            self.policy_names.append(name)
            self._settings[policy.kind][fold(str(name))] = self._setting(policy, Written(policy.value, top))

    def _setting(self, policy: syntax.Policy, written: Written) -> float | str:
        value = written.resolved()
        if policy.kind == "default":
            if value.is_word("true", "false"):
                return float(value.is_word("true"))
            is_text = isinstance(value.expression, syntax.Text)
            return str(value.expression.value) if is_text else self._binder.number(written)
        if value.is_word("never"):
            return "never"
        limit = span(self._binder, written)
        if limit.in_steps:
            raise Error("stale takes a time, such as 500ms, or never", policy.value.place)
        return limit.length

    def has(self, name: str) -> bool:
        return self.find(name) is not None

    def find(self, name: str, place: Place | None = None) -> str | None:
        """The log's own name for a signal. One that begins with an alias keeps that."""
        alias, route = self._binder.routes.split(name)
        if route.steps and not route.variables and self._own_column(route):
            return name
        found = self.names.find(route.path, place)
        if not (found and alias):
            return found
        return alias + found[len(start_of(found, self._binder.routes.of_name(alias).path)) :]

    def locate(self, path: str, place: Place | None = None) -> str | None:
        # A topic of a std_msgs type has its one value in a field called data.
        return self.names.find(path, place) or self.names.find(f"{path}.data", place)

    def is_unclaimed(self, written: Written) -> bool:
        """Whether nothing in the file, the language or the log has this name."""
        name = written.expression
        is_defined = name.parts[0] in written.environment.scope.definitions
        if is_defined or written.is_word(*core.RESERVED) or str(name) in self._binder.constants:
            return False
        return self.locate(self._binder.routes.of_name(str(name)).path, name.place) is None

    def constant(self, name: str) -> float | str | None:
        """A constant of the message that the rest of the name leads to, as in `rosout.WARN`."""
        message, _, last = self._binder.routes.of_name(name).path.rpartition(".")
        for field in self.names.within(message) if message else ():
            if fold(field).rpartition(".")[0] == fold(message) and last in self.names.constants(field):
                return self.names.constants(field)[last]
        return None

    def read(self, channel: Channel, path: str, place: Place | None = None) -> core.Signal:
        default, stale = (_covering(self._settings[kind], fold(path)) for kind in ("default", "stale"))
        default = None if isinstance(channel, Ragged) else default
        if stale is not None and isinstance(channel, OfArray) and channel.array in self.names.numbered:
            channel = replace(channel, entries_stale_after=stale)
        return core.Signal(channel, default, "steady" if stale is None else stale, place=place)

    def column(self, name: syntax.Name, defined: Iterable[str] = ()) -> core.Text:
        if (route := self._binder.routes.of_name(str(name))).steps:
            return self.value(route, name.place)
        found = self.locate(str(name), name.place)
        if found is None:
            found = self._require(str(name), name.place, defined)
        if found in self.names.arrays:
            raise Error(
                f"{name} is an array; take an entry, {name}[0], or reduce it, min({name})", name.place
            )
        return self.read(Column(found), found)

    def _require(self, name: str, place: Place, defined: Iterable[str]) -> str:
        try:
            return self.names.require(name, place)
        except Error:
            hint = suggestion(name, (other for other in defined if other != name))
            if hint and not suggestion(fold(name), map(fold, self.names.all)):
                raise Error(
                    f"{name} is neither defined nor a signal of {self.names.owner}{hint}", place
                ) from None
            raise

    def truth(self, written: Written) -> core.Formula:
        """A term that stands where a formula must."""
        term = self._binder.term(written)
        if isinstance(term, core.Scalar) and term.value not in (0, 1):
            raise no_truth_value(written.expression.place, term.value)
        return IsTrue("!=", term, algebra.ZERO)

    def refuse_hidden(self, written: Written) -> None:
        """A built-in word, such as pi, that is also the name of a signal could mean either."""
        if not written.is_word(*core.RESERVED) or self.is_open:
            return
        word, place = str(written.expression), written.expression.place
        if found := self.locate(word, place):
            raise Error(
                f"{word} is built in, and {self.names.owner} also has a signal {found}; "
                f"write `{found}` for the signal, or {_WITHOUT_THE_WORD[word]} for the built-in",
                place,
            )

    def sampled(self, written: Written, *, needs_value: bool = False) -> core.Term:
        """The argument of `age`, `received` or `known`, which may also be a whole topic or array."""
        name = written.resolved().expression
        route = self._binder.routes.of(written)
        if route and route.steps:
            choice = route.steps[-1].choice
            is_whole_entry = route.steps[-1].list == route.path
            if is_whole_entry and isinstance(choice, Variable) and choice in self.identities:
                return self.identities[choice]
            if field := self._telling_field(route):
                return self.value(Route(field, route.steps), written.expression.place)
        elif isinstance(name, syntax.Name) and str(name) not in self._binder.constants:
            found = self.names.find(str(name), name.place)
            if self.names.is_topic(str(name)) and (found is None or not needs_value):
                return self.read(Reports(found or str(name)), str(name), name.place)
            if found in self.names.arrays or (found is None and self._is_group(str(name))):
                return self.read(Reports(found or str(name)), str(name), name.place)
        return self._binder.term(written)

    def _telling_field(self, route: Route) -> str | None:
        """For an entry that is a message, a field that it has whenever it is there."""
        fields = [] if self.locate(route.path) else self.names.within(route.path)
        own = [field for field in fields if self.names.levels(field) == len(route.steps)]
        return min(own, key=lambda field: field.rpartition(".")[2] not in (*KEY_FIELDS, "id"), default=None)

    def _is_group(self, name: str) -> bool:
        return bool(self.names.within(name)) and not self.has(f"{name}.data")

    def value(self, route: Route, place: Place) -> core.Text:
        """What a route that chooses entries leads to."""
        if not route.variables and (column := self._own_column(route)):
            return self.read(Column(column), route.steps[0].list)
        array = self.array(route.path, place)
        steps = route.steps_to(array)
        is_entry = len(steps) == 1 and not route.variables
        if not is_entry and not self.is_open and (levels := self.names.levels(array)) != len(steps):
            text = spelled(array, steps)
            if levels > len(steps):
                raise Error(f"{text} is still an array; take an entry, or reduce it with min or max", place)
            raise Error(f"{text} chooses from more lists than {array} has", place)
        if route.variables:
            return core.Member(self.read(Ragged(array), array), steps)
        key = steps[0].choice
        assert not isinstance(key, Variable)
        return self.read(Entry(array, key) if is_entry else Nested(array, steps), array)

    def _own_column(self, route: Route) -> str | None:
        """A table may have a column for each entry, as in `points[0].positions[1]`."""
        flat = route.path
        for step in reversed(route.steps):
            flat = f"{flat[: len(step.list)]}[{step.choice}]{flat[len(step.list) :]}"
        found = None if self.is_open else self.names.find(flat)
        # Matching takes [knee] or [-1] at a name's end for a unit, and would find any other entry too.
        is_same = found and f"[{route.steps[-1].choice}]".casefold() in found.casefold()
        return found if is_same and found not in self.names.arrays else None

    def is_array(self, written: Written) -> bool:
        """With no log, any signal may be."""
        name = written.expression
        is_builtin = written.is_word(*core.RESERVED) or str(name) in self._binder.constants
        is_defined = written.definition("object", "formula", "metric")
        route = None if is_builtin or is_defined else self._binder.routes.of(written)
        found = route and self.locate(route.path, name.place)
        return bool(route and found and (self.is_open or self.names.levels(found) > len(route.steps)))

    def leaf(self, route: Route, place: Place) -> str:
        """The list at a route's end or, if it has messages, one of their fields."""
        levels = self.names.levels
        found = self.locate(route.path, place)
        if found and self.is_open:
            return found
        fields = (
            [found] if found else self.names.within(route.path) or [self.names.require(route.path, place)]
        )
        if min(map(levels, fields)) <= len(route.steps):
            name = spelled(route.path, route.steps)
            if self.names.find(fields[0]) is None:  # a stream may yet bring it
                raise Error(f"{self.names.owner} has no list {name}", place)
            raise Error(f"{name} is not an array; {_ACROSS_ROWS}", place)
        leaf = min(fields, key=levels)
        outer = self.names.lists(leaf)[len(route.steps) : -1]
        if not found and outer and fold(route.path).startswith(f"{fold(outer[0])}."):
            raise Error(f"{route.path} lies within the list {outer[0]}; go through that first", place)
        return leaf

    def lies_on(self, found: str, route: Route) -> bool:
        return f"{fold(found)}.".startswith(f"{fold(route.path)}.")

    def transform(self, parent: str, child: str, part: Any, topic: str = "") -> core.Signal:
        return self.read(Transform(parent, child, part, topic), "tf")

    def array(self, path: str, place: Place) -> str:
        found = self.locate(path, place)
        if found is None:
            return self.names.require(path, place)
        if found not in self.names.arrays and not self.is_open:
            raise Error(f"{path} is not an array; {_ACROSS_ROWS}", place)
        return found


def _covering(settings: dict[str, Any], path: str) -> Any:
    while path and path not in settings:
        path = path.rpartition(".")[0]
    return settings.get(path)
