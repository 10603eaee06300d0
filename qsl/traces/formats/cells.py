"""What the text in one cell of a table means."""

import math
import re

_PLAIN = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
HEXADECIMAL = re.compile(r"[+-]?0x0*[0-9a-f]{1,16}", re.I | re.A)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:e[+-]?\d+)?", re.I | re.A)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,. '’\xa0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.A)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)
_TRUTH = {"true": 1.0, "false": 0.0}
_SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"})
# Unknown among numbers; among text, words like any other.
_MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "null", "none", "-", "?"}) | _SPREADSHEET_ERRORS
_GUARD = "'"


class AmbiguousError(ValueError):
    """A cell with two readings. The message gives both and the fix, but not the place."""


def number(cell: str, decimal: str = ".") -> float | None:
    """The number in a cell, or None if it is text. `decimal` is the mark that the rest of the file uses."""
    cell = cell.strip().replace("−", "-")
    if _EITHER.fullmatch(cell):
        if cell[-4] != decimal:
            raise AmbiguousError(
                f"{cell} could be {cell[:-4]}{cell[-3:]} or a number near {cell[:-4]}; "
                "save the file with decimal points and no thousands separators"
            )
        return float(cell.replace(",", "."))
    if _PLAIN.fullmatch(cell):
        return float(cell)
    if _DECIMAL_COMMA.fullmatch(cell):
        return float(cell.replace(",", "."))
    if HEXADECIMAL.fullmatch(cell):
        return float(int(cell, 16))
    if grouped := _GROUPED.fullmatch(cell):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return _TRUTH.get(cell.lower())


def is_number(cell: str) -> bool:
    return _EITHER.fullmatch(cell.strip()) is not None or number(cell) is not None


def is_plain(cell: str) -> bool:
    """Whether a cell is a number as any library reads it."""
    return any(pattern.fullmatch(cell) for pattern in (_PLAIN, _DECIMAL_COMMA))


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that this cell proves, if it does."""
    cell = cell.strip()
    if _EITHER.fullmatch(cell) or not is_number(cell):
        return None
    marks = [mark for mark in ".," if cell.count(mark) == 1]
    return max(marks, key=cell.index, default=None)


def sample(cell: str, is_text: bool, decimal: str) -> float | str | None:
    """None for an empty cell. Among words, "none" and "1" are words too; among numbers, N/A is NaN."""
    bare = cell.strip()
    if not bare:
        return None
    if is_text and bare.lower() != "nan":
        return text(bare)
    if (found := number(bare, decimal)) is not None:
        return found
    return math.nan if is_missing(bare) else text(bare)


def text(cell: str) -> str:
    """A cell's text, without the zero bytes that pad a C string or the apostrophe that `guarded` adds."""
    cell = cell.rstrip("\0").strip()
    return cell[1:] if cell.startswith(_GUARD) and _needs_guard(cell[1:]) else cell


def guarded(words: str) -> str:
    """Text as a cell that a spreadsheet will not run and that does not read back as a number."""
    return _GUARD + words if _needs_guard(words) else words


def _needs_guard(words: str) -> bool:
    bare = words.lstrip(_GUARD)
    return not bare or bare[0] in "=+-@#%" or bare[0].isspace() or is_number(bare)


def written(item: object) -> str:
    """A value as a cell. None is an empty cell, and a float reads back exactly."""
    if item is None:
        return ""
    if isinstance(item, str):
        return guarded(item)
    if hasattr(item, "item"):  # a numpy scalar
        item = item.item()
    if isinstance(item, float):
        return "NaN" if math.isnan(item) else repr(item)
    return str(int(item)) if isinstance(item, int) else guarded(str(item))
