from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qsl import Error, Formula, Metric
from qsl.outputs import Output
from qsl.report import Verdict, junit_xml, measured, visible
from qsl.traces import Log
from runtime.commands.checking import Selection, formula_options, json_lines_option, survey
from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.parallel import worker_options
from runtime.commands.verdicts import (
    allow_option,
    allowing,
    exit_status,
    junit_option,
    strict_option,
    summary,
)
from runtime.process.workers import Workers

if TYPE_CHECKING:
    from qsl.checker.measuring import Measurement

_COLOURS = {"held": "green", "failed": "red", "unknown": "yellow"}


@click.command("check")
@formula_options
@strict_option
@allow_option
@json_lines_option
@junit_option
@overwrite_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    strict: bool,
    allowed: tuple[str, ...],
    as_json: bool,
    junit: Path | None,
    overwrite: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Check formulas on logs, and explain each verdict.

    A LOG may be a folder or a glob. Exits with 0 if every formula holds, 1 if one fails or is unknown,
    and 2 on bad input.
    """
    formulas = selection.load()
    results = Output(junit, "JUnit report", overwrite=overwrite) if junit else None
    metrics = list(formulas[0].spec.metrics.values()) if junit else []
    verdicts, measurements = [], []
    judge = partial(_judge, strict, allowing(allowed, formulas), as_json)
    with survey(judge, [*formulas, *metrics], paths, reading, workers) as findings:
        for finding in findings:
            if not isinstance(finding.answer, Error | tuple):
                measurements.append(finding.answer)
                continue
            if isinstance(finding.answer, Error):
                verdict = Verdict(finding.trace, finding.formula, "error", str(finding.answer))
            else:
                verdict, text = finding.answer
                click.echo(text)
            verdicts.append(verdict)
    if len(verdicts) > 1 and not as_json:
        click.echo(summary(verdicts))
    if results:
        results.write(junit_xml(verdicts, measurements))
    sys.exit(exit_status(verdicts))


def _judge(
    strict: bool, excuse: Callable[[Verdict], Verdict], as_json: bool, formula: Formula, log: Log
) -> tuple[Verdict, str] | Measurement:
    if isinstance(formula, Metric):
        return measured(formula, log)
    result = formula.check(log)
    verdict = excuse(Verdict.of(result, strict))
    if as_json:
        outcome = {"passed": verdict.outcome == "held", "allowed": verdict.allowed}
        return verdict, json.dumps(result.summary() | outcome)
    headline, newline, reasons = visible(verdict.explanation).partition("\n")
    headline = click.style(headline, _COLOURS[verdict.outcome])
    return verdict, f"{visible(verdict.trace)}: {headline}{newline}{reasons}"
