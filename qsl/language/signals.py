"""From a name in a formula to a channel of the log, with the file's `default` and `stale` settings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from qsl import core
from qsl.calculi import PARTS, SIDES, algebra
from qsl.core.channels import Channel, Column, Entry, Reduced, Reduction, Reports, Transform
from qsl.core.truth_values import IsTrue, no_truth_value
from qsl.errors import Error, Place, suggestion
from qsl.language import calls, syntax
from qsl.language.durations import span
from qsl.language.environment import Written
from qsl.traces import Names, fold

if TYPE_CHECKING:
    from qsl.language.binding import Binder


_WRAPPERS = ("abs", "nonzero", "valid")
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
        return self.names.find(name) is not None

    def read(self, channel: Channel, path: str, place: Place | None = None) -> core.Signal:
        default, stale = (_covering(self._settings[kind], fold(path)) for kind in ("default", "stale"))
        return core.Signal(channel, default, "steady" if stale is None else stale, place=place)

    def column(self, name: syntax.Name, defined: Iterable[str] = ()) -> core.Signal:
        # A topic of a std_msgs type has its one value in a field called data.
        found = self.names.find(str(name), name.place) or self.names.find(f"{name}.data", name.place)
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
        if not written.is_word(*_WITHOUT_THE_WORD) or self.is_open:
            return
        word, place = str(written.expression), written.expression.place
        if found := self.names.find(word, place) or self.names.find(f"{word}.data", place):
            raise Error(
                f"{word} is built in, and {self.names.owner} also has a signal {found}; "
                f"write `{found}` for the signal, or {_WITHOUT_THE_WORD[word]} for the built-in",
                place,
            )

    def sampled(self, written: Written, *, needs_value: bool = False) -> core.Term:
        """The argument of `age`, `received` or `known`, which may also be a whole topic or array."""
        name = written.resolved().expression
        if isinstance(name, syntax.Name) and str(name) not in self._binder.constants:
            found = self.names.find(str(name), name.place)
            if self.names.is_topic(str(name)) and (found is None or not needs_value):
                return self.read(Reports(found or str(name)), str(name), name.place)
            if found in self.names.arrays or (found is None and self._is_group(str(name))):
                return self.read(Reports(found or str(name)), str(name), name.place)
        return self._binder.term(written)

    def _is_group(self, name: str) -> bool:
        return bool(self.names.within(name)) and not self.has(f"{name}.data")

    def entry(self, written: Written, rest: tuple[str, ...] = ()) -> core.Signal:
        key = written.part(written.expression.key)
        text = key.resolved().expression
        position = text.value if isinstance(text, syntax.Text) else self._position(key)
        base = self._path(written.part(written.expression.base))
        flat = ".".join([f"{base}[{position}]", *rest])
        found = None if self.is_open else self.names.find(flat)
        # Matching takes [knee] or [-1] at a name's end for a unit, and would find any other entry too.
        if found and found not in self.names.arrays and f"[{position}]".casefold() in found.casefold():
            return self.read(Column(found), str(base))
        array = self._array(syntax.Name(base.place, base.parts + rest))
        return self.read(Entry(array, position), array)

    def reduced(self, reduction: Reduction, written: Written) -> core.Signal:
        wrappers, written = _unwrapped(written.resolved())
        absolute, nonzero, valid = (name in wrappers for name in _WRAPPERS)
        if nonzero and reduction == "length":
            raise Error("length counts every entry; nonzero goes with min, max, sum or mean")
        start = stop = None
        if isinstance(part := written.expression, syntax.Slice):
            start, stop = (
                self._position(written.part(end)) if end else None for end in (part.start, part.stop)
            )
            if start is not None and stop is not None and stop <= start and (start < 0) == (stop < 0):
                raise Error(
                    f"the slice {start}:{stop} has no entries; a slice does not wrap round", part.place
                )
            written = written.part(part.base)
        array = self._array(self._path(written))
        return self.read(Reduced(array, reduction, start, stop, absolute, nonzero, valid), array)

    def transform(self, parent: str, child: str, part: Any, topic: str = "") -> core.Signal:
        return self.read(Transform(parent, child, part, topic), "tf")

    def _path(self, written: Written) -> syntax.Name:
        name = written.resolved().expression
        if isinstance(name, syntax.Index | syntax.Field):
            raise Error("a path takes one index; lists within lists can only be reduced whole", name.place)
        if not isinstance(name, syntax.Name):
            raise Error("expected the name of an array, as in scan.ranges", name.place)
        return name

    def _array(self, name: syntax.Name) -> str:
        found = self.names.find(str(name), name.place) or self.names.find(f"{name}.data", name.place)
        if found is None:
            return self.names.require(str(name), name.place)
        if found not in self.names.arrays and not self.is_open:
            raise Error(f"{name} is not an array; always and historically look across rows", name.place)
        return found

    def _position(self, written: Written) -> int:
        value = self._binder.number(written)
        if isinstance(written.resolved().expression, syntax.Measured):
            message = "a position in an array is not a time; always and historically look across rows"
            raise Error(message, written.expression.place)
        if abs(value) > 2**31 or value != round(value):
            raise Error("a position in an array is a whole number", written.expression.place)
        return round(value)


def _unwrapped(written: Written) -> tuple[set[str], Written]:
    """The functions around an array, which may come in any order, and the array."""
    found: set[str] = set()
    while isinstance(call := written.expression, syntax.Call) and str(call.name) in {*_WRAPPERS} - found:
        found.add(str(call.name))
        written = calls.arguments(written, 1)[0].resolved()
    return found, written


def _covering(settings: dict[str, Any], path: str) -> Any:
    while path and path not in settings:
        path = path.rpartition(".")[0]
    return settings.get(path)
