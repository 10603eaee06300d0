"""From a path or a data frame to a log. Each format's library is imported only when it is needed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qsl.errors import Error
from qsl.traces.trace import Log, Trace

CLOCKS = ("log", "header")


def open_log(
    path: str | os.PathLike[str], time: str | None = None, rate: float | None = None, clock: str = "log"
) -> Log:
    """List a file's signals without reading them. `time` and `rate` are for tables, `clock` for bags."""
    name, file = os.fspath(path), Path(path)
    if not file.exists():
        raise Error(f"cannot read {name}: there is no such file")
    from qsl.traces.delimited import Delimited

    return Delimited(file, name, time, rate)


def open_logs(
    path: str | os.PathLike[str],
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    split_by: str | None = None,
) -> list[Log]:
    """The file as one log, or as one for each value of `split_by`."""
    log = open_log(path, time, rate, clock)
    return [log] if split_by is None else list(log.split(split_by).values())


def read_trace(
    path: str | os.PathLike[str], time: str | None = None, rate: float | None = None, clock: str = "log"
) -> Trace:
    """Read a table at once, or a bag topic by topic as it is used."""
    return open_log(path, time, rate, clock).whole()


def as_log(thing: Any, time: str | None = None, rate: float | None = None) -> Log:
    """A trace or a log as it is; else a path, a mapping of columns, or a pandas, Polars or Arrow table."""
    if isinstance(thing, str | os.PathLike):
        return open_log(thing, time, rate)
    if hasattr(type(thing), "whole"):
        log: Log = thing
        return log
    if isinstance(thing, Mapping):
        return Trace(thing)
    from qsl.traces.frames import Frame

    return Frame(thing, time, rate)
