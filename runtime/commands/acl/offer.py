from __future__ import annotations

from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

import click

from runtime.commands.options import Connectable, cleanup_limit_option, connect_option, setup_options
from runtime.commands.ros import python_option
from runtime.commands.values import named_texts

if TYPE_CHECKING:
    from runtime.control.setup import Setup


@click.command("offer", cls=Connectable)
@click.argument("file")
@click.argument("program", required=False)
@click.option("--action", metavar="NAME", required=True, help="The action's name, such as /deliver.")
@click.option("--type", "kind", metavar="TYPE", required=True, help="Its type: package/action/Name.")
@click.option(
    "--field",
    "fields",
    metavar="PARAMETER=FIELD",
    multiple=True,
    callback=named_texts,
    help="The goal's field for a parameter.  [default: the one of the same name]",
)
@click.option(
    "--result", "results", metavar="FIELD", multiple=True, help="The result's field for each value, in order."
)
@click.option("--outcome", metavar="FIELD", help="The result's text field for the program's outcome.")
@click.option(
    "--feedback",
    metavar="NAME=FIELD",
    multiple=True,
    callback=named_texts,
    help="The feedback's field for a variable, a sensor or `activity`.",
)
@python_option
@setup_options
@connect_option
@cleanup_limit_option
def command(
    file: str,
    program: str | None,
    action: str,
    kind: str,
    fields: dict[str, str],
    results: tuple[str, ...],
    outcome: str | None,
    feedback: dict[str, str],
    python: list[str],
    setup: Setup | None,
    connect: str | None,
    cleanup_limit: float,
) -> None:
    """Offer a program as a ROS 2 action.

    It runs once for each goal, one goal at a time.
    Ctrl-C cancels the program, after its cleanups, and leaves; a second Ctrl-C aborts it.
    """
    from runtime.control.event_log import without_waiting
    from runtime.control.jobs import Job, Script
    from runtime.control.loop import on_signals
    from runtime.daemon import Client
    from runtime.daemon.offering import Offering
    from runtime.daemon.private import private_daemon
    from runtime.drivers.ros2.connection import Connection
    from runtime.drivers.ros2.offering import Offer

    job = Job(Script.load(file), program, cleanup_limit=cleanup_limit)
    offer = Offer(action, kind, fields, results, outcome, feedback)
    if setup:  # the checks, before the robot or the recording is touched
        prepared = job.script.module.prepare(program, setup.driver.robot)
        setup.load_guards().require(job.names(setup.driver.robot), prepared.callable)
    with ExitStack() as stack:
        say = stack.enter_context(without_waiting(partial(click.echo, err=True)))
        connection = stack.enter_context(closing(Connection(python)))
        path = stack.enter_context(private_daemon(setup)) if setup else connect
        # It is closed first, so the robot rests before the goal is answered.
        offering = Offering(stack.enter_context(Client(path)), job, connection, offer, say)
        with on_signals(offering.leave):
            say(f"offering {offering.program} as {action}")
            offering.serve()
