from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qsl.outputs import Output
from runtime.commands.options import overwrite_option, seed_option
from runtime.commands.values import named_numbers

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
    metavar="SENSOR=NUMBER",
    multiple=True,
    callback=named_numbers,
    help="For operators, how far from its value a sensor under = may end.  [default: the finest that the "
    "model supports, if that is about 2% of the sensor's range or less]",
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
@click.option("--name", help="The program's name.")
@click.option(
    "-o",
    "--output",
    "output_path",
    metavar="FILE.acl",
    type=click.Path(dir_okay=False, path_type=Path),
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
    name: str | None,
    output_path: Path | None,
    overwrite: bool,
) -> None:
    """Write a program that reaches a goal, from a learned MODEL.

    Exits with 1, and says why, if nothing that was learned leads to the goal. A forward model's nearest
    action is still written.
    """
    from acl import learn

    if infinite := [sensor for sensor, reading in start.items() if math.isinf(reading)]:
        raise click.BadParameter(
            f"{infinite[0]} is not finite; write nan for no reading", param_hint="--start"
        )
    output = Output(output_path, "plan", overwrite=overwrite, suffix=".acl") if output_path else None
    kinds: tuple[type[Any], ...] = (learn.Operators, learn.ForwardModel)
    match learn.read_model(model_path, *kinds):
        case learn.Operators() as model:
            sys.exit(_plan_with_operators(model_path, model, goals, start, tolerance, name, output))
        case learn.ForwardModel() as model:
            from runtime.commands.forward_models import plan_action

            if start or tolerance:
                option = "--start" if start else "--tolerance"
                raise click.UsageError(f"{option} is for operators, and this is a forward model")
            sys.exit(plan_action(model_path, model, goals, name or "main", output, samples, seed, rules))


def _plan_with_operators(
    path: Path,
    model: Operators,
    goals: tuple[str, ...],
    start: dict[str, float],
    tolerance: dict[str, float],
    name: str | None,
    output: Output | None,
) -> int:
    import acl
    from acl import learn
    from acl.learn.operators.planner import promise_of
    from runtime.trials.experiences import relocated

    folder = output.path.parent if output else Path()
    model = relocated(model, path.parent, folder)
    if output and any(operator.note.file == output.path.name for operator in model.operators):
        raise acl.Error(f"{output.path} defines an activity of this model; write the plan to another file")
    goal = goals[0] if len(goals) == 1 else "(and {}\n)".format("\n".join(goals))
    try:
        program = learn.plan_program(model, goal, name=name or "main", start=start, tolerance=tolerance)
    except learn.UnreachableError as reason:
        click.echo(f"no plan: {reason}", err=True)
        return 1
    if output is None:
        click.echo(program, nl=False)
        return 0
    output.write(program)
    click.echo(f"wrote {output.path}")
    click.echo(promise_of(program), err=True)
    return 0
