"""From a path or a data frame to a log. Each format's library is imported only when it is needed."""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qsl.errors import Error
from qsl.traces.formats.registry import BAG_FILE, bag_parts, format_of
from qsl.traces.formats.table import Table
from qsl.traces.trace import Log, Trace

CLOCKS = ("log", "header")


def open_log(
    path: str | os.PathLike[str],
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    name: str | None = None,
) -> Log:
    """List a file's signals without reading them. `time` and `rate` are for tables, `clock` for bags."""
    name, file = name or os.fspath(path), Path(path)
    if clock not in CLOCKS:
        raise Error(f"the clock is {' or '.join(CLOCKS)}, not {clock}")
    try:
        return _open(file, name, time, rate, clock)
    except OSError as error:
        raise Error(f"cannot read {name}: {(error.strerror or str(error)).lower()}") from None


def _open(file: Path, name: str, time: str | None, rate: float | None, clock: str) -> Log:
    if file.name == "metadata.yaml" and file.is_file():
        file = file.parent
    if file.is_dir() and not bag_parts(file):
        raise Error(f"{name} is a folder, but not a ROS 2 bag; name a log in it")
    if not file.is_dir() and not stat.S_ISREG(file.stat().st_mode):
        raise Error(f"{name} is a stream, not a file; save it first, or use `qsl monitor`")
    kind = None if file.is_dir() else format_of(file)
    if kind == "spreadsheet":
        raise Error(f"{name} is a spreadsheet or an archive; save the table as CSV")
    if file.is_dir() or kind in ("ros1", "mcap", "sqlite") or BAG_FILE.search(file.name):
        from qsl.traces.formats.bags import Bag

        bag = Bag(file, name, clock)
        if unused := " and ".join(["--time"] * (time is not None) + ["--rate"] * (rate is not None)):
            source = "their stamps" if clock == "header" else "when they were logged (see --clock)"
            bag.notes += (f"a bag does not use {unused}; its messages are timed by {source}",)
        return bag
    table = _open_table(file, kind, name, time, rate)
    if clock == "header" and time is None:
        table.notes += ("a table does not use --clock; name the column of its stamps with --time",)
    return table


def _open_table(file: Path, kind: str | None, name: str, time: str | None, rate: float | None) -> Table:
    if kind == "parquet" or file.suffix.lower() == ".parquet":
        from qsl.traces.formats.frames import Parquet

        return Parquet(file, name, time, rate)
    from qsl.traces.formats.text.blocks import blocks
    from qsl.traces.formats.text.delimited import Delimited
    from qsl.traces.formats.text.records import JsonLines

    is_json = re.search(r"\.(jsonl?|ndjson)\b", file.name, re.I) or re.match(
        rb'\s*\{\s*"', next(blocks(file), b"")
    )
    return (JsonLines if is_json else Delimited)(file, name, time, rate)


def open_logs(
    path: str | os.PathLike[str],
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    split_by: str | None = None,
    name: str | None = None,
) -> list[Log]:
    """The file as one log, or as one for each value of `split_by`."""
    log = open_log(path, time, rate, clock, name)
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
    from qsl.traces.formats.frames import Frame

    return Frame(thing, time, rate)
