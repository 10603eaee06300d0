"""Writing the table that `qsl collect` or `qsl measure` makes."""

import io
from collections.abc import Sequence

import click

from qsl.outputs import Output
from qsl.traces import write_csv

Rows = Sequence[Sequence[object]]


def write_table(header: Sequence[str], rows: Rows, output: Output | None) -> None:
    """As Parquet if the file's name says so, and otherwise as CSV. Without a file, it is printed."""
    if output is None:
        click.echo(_csv(header, rows), nl=False)
    elif output.path.suffix.lower() == ".parquet":
        output.write(_parquet(header, rows))
    else:
        output.write(_csv(header, rows))


def _csv(header: Sequence[str], rows: Rows) -> bytes:
    text = io.StringIO(newline="")
    write_csv(text, header, rows)
    return text.getvalue().encode(errors="backslashreplace")  # a file's name need not be UTF-8


def _parquet(header: Sequence[str], rows: Rows) -> bytes:
    import polars as pl

    if header.count("trace") > 1:
        header = ["trace.name", *header[1:]]
    table = pl.DataFrame(rows, header, orient="row", infer_schema_length=None, strict=False)
    # A column with no value at all is of numbers, so that it can be joined to other nights' tables.
    content = io.BytesIO()
    table.cast({pl.Null: pl.Float64}).write_parquet(content)
    return content.getvalue()
