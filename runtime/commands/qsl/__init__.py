"""The `qsl` command. Each module here is a subcommand."""

from typing import Any, ClassVar

import click

from runtime.commands.group import Subcommands
from runtime.commands.startup import start_quickly


class _Commands(Subcommands):
    jobs: ClassVar = {
        "Check requirements": ("check", "report", "monitor"),
        "Ask about logs": ("signals", "find", "collect", "measure", "tighten"),
        "Write formulas": ("fmt", "reason"),
    }

    def invoke(self, ctx: click.Context) -> Any:
        start_quickly()
        return super().invoke(ctx)


@click.group("qsl", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="acl-qsl")
def main() -> None:
    """Check what a robot did, on logs or live."""
