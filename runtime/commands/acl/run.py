from __future__ import annotations

import json
import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from runtime.commands.options import (
    Connectable,
    argument_option,
    cleanup_limit_option,
    coast_option,
    connect_option,
    json_option,
    setup_options,
)
from runtime.commands.values import SECONDS

if TYPE_CHECKING:
    from runtime.control.jobs import Job
    from runtime.control.report import Report
    from runtime.control.setup import Setup


@click.command("run", cls=Connectable)
@click.argument("file")
@click.argument("program", required=False)
@argument_option
@setup_options
@connect_option
@click.option("--detach", is_flag=True, help="With --connect: return at once and leave the program running.")
@click.option(
    "--limit", "seconds", metavar="SECONDS", type=SECONDS, help="Cancel the program if it runs for this long."
)
@coast_option(help="Go on recording for this long after the program, with every actuator at rest.")
@click.option(
    "--fault",
    "injected",
    metavar="FAULT",
    multiple=True,
    help="Inject a fault into a simulator, such as 'dropout front at 2 for 0.5'. May be repeated.",
)
@cleanup_limit_option
@json_option
def command(
    file: str,
    program: str | None,
    arguments: dict[str, Any],
    setup: Setup | None,
    connect: str | None,
    detach: bool,
    seconds: float | None,
    coast: float | None,
    injected: tuple[str, ...],
    cleanup_limit: float,
    as_json: bool,
) -> None:
    """Run a program on a robot.

    PROGRAM defaults to the only one in FILE, or to `main`. Ctrl-C cancels it, after its cleanups; a second
    Ctrl-C aborts it. Exits with 0 on success, 1 on another outcome, and 2 on an error.
    """
    from runtime.control.jobs import Job, Script
    from runtime.drivers.faults import Fault

    if detach and setup:
        raise click.UsageError("--detach needs --connect")
    if detach and seconds:
        raise click.UsageError("--limit cannot go with --detach; use with-timeout in the program")
    if (injected or coast) and not setup:
        raise click.UsageError(f"{'--fault' if injected else '--coast'} needs --robot")
    job = Job(Script.load(file), program, arguments, cleanup_limit=cleanup_limit)
    if setup:
        setup = replace(setup, limit=seconds, faults=tuple(map(Fault.parse, injected)))
    report = (
        _run_here(job, setup, coast or 0.0, as_json)
        if setup
        else _run_connected(job, connect, detach, seconds, as_json)
    )
    if report:
        _print(report, as_json)
        sys.exit(report.exit_status)


def _run_here(job: Job, setup: Setup, coast: float, as_json: bool) -> Report:
    from runtime.control.event_log import EventLog, without_waiting

    run = job.start(setup.driver.robot)  # the checks, before the robot or the recording is touched
    guards = setup.load_guards()
    guards.require(job.names(setup.driver.robot), run.callable)
    loop = None
    try:
        with (
            without_waiting(partial(click.echo, err=as_json), setup.paced) as say,
            setup.loop(guards) as loop,
            loop.stopped_by_signals(),
        ):
            loop.sinks.append(EventLog(say, activities=not as_json))
            report = loop.run(job, list_actions=as_json)
            loop.idle(round(coast / loop.driver.period))
            return report.despite(loop.unstopped_goals())
    except Exception:
        if as_json and loop and loop.report:
            click.echo(json.dumps(loop.report.to_json()))
        raise


def _run_connected(
    job: Job, path: str | None, detach: bool, limit: float | None, as_json: bool
) -> Report | None:
    from runtime.control.event_log import EventLog, without_waiting
    from runtime.control.faults import time_limit
    from runtime.control.loop import on_signals
    from runtime.control.report import Activations
    from runtime.daemon import Client

    def interrupt(request: str, reason: str) -> None:
        if not (client.running or client.report):
            raise KeyboardInterrupt  # a request could overtake the start, but hanging up ends it for sure
        client.interrupt(request, reason)

    with Client(path) as client:
        start = partial(
            client.start, job.program, job.arguments, script=job.script, cleanup_limit=job.cleanup_limit
        )
        if detach:
            name = start(detached=True)
            click.echo(json.dumps({"program": name, "detached": True}) if as_json else f"{name}: started")
            return None
        activations = Activations()
        with without_waiting(partial(click.echo, err=as_json), client.paced) as say:
            limits = [time_limit(limit, client.header.period, client.interrupt)] if limit else []
            client.follow(*limits, EventLog(say, activities=not as_json), *([activations] if as_json else []))
            with on_signals(interrupt):
                start()
                report = client.wait()
                assert report is not None
                report = report.despite(client.unstopped_goals())
    return replace(report, actions=activations.until(report.time))


def _print(report: Report, as_json: bool) -> None:
    failed = report.outcome == "error"
    click.echo(json.dumps(report.to_json()) if as_json else replace(report, reason="").in_words())
    if report.reason:
        click.echo(f"{'error' if failed else 'stopped'}: {report.reason}", err=True)
