"""The options of every command that reads logs."""

from collections.abc import Callable
from dataclasses import dataclass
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

    def open(self, path: str | Path, name: str | None = None) -> list[Log]:
        return open_logs(path, self.time, self.rate, self.clock, self.split_by, name)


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
        help="Time a bag's messages by when they were logged (the default) or by their header stamps.",
    )
    @click.option(
        "--split-by",
        metavar="COLUMN",
        help="Treat each value of this column as a trace of its own; with 'resets', each run of the clock.",
    )
    @wraps(command)
    def with_reading(
        time: str | None, rate: float | None, clock: str, split_by: str | None, **rest: Any
    ) -> Any:
        return command(reading=Reading(time, rate, clock, split_by), **rest)

    return with_reading
