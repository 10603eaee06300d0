import sys
from dataclasses import replace
from pathlib import Path

import click

from runtime.commands.options import gui_option, set_option, trial_options
from runtime.commands.progress import progress_bar
from runtime.commands.values import SECONDS
from runtime.process.workers import Workers


@click.command("explore")
@trial_options(
    output="Where to record. Episodes that are already there are kept.",
    limit="The longest to run an activity that ends by itself.",
)
@click.option(
    "--episodes",
    metavar="N",
    type=click.IntRange(1, 99_999),
    default=200,
    show_default=True,
    help="How many to add to the folder.",
)
@click.option(
    "--activity",
    "activities",
    metavar="ACTIVITY",
    multiple=True,
    help="A name, or a call such as '(move 80)'. May be repeated.  [default: the programs of --load, "
    "else the robot's basic activities]",
)
@click.option("--load", "files", metavar="FILE.acl", multiple=True, help="Programs to try. May be repeated.")
@click.option(
    "--steps",
    metavar="N",
    type=click.IntRange(1, 1000),
    help="Activities in each episode.  [default: 3, or 1 for a single activity, or as many as fit]",
)
@click.option(
    "--duration",
    metavar="MIN MAX",
    type=(SECONDS, SECONDS),
    help="Seconds to run an activity that never ends.  [default: found by trying each]",
)
@click.option(
    "--pause",
    metavar="SECONDS",
    type=SECONDS,
    help="Rest around each activity: long enough for the robot to stop.  [default: found likewise]",
)
@set_option()
@gui_option
def command(
    robot: str,
    output: Path,
    episodes: int,
    seed: int,
    activities: tuple[str, ...],
    files: tuple[str, ...],
    settings: dict[str, float],
    guards: tuple[str, ...],
    steps: int | None,
    duration: tuple[float, float] | None,
    limit: float,
    pause: float | None,
    gui: bool,
) -> None:
    """Try activities from varied starts, and record them for `acl learn`.

    A simulator draws a new scene for each episode. A real robot goes on from where it stopped, until a
    guard is violated: then exploring ends with status 1, and what was recorded is kept.
    """
    import acl
    import qsl
    from acl.learn.operators.timing import PAUSE
    from runtime.trials.exploring import Exploration, basic_activities, in_exploring_world
    from runtime.trials.probing import steps_that_fit, timed
    from runtime.trials.runner import Runner

    if duration and duration[0] > duration[1]:
        raise click.BadParameter("MIN is more than MAX", param_hint="--duration")
    runner = in_exploring_world(Runner.of(robot, seed, map(qsl.load, guards), gui, settings))
    chosen = activities or [acl.load(file).default_program() for file in files]
    labels = tuple(dict.fromkeys(" ".join(label.lower().split()) for label in chosen))
    labels = labels or basic_activities(runner.driver().robot)
    if not labels:
        raise acl.Error(f"{robot} has no action to try")
    most_steps = steps or (3 if len(labels) > 1 else 1)
    durations = dict.fromkeys(labels, duration) if duration else {}
    exploration = Exploration(runner, output, labels, files, most_steps, durations, limit, pause or PAUSE)
    stopped = None
    if not (duration and pause):
        exploration, stopped = timed(exploration, Workers(), find_pause=not pause)
    if not steps:
        exploration = replace(exploration, steps=steps_that_fit(exploration))
    if not stopped:
        for label, (least, most) in () if duration else exploration.durations.items():
            click.echo(f"{label} runs for {least:g} to {most:g} s", err=True)
        if not pause:
            click.echo(f"each rest lasts {exploration.pause:g} s", err=True)
        with progress_bar("exploring", episodes) as advance:
            stopped = exploration.run(episodes, Workers(), advance)
    if stopped:
        click.echo(f"{'error' if stopped.outcome == 'error' else 'stopped'}: {stopped.in_words()}", err=True)
        sys.exit(stopped.exit_status)
    click.echo(f"recorded {episodes} episodes of {', '.join(labels)} in {output}")
