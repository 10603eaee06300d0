from pathlib import Path

import click

from qsl.errors import Error
from runtime.commands.options import daemon_option

_POLL = 0.05  # seconds; another program may have started by the next look


@click.command("cancel")
@daemon_option
def command(socket_path: Path | None) -> None:
    """End the daemon's program after its cleanups.

    The cleanups may move the robot. This command waits for them.
    """
    from runtime.daemon import Client

    with Client(socket_path) as client:
        answer = client.intervene("cancel", "acl cancel")
        if not (program := answer["program"]):
            click.echo("nothing was running")
        elif answer["paused"] and client.running:
            click.echo(f"{program} is paused: acl resume runs its cleanups, and acl stop skips them")
        else:
            while client.running and not client.report:
                client.wait(_POLL)
            assert client.report is not None
            if client.report.outcome == "error":
                raise Error(client.report.in_words())
            click.echo(
                f"cancelled {program}" if client.report.outcome == "cancelled" else client.report.in_words()
            )
