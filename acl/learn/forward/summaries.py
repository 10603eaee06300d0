"""Finding the rows of a spreadsheet that sum up the others, and so are no examples.

A label alone proves nothing, since `max` may be a category. Nor is one needed, since it may be missing or in
any language. So a row is a summary if:

1. it has a summary's label, used once, and stands above or below all the examples;
2. it totals the rows above it, and either has a summary's label or dwarfs each of them;
3. it is first or last, dwarfs every other row and is about their sum, as a total that has gone stale is;
4. it stands at the foot, holds statistics of the examples, and has an odd label or a total beside it.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from acl.learn.arrays import Flags, Floats

_LABEL = re.compile(
    r"(.*\s)?(sub-?)?totals?\b.*|(sum|average|avg|mean|median|min(imum)?|max(imum)?|count|overall"
    r"|st(andar)?d\.? ?(dev(iation)?)?|stdev|sd|summe|gesamt|mittelwert|somme|moyenne|suma|promedio)\W*",
    re.IGNORECASE,
)
_ROUNDING = 2e-3  # of a number, as a spreadsheet shows it
_DWARFS = 2.5  # times the largest term; a series that doubles is also the sum of its earlier terms
_LONGEST_FOOT = 8  # rows


def summary_rows(numbers: Floats, texts: Sequence[Sequence[str | None]]) -> Flags:
    """`numbers` is the table, with NaN in any cell that has no number; `texts` are its text columns."""
    labelled, labelled_once, odd = _labels(texts, len(numbers))
    is_filled = np.isfinite(numbers).any(axis=1)
    body = np.flatnonzero(is_filled & ~labelled_once)
    found = labelled_once.copy()
    if len(body) < 2:
        return found
    found[body[0] : body[-1]] = False
    rows = np.flatnonzero(is_filled & ~found)
    found[rows] = _totals(numbers[rows], labelled[rows])
    for end in (rows[0], rows[-1]):
        found[end] |= _is_about_the_sum(numbers[end], numbers[rows[~found[rows] & (rows != end)]])
    found[rows] = _with_foot(numbers[rows], found[rows], odd[rows])
    return found


def _labels(texts: Sequence[Sequence[str | None]], count: int) -> tuple[Flags, Flags, Flags]:
    """The rows with a summary's label, those that alone have theirs, and those with any odd one."""
    labelled, labelled_once, odd = np.zeros((3, count), bool)
    for column in texts:
        counts = Counter(column)
        summaries = {cell for cell in counts if cell and _LABEL.fullmatch(cell.strip())}
        is_summary = np.array([cell in summaries for cell in column])
        is_unique = np.array([bool(cell) and counts[cell] == 1 for cell in column])
        labelled |= is_summary
        labelled_once |= is_summary & is_unique
        if is_unique.sum() <= _LONGEST_FOOT:  # or else every row has a name of its own
            odd |= is_unique
    return labelled, labelled_once, odd


def _totals(numbers: Floats, labelled: Flags) -> Flags:
    """A subtotal covers the rows since the last one, and a total all those that are not subtotals."""
    found = np.zeros(len(numbers), bool)
    section, whole = _Sums(numbers.shape[1]), _Sums(numbers.shape[1])
    for at, row in enumerate(np.nan_to_num(numbers, posinf=0, neginf=0).tolist()):
        if section.totalled_by(row, labelled[at]) or whole.totalled_by(row, labelled[at]):
            found[at], section = True, _Sums(len(row))
        else:
            section.add(row)
            whole.add(row)
    return found


class _Sums:
    """Of each column, over the rows so far."""

    def __init__(self, width: int) -> None:
        self._rows, self._sums, self._largest = 0, [0.0] * width, [0.0] * width

    def add(self, row: Sequence[float]) -> None:
        self._rows += 1
        self._sums = [total + cell for total, cell in zip(self._sums, row, strict=True)]
        self._largest = list(map(max, self._largest, map(abs, row)))

    def totalled_by(self, row: Sequence[float], is_labelled: bool) -> bool:
        """A total may hold the means of some columns. Zeros prove nothing."""
        if self._rows < 2:
            return False
        cells = agreeing = dwarfing = 0
        for cell, total, largest in zip(row, self._sums, self._largest, strict=True):
            if cell:
                is_sum = math.isclose(cell, total, rel_tol=_ROUNDING)
                cells += 1
                agreeing += is_sum or math.isclose(cell, total / self._rows, rel_tol=_ROUNDING)
                dwarfing += is_sum and abs(cell) > _DWARFS * largest
        return agreeing > cells / 2 and (is_labelled or dwarfing > 0)


def _is_about_the_sum(row: Floats, others: Floats) -> bool:
    terms = np.nan_to_num(others, posinf=0, neginf=0)
    sums, largest = terms.sum(axis=0), np.abs(terms).max(axis=0, initial=0)
    is_near = np.abs(row - sums) < np.abs(sums) / 2
    return _mostly(is_near & (np.abs(row) > _DWARFS * largest), row)


def _with_foot(numbers: Floats, found: Flags, odd: Flags) -> Flags:
    """Adds the longest block of statistics at the foot."""
    count = len(numbers)
    for first in range(count - min(_LONGEST_FOOT, count // 2), count):
        has_total, examples = found[first - 1 :].any(), numbers[:first][~found[:first]]
        if not (has_total or odd[first:].all()):
            continue
        examples = examples[np.isfinite(examples).all(axis=1)]
        if len(examples) < 2:
            continue
        computed = [examples.sum(0), examples.mean(0), examples.std(0), examples.std(0, ddof=1)]
        computed.append(np.full(examples.shape[1], float(len(examples))))
        # An example may well equal one of these, so they need both a label and a total.
        picked = [examples.min(0), examples.max(0), np.median(examples, 0)]
        if all(
            found[row] or _is_one_of(numbers[row], computed + picked if has_total and odd[row] else computed)
            for row in range(first, count)
        ):
            return found | (np.arange(count) >= first)
    return found


def _is_one_of(row: Floats, statistics: Sequence[Floats]) -> bool:
    return any(_mostly(np.isclose(row, each, rtol=_ROUNDING, atol=0), row) for each in statistics)


def _mostly(holds: Flags, row: Floats) -> bool:
    cells = np.isfinite(row) & (row != 0)
    return bool(holds[cells].sum() > cells.sum() / 2)
