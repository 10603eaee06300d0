"""What the commands that write verdicts share: the options, files and exit status of a set of verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import click

from qsl import Formula
from qsl.errors import Error, suggestion
from qsl.report import Verdict, tally
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.values import OUTPUT_FILE

strict_option = click.option(
    "--strict", is_flag=True, help="Fail a pass whose premise never held or whose window was cut short."
)
junit_option = click.option(
    "--junit", metavar="FILE.xml", type=OUTPUT_FILE, help="Also write the verdicts as JUnit XML."
)
allow_option = click.option(
    "--allow",
    "allowed",
    metavar="NAME",
    multiple=True,
    help="Report this formula's failures, but do not fail the run for them. May be repeated.",
)


def allowing(allowed: Sequence[str], formulas: Sequence[Formula]) -> Callable[[Verdict], Verdict]:
    """Marks the verdicts that --allow covers. An error is never allowed."""
    known = {*(formula.name for formula in formulas), *(formulas[0].spec if formulas else ())}
    for name in allowed:
        if name not in known:
            raise Error(f"--allow {name}: there is no such formula{suggestion(name, known)}")
    return partial(_excused, frozenset(allowed))


def _excused(allowed: frozenset[str], verdict: Verdict) -> Verdict:
    if verdict.formula not in allowed or verdict.outcome in ("held", "error"):
        return verdict
    headline, newline, reasons = verdict.explanation.partition("\n")
    return replace(verdict, allowed=True, explanation=f"{headline} (allowed){newline}{reasons}")


def summary(verdicts: Sequence[Verdict]) -> str:
    wording = {"error": "in error"}
    counts = ", ".join(f"{count:,} {wording.get(name, name)}" for name, count in tally(verdicts).items())
    allowed = sum(verdict.allowed for verdict in verdicts)
    return f"{counts} ({allowed:,} allowed)" if allowed else counts


def exit_status(verdicts: Sequence[Verdict]) -> int:
    outcomes = tally(verdict for verdict in verdicts if not verdict.allowed).keys()
    return BAD_INPUT if "error" in outcomes else NOT_SATISFIED if outcomes - {"held"} else 0
