from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

import click

from runtime.commands.options import ROBOT_HELP

_SECONDS = click.FloatRange(0, 86400, min_open=True)


@click.command("explore")
@click.option("--robot", metavar="ROBOT", required=True, help=ROBOT_HELP)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to record. Episodes that are already there are kept.",
)
@click.option("--episodes", metavar="N", type=click.IntRange(1, 99_999), default=200, show_default=True)
@click.option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="Varies scenes and choices.")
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
    "--guard",
    "guards",
    metavar="FILE.qsl",
    multiple=True,
    help="Stop when a formula of this file is violated. A real robot needs one.",
)
@click.option(
    "--steps",
    metavar="N",
    type=click.IntRange(1, 1000),
    help="Activities in each episode.  [default: 3, or 1 for a single activity]",
)
@click.option(
    "--duration",
    metavar="MIN MAX",
    type=(_SECONDS, _SECONDS),
    default=(1.0, 7.0),
    show_default=True,
    help="Seconds to run an activity that never ends.",
)
@click.option(
    "--limit",
    metavar="SECONDS",
    type=_SECONDS,
    default=60.0,
    show_default=True,
    help="For one that does end.",
)
@click.option(
    "--pause",
    metavar="SECONDS",
    type=_SECONDS,
    default=1.5,
    show_default=True,
    help="Rest around each activity: long enough for the robot to stop.",
)
@click.option("--gui", is_flag=True, help="Show the simulator in a window.")
def command(
    robot: str,
    output: Path,
    episodes: int,
    seed: int,
    activities: tuple[str, ...],
    files: tuple[str, ...],
    guards: tuple[str, ...],
    steps: int | None,
    duration: tuple[float, float],
    limit: float,
    pause: float,
    gui: bool,
) -> None:
    """Try activities from varied starts, and record them for `acl learn`.

    A simulator draws a new scene for each episode. A real robot goes on from where it stopped, until a
    guard is violated: then exploring ends with status 1, and what was recorded is kept.
    """
    import acl
    from runtime.commands.progress import progress_bar
    from runtime.control.setup import Setup
    from runtime.drivers import BUILT_IN
    from runtime.trials.exploring import Exploration, basic_activities

    if duration[0] > duration[1]:
        raise click.BadParameter("MIN is more than MAX", param_hint="--duration")
    setup = Setup(robot, seed, gui, guards=guards)
    if setup.driver.exploring and (robot in BUILT_IN or ":" not in robot):
        setup = replace(setup, robot=f"{robot}:{setup.driver.exploring}")
    chosen = activities or [acl.load(file).default_program() for file in files]
    labels = tuple(dict.fromkeys(" ".join(label.lower().split()) for label in chosen))
    labels = labels or basic_activities(setup.driver.robot)
    if not labels:
        raise acl.Error(f"{robot} has no action to try")
    steps = steps or (3 if len(labels) > 1 else 1)
    with progress_bar("exploring", episodes) as advance:
        stopped = Exploration(setup, output, labels, files, steps, duration, limit, pause).run(
            episodes, advance
        )
    if stopped:
        click.echo(f"{'error' if stopped.outcome == 'error' else 'stopped'}: {stopped.in_words()}", err=True)
        sys.exit(stopped.exit_status)
    click.echo(f"recorded {episodes} episodes of {', '.join(labels)} in {output}")
