"""The options of the commands that drive a robot or talk to the daemon."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

ROBOT_HELP = "KIND or KIND:ARGUMENT, such as sim:pioneer, replay:LOG or pioneer:/dev/ttyUSB0."

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
socket_option = click.option(
    "--socket",
    "socket_path",
    metavar="PATH",
    envvar="ACL_SOCKET",
    type=click.Path(path_type=Path),
    help="The daemon's socket.  [default: $ACL_SOCKET, else acl/daemon.sock in the user's runtime folder]",
)
connect_option = click.option(
    "--connect",
    metavar="[SOCKET]",
    is_flag=False,
    flag_value="",
    help="Use the robot of a running `acl serve`, in place of --robot.",
)


class Connectable(click.Command):
    """Reads `--connect FILE.acl` as a bare --connect and a file, not as the name of a socket."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for position, pair in enumerate(pairwise(args)):
            if pair[0] == "--connect" and pair[1].lower().endswith(".acl"):
                args[position] = "--connect="
        return super().parse_args(ctx, args)


def _arguments(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    import acl

    arguments = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"{pair} is not NAME=VALUE")
        if name in arguments:
            raise click.BadParameter(f"{name} is given twice")
        arguments[name] = acl.literal(value)
    return arguments


argument_option = click.option(
    "--arg",
    "arguments",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_arguments,
    help="An argument of the program. May be repeated.",
)

_SETUP_OPTIONS = (
    click.option("--robot", metavar="ROBOT", help=ROBOT_HELP),
    click.option(
        "--seed", metavar="N", type=click.IntRange(min=0), default=0, help="A simulator's scene and noise."
    ),
    click.option("--gui", is_flag=True, help="Show the simulator in a window. Implies --realtime."),
    click.option("--realtime", is_flag=True, help="Run a simulated robot at its true speed, not flat out."),
    click.option(
        "--guard",
        "guards",
        metavar="FILE.qsl",
        multiple=True,
        help="Abort a program that violates a formula of this file. May be repeated.",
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
        if named := [name.removesuffix("s") for name, value in values.items() if value]:
            raise click.UsageError(f"--{named[0]} belongs to `acl serve`, so it cannot go with --connect")
        return command(setup=None, **given)

    decorated: Callable[..., Any] = with_setup
    for option in reversed(_SETUP_OPTIONS):
        decorated = option(decorated)
    return decorated
