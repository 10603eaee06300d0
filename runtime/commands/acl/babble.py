import sys
from collections import Counter
from pathlib import Path

import click

from runtime.commands.options import set_option, trial_options
from runtime.commands.parallel import worker_options
from runtime.commands.progress import progress_bar
from runtime.commands.values import named_numbers
from runtime.process.workers import Workers

_TRIALS = 200


@click.command("babble")
@click.argument("task", metavar="TASK.qsl")
@click.argument("file", metavar="ACTION.acl")
@click.argument("program", required=False)
@trial_options(
    output="Where to record. A folder that was begun with the same settings is continued.",
    limit="Cancel a trial that lasts longer.",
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
    callback=named_numbers,
    help="Try a grid, not random actions. Give it once for each parameter.",
)
@click.option("--bootstrap", is_flag=True, help="After a few random trials, let the planner choose them.")
@click.option("--keep", metavar="FORMULA", help="Record only the trials on which this holds.")
@set_option()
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
    settings: dict[str, float],
    guards: tuple[str, ...],
    limit: float,
    workers: Workers,
) -> None:
    """Try an action many times, and record the trials.

    Each trial has its own values of the task's parameters. `acl fit` learns from them.

    A real robot stops, with status 1, at the first trial that a guard or the time limit ends. After that
    or any other interruption, the same command goes on with the next trial.
    """
    import acl
    import qsl
    from acl.learn.forward import Examiner, require_task
    from runtime.trials import designs
    from runtime.trials.babbling import Babbling, TaskProgram
    from runtime.trials.folder import TrialFolder
    from runtime.trials.runner import Runner

    if steps and bootstrap:
        raise click.UsageError("give --grid or --bootstrap, not both")
    if Path(task).suffix.lower() == ".acl":
        raise click.UsageError("give the task's .qsl file first, and then the .acl file")
    spec = require_task(qsl.load(task))
    design: designs.Design = designs.Randomly(spec.task, seed)
    if steps:
        design = grid = designs.OnGrid(spec.task, steps)
        total = min(total or grid.size, grid.size)
    elif bootstrap:
        design = designs.Bootstrapped(Examiner(spec), seed)
    total = total or _TRIALS
    runner = Runner.of(robot, seed, map(qsl.load, guards), settings=settings)
    performer = TaskProgram.of(spec, acl.load(file), runner.driver().robot, program, limit)
    folder = TrialFolder(output)
    with progress_bar("babbling", total) as advance:
        stopped = Babbling(runner, spec, performer, design, folder, keep).run(total, workers, advance)
    entries = folder.entries()
    outcomes = Counter(entry.outcome for entry in entries)
    listed = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    kept = sum(entry.kept for entry in entries)
    click.echo(f"{output} has {len(entries):,} trials ({listed}), of which {kept:,} are kept")
    if stopped:
        action = ", ".join(f"{name} = {value:g}" for name, value in stopped.trial.action.items())
        word = "error" if stopped.report.outcome == "error" else "stopped"
        click.echo(f"{word}: trial {stopped.trial.number} ({action}): {stopped.report.in_words()}", err=True)
        sys.exit(stopped.report.exit_status)
