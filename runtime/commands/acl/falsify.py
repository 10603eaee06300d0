from __future__ import annotations

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.options import argument_option, coast_option, json_option, set_option, trial_options
from runtime.commands.parallel import worker_options
from runtime.commands.progress import progress_bar
from runtime.commands.startup import start_quickly
from runtime.process.workers import Workers


@click.command("falsify")
@click.argument("file", metavar="PROGRAM.acl")
@click.argument("spec_file", metavar="SPEC.qsl")
@trial_options(
    output="Where violations are saved. Those that are there run first.",
    limit="Cancel a run after this long.",
)
@click.option(
    "--runs",
    metavar="N",
    type=click.IntRange(1, 100_000),
    default=300,
    show_default=True,
    help="The most runs to search with. Shrinking a violation takes more.",
)
@click.option("--program", metavar="NAME", help="[default: the only one in PROGRAM.acl, or main]")
@click.option(
    "-f", "--formula", "formulas", metavar="NAME", multiple=True, help="Only this one. May be repeated."
)
@click.option(
    "--fault",
    "faults",
    metavar="FAULT",
    multiple=True,
    help="Faults to inject: all, a kind (dropout, stuck, lag, bias, fail, late, cancel), or one with its "
    "limits, such as 'lag front by 0.5 for 2'. May be repeated.",
)
@click.option(
    "--most-faults", metavar="N", type=click.IntRange(1, 6), default=2, show_default=True, help="In one run."
)
@click.option(
    "--integer", "integers", metavar="NAME", multiple=True, help="A parameter that takes whole numbers only."
)
@coast_option(
    help="Judge just this long after the program's end, whatever moves the plant.  [default: until it rests]"
)
@argument_option
@set_option(help="Fix a setting of the simulator. May be repeated.")
@worker_options
@json_option
def command(
    file: str,
    spec_file: str,
    robot: str,
    output: Path,
    seed: int,
    guards: tuple[str, ...],
    limit: float,
    runs: int,
    program: str | None,
    formulas: tuple[str, ...],
    faults: tuple[str, ...],
    most_faults: int,
    integers: tuple[str, ...],
    coast: float | None,
    arguments: dict[str, Any],
    settings: dict[str, float],
    workers: Workers,
    as_json: bool,
) -> None:
    """Search for a simulated run that violates a formula.

    It varies the scene's seed and each `parameter` of SPEC.qsl, which goes to the program's parameter of
    that name, or else to a setting of the simulator. Exits with 1 for a violation, with 2 if runs crashed
    or a formula was never tested, and otherwise with 0.
    """
    start_quickly()
    import acl
    import qsl
    from runtime.trials.falsifying import summary
    from runtime.trials.falsifying.campaign import Campaign
    from runtime.trials.falsifying.folder import Folder
    from runtime.trials.falsifying.scenarios import Space, hazards
    from runtime.trials.falsifying.subject import Subject
    from runtime.trials.runner import Runner

    runner = Runner.of(robot, seed, map(qsl.load, guards))
    subject = Subject.of(runner, acl.load(file), program, qsl.load(spec_file), formulas, arguments, settings)
    subject = replace(subject, coast=coast, constants=click.get_current_context().params.get("constants", {}))
    driver = runner.driver()
    possible = hazards(faults, driver.robot, subject.used())
    space = Space(subject.spec.task.parameters, limit, driver.period, possible, most_faults, integers)
    with _resumable(), progress_bar("searching", runs) as advance:
        campaign = Campaign(subject, space, workers, budget=runs, seed=seed, advance=advance)
        outcome = campaign.run(Folder(output))
    for why in outcome.skipped:
        click.echo(f"skipped {why}", err=True)
    if as_json:
        click.echo(json.dumps(summary.as_json(subject, outcome)))
    else:
        click.echo(summary.in_words(subject, outcome))
    if outcome.violation:
        sys.exit(NOT_SATISFIED)
    if objection := outcome.evidence.objection:
        click.echo(f"error: {objection}", err=True)
        sys.exit(BAD_INPUT)


@contextmanager
def _resumable() -> Iterator[None]:
    """Click would exit with 1, which here means a violation."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo("stopped; the same command goes on from here", err=True)
        sys.exit(128 + signal.SIGINT)
