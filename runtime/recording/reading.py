"""Reading a recording in either format, with the parts that follow it."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from qsl.errors import Error
from qsl.traces import Trace
from qsl.traces.formats.bags.layout import bag_parts, is_mcap
from qsl.traces.formats.rotation import rotated_parts, truncation_note
from runtime.recording.model import FORMAT, Header, Layout, Truncated
from runtime.recording.signals import Tick

SUFFIXES = (".csv", ".mcap")


def file_format(suffix: str) -> ModuleType:
    """It has `Writer`, `stored_header` and `rows`. Imported on demand, since MCAP's libraries are slow."""
    return import_module(f"runtime.recording.{suffix[1:].lower()}_format")


def read_header(path: str | Path) -> Header | None:
    """What a recording says of itself, or None for any other log."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        return None
    with _reading(path):
        stored = file_format(path.suffix).stored_header(path)
        return None if stored is None else Header.from_json(stored, path)


def header_of_copy(trace: Trace, path: Path) -> Header | None:
    """The header of a recording that was compressed, converted, renamed or put in a bag's folder."""
    events = trace["events"][0] if "events" in trace else None
    with _reading(path):
        if isinstance(events, str) and FORMAT in events:
            return Header.from_json(json.loads(events)[0], path)
        for part in bag_parts(path) if path.is_dir() else [path]:
            if is_mcap(part) and (stored := file_format(".mcap").stored_header(part)):
                return Header.from_json(stored, part)
    return None


def read_ticks(
    path: str | Path, header: Header, note: Callable[[str], object] = lambda _: None
) -> Iterator[Tick]:
    """The ticks of a recording, and of the parts that follow it. `note` hears of what could not be read."""
    with _reading(Path(path)):
        first, *later = rotated_parts(Path(path))
    yield from _ticks(first, header, note)
    for part in later:
        following = read_header(part)
        if following is None or not header.is_continued_by(following):
            note(f"{part} was left out: it is compressed, cut short or from another recording")
            return
        header = following
        yield from _ticks(part, header, note)


def _ticks(part: Path, header: Header, note: Callable[[str], object]) -> Iterator[Tick]:
    layout = Layout(header)
    try:
        with _reading(part):
            yield from layout.ticks(file_format(part.suffix).rows(part, layout))
    except Truncated:
        note(truncation_note(str(part)))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise Error(f"{path} is damaged: {error!r}") from None
