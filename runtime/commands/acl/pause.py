from pathlib import Path

import click

from runtime.commands.options import socket_option


@click.command("pause")
@socket_option
def command(socket_path: Path | None) -> None:
    """Rest the daemon's robot, and hold its program where it is. The guards go on."""
    from runtime.daemon import Client

    with Client(socket_path) as client:
        click.echo(f"paused {client.intervene('pause')['program']}")
