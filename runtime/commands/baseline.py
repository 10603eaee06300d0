"""`--baseline LOG...`, which takes all the words up to the next one, so that a shell's glob works."""

import click

baseline_option = click.option(
    "--baseline",
    metavar="LOG...",
    multiple=True,
    help="Compare with these logs, and say which differences are beyond the scatter between runs.",
)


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
