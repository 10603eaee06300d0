from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qsl import Error, Formula, Metric
from qsl.baseline import Difference, Runs, compare
from qsl.checker.measuring import Measurement, Measurements
from qsl.outputs import Output
from qsl.report import visible
from qsl.report.comparison import cells
from qsl.traces import Log
from runtime.commands.baseline import WithBaseline, apart, baseline_option
from runtime.commands.checking import Finding, Selection, formula_options, survey
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.parallel import worker_options
from runtime.commands.tables import write_table
from runtime.commands.values import OUTPUT_FILE
from runtime.process.workers import Workers

if TYPE_CHECKING:
    from typing import TypeAlias

    Answer: TypeAlias = Measurement | bool | None

_IN_ERROR = "not measured, because of an error"


@click.command("measure", cls=WithBaseline)
@formula_options
@baseline_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each log and comparison.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Also write the table to this .csv or .parquet file.")
@overwrite_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    baseline: tuple[str, ...],
    as_json: bool,
    output: Path | None,
    overwrite: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Print the metrics of SPEC.qsl, with a row for each log.

    Here -e takes a term, and -f a metric too.

    Exits with 2 on bad input. With --baseline it exits with 1 if a metric has changed, a formula holds less
    often, or either rests on missing data.
    """
    asked = _chosen(selection, with_formulas=bool(baseline))
    metrics = [each.name for each in asked if isinstance(each, Metric)]
    table = _table_file(output, metrics, overwrite) if output else None
    paths, baseline = apart(paths, baseline, reading)
    new, old = _Side(), _Side()
    for side, logs in (new, paths), (old, baseline):
        if logs:
            with survey(_answer, asked, logs, reading, workers, earlier_output=output) as findings:
                for row in side.read(findings, metrics):
                    _announce(row, as_json, {"baseline": side is old} if baseline else {})
    if new.rows and not as_json:
        click.echo(
            _aligned([["trace", *metrics], *([row.trace, *map(str, row.each.values())] for row in new.rows)])
        )
    if table and new.rows:
        records = [row.row() for row in new.rows]
        write_table(list(records[0]), [list(record.values()) for record in records], table)
    differences = compare(new.runs, old.runs) if baseline else []
    if differences:
        click.echo(
            "\n".join(json.dumps(each.summary()) for each in differences)
            if as_json
            else _compared(differences)
        )
    has_passed = all(each.passed for each in differences)
    sys.exit(BAD_INPUT if new.is_faulty or old.is_faulty else 0 if has_passed else NOT_SATISFIED)


def _chosen(selection: Selection, with_formulas: bool) -> list[Formula]:
    spec = selection.specification()
    metrics = spec.metrics
    known: dict[str, Formula] = {**metrics, **(spec if with_formulas else {})}
    for name in selection.names:
        if name not in known:
            raise Error(f"{selection.spec} has no metric {name}; it has {', '.join(metrics) or 'none'}")
    chosen = [*(known[name] for name in selection.names), *map(spec.metric, selection.expressions)]
    if not (chosen or known):
        raise Error(f"{selection.spec} has no metrics; write one as: metric top = max_over(speed)")
    return list({each.name: each for each in chosen or known.values()}.values())


def _table_file(path: Path, metrics: list[str], overwrite: bool) -> Output:
    if path.suffix.lower() not in ("", ".csv", ".parquet"):
        raise Error(f"cannot write to {path}: the name must end in .csv or .parquet")
    if not metrics:
        raise Error(f"there is no metric to write to {path}")
    return Output(path, "table of metrics", overwrite=overwrite)


def _answer(asked: Formula, log: Log) -> Answer:
    if isinstance(asked, Metric):
        return asked.measure(log)
    result = asked.check(log)
    return result.holds and not result.too_soon


@dataclass
class _Side:
    """The new logs, or those of the baseline."""

    rows: list[Measurements] = field(default_factory=list)
    verdicts: dict[str, list[bool | None]] = field(default_factory=dict)
    is_faulty: bool = False

    def read(self, findings: Iterator[Finding[Answer]], metrics: list[str]) -> Iterator[Measurements]:
        for trace, of_log in groupby(findings, lambda finding: finding.trace):
            measured = []
            for finding in of_log:
                name, answer = finding.formula, finding.answer
                self.is_faulty |= isinstance(answer, Error)
                if isinstance(answer, Measurement):
                    measured.append(answer)
                elif name in metrics:
                    measured.append(Measurement(trace, name, math.nan, 0.0, _IN_ERROR))
                elif name:
                    self.verdicts.setdefault(name, []).append(None if isinstance(answer, Error) else answer)
            if measured:
                self.rows.append(Measurements(measured))
                yield self.rows[-1]

    @property
    def runs(self) -> Runs:
        names = self.rows[0] if self.rows else ()
        return Runs({name: [row.each[name] for row in self.rows] for name in names}, self.verdicts)


def _announce(row: Measurements, as_json: bool, more: dict[str, bool]) -> None:
    line = row.summary()
    if as_json:
        click.echo(json.dumps(line | more))
        return
    by_gap: dict[str, list[str]] = {}
    for name, gap in line["gaps"].items():
        by_gap.setdefault(gap, []).append(name)
    for remark in (*line["notes"], *(f"{', '.join(names)}: {gap}" for gap, names in by_gap.items())):
        click.echo(visible(f"{row.trace}: {remark}"), err=True)


def _compared(differences: Sequence[Difference]) -> str:
    lines = [["", "baseline", "new", "change", "p", ""], *(list(cells(each)) for each in differences)]
    failed = ", ".join(visible(each.name) for each in differences if not each.passed)
    return f"\n{_aligned(lines)}\n" + (
        f"fails against the baseline: {failed}" if failed else "no regression found"
    )


def _aligned(rows: list[list[str]]) -> str:
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
