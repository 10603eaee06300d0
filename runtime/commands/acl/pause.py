from pathlib import Path

import click

from runtime.commands.options import daemon_option


@click.command("pause")
@daemon_option
def command(socket_path: Path | None) -> None:
    """Pause the daemon's program.

    The robot rests, and guards stay active.
    """
    from runtime.control.goals import require_stopped
    from runtime.daemon import Client

    with Client(socket_path) as client:
        program = client.intervene("pause")["program"]
        require_stopped(client.unstopped_goals())
    click.echo(f"paused {program}")
