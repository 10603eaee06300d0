from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import click

from qsl import Error, Formula, Metric
from qsl.baseline import Runs, compare
from qsl.checker.measuring import Measurement
from qsl.outputs import Output
from qsl.report import Verdict, html_page, illustrated, junit_xml, measured, visible
from qsl.report.comparison import as_verdict
from qsl.traces import Log
from runtime.commands.baseline import WithBaseline, apart, baseline_option
from runtime.commands.checking import Finding, Selection, formula_options, survey
from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.parallel import worker_options
from runtime.commands.values import OUTPUT_FILE
from runtime.commands.verdicts import (
    allow_option,
    allowing,
    exit_status,
    junit_option,
    strict_option,
    summary,
)
from runtime.process.workers import Workers


@click.command("report", cls=WithBaseline)
@formula_options
@click.option(
    "-o",
    "--output",
    metavar="FILE.html",
    type=OUTPUT_FILE,
    default="report.html",
    show_default=True,
    help="Where to write.",
)
@baseline_option
@strict_option
@allow_option
@junit_option
@overwrite_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    output: Path,
    baseline: tuple[str, ...],
    strict: bool,
    allowed: tuple[str, ...],
    junit: Path | None,
    overwrite: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Write the verdicts, metrics and figures as one HTML file.

    A LOG may be a folder or a glob.

    Exits with 0 if every formula holds, 1 if one fails or is unknown or the logs fail against --baseline, and
    2 on bad input.
    """
    if junit and junit.resolve() == output.resolve():
        raise click.UsageError("give --output and --junit different files")
    asked = _chosen(selection)
    excuse = allowing(allowed, asked)
    page = Output(output, "report", overwrite=overwrite)
    results = Output(junit, "JUnit report", overwrite=overwrite) if junit else None
    paths, baseline = apart(paths, baseline, reading)
    among = len(reading.find(paths)) * sum(not isinstance(each, Metric) for each in asked)
    new, old = _Answers(), _Answers()
    for side, logs, drawn_among in (new, paths, among), (old, baseline, 0):
        if logs:
            with survey(partial(_answer, strict, drawn_among), asked, logs, reading, workers) as findings:
                side.take(findings)
    differences = compare(new.runs, old.runs) if baseline else []
    verdicts, compared = list(map(excuse, new.verdicts)), [excuse(as_verdict(each)) for each in differences]
    shown = [*verdicts, *old.unread]
    title = selection.spec or "QSL report"
    page.write(html_page(shown, asked, title, new.measurements, old.measurements, differences, allowed))
    if results:
        results.write(junit_xml([*shown, *compared], new.measurements))
    for each in {each.name: each for each in reversed(new.measurements) if each.gap}.values():
        click.echo(visible(f"{each.trace}: {each.name}: {each.gap}"), err=True)  # the first log for each
    click.echo(visible(f"{output}: {_summary(verdicts, new.measurements, compared)}"))

    sys.exit(exit_status([*shown, *compared]))


def _chosen(selection: Selection) -> list[Formula]:
    """The formulas, and then all of the file's metrics."""
    spec = selection.specification()
    has_only_metrics = spec.metrics and not (spec or selection.names or selection.expressions)
    formulas = [] if has_only_metrics else selection.load()
    return [*formulas, *(formulas[0].spec if formulas else spec).metrics.values()]


def _answer(strict: bool, among: int, asked: Formula, log: Log) -> Verdict | Measurement:
    if isinstance(asked, Metric):
        return measured(asked, log)
    return illustrated(asked, log, strict, among) if among else Verdict.of(asked.check(log), strict)


@dataclass
class _Answers:
    """Of the new logs, or of the baseline's."""

    verdicts: list[Verdict] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)

    def take(self, findings: Iterable[Finding[Verdict | Measurement]]) -> None:
        for each in findings:
            if isinstance(each.answer, Error):
                self.verdicts.append(Verdict(each.trace, each.formula, "error", str(each.answer)))
            elif isinstance(each.answer, Measurement):
                self.measurements.append(each.answer)
            else:
                self.verdicts.append(each.answer)

    @property
    def unread(self) -> list[Verdict]:
        """An error for each log that has one."""
        errors = {each.trace: each.explanation for each in self.verdicts if each.outcome == "error"}
        return [Verdict(f"{trace} (baseline)", None, "error", text) for trace, text in errors.items()]

    @property
    def runs(self) -> Runs:
        metrics: dict[str, list[Measurement]] = {}
        formulas: dict[str, list[bool | None]] = {}
        for measurement in self.measurements:
            metrics.setdefault(measurement.name, []).append(measurement)
        for each in self.verdicts:
            if each.formula is not None:
                formulas.setdefault(each.formula, []).append(
                    {"held": True, "failed": False}.get(each.outcome)
                )
        return Runs(metrics, formulas)


def _summary(
    verdicts: Sequence[Verdict], measurements: Sequence[Measurement], compared: Sequence[Verdict]
) -> str:
    parts = [summary(verdicts) or f"{len(measurements):,} measured"]
    if lacking := dict.fromkeys(each.name for each in measurements if not each.is_whole):
        parts.append(f"missing data in {', '.join(lacking)}")
    if compared:
        failed = ", ".join(str(each.formula) for each in compared if exit_status([each]))
        parts.append(f"fails against the baseline: {failed}" if failed else "no regression found")
    return "; ".join(parts)
