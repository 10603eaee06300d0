"""Cutting logs into experiences: each activation, with the idle rows on either side."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from acl.learn.arrays import Floats, Integers
from acl.learn.operators.model import Origin
from qsl.errors import Error
from qsl.traces import Trace
from qsl.traces.names import fold

IDLE = "idle"
_BOOKKEEPING = ("time", "activity", "events")
_LONGEST_SILENCE = 20  # ticks without a row, beyond which the log has a hole


@dataclass(frozen=True)
class Experience:
    """Readings a tick apart, a column to each sensor. The activity runs from row `on` up to row `off`."""

    activity: str
    origin: Origin
    values: Floats
    on: int
    off: int

    @property
    def start(self) -> Floats:
        row: Floats = self.values[self.on]
        return row

    @property
    def active(self) -> Floats:
        """From the reading at activation to the one at deactivation."""
        return self.values[self.on : self.off + 1]

    @property
    def was_watched_stopping(self) -> bool:
        return len(self.values) > self.off + 1


@dataclass(frozen=True)
class Experiences:
    sensors: tuple[str, ...]
    tick: float
    all: tuple[Experience, ...]


@dataclass(frozen=True)
class _Cut:
    experience: Experience
    sensors: tuple[str, ...]
    time: Floats


def cut_experiences(logs: Iterable[tuple[Trace, Sequence[str] | None]]) -> Experiences:
    """Each log comes with the names of its sensors, or None for every column of numbers."""
    cuts = [cut for trace, sensors in logs for cut in _activations(trace, sensors)]
    if not cuts:
        raise Error(f"there is nothing to learn from: no activity but {IDLE} runs for two rows or more")
    names = _sensor_names(cuts)
    tick = round(float(np.median([np.median(np.diff(cut.time)) for cut in cuts])), 6)
    columns = {fold(name): column for column, name in enumerate(names)}
    even = [experience for cut in cuts if (experience := _on_ticks(cut, columns, tick))]
    if not even:
        raise Error(f"every activation has a hole of over {_LONGEST_SILENCE} rows in its time column")
    # A long idle spell would swamp the activation, so both margins are cut to the usual length.
    active = int(np.median([one.off - one.on for one in even]))
    margins = [len(one.values) - one.off for one in even if one.was_watched_stopping]
    after = min(int(np.median(margins or [1])), max(2 * active, 30))
    return Experiences(names, tick, tuple(_trimmed(one, (after + 1) // 2, after) for one in even))


def _sensor_names(cuts: Sequence[_Cut]) -> tuple[str, ...]:
    """Each sensor once, as it was first spelt."""
    spellings = {fold(name): name for cut in reversed(cuts) for name in cut.sensors}
    return tuple(dict.fromkeys(spellings[fold(name)] for cut in cuts for name in cut.sensors))


def _activations(trace: Trace, sensors: Sequence[str] | None) -> Iterator[_Cut]:
    if "activity" not in trace:
        raise Error(f"{trace.name} has no activity column to name the running activity, or read {IDLE}")
    if trace["activity"].dtype != object:
        raise Error(f"the activity column of {trace.name} must hold names, or read {IDLE}")
    if trace.microseconds is None:
        raise Error(f"{trace.name} has no time column; name one with --time, or give --rate")
    names = tuple(name for name in sensors or trace if _is_sensor(trace, name))
    if not names:
        raise Error(f"{trace.name} has no column of numbers to learn from")
    rows = np.flatnonzero(np.diff(trace.microseconds, append=trace.microseconds[-1] + 1) > 0)
    time = (trace.microseconds[rows] - trace.microseconds[0]) / 1e6
    spelt = {label: _activity(label) for label in set(trace["activity"])}
    labels = np.array([spelt[label] for label in trace["activity"][rows]], object)
    columns = [trace[name] for name in names]
    for first, on, off, last in _runs(labels):
        values = np.column_stack([column[rows[first : last + 1]] for column in columns]).astype(np.float64)
        values[np.isinf(values)] = np.nan
        origin = Origin(trace.name, int(trace.microseconds[rows[on]]) / 1e6)
        experience = Experience(labels[on], origin, values, on - first, off - first)
        yield _Cut(experience, names, time[first : last + 1])


def _runs(labels: NDArray[np.object_]) -> Iterator[tuple[int, int, int, int]]:
    """Rows of each activation: the first idle one before it, on, off, and the last idle one after it."""
    edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
    for run in range(len(edges) - 1):
        on, off = edges[run], min(edges[run + 1], len(labels) - 1)
        if labels[on] != IDLE and edges[run + 1] - on >= 2:
            first = edges[run - 1] if run and labels[on - 1] == IDLE else on
            last = min(edges[run + 2], len(labels) - 1) if labels[off] == IDLE else off
            yield first, on, off, last


def _activity(label: str | None) -> str:
    """As in ACL, letter case does not tell two activities apart."""
    return (label or "").strip().lower() or IDLE


def _is_sensor(trace: Trace, name: str) -> bool:
    if fold(name) in _BOOKKEEPING or fold(name).startswith("command.") or name not in trace:
        return False
    if name in trace.names.arrays or trace[name].dtype == object:
        return False
    return not _is_clock(trace[name], trace.microseconds)


def _is_clock(values: Floats, microseconds: Integers | None) -> bool:
    """A time stamp or a row counter rises through idle and active rows alike."""
    if microseconds is None or len(values) < 3 or not (np.diff(values) > 0).all():
        return False
    return bool(np.corrcoef(values, microseconds - microseconds[0])[0, 1] > 1 - 1e-6)


def _on_ticks(cut: _Cut, columns: dict[str, int], tick: float) -> Experience | None:
    """The nearest reading to each tick: interpolating would invent values between sentinels and real ones."""
    one, time = cut.experience, cut.time - cut.time[cut.experience.on]
    holes = np.flatnonzero(np.diff(time) > _LONGEST_SILENCE * tick)
    if ((holes >= one.on) & (holes < one.off)).any():
        return None
    first = holes[holes < one.on].max(initial=-1) + 1
    last = holes[holes >= one.off].min(initial=len(time) - 1)
    on = round(-time[first] / tick)
    off = on + max(1, round(time[one.off] / tick))
    grid = np.arange(-on, max(round(time[last] / tick), off - on) + 1) * tick
    nearest = np.rint(np.interp(grid, time, np.arange(len(time)))).astype(int)
    nearest[off] = one.off
    values = np.full((len(grid), len(columns)), np.nan)
    values[:, [columns[fold(name)] for name in cut.sensors]] = one.values[nearest]
    return replace(one, values=values, on=on, off=off)


def _trimmed(one: Experience, before: int, after: int) -> Experience:
    first = max(0, one.on - before)
    values = one.values[first : one.off + after].copy()
    return replace(one, values=values, on=one.on - first, off=one.off - first)
