"""A bag whose clock was reset or leapt, as a bag for each run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from qsl.traces.formats.bags import clocks
from qsl.traces.formats.bags.files import Files
from qsl.traces.formats.bags.jumps import Jump, Timeline, is_latched, timelines
from qsl.traces.formats.bags.storage import Batch, Storage, Stream, placed
from qsl.traces.leaps import RESETS
from qsl.traces.trace import Log, part_name

if TYPE_CHECKING:
    from qsl.traces.formats.bags.bag import Bag

_END = 2**63 - 1


@dataclass(frozen=True)
class _Cut:
    """The place in the files where a run starts. A topic that showed the jump has a place of its own."""

    order: int
    own: Mapping[str, int]

    def on(self, topic: str) -> int:
        return self.own.get(topic, self.order)


@dataclass
class _Window:
    """The messages of one file that belong to a run."""

    storage: Storage
    number: int
    start: _Cut
    end: _Cut
    first_time: int = 0  # of the run; the static transforms of earlier runs are put there

    @property
    def streams(self) -> Mapping[int, Stream]:
        return self.storage.streams

    @property
    def truncated(self) -> bool:
        return self.storage.truncated

    def read(self, timed: Collection[int], loaded: Collection[int]) -> Iterator[Batch]:
        for batch in self.storage.read(timed, loaded):
            stream, order, times = self.streams[batch.stream], placed(batch.order, self.number), batch.times
            kept, is_earlier = order < self.end.on(stream.topic), order < self.start.on(stream.topic)
            if is_latched(stream.topic):
                times = np.where(is_earlier, self.first_time, times)
            else:
                kept &= ~is_earlier
            if kept.any():
                yield Batch(
                    batch.stream, times[kept], batch.order[kept], list(compress(batch.payloads, kept))
                )

    def ends(self) -> list[int]:
        times = [batch.times for batch in self.read(self.streams, [])]
        return [int(min(map(np.min, times))), int(max(map(np.max, times)))] if times else []

    def is_plainly_in_order(self) -> bool:
        return False


def _run(files: Files, name: str, start: _Cut, end: _Cut) -> Files:
    windows = [_Window(storage, number, start, end) for number, storage in enumerate(files.storages)]
    lines = [line for line in timelines(windows) if not is_latched(line.topic)]
    first_time = min((int(line.times.min()) for line in lines), default=0)
    return replace(files, name=name, storages=[replace(window, first_time=first_time) for window in windows])


def _cuts(jumps: Sequence[Jump]) -> list[_Cut]:
    """The sources that jump most often saw every run. Other topics are cut where the first of those was."""
    seen: dict[tuple[str, str], set[int]] = defaultdict(set)
    for jump in jumps:
        seen[jump.topic, jump.source].add(jump.order)
    most = max(map(len, seen.values()), default=0)
    places: list[dict[str, int]] = [{} for _ in range(most)]
    for (topic, _), orders in seen.items():
        if len(orders) == most:
            for own, order in zip(places, sorted(orders), strict=True):
                own[topic] = min(order, own.get(topic, _END))
    return [_Cut(min(own.values()), own) for own in places]


def _drawn_back(cut: _Cut, jump: Jump, lines: Sequence[Timeline]) -> _Cut:
    """A topic sent once a run shows no reset, but its message just before the cut is on the new clock."""
    if jump.after > jump.before:
        return cut
    halfway = (jump.before + jump.after) // 2
    old = (line.order[(line.order < cut.order) & (line.times > halfway)] for line in lines)
    return _Cut(max(int(orders.max(initial=0)) for orders in old) + 1, cut.own)


def _find_cuts(bag: Bag, files: Files) -> list[_Cut]:
    if found := files.find_jumps():
        by_order, lines = {jump.order: jump for jump in found}, timelines(files.storages)
        return [_drawn_back(cut, by_order[cut.order], lines) for cut in _cuts(found)]
    if bag.clock == "log":
        return []
    stamped = [topic for topic in bag.topics if clocks.stamp_path(topic)]
    stamped = [clocks.clock_topic(stamped, bag.name)] if bag.clock == "sim" else stamped
    bag.load({topic: set(clocks.stamp_fields(topic)) for topic in stamped})
    return _cuts([jump for topic in stamped for jump in clocks.stamp_jumps(topic)])


def split(bag: Bag, files: Files, column: str, open_run: Callable[[Files], Bag]) -> Mapping[str, Log]:
    """A log for each run or, given a signal, for each of its values in each run."""
    by_resets = column == RESETS and bag.names.find(column) is None
    cuts = _find_cuts(bag, files)
    if not cuts and not by_resets:
        return bag.whole().split(column)
    runs = {}
    for number, ends in enumerate(zip([_Cut(0, {}), *cuts], [*cuts, _Cut(_END, {})], strict=True), 1):
        name = part_name(bag.name, "run", str(number))
        runs[str(number)] = run = open_run(_run(files, name, *ends))
        run.notes = bag.notes
    if by_resets:
        return runs
    parts: dict[str, Log] = {}
    for label, run in runs.items():
        for value, part in run.whole().split(column).items():
            parts[f"{value} (run {label})" if value in parts else value] = part
    return parts
