from __future__ import annotations

import io
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qsl import Error, Formula, core
from qsl.language.signals import OpenNames
from qsl.outputs import Output
from qsl.report import visible
from qsl.traces import Log, write_csv
from runtime.commands.checking import Selection, formula_options, survey
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.parallel import worker_options
from runtime.commands.verdicts import OUTPUT_FILE
from runtime.process.workers import Workers

if TYPE_CHECKING:
    from qsl.checker import Result


@click.command("collect")
@formula_options
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    help="Write the table to this file.",
)
@overwrite_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    output: Path | None,
    overwrite: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Write a CSV row for each trace on which a formula holds, with the values of its collect clause.

    Without that clause, the row has the row and the time of each mark. Exits with 0 if the table has a
    row, 1 if it has none, and 2 on bad input.
    """
    formula = _only_formula(selection)
    table = Output(output, _kind(formula), overwrite=overwrite) if output else None
    header: list[str] = []
    rows = []
    verdicts: Counter[bool | None] = Counter()
    faulty = False
    with survey(_gather, [formula], paths, reading, workers, earlier_output=output) as findings:
        for finding in findings:
            if isinstance(finding.answer, Error):
                faulty = True
                continue
            holds, remarks, cells = finding.answer
            verdicts[holds] += 1
            for remark in remarks:
                click.echo(visible(f"{finding.trace}: {remark}"), err=True)
            header = ["trace", *cells]
            if holds:
                rows.append([finding.trace, *cells.values()])
    if header:
        _write(header, rows, table)
        left_out = f"{verdicts[False]:,} failed, {verdicts[None]:,} unknown"
        click.echo(f"collected {len(rows):,} of {verdicts.total():,} traces ({left_out})", err=True)
    sys.exit(BAD_INPUT if faulty else 0 if rows else NOT_SATISFIED)


def _only_formula(selection: Selection) -> Formula:
    formulas = selection.load()
    candidates = [formula for formula in formulas if formula.bind(OpenNames()).collected] or formulas
    if len(candidates) > 1:
        listed = ", ".join(formula.name for formula in candidates)
        raise Error(f"a table comes from one formula; choose it with --formula: {listed}")
    return candidates[0]


def _kind(formula: Formula) -> str:
    """A table with other columns is another formula's, and is not replaced."""
    bound = formula.bind(OpenNames())
    marks = [node.name for node in core.walk(bound.root) if isinstance(node, core.Mark)]
    columns = [column.label for column in bound.collected] or marks
    return f"table of this formula ({', '.join(['trace', *columns])})"


def _gather(formula: Formula, log: Log) -> tuple[bool | None, tuple[str, ...], dict[str, object]]:
    result = formula.check(log)
    return result.holds, (str(result.unknown),) if result.unknown else result.remarks, _cells(result)


def _cells(result: Result) -> dict[str, object]:
    if result.bound.collected:
        return {column.label: result.collected.get(column.label) for column in result.bound.collected}
    cells: dict[str, object] = {}
    for node in core.walk(result.bound.root):
        if isinstance(node, core.Mark):
            cells[f"{node.name}.row"] = result.marks.get(node.name)
            cells[f"{node.name}.time"] = result.mark_times.get(node.name)
    return cells


def _write(header: list[str], rows: list[list[object]], output: Output | None) -> None:
    table = io.StringIO(newline="")
    write_csv(table, header, rows)
    content = table.getvalue().encode(errors="backslashreplace")  # a file's name need not be UTF-8
    if output is None:
        click.echo(content, nl=False)
    else:
        output.write(content)
