from contextlib import suppress
from pathlib import Path

import click

from qsl.errors import Error
from runtime.commands.options import daemon_option
from runtime.process.endpoint import default_socket, stop


@click.command("stop")
@daemon_option
def command(socket_path: Path | None) -> None:
    """Abort the daemon's program now.

    The robot rests at once, and cleanups are skipped.
    """
    program = stop(socket_path or default_socket(), "acl stop")
    _confirm(socket_path)
    click.echo(f"stopped {program}" if program else "nothing was running")


def _confirm(socket_path: Path | None) -> None:
    """These imports are slow, so they come after the stop."""
    from runtime.control.goals import require_stopped
    from runtime.daemon import Client

    unstopped = []
    with suppress(Error), Client(socket_path) as client:  # the daemon may have ended
        unstopped = client.unstopped_goals()
    require_stopped(unstopped)
