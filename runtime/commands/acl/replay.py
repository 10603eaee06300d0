from __future__ import annotations

import json
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from qsl.errors import Error
from runtime.commands.group import NOT_SATISFIED
from runtime.commands.options import argument_option, json_option

if TYPE_CHECKING:
    from runtime.control.replay import Comparison, Step


@click.command("replay")
@click.argument("log")
@click.argument("file", required=False)
@click.argument("program", required=False)
@argument_option
@json_option
def command(
    log: str, file: str | None, program: str | None, arguments: dict[str, Any], as_json: bool
) -> None:
    """Run a recording again, and find the first difference.

    The readings and outside events come from LOG. So does the program, unless an edited FILE is given.
    Exits with 0 if every run in LOG comes out the same, and 1 if one differs.
    """
    from runtime.control.jobs import Script
    from runtime.control.replay import replay

    comparisons = []
    edited, note = Script.load(file) if file else None, partial(click.echo, err=True)
    for comparison in replay(log, edited, program, arguments, note):
        comparisons.append(comparison)
        click.echo(json.dumps(_to_json(comparison)) if as_json else _in_words(comparison))
    if not comparisons:
        raise Error(f"no run starts in {log}")
    sys.exit(NOT_SATISFIED if any(comparison.difference for comparison in comparisons) else 0)


def _to_json(comparison: Comparison) -> dict[str, Any]:
    difference = comparison.difference
    return {
        "program": comparison.program,
        "same": difference is None,
        "ticks": comparison.ticks,
        "outcome": comparison.outcome,
        "difference": difference
        and {
            "row": difference.row,
            "time": difference.time,
            "recorded": difference.recorded.to_json(),
            "replayed": difference.replayed.to_json(),
        },
    }


def _in_words(comparison: Comparison) -> str:
    difference = comparison.difference
    if difference is None:
        ending = f"ending in {comparison.outcome}" if comparison.outcome else "where the recording ends"
        return f"{comparison.program}: the same commands on all {comparison.ticks} ticks, {ending}"
    steps = difference.recorded, difference.replayed
    recorded, replayed = _describe(*steps), _describe(*reversed(steps))
    lines = [
        f"{comparison.program}: differs at tick {comparison.ticks} "
        f"({difference.time:.2f} s, row {difference.row})",
        f"  recorded: {recorded}",
        f"  replayed: {replayed}",
    ]
    return "\n".join([*lines, *([difference.error] if difference.error else [])])


def _describe(step: Step, other: Step) -> str:
    import acl
    from runtime.control.event_log import show_commands

    if step.outcome:
        doing = " ".join(["ends with", step.outcome, *map(acl.show, step.values)])
    else:
        doing = show_commands(step.commands, exactly=True) + (f" in {step.activity}" if step.activity else "")
    goals = [(each.goal, other.commands.get(actuator)) for actuator, each in step.commands.items()]
    numbers = [f", as goal {goal}" for goal, rival in goals if goal and rival and rival.goal != goal]
    variables = [
        f", with {name} = {acl.show(value)}"
        for name, value in step.variables.items()
        if other.variables.get(name, value) != value
    ]
    return "".join([doing, *numbers, *variables])
