from __future__ import annotations

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qsl import Error, Formula, core
from qsl.core.marks import marks_of
from qsl.language.signals import OpenNames
from qsl.outputs import Output
from qsl.report import visible
from qsl.traces import Log
from qsl.wording import counted
from runtime.commands.checking import Selection, formula_options, survey
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.parallel import worker_options
from runtime.commands.tables import write_table
from runtime.commands.values import OUTPUT_FILE
from runtime.process.workers import Workers

if TYPE_CHECKING:
    from qsl.checker import Result


@dataclass(frozen=True)
class _Table:
    """One trace's part."""

    holds: bool | None
    remarks: tuple[str, ...]
    columns: list[str]
    rows: list[list[object]]


@click.command("collect")
@formula_options
@click.option("--each", is_flag=True, help="Write a row for every stretch on which the formula holds.")
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    help="Write the table to this file: CSV, or Parquet if it ends in .parquet.",
)
@overwrite_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    each: bool,
    output: Path | None,
    overwrite: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Write a CSV row for each trace on which a formula holds, with the values of its collect clause.

    Without that clause, the row has the row and the time of each mark. With --each, every stretch has a
    row, with its times and those of the marks. Exits with 0 if the table has a row, 1 if it has none, and 2
    on bad input.
    """
    formula = _only_formula(selection)
    table = Output(output, _kind(formula, each), overwrite=overwrite) if output else None
    header: list[str] = []
    rows: list[list[object]] = []
    verdicts: Counter[bool | None] = Counter()
    faulty = False
    with survey(
        _gather_each if each else _gather, [formula], paths, reading, workers, earlier_output=output
    ) as findings:
        for finding in findings:
            if isinstance(finding.answer, Error):
                faulty = True
                continue
            verdicts[finding.answer.holds] += 1
            for remark in finding.answer.remarks:
                click.echo(visible(f"{finding.trace}: {remark}"), err=True)
            header = ["trace", *finding.answer.columns]
            rows += ([finding.trace, *cells] for cells in finding.answer.rows)
    if header:
        write_table(header, rows, table)
        left_out = f"{verdicts[False]:,} failed, {verdicts[None]:,} unknown"
        tally = f"{len(rows):,} of {verdicts.total():,} traces ({left_out})"
        if each:
            tally = f"{counted(len(rows), 'event')} from {counted(verdicts.total(), 'trace')}"
            tally += f" ({verdicts[None]:,} with gaps)" if verdicts[None] else ""
        click.echo(f"collected {tally}", err=True)
    sys.exit(BAD_INPUT if faulty else 0 if rows else NOT_SATISFIED)


def _only_formula(selection: Selection) -> Formula:
    formulas = selection.load()
    candidates = [formula for formula in formulas if formula.bind(OpenNames()).collected] or formulas
    if len(candidates) > 1:
        listed = ", ".join(formula.name for formula in candidates)
        raise Error(f"a table comes from one formula; choose it with --formula: {listed}")
    return candidates[0]


def _kind(formula: Formula, each: bool) -> str:
    """A table with other columns is another formula's, and is not replaced."""
    bound = formula.bind(OpenNames())
    marks = [node.name for node in core.walk(bound.root) if isinstance(node, core.Mark)]
    columns = [column.label for column in bound.collected] or marks
    columns = _event_columns(bound) if each else columns
    return f"table of this formula ({', '.join(['trace', *columns])})"


def _gather(formula: Formula, log: Log) -> _Table:
    result = formula.check(log)
    cells = _cells(result)
    remarks = (str(result.unknown),) if result.unknown else result.mark_notes + result.remarks
    return _Table(result.holds, remarks, list(cells), [list(cells.values())] if result.holds else [])


def _event_columns(bound: core.Bound) -> list[str]:
    times = [f"{mark}.time" for mark in marks_of(bound.root)]
    labels = [column.label for column in bound.collected]
    return list(dict.fromkeys(["start_time", "end_time", *times, *labels]))


def _gather_each(formula: Formula, log: Log) -> _Table:
    result = formula.check(log)
    columns, rows, is_timed = _event_columns(result.bound), [], result.time(0) is not None
    doubts: list[str] = []
    for event in result.events:
        doubts += event.notes
        cells: dict[str, object] = {"start_time": event.start_time, "end_time": event.end_time}
        cells |= {f"{mark}.time": time for mark, time in event.mark_times.items()}
        cells |= event.collected
        rows.append([cells.get(column) for column in columns])
    remarks = result.remarks if is_timed else ("it has no time; give --time or --rate", *result.remarks)
    if doubts:
        others = f"; so may {counted(len(doubts) - 1, 'other mark')}" if len(doubts) > 1 else ""
        remarks = (doubts[0] + others, *remarks)
    # What is unknown before a late start has its own remark.
    if gaps := [gap for gap in result.where(None) if gap.end >= result.start]:
        others = f", the first of {len(gaps):,} times" if len(gaps) > 1 else ""
        remarks = (f"it is unknown {gaps[0]}{others}, so events may be missing or split", *remarks)
    return _Table(None if gaps or doubts else bool(rows), remarks, columns, rows)


def _cells(result: Result) -> dict[str, object]:
    if result.bound.collected:
        return {column.label: result.collected.get(column.label) for column in result.bound.collected}
    cells: dict[str, object] = {}
    for node in core.walk(result.bound.root):
        if isinstance(node, core.Mark):
            cells[f"{node.name}.row"] = result.marks.get(node.name)
            cells[f"{node.name}.time"] = result.mark_times.get(node.name)
    return cells
