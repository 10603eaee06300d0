from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runtime.commands.options import ROBOT_HELP
from runtime.commands.parallel import worker_options

if TYPE_CHECKING:
    from runtime.process.workers import Workers
    from runtime.trials import Entry

_TRIALS = 200


def _steps(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    steps = {}
    for pair in given:
        name, _equals, step = pair.partition("=")
        try:
            steps[name.strip()] = float(step)
        except ValueError:
            raise click.BadParameter(f"{pair} is not PARAMETER=STEP") from None
    return steps


@click.command("babble")
@click.argument("task", metavar="TASK.qsl")
@click.argument("file", metavar="ACTION.acl")
@click.argument("program", required=False)
@click.option("--robot", metavar="ROBOT", required=True, help=ROBOT_HELP)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to record. A folder that was begun with the same settings is continued.",
)
@click.option(
    "--trials",
    "total",
    metavar="N",
    type=click.IntRange(1, 1_000_000),
    help=f"How many the folder is to have.  [default: {_TRIALS}, or the whole grid]",
)
@click.option(
    "--grid",
    "steps",
    metavar="PARAMETER=STEP",
    multiple=True,
    callback=_steps,
    help="Try a grid, not random actions. Give it once for each parameter.",
)
@click.option("--bootstrap", is_flag=True, help="After a few random trials, let the planner choose them.")
@click.option("--keep", metavar="FORMULA", help="Record only the trials on which this holds.")
@click.option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="Varies actions and scenes.")
@click.option(
    "--guard",
    "guards",
    metavar="FILE.qsl",
    multiple=True,
    help="Abort a trial that violates a formula of this file. A real robot needs one.",
)
@click.option(
    "--limit",
    metavar="SECONDS",
    type=click.FloatRange(0, 3600, min_open=True),
    default=60.0,
    show_default=True,
    help="Cancel a trial that lasts longer.",
)
@worker_options
def command(
    task: str,
    file: str,
    program: str | None,
    robot: str,
    output: Path,
    total: int | None,
    steps: dict[str, float],
    bootstrap: bool,
    keep: str | None,
    seed: int,
    guards: tuple[str, ...],
    limit: float,
    workers: Workers,
) -> None:
    """Try a program with many values of a task's parameters, and record the trials for `acl fit`.

    A real robot stops, with status 1, at the first trial that a guard or the time limit ends. After that
    or any other interruption, the same command goes on with the next trial.
    """
    import acl
    import qsl
    from acl.learn.forward import Examiner, require_task
    from runtime import trials as babbling
    from runtime.commands.progress import progress_bar

    if steps and bootstrap:
        raise click.UsageError("give --grid or --bootstrap, not both")
    if Path(task).suffix.lower() == ".acl":
        raise click.UsageError("give the task's .qsl file first, and then the .acl file")
    if limit != limit:
        raise click.BadParameter("it must be a number", param_hint="--limit")
    spec = require_task(qsl.load(task))
    design: babbling.Design = babbling.Randomly(spec.task, seed)
    if steps:
        design = grid = babbling.OnGrid(spec.task, steps)
        total = min(total or grid.size, grid.size)
    elif bootstrap:
        design = babbling.Bootstrapped(Examiner(spec), seed)
    total = total or _TRIALS
    trials = babbling.Trials.of(spec, acl.load(file), robot, program, seed, map(qsl.load, guards), limit)
    folder = babbling.TrialFolder(output)
    with progress_bar("babbling", total) as advance:
        stopped = babbling.Campaign(spec, trials, design, folder, keep).run(total, workers, advance)
    click.echo(_summary(folder.entries(), output))
    if stopped:
        action = ", ".join(f"{name} = {value:g}" for name, value in stopped.action.items())
        word = "error" if stopped.report.outcome == "error" else "stopped"
        click.echo(f"{word}: trial {stopped.number} ({action}): {stopped.report.in_words()}", err=True)
        sys.exit(stopped.report.exit_status)


def _summary(entries: list[Entry], folder: Path) -> str:
    outcomes = Counter(entry.outcome for entry in entries)
    listed = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    return (
        f"{folder} has {len(entries):,} trials ({listed}), of which {sum(e.kept for e in entries):,} are kept"
    )
