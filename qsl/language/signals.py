"""From a name in a formula to a channel of the log, with the file's `default` and `stale` settings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from qsl import core
from qsl.calculi import SIDES
from qsl.core.channels import Channel, Column, Entry, Reduced, Reduction, Reports, Transform
from qsl.errors import Error, Place, suggestion
from qsl.language import syntax
from qsl.language.durations import span
from qsl.language.environment import Written
from qsl.traces import Names, fold

if TYPE_CHECKING:
    from qsl.language.binding import Binder


class OpenNames(Names):
    """No log: whatever is asked for exists, as a number or as an array."""

    def __init__(self) -> None:
        super().__init__(())

    def find(self, name: str, place: Place | None = None) -> str | None:
        head, _, last = name.rpartition(".")
        return None if name.startswith("ground.") or (head and last in SIDES) else name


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

    def sampled(self, written: Written) -> core.Term:
        """The argument of `age` or `known`, which may also be a whole topic or array."""
        name = written.resolved().expression
        if isinstance(name, syntax.Name) and str(name) not in self._binder.constants:
            found = self.names.find(str(name), name.place)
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
        if not self.is_open and (found := self.names.find(flat)) and found not in self.names.arrays:
            return self.read(Column(found), str(base))
        array = self._array(syntax.Name(base.place, base.parts + rest))
        return self.read(Entry(array, position), array)

    def reduced(self, reduction: Reduction, written: Written) -> core.Signal:
        absolute, written = _unwrapped("abs", written.resolved())
        nonzero, written = _unwrapped("nonzero", written)
        if nonzero and reduction == "length":
            raise Error("length counts every entry; nonzero goes with min, max, sum or mean")
        start = stop = None
        if isinstance(part := written.expression, syntax.Slice):
            start, stop = (
                self._position(written.part(end)) if end else None for end in (part.start, part.stop)
            )
            written = written.part(part.base)
        array = self._array(self._path(written))
        return self.read(Reduced(array, reduction, start, stop, absolute, nonzero), array)

    def transform(self, parent: str, child: str, part: Any) -> core.Signal:
        return self.read(Transform(parent, child, part), "tf")

    def _path(self, written: Written) -> syntax.Name:
        name = written.resolved().expression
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
        if abs(value) > 2**31 or value != round(value):
            raise Error("a position in an array is a whole number", written.expression.place)
        return round(value)


def _unwrapped(function: str, written: Written) -> tuple[bool, Written]:
    call = written.expression
    if isinstance(call, syntax.Call) and str(call.name) == function and len(call.arguments) == 1:
        return True, written.part(call.arguments[0]).resolved()
    return False, written


def _covering(settings: dict[str, Any], path: str) -> Any:
    while path and path not in settings:
        path = path.rpartition(".")[0]
    return settings.get(path)
