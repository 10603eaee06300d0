"""The options of every command that reads logs."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from qsl.errors import Error
from qsl.traces import CLOCKS, Log, find_logs
from qsl.traces.formats.joining import Member, find_members, joined_name, open_joined
from qsl.traces.formats.opening import open_file, traces_of
from qsl.traces.formats.options import ReadOptions, column_names

_PREFIXED = re.compile(r"([^\W\d]\w*)=(.+)", re.S)
_OFFSET = re.compile(r"(.+)=\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)", re.S)


@dataclass(frozen=True)
class Reading:
    """How to read logs. It can be sent to another process."""

    time: str | None = None
    rate: float | None = None
    clock: str = "log"
    split_by: str | None = None
    encoding: str | None = None
    columns: str | None = None
    objects: str | None = None
    joined: tuple[Member, ...] = ()  # with --join, the files of the only log

    def find(self, arguments: Iterable[str]) -> dict[str, Error | None]:
        return {joined_name(self.joined): None} if self.joined else find_logs(arguments)

    def open(self, path: str | Path, name: str | None = None) -> list[Log]:
        options = ReadOptions(
            self.time, self.rate, self.clock, self.encoding, column_names(self.columns), self.objects
        )
        if self.joined:
            return traces_of(open_joined(self.joined, options), self.split_by)
        return traces_of(open_file(Path(path), name or str(path), options), self.split_by)


def _prefixed(argument: str) -> tuple[str, str]:
    match = None if os.path.lexists(argument) else _PREFIXED.fullmatch(argument)
    return (match[1], os.path.expanduser(match[2])) if match else ("", argument)  # noqa: PTH111


def _offset(text: str) -> tuple[str, float]:
    from qsl.language.durations import SECONDS

    match = _OFFSET.fullmatch(text)
    with suppress(ValueError, KeyError):
        if match:
            return match[1], float(match[2]) * SECONDS[match[3] or "s"]
    raise click.UsageError(f"--offset takes a prefix or a file, and a time, as in est=-250ms; not {text}")


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that a stream shares with a table in a file."""
    time = click.option(
        "--time", metavar="COLUMN", help="A table's time column, with its unit if need be: 'stamp[ms]'."
    )
    rate = click.option("--rate", metavar="HZ", type=float, help="Rows a second, for a table with no time.")
    encoding = click.option(
        "--encoding", metavar="NAME", help="The encoding of text that is not UTF-8: cp1252."
    )
    columns = click.option(
        "--columns", metavar="NAMES", help="Name the columns of a headerless table: time,x,y."
    )
    return time(rate(encoding(columns(command))))


def log_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and passes them to the command as `reading`.

    The command takes its logs as `paths` or `logs`. With --join it gets just one, which `reading` opens.
    """

    @table_options
    @click.option(
        "--clock",
        type=click.Choice(CLOCKS),
        default="log",
        help="Time a bag's messages by when they were logged (the default), their header stamps, or /clock.",
    )
    @click.option(
        "--split-by",
        metavar="COLUMN",
        help="Treat each value of this column as a trace of its own; with 'resets', each run of the clock.",
    )
    @click.option(
        "--objects",
        metavar="COLUMN",
        help="Read a row for each object and time as the list `objects`. COLUMN is the identity.",
    )
    @click.option(
        "--join", is_flag=True, help="Make one log of all those given. NAME=FILE prefixes its signals."
    )
    @click.option(
        "--offset",
        "offsets",
        metavar="NAME=TIME",
        multiple=True,
        help="With --join, add this to the times of a prefix or a file: est=-250ms.",
    )
    @wraps(command)
    def with_reading(join: bool, offsets: tuple[str, ...], **given: Any) -> Any:
        if offsets and not join:
            raise click.UsageError("--offset needs --join")
        given["joined"] = ()
        if join:
            key = "paths" if "paths" in given else "logs"
            arguments = [_prefixed(str(argument)) for argument in given[key]]
            given["joined"] = find_members(arguments, dict(map(_offset, offsets)))
            given[key] = (type(given[key][0])(given["joined"][0].name),)
        reading = Reading(**{field.name: given.pop(field.name) for field in fields(Reading)})
        return command(reading=reading, **given)

    return with_reading
