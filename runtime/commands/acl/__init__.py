"""The `acl` command. Each module here is a subcommand."""

from typing import ClassVar

import click

from runtime.commands.constants import with_constants
from runtime.commands.group import Subcommands

_READING_QSL = (
    "babble", "check", "explore", "falsify", "fit", "offer", "plan",
    "repl", "replay", "run", "serve", "test", "train", "view",
)  # fmt: skip


class _Commands(Subcommands):
    jobs: ClassVar = {
        "Write programs": ("examples", "check", "fmt", "lsp"),
        "Run them": ("run", "repl", "offer", "emulate"),
        "Keep a daemon on the robot": ("serve", "status", "pause", "resume", "cancel", "stop"),
        "Find bugs": ("test", "falsify", "view", "replay"),
        "Learn controllers": ("train", "explore", "learn", "babble", "fit", "plan"),
    }

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name)
        return with_constants(command) if command and cmd_name in _READING_QSL else command


@click.group("acl", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="acl-qsl")
def main() -> None:
    """Run, check and learn robot controllers."""
