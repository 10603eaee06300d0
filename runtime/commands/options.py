"""The options of the commands that drive a robot or talk to the daemon."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial, wraps
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import click

from runtime.commands.values import POSITIVE, SECONDS, Number, named, named_numbers

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


_ROBOT_HELP = (
    "A simulator (sim:pioneer, gym:ENV), hardware (ros2:ROBOT.toml, serial:ROBOT.toml, pioneer:PORT), "
    "a log (replay:LOG), or your own driver (FILE.py:CLASS)."
)
_SOCKET_HELP = (
    "The daemon's socket.  [default: $ACL_SOCKET, else acl/daemon.sock in the user's runtime folder]"
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace an output file that this command did not make, or that was edited.",
)
socket_option = click.option(
    "--socket",
    "socket_path",
    metavar="PATH",
    envvar="ACL_SOCKET",
    type=click.Path(path_type=Path),
    help=_SOCKET_HELP,
)
# For the commands that only talk to a daemon: whoever started a run with --connect can stop it the same way.
daemon_option = click.option(
    "--socket",
    "--connect",
    "socket_path",
    metavar="[PATH]",
    is_flag=False,
    flag_value="",
    callback=lambda _, __, path: Path(path) if path else None,
    help=_SOCKET_HELP,
)
connect_option = click.option(
    "--connect",
    metavar="[SOCKET]",
    is_flag=False,
    flag_value="",
    help="Use the robot of a running `acl serve`.",
)


class Connectable(click.Command):
    """Reads `--connect FILE.acl` as a bare --connect and a file, not as the name of a socket."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for position, pair in enumerate(pairwise(args)):
            if pair[0] == "--connect" and pair[1].lower().endswith(".acl"):
                args[position] = "--connect="
        return super().parse_args(ctx, args)


def _literal(text: str) -> Any:
    import acl

    return acl.literal(text)


def _portable(_: click.Context, __: click.Parameter, robot: str | None) -> str | None:
    from runtime.drivers import portable

    return robot and portable(robot)


argument_option = click.option(
    "--arg",
    "arguments",
    metavar="NAME=VALUE",
    multiple=True,
    callback=named(_literal),
    help="An argument of the program. May be repeated.",
)

seed_option = partial(click.option, "--seed", metavar="N", type=click.IntRange(min=0), default=0)
robot_option = partial(click.option, "--robot", metavar="ROBOT", callback=_portable, help=_ROBOT_HELP)
guard_option = partial(click.option, "--guard", "guards", metavar="FILE.qsl", multiple=True)
set_option = partial(
    click.option,
    "--set",
    "settings",
    metavar="NAME=NUMBER",
    multiple=True,
    callback=named_numbers,
    help="A setting that the simulator declares, such as friction. May be repeated.",
)
coast_option = partial(click.option, "--coast", metavar="SECONDS", type=Number(0, SECONDS.max))
cleanup_limit_option = click.option(
    "--cleanup-limit",
    metavar="SECONDS",
    type=POSITIVE,
    default=10.0,
    show_default=True,
    help="How long a cleanup, or the answer to a cancelled goal, may take.",
)
gui_option = click.option("--gui", is_flag=True, help="Show the simulator in a window.")

_SETUP_OPTIONS = (
    robot_option(),
    seed_option(help="A simulator's scene and noise."),
    set_option(),
    click.option("--gui", is_flag=True, help="Show the simulator in a window. Implies --realtime."),
    click.option("--realtime", is_flag=True, help="Run a simulated robot at its true speed, not flat out."),
    guard_option(help="Abort a program that violates a formula of this file. May be repeated."),
    click.option(
        "--cancel-guard",
        "cancel_guards",
        metavar="FILE.qsl",
        multiple=True,
        help="Like --guard, but cancel the program, so that its cleanups run.",
    ),
    click.option("--record", metavar="LOG", help="Record every tick to a .csv or .mcap file."),
    click.option("--overwrite", is_flag=True, help="Let --record replace a file that exists."),
)


def setup_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that set up a robot, and passes them as `setup`: None where --connect is given."""

    @wraps(command)
    def with_setup(**given: Any) -> Any:
        from runtime.control.setup import Setup

        values = {field.name: given.pop(field.name) for field in fields(Setup) if field.name in given}
        if given.get("connect") is None:
            if values["robot"] is None:
                raise click.UsageError("give --robot, for instance --robot sim:pioneer")
            return command(setup=Setup(**values), **given)
        for option in click.get_current_context().command.params:
            if values.get(option.name or ""):
                raise click.UsageError(
                    f"{option.opts[0]} belongs to `acl serve`, so it cannot go with --connect"
                )
        return command(setup=None, **given)

    return _with_options(_SETUP_OPTIONS, with_setup)


def trial_options(*, output: str, limit: str) -> Decorator:
    """The options of every command that runs trials, given the help for two of them."""
    folder = click.Path(file_okay=False, path_type=Path)
    options = (
        robot_option(required=True),
        click.option("-o", "--output", metavar="FOLDER", required=True, type=folder, help=output),
        seed_option(help="Varies scenes and choices."),
        guard_option(help="Abort a trial that violates a formula of this file. A real robot needs one."),
        click.option("--limit", metavar="SECONDS", type=SECONDS, default=60.0, show_default=True, help=limit),
    )
    return partial(_with_options, options)


def _with_options(options: Sequence[Decorator], command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(options):
        command = option(command)
    return command
