"""The options of every command that reads logs, and the logs that its arguments name."""

import glob
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from qsl.errors import Error
from qsl.traces import BAG_FILE, CLOCKS, Log, logs_in, open_logs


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
        "--split-by", metavar="COLUMN", help="Treat each value of this column as a trace of its own."
    )
    @wraps(command)
    def with_reading(
        time: str | None, rate: float | None, clock: str, split_by: str | None, **rest: Any
    ) -> Any:
        return command(reading=Reading(time, rate, clock, split_by), **rest)

    return with_reading


def find_logs(arguments: Iterable[str]) -> dict[str, Error | None]:
    """The logs that files, folders and globs name, in order and once each; an error where there are none."""
    found: dict[str, Error | None] = {}
    seen = set()
    for argument in arguments:
        try:
            paths = _expand(argument)
        except Error as error:
            found[argument] = error
            continue
        for path in paths:
            real = Path(os.path.realpath(path))
            is_part_of_bag = real.parent in seen and (
                real.name == "metadata.yaml" or BAG_FILE.search(real.name)
            )
            if real not in seen and not is_part_of_bag:
                seen.add(real)
                found[path] = None
    return found


def _expand(argument: str) -> list[str]:
    matches = [argument]
    if not os.path.lexists(argument) and glob.escape(argument) != argument:
        matches = sorted(glob.glob(os.path.expanduser(argument), recursive=True))  # noqa: PTH111, PTH207
        if not matches:
            raise Error(f"nothing matches {argument}")
    paths: list[str] = []
    try:
        for match in matches:
            paths += map(str, logs_in(Path(match))) if match and Path(match).is_dir() else [match]
    except OSError as error:
        raise Error(f"cannot read {error.filename}: {str(error.strerror).lower()}") from None
    if not paths:
        raise Error(
            f"there are no logs in {argument}: nothing ends in .bag, .mcap, .db3, .csv, .tsv, .jsonl or "
            ".parquet; name other files with a glob, as in 'runs/*.txt'"
        )
    return paths
