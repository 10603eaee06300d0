from __future__ import annotations

import socket
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runtime.commands.options import setup_options, socket_option
from runtime.commands.values import POSITIVE, Number

if TYPE_CHECKING:
    from runtime.control.setup import Setup


@click.command("serve")
@setup_options
@click.option(
    "--record-in",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Record to an MCAP file in this folder, named after the time.",
)
@click.option(
    "--rotate",
    "megabytes",
    metavar="MB",
    type=POSITIVE,
    default=64,
    show_default=True,
    help="The size at which the recording goes on in a new file.",
)
@click.option(
    "--silence",
    metavar="SECONDS",
    type=Number(0.1, 3600),
    help="Abort a program whose client has been silent for this long.  [default: 0.4]",
)
@socket_option
def command(
    setup: Setup, record_in: Path | None, megabytes: float, silence: float | None, socket_path: Path | None
) -> None:
    """Own a robot, and run programs on it for clients.

    It listens on a Unix socket that only its owner can open. Ctrl-C or SIGTERM rests the robot and ends it.
    """
    from runtime.control.event_log import without_waiting
    from runtime.control.loop import on_signals
    from runtime.daemon import SILENCE, default_socket
    from runtime.daemon.server import Server
    from runtime.process.link import Link

    if record_in and setup.record:
        raise click.UsageError("give --record or --record-in, not both")
    record = (
        str(record_in / time.strftime("%Y%m%dT%H%M%SZ.mcap", time.gmtime())) if record_in else setup.record
    )
    setup = replace(setup, record=record, rotate=round(megabytes * 1e6))
    path = socket_path or default_socket()
    signalled, ending = map(Link, socket.socketpair())
    with (
        without_waiting(partial(click.echo, err=True)) as say,
        on_signals(lambda _, name: signalled.write(name.encode())),
    ):
        server = Server(setup, silence or SILENCE, say)
        server.serve(path, ending, ready=lambda: say(f"serving {setup.robot} on {path}"))
