"""From a path or a data frame to a log."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qsl.errors import Error
from qsl.traces.formats.bags.layout import METADATA
from qsl.traces.formats.episodes import Episodes
from qsl.traces.formats.objects import as_objects
from qsl.traces.formats.options import ReadOptions, column_names
from qsl.traces.formats.registry import format_of_file, format_of_folder
from qsl.traces.trace import Log, Trace


def open_log(
    path: str | os.PathLike[str],
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    name: str | None = None,
    *,
    encoding: str | None = None,
    columns: str | Sequence[str] | None = None,
    objects: str | None = None,
) -> Log:
    """List a file's signals without reading them. `time` and `rate` are for tables, `clock` for bags."""
    options = ReadOptions(time, rate, clock, encoding, column_names(columns), objects)
    return open_file(Path(path), name or os.fspath(path), options)


def open_file(path: Path, name: str, options: ReadOptions) -> Log:
    try:
        log = _open(path, name, options)
        return log if options.objects is None else as_objects(log, options)
    except OSError as error:
        is_prefixed = isinstance(error, FileNotFoundError) and re.match(r"\w+=", name)
        hint = "; a prefix needs --join" if is_prefixed else ""
        raise Error(f"cannot read {name}: {(error.strerror or str(error)).lower()}{hint}") from None


def _open(path: Path, name: str, options: ReadOptions) -> Log:
    if path.name == METADATA and path.is_file():
        path = path.parent
    if stat.S_ISREG(path.stat().st_mode):
        return format_of_file(path, name, options).open(path, name, options)
    if not path.is_dir():
        raise Error(f"{name} is a stream, not a file; save it first, or use `qsl monitor`")
    if format := format_of_folder(path):
        return format.open(path, name, options)
    raise Error(f"{name} is a folder, but not a ROS 2 bag or a LeRobot data set; name a log in it")


def open_logs(
    path: str | os.PathLike[str],
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    split_by: str | None = None,
    name: str | None = None,
    *,
    encoding: str | None = None,
    columns: str | Sequence[str] | None = None,
    objects: str | None = None,
) -> list[Log]:
    """A log for each episode of the file, if it has several, and for each value of `split_by`."""
    log = open_log(path, time, rate, clock, name, encoding=encoding, columns=columns, objects=objects)
    return traces_of(log, split_by)


def traces_of(log: Log, split_by: str | None) -> list[Log]:
    if split_by is not None:
        return list(log.split(split_by).values())
    return list(log.logs.values()) if isinstance(log, Episodes) else [log]


def read_trace(
    path: str | os.PathLike[str],
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    *,
    encoding: str | None = None,
    columns: str | Sequence[str] | None = None,
    objects: str | None = None,
) -> Trace:
    """Read a table at once, or a bag topic by topic as it is used."""
    return open_log(path, time, rate, clock, encoding=encoding, columns=columns, objects=objects).whole()


def as_log(thing: Any, time: str | None = None, rate: float | None = None) -> Log:
    """A trace or a log as it is; else a path, a mapping of columns, or a pandas, Polars or Arrow table."""
    if isinstance(thing, str | os.PathLike):
        return open_log(thing, time, rate)
    if isinstance(thing, Log):
        return thing
    if isinstance(thing, Mapping):
        return Trace(thing)
    from qsl.traces.formats.frames import Frame

    return Frame(thing, time, rate)
