"""The options of every command that reads logs."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from qsl.traces import CLOCKS, Log, open_logs


@dataclass(frozen=True)
class Reading:
    """How to read logs. It can be sent to another process."""

    time: str | None = None
    rate: float | None = None
    clock: str = "log"
    split_by: str | None = None
    encoding: str | None = None
    columns: str | None = None

    def open(self, path: str | Path, name: str | None = None) -> list[Log]:
        return open_logs(
            path,
            self.time,
            self.rate,
            self.clock,
            self.split_by,
            name,
            encoding=self.encoding,
            columns=self.columns,
        )


def log_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and passes them to the command as `reading`."""

    @click.option(
        "--time", metavar="COLUMN", help="A table's time column, with its unit if need be: 'stamp[ms]'."
    )
    @click.option(
        "--rate",
        metavar="HZ",
        type=float,
        help="Time a table's rows evenly; with --time, only the tables that lack that column.",
    )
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
    @click.option("--encoding", metavar="NAME", help="The encoding of text that is not UTF-8, as in cp1252.")
    @click.option("--columns", metavar="NAMES", help="Name the columns of a table with no header: time,x,y.")
    @wraps(command)
    def with_reading(**given: Any) -> Any:
        reading = Reading(**{field.name: given.pop(field.name) for field in fields(Reading)})
        return command(reading=reading, **given)

    return with_reading
