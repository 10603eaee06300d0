from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from textwrap import indent
from typing import Any

import click

from qsl import Error, Formula, core
from qsl.checker import check
from qsl.errors import Diagnostic
from qsl.report import visible
from qsl.tightening import Knob, NotMonotone, Threshold, threshold
from qsl.traces import Log
from runtime.commands.checking import Finding, Selection, formula_options, survey
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.logs import Reading, log_options
from runtime.commands.parallel import worker_options
from runtime.process.workers import Workers

_MOST_NAMED = 5


def _share(_: click.Context, __: click.Parameter, text: str) -> Fraction:
    try:
        share = Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        share = Fraction(0)
    if not 0 < share <= 1:
        raise click.BadParameter("it is above 0 and at most 1, as in 0.95 or 95%")
    return share


@click.command("tighten")
@formula_options
@click.option("--const", "name", metavar="NAME", required=True, help="The constant to tighten.")
@click.option(
    "--share",
    metavar="SHARE",
    default="1",
    callback=_share,
    help="The share of the logs on which the formula must hold: 0.95 or 95%.  [default: all]",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON.")
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    name: str,
    share: Fraction,
    as_json: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Find the tightest limit at which a formula holds.

    Prints the constant's value, and the log and moment that set it.

    Exits with 0 if there is one, 1 if the formula holds at no value or at every value, and 2 on bad input.
    """
    formulas = selection.load()
    if len(formulas) > 1:
        raise Error(f"choose one formula with -f: {', '.join(formula.name for formula in formulas)}")
    knob = Knob(formulas[0], name)
    with survey(partial(_threshold, name), formulas, paths, reading, workers) as findings:
        answers = list(_answers(findings))
    found = sorted((each for each in answers if isinstance(each, Threshold)), key=lambda one: one.looseness)
    needed = math.ceil(share * len(answers))
    if len(found) < len(answers):
        sys.exit(BAD_INPUT)  # the log that could not be read may be the one that sets the value
    if not any(each.direction for each in found):
        raise Error(f"{formulas[0].name} does not depend on {name} in these logs")
    decisive = found[needed - 1]
    failing = [
        each.trace for each in found if each.looseness > decisive.looseness or each.looseness == math.inf
    ]
    if decisive.value is not None and any(each.may_turn_unknown for each in found) and len(found) > 1:
        with survey(partial(_holds, name, decisive.value), formulas, paths, reading, workers) as verdicts:
            failing = [each.trace for each in verdicts if each.answer is not True]
        if len(found) - len(failing) < needed:
            raise Error(f"at {name} = {_spelt(knob, decisive.value)}, gaps leave {_listed(failing)} unknown")
    summary = _summary(knob, decisive, found, failing)
    click.echo(json.dumps(summary) if as_json else visible("\n".join(_lines(knob, decisive, summary))))
    sys.exit(NOT_SATISFIED if decisive.value is None else 0)


def _threshold(name: str, formula: Formula, log: Log) -> Threshold | list[Diagnostic]:
    try:
        return threshold(Knob(formula, name), log)
    except NotMonotone as refusal:  # it is the formula's fault, and is told once
        return list(refusal.diagnostics)


def _answers(findings: Iterator[Finding[Threshold | list[Diagnostic]]]) -> Iterator[Threshold | Error]:
    for finding in findings:
        if isinstance(finding.answer, list):
            raise Error.of(finding.answer)
        yield finding.answer


def _holds(name: str, value: float, formula: Formula, log: Log) -> bool | None:
    bound = Knob(formula, name).bound(value, log.names)
    return check(bound, log.read([signal.channel for signal in core.signals(bound.root)])).holds


def _summary(knob: Knob, decisive: Threshold, found: list[Threshold], failing: list[str]) -> dict[str, Any]:
    unknown = [each.trace for each in found if each.is_unknown and each.trace in failing]
    notes = [f"{each.trace}: {note}" for each in found for note in each.notes if each.trace not in failing]
    if decisive.is_unknown and decisive.value is not None:
        notes.insert(0, "missing data sets this value: at a tighter one the formula is unknown, not false")
    return {
        "formula": knob.formula.name,
        "const": knob.name,
        "value": decisive.value,
        "unit": knob.unit,
        "tightest": "least" if sum(each.direction for each in found) > 0 else "greatest",
        "trace": None if decisive.is_free else decisive.trace,
        "row": decisive.row,
        "time": decisive.time,
        "reason": decisive.reason,
        "traces": len(found),
        "held": len(found) - len(failing),
        "failing": failing,
        "unknown": unknown,
        "notes": notes,
    }


def _lines(knob: Knob, decisive: Threshold, summary: dict[str, Any]) -> Iterator[str]:
    formula, traces = knob.formula.name, f"{summary['held']:,} of {summary['traces']:,} traces"
    if decisive.is_free:
        yield f"{formula} holds on {traces} at every value of {knob.name}, so none is the tightest"
    elif decisive.value is None:
        verb = "is known to hold" if decisive.is_unknown else "holds"
        yield f"there is no value of {knob.name} at which {formula} {verb} on {decisive.trace}"
    else:
        value = _spelt(knob, decisive.value)
        yield f"{knob.name} = {value} is the {summary['tightest']} at which {formula} holds on {traces}"
        if decisive.reason:
            moment = (
                f"row {decisive.row}"
                if decisive.time is None
                else f"{decisive.time:.16g} s (row {decisive.row})"
            )
            yield f"  set by {decisive.trace} at {moment}; any tighter:"
    if decisive.reason:
        yield indent(decisive.reason, "  " if decisive.value is None else "    ")
    if summary["failing"]:
        yield f"  it does not hold on {_listed(summary['failing'])}"
    if summary["unknown"]:
        yield f"  note: missing data stands in the way on {_listed(summary['unknown'])}"
    yield from (f"  note: {note}" for note in summary["notes"][:_MOST_NAMED])


def _spelt(knob: Knob, value: float) -> str:
    """With every digit, since a rounded value might not hold."""
    return repr(value).removesuffix(".0") + {"s": "s", "steps": " steps"}.get(knob.unit or "", "")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
