from pathlib import Path

import click

from runtime.commands.options import daemon_option


@click.command("resume")
@daemon_option
def command(socket_path: Path | None) -> None:
    """Let the daemon's paused program go on."""
    from runtime.daemon import Client

    with Client(socket_path) as client:
        click.echo(f"resumed {client.intervene('resume')['program']}")
