"""A command whose subcommands are the modules of a package."""

import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from qsl.errors import Error

# Exit statuses, besides 0.
NOT_SATISFIED = 1
BAD_INPUT = 2


class Subcommands(click.Group):
    """Imports only the module that is asked for, and runs its `command`."""

    def _package(self) -> str:
        return f"runtime.commands.{self.name}"

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(import_module(self._package()).__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{self._package()}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as after `| head`
        except (Error, OSError) as error:
            report(error)
            sys.exit(BAD_INPUT)


def report(error: Error | OSError) -> None:
    for problem in error.diagnostics if isinstance(error, Error) else [error]:
        click.echo(f"error: {problem}", err=True)
