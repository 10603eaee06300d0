"""A command whose subcommands are the modules of a package."""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, ClassVar

import click

from qsl.errors import Error, suggestion

# Exit statuses, besides 0.
NOT_SATISFIED = 1
BAD_INPUT = 2


class Subcommands(click.Group):
    """Imports only the module that is asked for, and runs its `command`."""

    jobs: ClassVar[Mapping[str, Sequence[str]]]  # the commands under each heading of --help

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self.jobs.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"runtime.commands.{self.name}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing and (hint := suggestion(args[0], names)):
            ctx.fail(f"there is no command {args[0]}{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, names in self.jobs.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(limit=200))
                for name in names
                if (command := self.get_command(ctx, name))
            ]
            with formatter.section(job):
                formatter.write_dl(rows)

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
