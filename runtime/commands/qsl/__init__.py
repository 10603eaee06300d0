"""The `qsl` command. Each module here is a subcommand."""

import click

from runtime.commands.group import Subcommands


@click.group("qsl", cls=Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="acl-qsl")
def main() -> None:
    """Check what a robot did, on logs or live."""
