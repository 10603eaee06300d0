"""LeRobot data sets, in versions 2 and 3: episodes in Parquet, and metadata that names their entries."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from qsl.core.channels import Channel, Column, Entry, Reports
from qsl.errors import Error, suggestion
from qsl.traces.formats.episodes import Episodes
from qsl.traces.formats.frames import Parquet
from qsl.traces.formats.options import ReadOptions
from qsl.traces.names import Names, fold
from qsl.traces.series import Series, text_series
from qsl.traces.trace import Log, Trace, part_name

_TASK, _TASK_INDEX = "task", "task_index"


@dataclass(frozen=True)
class _Metadata:
    entries: Mapping[str, list[str]]  # the names of each array's
    tasks: Mapping[int, str]
    episodes: int
    fps: float


def _entry_names(feature: Mapping[str, Any]) -> list[str]:
    """They may be a list, be within one or under a key such as "motors", or be keys to their positions."""
    names = feature.get("names") or []
    if isinstance(names, dict):
        is_placed = all(isinstance(value, int) for value in names.values())
        names = sorted(names, key=names.__getitem__) if is_placed else list(names.values())
    flat = [str(name) for each in names for name in (each if isinstance(each, list) else [each])]
    return flat if list(feature["shape"]) == [len(set(flat))] == [len(flat)] else []


def _tasks(meta: Path) -> dict[int, str]:
    rows = []
    if (meta / "tasks.parquet").exists():
        rows = ParquetFile(meta / "tasks.parquet").read().to_pylist()
    elif (meta / "tasks.jsonl").exists():
        rows = [json.loads(line) for line in (meta / "tasks.jsonl").read_bytes().splitlines() if line.strip()]
    return {row[_TASK_INDEX]: row.get(_TASK) or row["__index_level_0__"] for row in rows}


def _metadata(folder: Path, name: str) -> _Metadata:
    try:
        info = json.loads((folder / "meta" / "info.json").read_bytes())
        entries = {key: _entry_names(feature) for key, feature in info["features"].items()}
        return _Metadata(
            entries, _tasks(folder / "meta"), int(info.get("total_episodes", 0)), float(info["fps"])
        )
    except (ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
        raise Error(f"cannot read the metadata of {name} as LeRobot's: {error!r}") from None


class _Episode(Log):
    """Some rows of a Parquet file, with the names and the task that the metadata adds."""

    def __init__(self, name: str, rows: Log, metadata: _Metadata) -> None:
        self.name, self.rows, self.metadata = name, rows, metadata
        self.notes: tuple[str, ...] = ()
        stored = rows.names
        self._named: dict[str, Channel] = {
            f"{array}.{entry}": Entry(array, position)
            for array, entries in metadata.entries.items()
            for position, entry in enumerate(entries)
            if array in stored.arrays and f"{array}.{entry}" not in stored.all
        }
        self._has_task = bool(metadata.tasks) and _TASK_INDEX in stored.all and _TASK not in stored.all
        added = [*self._named, _TASK] if self._has_task else list(self._named)
        self.names = Names([*stored.all, *added], {each: stored.lists(each) for each in stored.arrays}, name)

    def _stored(self, channel: Channel) -> Channel:
        match channel:
            case Column(name) | Reports(name) if name == _TASK and self._has_task:
                return type(channel)(_TASK_INDEX)
            case Column(name):
                return self._named.get(name, channel)
            case Reports(name) if self.rows.names.find(name) is None:
                named = [self._named.get(each) for each in [name, *self.names.within(name)]]
                return next((Reports(each.array) for each in named if isinstance(each, Entry)), channel)
            case Entry(array, str(key)) if entries := self.metadata.entries.get(array):
                folded = list(map(fold, entries))
                if fold(key) not in folded:
                    hint = suggestion(key, entries) or f"; it has {', '.join(entries)}"
                    raise Error(f"{array} of {self.name} has no entry {key}{hint}")
                return replace(channel, key=entries.index(key) if key in entries else folded.index(fold(key)))
        return channel

    def read(self, channels: Iterable[Channel]) -> Trace:
        trace = self.rows.read(list(map(self._stored, channels)))

        def series(channel: Channel) -> Series:
            found = trace.series(self._stored(channel))
            if channel == Column(_TASK) and self._has_task:
                indices, rows = np.unique(found.values, return_inverse=True)
                tasks = text_series(map(self.metadata.tasks.get, indices.tolist()))
                return replace(tasks.take(rows), sampled=found.sampled)
            return found

        notes = (*trace.notes, *self.notes)
        return Trace.of(
            self.name, self.names, len(trace), trace.microseconds, series, from_file=True, notes=notes
        )


def open_data_set(folder: Path, files: list[Path], name: str, options: ReadOptions) -> Log:
    metadata = _metadata(folder, name)
    time = options.time or (None if options.rate else "timestamp[s]")
    episodes: dict[str, _Episode] = {}
    for file in files:
        table = Parquet(file, str(Path(name, file.relative_to(folder))), time, options.rate or metadata.fps)
        for index, rows in table.split("episode_index").items():
            if index in episodes:
                raise Error(f"episode {index} of {name} is in two files; the second is {file.name}")
            episodes[index] = _Episode(part_name(name, "episode", index), rows, metadata)
    if len(episodes) < metadata.episodes:
        for episode in episodes.values():
            episode.notes = (f"{name} has only {len(episodes):,} of its {metadata.episodes:,} episodes",)
    if len(episodes) == 1:
        return next(iter(episodes.values()))
    return Episodes(name, episodes, "episode", "episode_index")
