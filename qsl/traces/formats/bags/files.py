"""The files that make up a bag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from qsl.errors import Error
from qsl.traces.formats.bags import jumps, layout
from qsl.traces.formats.bags.containers import Opener
from qsl.traces.formats.bags.mcap import Mcap
from qsl.traces.formats.bags.storage import PLAIN_STEPS, Storage
from qsl.traces.formats.rotation import RUNNING
from qsl.traces.leaps import SPLIT_HINT


def _share_running_signals(storages: Sequence[Storage]) -> None:
    named = [
        (storage, key, [signal for _, signal in stream.signals])
        for storage in storages
        if isinstance(storage, Mcap)
        for key, stream in storage.streams.items()
        if stream.signals
    ]
    running = {signal for _, _, signals in named for signal in signals if signal.startswith(RUNNING)}
    for storage, key, signals in named:
        storage.streams[key] = replace(storage.streams[key], zeros=tuple(sorted(running.difference(signals))))


@dataclass(frozen=True)
class Files:
    path: Path
    name: str
    storages: Sequence[Storage]
    notes: Sequence[str]  # all about truncation
    openers: Sequence[Opener]  # which keep the unpacked files

    @staticmethod
    def open(path: Path, name: str) -> Files:
        opener = Opener()
        parts = layout.bag_parts(path) if path.is_dir() else layout.parts_from(path)
        if absent := [part.name for part in parts if not part.is_file()]:
            raise Error(f"{name} lacks {absent[0]}; check the files that are there by their own names")
        storages = [opener.open(part, name if part == path else str(part)) for part in parts]
        _share_running_signals(storages)
        notes = opener.notes
        if path.is_dir() and not notes and not layout.listed_parts(path):
            notes = [f"{name} has no metadata.yaml, so the recording may be truncated"]
        return Files(path, name, storages, notes, [opener])

    @staticmethod
    def joined(parts: Sequence[Files]) -> Files:
        return Files(
            parts[0].path,
            " + ".join(part.name for part in parts),
            [storage for part in parts for storage in part.storages],
            [note for part in parts for note in part.notes],
            [opener for part in parts for opener in part.openers],
        )

    @cached_property
    def ends(self) -> list[int]:
        """The times of each file's earliest and latest message."""
        return [time for storage in self.storages for time in storage.ends()]

    def find_jumps(self) -> list[jumps.Jump]:
        """Where the log's clock resets or leaps, on any topic."""
        if self._is_plainly_in_order():
            return []
        lines = jumps.timelines(self.storages)
        return [*jumps.resets(lines), *jumps.forward_leaps(lines)]

    def _is_plainly_in_order(self) -> bool:
        if not all(storage.is_plainly_in_order() for storage in self.storages):
            return False
        spans = filter(None, (storage.ends() for storage in self.storages))
        return all(
            PLAIN_STEPS[0] <= later[0] - earlier[-1] <= PLAIN_STEPS[1] for earlier, later in pairwise(spans)
        )

    @cached_property
    def _first_jump(self) -> jumps.Jump | None:
        return min(self.find_jumps(), key=lambda jump: jump.order, default=None)

    def check_clock(self) -> None:
        if self._first_jump:
            raise Error(f"{self.name}: by the log's clock, {self._first_jump}{SPLIT_HINT}")
