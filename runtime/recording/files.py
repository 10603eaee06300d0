"""Writing a recording in either format, in as many parts as it needs."""

from __future__ import annotations

import glob
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISREG
from tempfile import NamedTemporaryFile
from typing import BinaryIO, Literal, NamedTuple, Protocol, Self

from qsl.errors import Error
from runtime.recording.model import Header, Layout, Truncated
from runtime.recording.reading import SUFFIXES, file_format
from runtime.recording.signals import Event, Tick, Value

FLUSH_EVERY = 0.4  # seconds: with the time to write it, under the second that a crash may lose
MOST_REWRITTEN = 1000  # rows that are written again to add columns, while new ticks wait in memory
MOST_JOINED = 20_000  # the same once no tick waits: a few seconds' work


class _Writer(Protocol):
    leading_events: tuple[Event, ...]

    def write(self, time: float, values: Sequence[Value], events: str) -> None: ...
    def flush(self) -> None: ...
    def finish(self) -> None: ...


class _Part(NamedTuple):
    header: Header
    rows: int
    status: os.stat_result


class Recorder:
    """Writes each tick that it is called with. Past `rotate` bytes it goes on in NAME.0001.EXT and so on.

    A file that it may overwrite is kept until the first tick, and no file is left if there was no tick.
    When a program needs more columns, a short file is written again with them, and a long one is followed
    by a new part, which closing joins to it. With `dated`, the header has the wall clock of the first tick.
    """

    def __init__(
        self,
        path: str | Path,
        header: Header,
        *,
        overwrite: bool = False,
        rotate: int | None = None,
        dated: bool = False,
    ) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() not in SUFFIXES:
            raise Error(f"cannot record to {path}: the name must end in .csv or .mcap")
        later = f"{glob.escape(self.path.stem)}.{'[0-9]' * 4}{self.path.suffix}"
        if part := next(self.path.parent.glob(later), None):
            raise Error(f"cannot record to {path}: {part} is part of an earlier recording; remove its parts")
        self._first = self.path.absolute()  # which a change of folder leaves as it is
        self._format = file_format(self.path.suffix)
        self._header = header
        self._layout = Layout(header)
        self._rotate = rotate
        self._dated = dated
        self._rows = 0  # in the present part
        self._narrower: list[_Part] = []  # those just before it that ended only for want of columns
        self._writer: _Writer | None = None
        self._replacing = overwrite and self.path.exists()
        self._open("r+b" if self._replacing else "x+b")
        self._flushed = time.monotonic()

    def __call__(self, tick: Tick) -> None:
        try:
            if self._writer is None:
                self._begin_first_part(tick)
            else:
                self._make_room(tick)
            self._write(tick)
        except OSError as error:
            raise self._failure(error) from None
        if time.monotonic() - self._flushed >= FLUSH_EVERY:
            self.flush()

    def flush(self) -> None:
        self._flushed = time.monotonic()
        try:
            self.require_in_place()
            if self._writer is not None:
                self._writer.flush()
        except OSError as error:
            raise self._failure(error) from None

    def require_in_place(self) -> None:
        """Writing to a file that has lost its name succeeds, and saves nothing."""
        self._require_name()
        file = self._file.fileno()
        written = S_ISREG(self._status.st_mode) and os.lseek(file, 0, os.SEEK_CUR)
        # A write to a file that has been emptied restores its size, with zeros.
        if written and (os.fstat(file).st_size != written or os.pread(file, 1, 0) == b"\0"):
            raise self._failure(OSError(0, "something else has cut it short or written to it"))

    def _require_name(self) -> None:
        if not self._is_in_place(self._header, self._status):
            raise self._failure(OSError(0, "it has been deleted, moved or replaced"))

    def sync(self) -> None:
        """Wait until what has been flushed would outlast a power cut. Another thread may call this."""
        path = part_path(self._first, self._header.part)
        try:
            if path.is_file():
                with suppress(FileNotFoundError), path.open("rb") as file:
                    os.fsync(file)
        except OSError as error:
            raise self._cannot(error.strerror) from None

    def close(self) -> None:
        if self._file.closed:
            return
        try:
            self._end()
            if self._writer is None and not self._replacing:
                self._first.unlink()
            self._join()
        except OSError as error:
            raise self._failure(error) from None

    def disown(self) -> None:
        """Leave the file to a forked copy of this recorder."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, mode: Literal["x+b", "r+b"]) -> None:
        path = part_path(self._first, self._header.part)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file: BinaryIO = path.open(mode)
            self._status = os.fstat(self._file.fileno())
        except OSError as error:
            reason = (
                "it exists; choose another name, or give --overwrite"
                if path.is_file() and "x" in mode
                else None
            )
            raise self._cannot(reason or error.strerror) from None

    def _is_in_place(self, header: Header, status: os.stat_result) -> bool:
        try:
            return os.path.samestat(part_path(self._first, header.part).stat(), status)
        except OSError:
            return False

    def _begin_first_part(self, tick: Tick) -> None:
        started = (
            datetime.now(UTC).isoformat(timespec="milliseconds") if self._dated else self._header.started
        )
        if self._replacing and S_ISREG(self._status.st_mode):
            self._file.truncate()
        self._begin(replace(self._header.completed_by(tick), started=started))

    def _make_room(self, tick: Tick) -> None:
        header = self._header.widened_for(tick)
        is_full = self._rotate is not None and self._file.tell() >= self._rotate
        if header is self._header and not is_full:
            return
        self._end()
        is_file = S_ISREG(self._status.st_mode)
        if is_file and not is_full and self._rows <= MOST_REWRITTEN:
            with self._rewriting([self._header], header):
                self._require_name()  # which it may have lost during the copy
                self._status = os.fstat(self._file.fileno())
            return
        ended = _Part(self._header, self._rows, self._status)
        self._narrower = [*self._narrower, ended] if is_file and not is_full else []
        self._header = replace(header, part=header.part + 1)
        self._open("x+b")
        self._begin(self._header)

    def _join(self) -> None:
        """Make one file of the parts that only new columns have set apart."""
        parts = [*self._narrower, _Part(self._header, self._rows, self._status)]
        if len(parts) == 1 or sum(part.rows for part in parts) > MOST_JOINED:
            return
        if all(self._is_in_place(part.header, part.status) for part in parts):
            headers = [part.header for part in parts]
            with self._rewriting(headers, replace(self._header, part=headers[0].part)) as writer, self._file:
                writer.finish()
                self._file.flush()
                os.fsync(self._file)
            for header in headers[1:]:
                part_path(self._first, header.part).unlink()

    @contextmanager
    def _rewriting(self, parts: Sequence[Header], header: Header) -> Iterator[_Writer]:
        """Copy these parts to a draft with that header. It replaces the first of them after the block."""
        target = part_path(self._first, header.part).resolve()
        with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as reserved:
            draft = Path(reserved.name)
        try:
            shutil.copymode(target, draft)
            self._file = draft.open("w+b")
            writer = self._begin(header)
            for narrow in map(Layout, parts):
                rows = self._format.rows(part_path(self._first, narrow.header.part), narrow)
                for tick in narrow.ticks(rows):
                    self._write(tick)
            writer.flush()
            yield writer
            draft.replace(target)
        except Truncated:
            raise OSError(0, "it has been deleted, replaced or cut short") from None
        finally:
            draft.unlink(missing_ok=True)

    def _begin(self, header: Header) -> _Writer:
        self._header, self._layout, self._rows = header, Layout(header), 0
        writer: _Writer = self._format.Writer(self._file, self._layout)
        self._writer = writer
        return writer

    def _write(self, tick: Tick) -> None:
        assert self._writer is not None
        events = self._layout.events(tick, *self._writer.leading_events)
        self._writer.write(tick.time, self._layout.row(tick), events)
        self._rows += 1

    def _end(self) -> None:
        self.require_in_place()
        with self._file:
            if self._writer is not None:
                self._writer.finish()

    def _failure(self, error: OSError) -> Error:
        path = part_path(self._first, self._header.part)
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            if self._is_in_place(self._header, self._status) and path.is_file() and not path.stat().st_size:
                path.unlink()  # or a daemon that restarts on a full disk would leave one each time
        return self._cannot(error.strerror)

    def _cannot(self, reason: str | None) -> Error:
        return Error(f"cannot record to {part_path(self.path, self._header.part)}: {reason}")


def part_path(first: Path, part: int) -> Path:
    return first.with_suffix(f".{part:04}{first.suffix}") if part else first
