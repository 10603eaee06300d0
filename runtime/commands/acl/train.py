import json
import sys
from functools import partial
from pathlib import Path

import click

from runtime.commands.group import NOT_SATISFIED
from runtime.commands.options import (
    guard_option,
    json_option,
    overwrite_option,
    robot_option,
    seed_option,
    set_option,
)
from runtime.commands.progress import progress_bar
from runtime.commands.values import OUTPUT_FILE, SECONDS


@click.command("train")
@click.argument("task", metavar="TASK.qsl")
@robot_option(required=True)
@click.option(
    "--episodes",
    metavar="N",
    type=click.IntRange(5, 99_999),
    required=True,
    help="The most episodes to run, the final test included.",
)
@click.option("--limit", metavar="SECONDS", type=SECONDS, required=True, help="The length of an episode.")
@seed_option(help="Varies scenes and choices.")
@set_option()
@guard_option(help="Abort an episode that violates a formula of this file. A real robot needs one.")
@click.option(
    "-o",
    "--output",
    metavar="FILE.acl",
    type=OUTPUT_FILE,
    required=True,
    help="Where to write the program. Episodes are kept beside it, in FILE.episodes.",
)
@overwrite_option
@json_option
def command(
    task: str,
    robot: str,
    episodes: int,
    limit: float,
    seed: int,
    settings: dict[str, float],
    guards: tuple[str, ...],
    output: Path,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Learn a program under which every formula of TASK.qsl holds.

    It explores, fits models, tries the controllers that they suggest and tunes the best. It then tests the
    program on fresh episodes, and exits with 1 if fewer than 80% succeed. Run it again to resume.
    """
    import qsl
    from qsl.outputs import Output
    from runtime.trials.runner import Runner
    from runtime.trials.training import GOOD_RATE, HaltedError, train

    spec = qsl.load(task)
    runner = Runner.of(robot, seed, map(qsl.load, guards), settings=settings)
    file = Output(output, "trained program", overwrite=overwrite, suffix=".acl")
    folder = output.with_suffix(".episodes")
    say = partial(click.echo, err=as_json)
    try:
        with progress_bar("training", episodes) as advance:
            trained = train(spec, runner, episodes, limit, folder, say, advance)
    except HaltedError as halted:
        report = halted.report
        click.echo(f"{'error' if report.outcome == 'error' else 'stopped'}: {report.in_words()}", err=True)
        click.echo(f"the episodes before it are kept in {folder}; run this again to resume", err=True)
        sys.exit(report.exit_status)
    if trained is None:
        click.echo("no program: no action was seen to have an effect on what the task reads", err=True)
        sys.exit(NOT_SATISFIED)
    file.write(trained.program)
    if trained.resumed:
        say(f"resumed: {trained.resumed} episodes were read from {folder}")
    say(f"wrote {output} from {trained.learned_from} episodes: {trained.label}")
    say(f"it {trained.in_words()}")
    if as_json:
        click.echo(json.dumps(trained.summary()))
    if not trained.is_good:
        if trained.tests:
            click.echo(f"that is below {GOOD_RATE:.0%}; more --episodes would go on from here", err=True)
        sys.exit(NOT_SATISFIED)
