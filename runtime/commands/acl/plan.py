from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qsl.outputs import Output
from runtime.commands.group import NOT_SATISFIED
from runtime.commands.options import overwrite_option, seed_option
from runtime.commands.values import OUTPUT_FILE, named_numbers

if TYPE_CHECKING:
    from acl.learn import Operators


@click.command("plan")
@click.argument("model_path", metavar="MODEL", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--goal",
    "goals",
    metavar="GOAL",
    multiple=True,
    required=True,
    help="For operators, a test such as '(= heading 90)' or '(= hand.x block.x)'; for a forward model, "
    "EFFECT=VALUE, where VALUE is a number or an ACL expression of sensors. Repeatable.",
)
@click.option(
    "--start",
    metavar="SENSOR=NUMBER",
    multiple=True,
    callback=named_numbers,
    help="For operators, a reading to plan from. The program branches on those that are not given.",
)
@click.option(
    "--tolerance",
    metavar="NAME=NUMBER",
    multiple=True,
    callback=named_numbers,
    help="How far from its goal a sensor under =, or an effect, may end.  [default: from the model's "
    "errors and the range that it has seen]",
)
@click.option(
    "--samples",
    metavar="N",
    type=int,
    default=50,
    show_default=True,
    help="For a forward model, actions to try.",
)
@seed_option(help="Varies those samples.")
@click.option(
    "--rules",
    metavar="TASK.qsl|none",
    help="For a forward model, the rules to sample by.  [default: those that it was fitted with]",
)
@click.option(
    "--despite-doubts",
    is_flag=True,
    help="For a forward model, write the nearest action though it may miss the goal. The status is still 1.",
)
@click.option("--name", metavar="NAME", default="main", show_default=True, help="The program's name.")
@click.option(
    "-o",
    "--output",
    "output_path",
    metavar="FILE.acl",
    type=OUTPUT_FILE,
    help="Where to write the program.  [default: standard output]",
)
@overwrite_option
def command(
    model_path: Path,
    goals: tuple[str, ...],
    start: dict[str, float],
    tolerance: dict[str, float],
    samples: int,
    seed: int,
    rules: str | None,
    despite_doubts: bool,
    name: str,
    output_path: Path | None,
    overwrite: bool,
) -> None:
    """Write a program that reaches a goal, from a learned MODEL.

    Exits with 1, and says why, if nothing that was learned leads to the goal.
    """
    from acl import learn
    from acl.learn.operators.planner import promise_of

    if infinite := [sensor for sensor, reading in start.items() if math.isinf(reading)]:
        raise click.BadParameter(
            f"{infinite[0]} is not finite; write nan for no reading", param_hint="--start"
        )
    output = Output(output_path, "plan", overwrite=overwrite, suffix=".acl") if output_path else None
    kinds: tuple[type[Any], ...] = (learn.Operators, learn.ForwardModel)
    model = learn.read_model(model_path, *kinds)
    folder = output.path.parent if output else Path()
    if isinstance(model, learn.ForwardModel) and start:
        raise click.UsageError("--start is for operators, and this is a forward model")
    doubts: Sequence[str] = ()
    try:
        if isinstance(model, learn.Operators):
            program = _plan_with_operators(model_path, model, goals, start, tolerance, name, output_path)
        else:
            from runtime.commands.forward_models import ActionRequest, plan_action

            request = ActionRequest(goals, tolerance, name, samples, seed, rules, despite_doubts)
            program, doubts = plan_action(model_path, model, request, folder)
    except learn.UnreachableError as reason:
        click.echo(f"no plan: {reason}", err=True)
        sys.exit(NOT_SATISFIED)
    if output:
        output.write(program)
    click.echo(f"wrote {output.path}" if output else program.rstrip())
    if output and isinstance(model, learn.Operators):
        click.echo(promise_of(program), err=True)
    sys.exit(NOT_SATISFIED if doubts else 0)


def _plan_with_operators(
    path: Path,
    model: Operators,
    goals: tuple[str, ...],
    start: dict[str, float],
    tolerance: dict[str, float],
    name: str,
    output: Path | None,
) -> str:
    import acl
    from acl import learn
    from runtime.trials.experiences import relocated

    model = relocated(model, path.parent, output.parent if output else Path())
    if output and any(operator.note.file == output.name for operator in model.operators):
        raise acl.Error(f"{output} defines an activity of this model; write the plan to another file")
    goal = goals[0] if len(goals) == 1 else "(and {}\n)".format("\n".join(goals))
    return learn.plan_program(model, goal, name=name, start=start, tolerance=tolerance)
