from pathlib import Path

import click

from runtime.commands.options import daemon_option
from runtime.process.endpoint import default_socket, stop


@click.command("stop")
@daemon_option
def command(socket_path: Path | None) -> None:
    """Abort the daemon's program now.

    The robot rests at once, and cleanups are skipped.
    """
    program = stop(socket_path or default_socket(), "acl stop")
    click.echo(f"stopped {program}" if program else "nothing was running")
