from __future__ import annotations

import io
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qsl import Error, Formula, core
from qsl.language.signals import OpenNames
from qsl.traces.writing import write_csv
from runtime.commands.checking import NOT_SATISFIED, Selection, formula_options, results
from runtime.commands.group import BAD_INPUT, report
from runtime.commands.logs import Reading, log_options

if TYPE_CHECKING:
    from qsl.checker import Result


@click.command("collect")
@formula_options
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the table to this file. Only an earlier table with the same columns is replaced.",
)
@log_options
def command(selection: Selection, paths: tuple[str, ...], output: Path | None, reading: Reading) -> None:
    """Write a CSV row for each trace on which a formula holds, with the values of its collect clause.

    Without that clause, the row has the row and the time of each mark. Exits with 0 if the table has a
    row, 1 if it has none, and 2 on bad input.
    """
    formula = _only_formula(selection)
    header: list[str] = []
    rows = []
    verdicts: Counter[bool | None] = Counter()
    faulty = False
    for path in paths:
        for result in results(path, [formula], reading):
            if isinstance(result, Error):
                report(result)
                faulty = True
                continue
            verdicts[result.holds] += 1
            for remark in [result.unknown] if result.unknown else result.remarks:
                click.echo(f"{result.trace.name}: {remark}", err=True)
            cells = _cells(result)
            header = ["trace", *cells]
            if result.holds:
                rows.append([result.trace.name, *cells.values()])
    if header:
        _write(header, rows, output)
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


def _cells(result: Result) -> dict[str, object]:
    if result.bound.collected:
        return {column.label: result.collected.get(column.label) for column in result.bound.collected}
    cells: dict[str, object] = {}
    for node in core.walk(result.bound.root):
        if isinstance(node, core.Mark):
            row = cells[f"{node.name}.row"] = result.marks.get(node.name)
            cells[f"{node.name}.time"] = None if row is None else result.time(row)
    return cells


def _write(header: list[str], rows: list[list[object]], output: Path | None) -> None:
    table = io.StringIO(newline="")
    write_csv(table, header, rows)
    if output is None:
        click.echo(table.getvalue(), nl=False, color=True)  # color=True leaves a cell's bytes alone
        return
    content = table.getvalue().encode()
    first_line = content.partition(b"\n")[0] + b"\n"
    if output.is_file():
        with output.open("rb") as existing:
            if existing.read(len(first_line)) not in (b"", first_line):
                raise Error(f"{output} exists and is not an earlier table of this formula; remove it first")
    output.write_bytes(content)
