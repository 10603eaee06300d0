"""The options of every command that spreads its work."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from runtime.process.workers import Workers


def worker_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and passes them to the command as `workers`."""

    @click.option(
        "-j",
        "--jobs",
        metavar="N",
        type=click.IntRange(1),
        help="Processes to use. The default is one a core.",
    )
    @click.option("--cluster", metavar="ADDRESS", help="Do the work on this Dask scheduler: tcp://HOST:PORT.")
    @wraps(command)
    def with_workers(jobs: int | None, cluster: str | None, **rest: Any) -> Any:
        if jobs is not None and cluster is not None:
            raise click.UsageError("give --jobs or --cluster, not both")
        return command(workers=Workers(jobs, cluster), **rest)

    return with_workers
