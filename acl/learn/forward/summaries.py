"""Finding the rows of a spreadsheet that sum up the others, and so are no examples."""

import re
from collections.abc import Sequence

import numpy as np

from acl.learn.arrays import Flags, Floats

_LABEL = re.compile(
    r"(.*\s)?(sub-?)?totals?\b.*|(sum|average|avg|mean|median|min(imum)?|max(imum)?|count|overall"
    r"|st(andar)?d\.? ?(dev(iation)?)?|stdev|sd|summe|gesamt|mittelwert|somme|moyenne|suma|promedio)\W*",
    re.IGNORECASE,
)
_FEWEST_ABOVE = 4  # rows, before a row that equals their sum is no coincidence


def summary_rows(numbers: Floats, texts: Sequence[Sequence[str | None]]) -> Flags:
    """`numbers` has a row for each of the table's, with NaN for any other cell; `texts` are its text columns.

    A label alone may be a category, such as `max`. So a labelled row must also add up, or stand at the foot
    with a label of its own.
    """
    found = np.zeros(len(numbers), bool)
    labelled, unique = found.copy(), found.copy()
    for column in texts:
        for label in {cell for cell in column if cell and _LABEL.fullmatch(cell.strip())}:
            rows = np.array([cell == label for cell in column])
            labelled |= rows
            unique |= rows & (rows.sum() == 1)
    is_empty = np.isnan(numbers).all(axis=1)
    last = int(np.flatnonzero(~unique & ~is_empty).max(initial=-1))
    found[last + 1 :] = unique[last + 1 :]

    before = np.vstack([np.zeros(numbers.shape[1]), np.nancumsum(numbers, axis=0)])
    start, summed = 0, before[0].copy()
    for row in np.flatnonzero(labelled).tolist():
        # A subtotal covers the rows since the last one, and a total all those that are not subtotals.
        sums = (before[row] - before[start], before[row] - summed)
        found[row] |= row - start > 1 and _agreeing(numbers[row], sums[0]) > 0.5
        found[row] |= row > 1 and _agreeing(numbers[row], sums[1]) > 0.5
        if found[row]:
            start, summed = row + 1, summed + np.nan_to_num(numbers[row])
    # With no label, or one in another language.
    for row in (last, 0) if last >= _FEWEST_ABOVE else ():
        others = np.nansum(numbers[~found], axis=0) - numbers[row]
        found[row] |= _agreeing(numbers[row], others) > 0.5
    return found


def _agreeing(row: Floats, sums: Floats) -> float:
    """The share of the row's numbers that equal these sums, but for rounding. Zeros prove nothing."""
    cells = np.isfinite(row) & (row != 0)
    return float(np.isclose(row[cells], sums[cells], rtol=2e-3, atol=0).sum() / max(cells.sum(), 1))
