from pathlib import Path

import click

from runtime.commands.options import socket_option


@click.command("stop")
@socket_option
def command(socket_path: Path | None) -> None:
    """Abort whatever the daemon runs. The robot rests at once, and cleanups are skipped."""
    from runtime.daemon import Client

    with Client(socket_path) as client:
        program = client.stop("acl stop")
    click.echo(f"stopped {program}" if program else "nothing was running")
