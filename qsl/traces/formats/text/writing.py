"""Writing tables as CSV."""

import csv
from collections.abc import Callable, Iterable
from typing import TextIO

from qsl.traces.formats.cells import written


def write_csv(
    file: TextIO, header: Iterable[str], rows: Iterable[Iterable[object]] = ()
) -> Callable[[Iterable[object]], None]:
    """Write a table to a file opened with newline="", and return a function that adds a row.

    Text that a spreadsheet would run, such as =1+1, gets a leading apostrophe, which reading removes.
    """
    writer = csv.writer(file, lineterminator="\n")

    def add(row: Iterable[object]) -> None:
        # csv quotes only the line ending that it writes, so a lone CR would split the row.
        writer.writerow([written(item).replace("\r\n", "\n").replace("\r", "\n") for item in row])

    add(header)
    for row in rows:
        add(row)
    return add
