"""The SQLite files of ROS 2 bags, cut ones too, which rosbags refuses."""

import shutil
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from qsl.errors import Error
from qsl.traces.formats.bags.messages.msg import interface_of
from qsl.traces.formats.bags.storage import PLAIN_STEPS, Batch, Stream

_BATCH_BYTES = 1 << 20


class Sqlite:
    def __init__(self, path: Path, name: str, scratch: Callable[[], Path]) -> None:
        self._name = name
        with path.open("rb") as file:
            page_size, pages = struct.unpack_from(">H10xI", file.read(32).ljust(32, b"\0"), 16)
        page_size = page_size if page_size > 1 else 1 << 16
        size = path.stat().st_size
        journals = [end for end in ("-wal", "-journal") if _size(Path(f"{path}{end}"))]
        self._cut = size < pages * page_size or size % page_size > 0
        self.truncated = self._cut or bool(journals)
        self._address = f"{path.resolve().as_uri()}?immutable=1"
        if self.truncated:
            # Recovery writes to the file, and SQLite would take the missing end of a page for zeros.
            copy = scratch()
            for end in ("", *journals):
                shutil.copyfile(f"{path}{end}", f"{copy}{end}")
            with copy.open("r+b") as file:
                file.truncate(size - size % page_size)
            self._address = copy.as_uri()
        try:
            with closing(self._connect()) as database:
                definitions = {}
                with suppress(sqlite3.OperationalError):  # bags from before Iron have none
                    query = (
                        "SELECT topic_type, CAST(encoded_message_definition AS BLOB) FROM message_definitions"
                    )
                    definitions = dict(database.execute(query))
                topics = database.execute(
                    "SELECT id, name, type, serialization_format FROM topics"
                ).fetchall()
        except sqlite3.Error as error:
            cause = "it is cut short before its list of topics" if self._cut else error
            raise Error(f"cannot read {name} as a ROS 2 bag: {cause}") from None
        self._last = self._last_whole() if self._cut else None
        self.streams = {
            number: Stream(
                topic, kind, encoding, definitions.get(kind) or definitions.get(interface_of(kind)) or b""
            )
            for number, topic, kind, encoding in topics
        }

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._address, uri=True)
        if self._cut:
            database.execute("PRAGMA writable_schema = ON")  # else a file shorter than it says is refused
        return database

    def _last_whole(self) -> int:
        """The id of the last message that a cut file holds whole, with all before it."""
        last = -1
        with suppress(sqlite3.DatabaseError), closing(self._connect()) as database:
            query = "SELECT id, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
            while row := database.execute(query, (last,)).fetchone():
                last = row[0]
        return last

    def read(self, timed: Collection[int], loaded: Collection[int]) -> Iterator[Batch]:
        with_data, with_times = (", ".join(map(str, streams)) for streams in (loaded, timed))
        query = (
            f"SELECT topic_id, timestamp, id, CASE WHEN topic_id IN ({with_data}) THEN data END "
            f"FROM messages NOT INDEXED WHERE topic_id IN ({with_times})"
        )
        waiting: dict[int, list[Any]] = defaultdict(list)
        size = 0
        try:
            with closing(self._connect()) as database:
                for row in self._rows(database, query):
                    waiting[row[0]].append(row)
                    size += 100 + len(row[3] or b"")
                    if size > _BATCH_BYTES:
                        yield from _batches(waiting, loaded)
                        waiting.clear()
                        size = 0
        except sqlite3.Error as error:
            raise Error(f"{self._name} is damaged: {error}") from None
        yield from _batches(waiting, loaded)

    def ends(self) -> list[int]:
        if self._cut:  # its index may be missing
            times = [time for batch in self.read(self.streams, []) for time in batch.times.tolist()]
            return [min(times), max(times)] if times else []
        query = "SELECT (SELECT min(timestamp) FROM messages), (SELECT max(timestamp) FROM messages)"
        with suppress(sqlite3.Error), closing(self._connect()) as database:  # `read` reports damage
            return [time for time in database.execute(query).fetchone() if time is not None]
        return []

    def is_plainly_in_order(self) -> bool:
        query = (
            "SELECT 1 FROM messages AS a NOT INDEXED LEFT JOIN messages AS b ON b.id = a.id + 1 "
            "WHERE a.id < (SELECT max(id) FROM messages) "
            "AND (b.id IS NULL OR b.timestamp - a.timestamp NOT BETWEEN ? AND ?) LIMIT 1"
        )
        with suppress(sqlite3.Error), closing(self._connect()) as database:  # `read` reports damage
            return database.execute(query, PLAIN_STEPS).fetchone() is None
        return False

    def _rows(self, database: sqlite3.Connection, query: str) -> Iterator[Any]:
        if self._last is None:
            yield from database.execute(f"{query} ORDER BY id")
        else:  # a scan looks one row past its end, which here may be the missing one
            yield from database.execute(f"{query} AND id < ? ORDER BY id", (self._last,))
            yield from database.execute(f"{query} AND id = ?", (self._last,))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _batches(waiting: dict[int, list[Any]], loaded: Collection[int]) -> Iterator[Batch]:
    for stream, rows in waiting.items():
        _, times, order, payloads = zip(*rows, strict=True)
        yield Batch(
            stream, np.array(times, np.int64), np.array(order), list(payloads) if stream in loaded else []
        )
