"""`--baseline LOG...`, which takes every word up to the next option, so that a shell's glob works."""

from os.path import realpath

import click

from qsl.wording import counted
from runtime.commands.logs import Reading

Logs = tuple[str, ...]

baseline_option = click.option(
    "--baseline",
    metavar="LOG...",
    multiple=True,
    help="Compare with these logs, and say which differences are beyond the scatter between runs.",
)


def apart(paths: Logs, baseline: Logs, reading: Reading) -> tuple[Logs, Logs]:
    """A log on both sides would blur their difference. It is new, unless that would leave no baseline."""
    if not baseline:
        return paths, baseline
    new = {name: realpath(name) for name in reading.find(paths)}
    old = {name: realpath(name) for name in reading.find(baseline)}
    shared = set(new.values()) & set(old.values())
    only_new = tuple(name for name, real in new.items() if real not in shared)
    only_old = tuple(name for name, real in old.items() if real not in shared)
    if not shared or not (only_new or only_old):
        return paths, baseline
    side = "new" if only_old else "the baseline"
    click.echo(f"note: {counted(len(shared), 'log')} on both sides, taken as {side}", err=True)
    return (paths, only_old) if only_old else (only_new, baseline)


class WithBaseline(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        is_listing = False
        for word in args:
            if word.startswith("-"):
                is_listing = word.partition("=")[0] == "--baseline"
            elif is_listing and spread[-1] != "--baseline":
                spread.append("--baseline")
            spread.append(word)
        rest = super().parse_args(ctx, spread)
        if ctx.params.get("baseline") and ctx.params.get("join"):
            raise click.UsageError(
                "--join makes one log of all those given, so it cannot go with --baseline", ctx
            )
        return rest
