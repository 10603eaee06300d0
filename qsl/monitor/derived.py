"""Entries, reductions and groups, a row at a time, by the same code that computes them for a log."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from qsl.core.channels import Channel, Entry, Reports, Transform
from qsl.errors import Error
from qsl.monitor.silence import Silence
from qsl.traces import exact
from qsl.traces.arrays import AmbiguousEntry
from qsl.traces.columns import Layout, compute, signals_read
from qsl.traces.formats.text.records import outers
from qsl.traces.series import Array, Flattened, Series, Stored, from_python

OWNER = "the stream"
LISTS = (list, tuple, np.ndarray)


def is_list(value: object) -> bool:
    return isinstance(value, LISTS) and getattr(value, "ndim", 1) > 0


def layout_of(seen: Mapping[str, bool | None]) -> Layout:
    """`seen` says whether each name has held a list, or is None if it has only been null.

    A null or an empty list that turns out to stand for objects was never a signal itself.
    """
    groups = {outer for name in seen for outer in outers(name)}
    names = [name for name, listed in seen.items() if listed is False or name not in groups]
    return Layout(names, filter(seen.get, names), OWNER)


class _Member:
    """One of an array's columns, such as `r[2]`. Like any other, it holds its value until it goes stale."""

    def __init__(self) -> None:
        self._held: Any = None
        self._silence = Silence()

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

    def __init__(self, channels: Sequence[Channel]) -> None:
        for channel in channels:
            if isinstance(channel, Transform):
                raise Error(f"{channel} needs a bag with /tf or /tf_static, which {OWNER} is not")
        self.never_found: dict[Channel, Error] = {}
        self._channels = channels
        self._seen: dict[str, bool] = {}  # whether each is a list
        self._sources: dict[Channel, list[str]] = {}
        self._numbered: dict[str, list[str]] = {}
        self._entry_names: dict[str, Any] = {}
        self._members: dict[str, _Member] = {}
        self._now: int | None = None
        self._confirmed: set[Channel] = set()

    def added_to(self, samples: Mapping[str, Any], time: object) -> dict[str, Any]:
        self._now = round(float(time) * 1e6) if isinstance(time, Real) and abs(float(time)) < 1e11 else None
        if new := {key: is_list(v) for key, v in samples.items() if key not in self._seen and v is not None}:
            self._find_sources(new)
        return {**samples, **{str(channel): self._sample(channel, samples) for channel in self._sources}}

    def _find_sources(self, new: dict[str, bool]) -> None:
        self._seen |= new
        layout = layout_of(self._seen)
        self._numbered = layout.numbered
        for channel in self._channels:
            try:
                self._sources[channel] = signals_read(channel, layout.names)
            except Error:
                continue  # it has yet to report

    def _value(self, name: str, samples: Mapping[str, Any]) -> Any:
        if name not in self._numbered:
            # An empty list of objects is a sample of every field that such objects have.
            is_emptied = name not in samples and any(is_list(samples.get(outer)) for outer in outers(name))
            return [] if is_emptied else samples.get(name)
        members = self._numbered[name]
        if all(samples.get(member) is None for member in members):
            return None
        for member in members:
            if member not in self._members:
                self._members[member] = _Member()
        return [self._members[member].value(samples, member, self._now) for member in members]

    def _sample(self, channel: Channel, samples: Mapping[str, Any]) -> float | str | None:
        sources = self._sources[channel]
        values = [self._value(name, samples) for name in sources]
        if isinstance(channel, Reports):
            return 1.0 if any(value is not None for value in values) else None
        if len(sources) > 1:  # names that are sent once hold, like any other signal
            if values[1] is not None:
                self._entry_names[sources[1]] = values[1]
            values[1] = self._entry_names.get(sources[1])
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


def _array(value: Any, name: str) -> Array:
    if isinstance(value, float) and math.isnan(value):
        value = [value]
    if error := exact.refusal(name, value, name):
        raise error
    entries = from_python(value, name) if is_list(value) else None
    if entries is None or isinstance(entries, Array):
        raise Error(f"{name} is {value!r:.40}, but the formula needs a list of numbers or of texts")
    is_nested = isinstance(value, Flattened)
    return Array.of(Series(entries.values, None, entries.labels), [len(entries)], nested=is_nested)
