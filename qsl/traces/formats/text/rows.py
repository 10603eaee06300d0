"""What each line under a table's header is: a row, a comment, or the header again.

Only what cannot be data is passed over. A quicker parser may take only the lines on which it agrees.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from qsl.errors import Error
from qsl.traces.formats import cells
from qsl.traces.formats.dates import is_date
from qsl.traces.formats.text.own_csv import private_csv
from qsl.traces.formats.times import is_time_name
from qsl.traces.names import fold
from qsl.wording import counted

if TYPE_CHECKING:
    from _csv import Reader

SPACES = " "
LONGEST_LINE = 1 << 26
# A spreadsheet's #DIV/0! or #N/A is a cell.
COMMENT = re.compile(r"\s*(?!#(?:DIV/0!|[A-Z]+[!?]|N/A))(#+|//|%(?=\s))\s*")
UNIT = re.compile(
    r"[(\[].*[)\]]|[-%°]|((sec|second|meter|metre|degree|radian)s?|[mcknuµ]?[smgNVAW]|Nm|rad|deg|Hz|°C|bool)"
    r"(/\S+)?"
)
# What a spreadsheet's closing rows are called. The rarer words might also be a mode or a gear.
_TOTAL = r"(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg"
_STATISTIC = rf"{_TOTAL}|min(?:imum)?|max(?:imum)?|median|count|std|stdev|std\.? ?dev"
SUMMARY = re.compile(rf"\s*(?:({_TOTAL})|{_STATISTIC}):?\s*", re.I)

csv = private_csv(LONGEST_LINE)


@dataclass(frozen=True)
class Header:
    """How to read a table's lines. `length` counts those that come before its data."""

    names: tuple[str, ...]  # "" for a column that has none
    separator: str
    length: int
    decimal: str = "."
    valued: frozenset[int] = frozenset()  # the columns that have numbers or dates
    line: tuple[str, ...] = ()  # the header's own cells, which come again where logs were joined
    is_commented: bool = False
    units: tuple[str, ...] = ()  # the cells of a row of units, which comes again with the header
    is_given: bool = False  # the names are those of --columns
    is_motion_capture: bool = False  # an empty cell is then a marker that was not seen, and holds no value

    @property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names) if name}

    def repeated(self, owner: str) -> dict[str, Error]:
        """For each name that several columns have, the error to raise if it is read."""
        return {
            name: Error(f"{owner}:{self.length}: {count} columns are called {name}; rename one")
            for name, count in Counter(self.names).items()
            if count > 1
        }

    def rows(self, lines: Iterable[str], owner: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
        """Each data row's line number and its cells, one for each name, as the lines arrive."""
        width, own = len(self.names), self._own
        least = max(self.positions.values()) + 1
        number = first_line

        def uncommented() -> Iterator[str]:
            for line_number, line in enumerate(lines, first_line):
                # Later lines of a row are inside a quoted cell.
                is_comment = line_number == number and self._is_comment(line, f"{owner}:{number}")
                yield "\n" if is_comment else line

        reader = cell_reader(uncommented(), self.separator, strict=True)
        try:
            for row in reader:
                is_filled = row and (row[0].strip() or "".join(row).strip())
                is_plain = is_filled and (row[0][-1:].isdigit() and row[0] not in own)
                if is_plain or (is_filled and self._is_data(row, f"{owner}:{number}")):
                    if len(row) != width:
                        if len(row) < least or "".join(row[width:]).strip():
                            raise Error(
                                f"{owner}:{number}: this row has {counted(len(row), 'cell')}, "
                                f"but {'--columns' if self.is_given else 'the header'} has {least}"
                            )
                        row = (row + [""] * width)[:width]
                    yield number, self._with_unseen_markers(row) if self.is_motion_capture else row
                number = first_line + reader.line_num
        except csv.Error as error:
            raise Error(
                f"{owner}:{number}: a quotation mark is out of place or never closed ({error})"
            ) from None

    def _with_unseen_markers(self, row: list[str]) -> list[str]:
        return [
            cell if cell.strip() or not name else "NaN" for name, cell in zip(self.names, row, strict=True)
        ]

    def may_come_again(self, block: bytes) -> bool:
        """Whether a header, changed or not, may be among these lines."""
        lowered = block.lower()
        found = sum(name.strip().encode().lower() in lowered for name in self.line if name.strip())
        return found >= min(2, len(self._folded)) or any(
            name.encode().lower() in lowered for name in self.line if is_time_name(name)
        )

    @cached_property
    def _own(self) -> frozenset[str]:
        return frozenset(self.line)

    @cached_property
    def _folded(self) -> frozenset[str]:
        return frozenset(filter(None, map(fold, self.line)))

    def _is_data(self, row: list[str], place: str) -> bool:
        if is_time_name(self.names[0]) and SUMMARY.fullmatch(row[0]):
            return False
        if self.units and not any(map(is_value, row)):
            if _spelling(row) == _spelling(self.units):
                return False
            if all(UNIT.fullmatch(cell.strip()) for cell in row if cell.strip()) and any(map(is_word, row)):
                raise self._changed(row, place)
        return not self._is_header(row, place)

    def totals(self, rows: list[tuple[int, list[str]]], first: list[list[str]], owner: str) -> int:
        """How many of a table's last rows sum up the others, given those and its first rows.

        A label that is not in place of a time is refused wherever it might also be data.
        """
        closing = list(takewhile(lambda numbered: _summary_label(numbered[1]), reversed(rows)))
        earlier = [row for _, row in rows[: len(rows) - len(closing)]]
        if not earlier or any(map(_summary_label, [*earlier, *first[: len(earlier)]])):
            return 0
        times = [position for position, name in enumerate(self.names) if is_time_name(name)]
        count = 0
        for number, row in reversed(closing):
            label = _summary_label(row)
            assert label is not None
            is_only_word = not any(is_word(other[row.index(label[0])]) for other in earlier)
            is_total = "total" in label[0].lower() or (label[1] and is_only_word)
            if count or (is_total and not any(is_value(row[position]) for position in times)):
                count += 1
            elif label[1] or is_only_word:
                raise Error(
                    f"{owner}:{number}: this row, labelled {label[0].strip()}, seems to sum up the others; "
                    "delete it or, if it is data, change the label"
                )
        return count

    def _is_header(self, row: list[str], place: str) -> bool:
        """Whether this is the header again. Other names in its place are an error."""
        if any(map(is_value, row)):
            return row == list(self.line)
        if _spelling(row) == _spelling(self.line):
            return True
        known = self._folded.intersection(map(fold, row))
        if any(map(is_time_name, known)) or (len(known) > 1 and 2 * len(known) >= len(row)):
            raise self._changed(row, place)
        return False

    def _changed(self, row: list[str], place: str) -> Error:
        return Error(
            f"{place}: the header changes here, to {self.separator.join(row)!r:.80}; "
            "save each table in a file of its own"
        )

    def _is_comment(self, line: str, place: str) -> bool:
        if not (mark := COMMENT.match(line)):
            return False
        if self.is_row(line):
            return False
        words = self._cells(line[mark.end() :])
        if self._names_other_columns(words):
            raise self._changed(words, place)
        return True

    def is_row(self, line: str) -> bool:
        """Whether a line is data, even if it starts as a comment does."""
        mark = COMMENT.match(line)
        return not mark or self._may_be_data(self._cells(line), line[mark.end() - 1].isspace())

    def _names_other_columns(self, words: list[str]) -> bool:
        """Whether a comment is a header, and not this one. One of another width has rows that do not fit."""
        names = [name for name in map(fold, words) if name]
        could_be_header = len(words) == len(self.line) and not any(map(is_value, words))
        has_time = any(map(is_time_name, words))
        if could_be_header and self.is_commented:
            is_related = has_time or not self._folded.isdisjoint(names)
            return is_related and _spelling(words) != _spelling(self.line)
        if names == list(filter(None, map(fold, self.line))):
            return False
        is_prose = self.separator == SPACES and self._folded.isdisjoint(names[1:])
        return set(names) == self._folded or (could_be_header and has_time and not is_prose)

    def _may_be_data(self, row: list[str], is_spaced: bool) -> bool:
        """A first cell may start with #, unless it is the time. The others must then fit their columns."""
        least = max(self.positions.values()) + 1
        if len(row) < least or "".join(row[len(self.names) :]).strip() or is_time_name(self.names[0]):
            return False
        if len(row) < 2 and self.valued:
            return False
        values = [row[position] for position in self.valued if 0 < position < len(row)]
        if not values:
            return not is_spaced and self._folded.isdisjoint(map(fold, row))
        if not any(map(is_word, values)):
            return not is_spaced or any(map(is_value, values))
        return not is_spaced and any(map(is_value, values))

    def _cells(self, line: str) -> list[str]:
        with suppress(csv.Error):
            return next(cell_reader([line], self.separator), [])
        return []


def cell_reader(lines: Iterable[str], separator: str, strict: bool = False) -> "Reader":
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader: Reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return reader


def not_text(place: str, encoding: str | None) -> Error:
    return Error(
        f"{place}: this is not {encoding or 'UTF-8'} text; "
        "if it is a table, name its encoding, as in --encoding cp1252 or --encoding utf-16"
    )


@lru_cache(maxsize=1 << 12)  # the search for a header asks about each cell many times
def is_value(cell: str) -> bool:
    return cells.is_number(cell) or is_date(cell)


def is_word(cell: str) -> bool:
    return bool(cell.strip()) and not is_value(cell) and not cells.is_missing(cell)


def _summary_label(row: list[str]) -> re.Match[str] | None:
    words = list(filter(is_word, row))
    return SUMMARY.fullmatch(words[0]) if len(words) == 1 and any(map(is_value, row)) else None


def _spelling(row: Iterable[str]) -> list[str]:
    """A line of names, without the differences that change nothing."""
    return [name for cell in row if (name := "".join(cell.lstrip("# ").split()).casefold())]
