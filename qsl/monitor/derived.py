"""Entries, reductions and groups, a row at a time, by the same code that computes them for a log."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

from qsl import core
from qsl.core.channels import Channel, Column, Entry, OfArray, Ragged, Reports, Transform
from qsl.errors import Error
from qsl.monitor.inputs import kinds_of
from qsl.monitor.listed import Listed
from qsl.monitor.lists import intake
from qsl.monitor.seen import OWNER, Seen, is_list
from qsl.monitor.silence import Silence
from qsl.traces import exact
from qsl.traces.arrays import AmbiguousEntry
from qsl.traces.columns import compute, signals_read
from qsl.traces.formats.text.records import outers
from qsl.traces.nesting import key_list
from qsl.traces.series import Array, Stored, from_python
from qsl.traces.structures import field_of


class _Member:
    """One of an array's columns, such as `r[2]`. Like any other, it holds its value until it goes stale."""

    def __init__(self, stale_after: int | str) -> None:
        self._held: Any = None
        self._silence = Silence(stale_after)

    def value(self, samples: Mapping[str, Any], name: str, now: int | None) -> Any:
        taken = self._silence.taken
        if (sample := samples.get(name)) is not None:
            self._held = sample
            if now is not None and not (taken and now <= taken[-1]):
                taken.append(now)
        elif now is not None and self._silence.expiry(now) <= now:
            return None
        return self._held


class Derived:
    """`never_found` has the error for each entry that no array so far has had."""

    def __init__(self, root: core.Node) -> None:
        channels = [signal.channel for signal in core.signals(root) if type(signal.channel) is not Column]
        for channel in channels:
            if isinstance(channel, Transform):
                raise Error(f"{channel} needs a bag with /tf or /tf_static, which {OWNER} is not")
        self.never_found: dict[Channel, Error] = {}
        self._channels = [channel for channel in channels if not isinstance(channel, Ragged)]
        self._kinds = kinds_of(list(core.walk(root)), core.Member)
        # For each array that a quantifier reads, the lists entered by key, with the signals of their keys.
        self._keys: dict[str, dict[str, str | None]] = {
            c.array: {} for c in channels if isinstance(c, Ragged)
        }
        for node in core.walk(root):
            if isinstance(node, core.Member | core.Entries):
                keyed = (step.list for step in node.steps if isinstance(step.choice, str))
                self._keys[str(node.signal.channel)] |= dict.fromkeys(keyed)
        self._limits = {
            each.array: each.entries_stale_after for each in channels if isinstance(each, OfArray)
        }
        self._seen = Seen()
        self._sources: dict[Channel, list[str]] = {}
        self._numbered: dict[str, list[str]] = {}
        self._entry_names: dict[str, Any] = {}
        self._members: dict[str, _Member] = {}
        self._now: int | None = None
        self._row = 0
        self._confirmed: set[Channel] = set()

    def added_to(self, samples: Mapping[str, Any], time: object) -> dict[str, Any]:
        self._now = round(float(time) * 1e6) if isinstance(time, Real) and abs(float(time)) < 1e11 else None
        if self._seen.learn({key: value for key, value in samples.items() if value is not None}):
            self._find_sources()
        derived = {str(channel): self._sample(channel, samples) for channel in self._sources}
        listed = {array: self._listed(array, samples) for array in self._keys}
        self._row += 1
        return {**samples, **derived, **listed}

    def _find_sources(self) -> None:
        layout = self._seen.layout()
        self._numbered = layout.numbered
        for channel in self._channels:
            with suppress(Error):  # it has yet to report
                self._sources[channel] = signals_read(channel, layout.names)
        for array, keys in self._keys.items():
            for path in keys:
                with suppress(Error):
                    keys[path] = key_list(layout.names, array, path)

    def _value(self, name: str, samples: Mapping[str, Any]) -> Any:
        if name not in self._numbered:
            return samples[name] if name in samples else self._field(name, samples)
        members = self._numbered[name]
        if all(samples.get(member) is None for member in members):
            return None
        for member in members:
            if member not in self._members:
                self._members[member] = _Member(self._limits.get(name, "steady"))
        return [self._members[member].value(samples, member, self._now) for member in members]

    def _field(self, name: str, samples: Mapping[str, Any]) -> Any:
        """A list of objects, even an empty one, is a sample of every field that such objects have."""
        for outer in outers(name):
            value: Any = samples.get(outer)
            if is_list(value):
                field = self._seen.fields.get(name)
                return field_of(
                    list(value), field.keys if field else tuple(name[len(outer) + 1 :].split("."))
                )
            if _is_nan(value):
                return value
        return None

    def _names(self, source: str, samples: Mapping[str, Any]) -> Any:
        """Names that are sent once hold, like any other signal."""
        if (value := self._value(source, samples)) is not None:
            self._entry_names[source] = value
        return self._entry_names.get(source)

    def _listed(self, array: str, samples: Mapping[str, Any]) -> float | None:
        keys = {path: self._names(source, samples) for path, source in self._keys[array].items() if source}
        if (value := self._value(array, samples)) is None or _is_nan(value):
            return None if value is None else math.nan
        if not is_list(value):
            raise Error(f"row {self._row}: {array} is {value!r:.40}, but the formula needs a list")
        texts = {
            path: intake.entries(own, path, "either", self._row) for path, own in keys.items() if is_list(own)
        }
        return Listed.of(intake.entries(value, array, self._kinds[array], self._row), texts)

    def _sample(self, channel: Channel, samples: Mapping[str, Any]) -> float | str | None:
        array, *others = sources = self._sources[channel]
        if isinstance(channel, Reports):
            return 1.0 if any(self._value(name, samples) is not None for name in sources) else None
        values = [self._value(array, samples), *(self._names(name, samples) for name in others)]
        if any(value is None for value in values):
            return None
        return self._compute(channel, list(map(_array, values, sources)))

    def _compute(self, channel: Channel, arrays: list[Array]) -> float | str | None:
        try:
            series = compute(channel, list[Stored](arrays))
        except Error as error:
            if not isinstance(channel, Entry) or isinstance(error, AmbiguousEntry):
                raise
            if channel not in self._confirmed:
                self.never_found[channel] = error
            return None if isinstance(channel.key, str) else math.nan
        if len(arrays[-1].entries):
            self._confirmed.add(channel)
            self.never_found.pop(channel, None)
        if series.sampled is not None:
            return None
        sample: float | str | None = series.plain()[0]
        return math.nan if sample is None else sample


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _array(value: Any, name: str) -> Array:
    if _is_nan(value):
        value = [value]
    if error := exact.refusal(name, value, name):
        raise error
    if not is_list(value):
        raise Error(f"{name} is {value!r:.40}, but the formula needs a list of numbers or of texts")
    return Array.around(from_python(value, name), [len(value)])
