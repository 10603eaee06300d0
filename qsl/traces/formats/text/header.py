"""The shape of a text table: its separator, its header among titles and comments, its decimal mark."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, takewhile

from qsl.errors import Error
from qsl.traces.formats import cells
from qsl.traces.formats.dates import is_date
from qsl.traces.formats.text.rows import COMMENT, SPACES, UNIT, Header, cell_reader, csv, is_value, is_word
from qsl.traces.formats.times import is_time_name
from qsl.traces.names import fold

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_BARE_NAME = re.compile(r"[A-Za-z_/][-+./\w]*")
_STARTS_PLAINLY = re.compile(r"[\d.]+,")
_PLAIN_LINES = 10
_SPACED_UNIT = re.compile(r"\s+(?=[(\[][^()\[\]]*[)\]](?:\s|$))")


@dataclass(frozen=True)
class _Line:
    index: int  # of its last line, if a quoted cell spans several
    cells: list[str]
    is_comment: bool

    @property
    def has_values(self) -> bool:
        return any(is_value(cell) or cells.is_missing(cell) for cell in self.cells)

    @property
    def names_time(self) -> bool:
        return any(map(is_time_name, self.cells))

    @property
    def is_units(self) -> bool:
        return all(UNIT.fullmatch(cell.strip()) for cell in self.cells if cell.strip())


def _filled(row: list[str]) -> int:
    return len(row) - next((n for n, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _completed(line: _Line, above: _Line) -> list[str]:
    if len(above.cells) != len(line.cells) or above.has_values or not line.names_time:
        return line.cells
    return [cell.strip() or over for cell, over in zip(line.cells, above.cells, strict=True)]


def find_header(lines: Sequence[str], owner: str, columns: Sequence[str] | None = None) -> Header:
    """The header among a table's first lines. A stream may pass just the lines up to its first data row.

    `columns` are the names for a table that has none, or has them only in a comment.
    """
    if not any(line.strip() for line in lines):
        raise Error(f"{owner} is empty")
    if columns is not None:
        return _given_header(lines, owner, tuple(columns))
    if plain := _plain_header(lines[:_PLAIN_LINES]):
        return plain
    tables = {mark: _split(lines, mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    fits = [(found, mark) for mark, table in tables.items() if (found := _names_line(table, mark))]
    if fits:  # the right separator leaves the most cells as values
        found, separator = max(fits, key=lambda fit: (_share_of_values(tables[fit[1]]), -fit[0].index))
        return _header(tables[separator], found, separator, owner)
    return _header_without_fit(lines, tables.get(SPACES, []), owner)


def _given_header(lines: Sequence[str], owner: str, columns: tuple[str, ...]) -> Header:
    if not any(columns):
        raise Error("--columns needs names, as in --columns time,x,y")
    with suppress(Error):
        own = find_header(lines, owner)
        if own.is_commented and len(own.names) == len(columns):
            return replace(own, names=columns, is_given=True)
        shared = set(map(fold, own.names)) & set(map(fold, columns)) - {""}
        is_titled = len(own.names) > 1 and own.valued and not own.is_commented
        if (is_titled and any(map(is_time_name, own.names))) or (shared and not own.is_commented):
            return own  # other names by position could give a column another's meaning
    tables = {
        mark: _split(lines, mark) for mark in _SEPARATORS if mark == "," or any(mark in x for x in lines)
    }
    shapes = {mark: shape for mark, table in tables.items() if (shape := _data_shape(table, 1))}
    if not shapes:
        raise Error(f"{owner} is empty: it has only comments and blank rows")

    def fit(mark: str) -> tuple[bool, float, bool]:
        shape = shapes[mark]
        return shape.filled <= len(columns) <= shape.width, _share_of_values(tables[mark]), mark == ","

    separator = max(shapes, key=fit)
    table, shape = tables[separator], shapes[separator]
    titles = list(takewhile(lambda line: _is_title(line, shape, columns), table))
    body = _uncommented(table[len(titles) :])
    header = Header(
        columns,
        separator,
        0,
        _decimal_mark([cell for line in body for cell in line.cells][:1000], separator),
        frozenset(shape.valued),
        columns,
        is_given=True,
    )
    titles = list(takewhile(lambda line: not (line.is_comment and header.is_row(lines[line.index])), titles))
    return replace(header, length=titles[-1].index + 1 if titles else 0)


def _is_title(line: _Line, shape: "_Shape", columns: Sequence[str]) -> bool:
    """Whether a line at the top of a table with no header cannot be one of its rows."""
    if line.is_comment:
        return True
    if any(is_time_name(name) and position in shape.valued for position, name in enumerate(columns)):
        return not any(map(is_value, line.cells)) or (
            len(line.cells) != shape.width and is_word(line.cells[0])
        )
    return bool(shape.valued) and not line.has_values and len(line.cells) != shape.width


def _header_without_fit(lines: Sequence[str], spaced: list[_Line], owner: str) -> Header:
    """That of a single column, or else the first line, so that the rows which do not fit it are reported."""
    table = _split(lines, ",")
    data = _uncommented(table)
    if not data:
        raise Error(f"{owner} is empty: it has only comments and blank rows")
    starts_with_values = any(all(map(is_value, line.cells)) for line in _uncommented(spaced)[:1])
    if not starts_with_values and (found := _names_line(table, ",", least=1)):
        return _header(table, found, ",", owner)
    separator = _first_separator(lines[data[0].index], spaced)
    table = _split(lines, separator)
    found = (_uncommented(table) or table)[0]
    first_cell = next(filter(str.strip, found.cells))
    if is_value(first_cell) or (found.has_values and not found.names_time):
        raise Error(
            f"{owner}:{found.index + 1}: the table has no header; name its columns, as in --columns time,x,y"
        )
    return _header(table, found, separator, owner)


def _first_separator(line: str, spaced: list[_Line]) -> str:
    separator = next((mark for mark in _SEPARATORS if mark in line), ",")
    if separator == SPACES and not any(len(row.cells) > 1 and row.has_values for row in spaced):
        return ","
    return separator


def _plain_header(lines: Sequence[str]) -> Header | None:
    """The usual file, cheaply: distinct names, the time first, over rows that start with a number."""
    names = lines[0].rstrip("\r\n").split(",")
    if (
        len(lines) > 1
        and len(set(names)) == len(names) > 1
        and all(map(_BARE_NAME.fullmatch, names))
        and is_time_name(names[0])
        and all(_STARTS_PLAINLY.match(line) and not re.search(r'"[-\d.]+,\d+"', line) for line in lines[1:])
    ):
        return Header(tuple(names), ",", 1, valued=frozenset({0}), line=tuple(names))
    return None


def _split(lines: Sequence[str], separator: str) -> list[_Line]:
    marks = [
        None if line.startswith(f"#{separator.strip() or ','}") else COMMENT.match(line) for line in lines
    ]
    bare = [line[mark.end() :] if mark else line for line, mark in zip(lines, marks, strict=True)]
    reader = cell_reader(
        (_SPACED_UNIT.sub("\xa0", line) for line in bare) if separator == SPACES else bare, separator
    )
    table, first = [], 0
    with suppress(csv.Error):  # reading the rows reports it
        for row in reader:
            if "".join(row).strip() and not lines[first].lower().startswith("sep="):
                table.append(_Line(reader.line_num - 1, row, marks[first] is not None))
            first = reader.line_num
    return table


def _uncommented(table: list[_Line]) -> list[_Line]:
    return [line for line in table if not line.is_comment]


def _tail(table: list[_Line]) -> list[_Line]:
    """The lines most likely to be data."""
    data = _uncommented(table)
    return data[len(data) // 2 :][-10:]


def _share_of_values(table: list[_Line]) -> float:
    filled = [cell for line in _tail(table) for cell in line.cells if cell.strip()]
    return sum(map(is_value, filled)) / len(filled)


@dataclass(frozen=True)
class _Shape:
    """What a table's rows of data look like."""

    width: int
    filled: int  # cells up to the last that is not empty
    valued: set[int]  # the columns that have numbers or dates
    last_row: int

    def is_named_by(self, names: list[str]) -> bool:
        is_as_wide = self.filled <= _filled(names) <= self.width
        return is_as_wide and all(names[position].strip() for position in self.valued - {0})

    def is_row(self, line: _Line) -> bool:
        if len(line.cells) != self.width:
            return False
        values = [line.cells[position] for position in self.valued]
        return any(map(is_value, values)) and not any(map(is_word, values))


def _names_line(table: list[_Line], separator: str, least: int = 2) -> _Line | None:
    """The line that has a name, and no value, over every column of values."""
    shape = _data_shape(table, least)
    if shape is None or (separator == SPACES and not shape.valued):
        return None
    # A motion-capture export names some columns only in the line above the one that names the time.
    fitting = [
        line
        for above, line in pairwise([table[0], *table])
        if not line.has_values
        and (shape.is_named_by(line.cells) or shape.is_named_by(_completed(line, above)))
    ]
    if not shape.valued:
        return next(iter(_uncommented(fitting) or fitting), None)
    rows = [line.index for line in _uncommented(table) if shape.is_row(line)] or [shape.last_row]
    return _choose_header(_header_candidates(fitting, rows))


def _data_shape(table: list[_Line], least: int) -> _Shape | None:
    tail = _tail(table)
    if not tail:
        return None
    width = Counter(len(line.cells) for line in reversed(tail)).most_common(1)[0][0]
    if width < least:
        return None
    body = [line for line in tail if len(line.cells) == width]
    valued = {position for line in body for position, cell in enumerate(line.cells) if is_value(cell)}
    return _Shape(width, max(least, *(_filled(line.cells) for line in body)), valued, body[-1].index)


def _header_candidates(fitting: list[_Line], rows: list[int]) -> list[_Line]:
    """Values above a line of names are metadata, unless a comment above them has the names."""
    plain = _uncommented(fitting)
    commented = [line for line in fitting if line.is_comment and line.index < rows[0]]
    if not plain or (commented and plain[0].index > rows[0]):
        return commented
    first_row = next((row for row in rows if row > plain[0].index), None)
    if first_row is None:
        return commented
    return [line for line in plain if line.index < first_row]


def _choose_header(candidates: list[_Line]) -> _Line | None:
    if timed := [line for line in candidates if line.names_time]:
        return timed[-1]
    if named := [line for line in candidates if not line.is_units]:
        return named[-1]
    return candidates[0] if candidates else None


def _data_above(table: list[_Line], found: _Line) -> _Line | None:
    """The first line above the header that could be a row: of this table, or of one with other columns."""
    position = table.index(found)
    shape = _data_shape(table[position + 1 :], 1)
    key = next((column for column, cell in enumerate(found.cells) if is_time_name(cell)), None)
    names = None  # the latest line of words
    for line in table[:position]:
        filled = [cell for cell in line.cells if cell.strip()]
        if not line.has_values:
            names = line
        if line.is_comment or not line.has_values:
            continue
        if len(filled) < min(2, len(found.cells)):  # one value is a title, unless under one of the names
            if names and len(names.cells) == 1 and names.cells[0] in found.cells:
                return line
            continue
        if shape and shape.is_row(line) and "".join(line.cells[key or 0 :][:1]).strip():
            return line
        if names and len(names.cells) == len(line.cells) and _filled(names.cells) > 1:
            shared = set(map(fold, names.cells)) & set(map(fold, found.cells)) - {""}
            times = [cell for name, cell in zip(names.cells, line.cells, strict=True) if is_time_name(name)]
            if any(map(is_value, times)) or (shared and not times and line.cells[0].strip()):
                return line
        elif is_value(line.cells[0]) and (len(filled) > 1 and not any(map(is_word, filled))):
            return line
    return None


def _header(table: list[_Line], found: _Line, separator: str, owner: str) -> Header:
    if row := _data_above(table, found):
        raise Error(
            f"{owner}:{row.index + 1}: this line looks like data, but the header is on line "
            f"{found.index + 1}; save each table in a file of its own, or start a title with #"
        )
    names = [cells.text(cell.replace("\xa0", " ")) for cell in found.cells]
    position = table.index(found)
    if len(set(filter(None, names))) < len(list(filter(None, names))):
        names = _qualified(names, table[:position])
    below = table[position + 1 :]
    length, unit_cells = found.index + 1, []
    if len(below) > 1 and _gives_units(below[0], below[1:], names):
        units = [cell.strip("()[] ") for cell in below[0].cells] + [""] * len(names)
        names = list(map(_with_unit, names, units))
        length, unit_cells = below[0].index + 1, below.pop(0).cells
    body = _uncommented(below)
    if not names[0] and not found.names_time and body and is_date(body[0].cells[0]):
        names[0] = "time"  # as pandas saves an index of dates
    sample = [line for line in body or below if len(line.cells) >= _filled(names)][:_PLAIN_LINES]
    return Header(
        tuple(names),
        separator,
        length,
        _decimal_mark([cell for line in body for cell in line.cells][:1000], separator),
        frozenset(column for line in sample for column, cell in enumerate(line.cells) if is_value(cell)),
        tuple(found.cells),
        found.is_comment,
        tuple(unit_cells),
        is_motion_capture=_is_motion_capture(table[0], found),
    )


def _with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if name and unit and not name.endswith((f"({unit})", f"[{unit}]")) else name


def _is_motion_capture(first: _Line, names: _Line) -> bool:
    """Whether it is an export of Motive, by its first line, or of Vicon, by its first columns."""
    start = [fold(cell) for cell in names.cells[:2]]
    return start == ["frame", "sub_frame"] or (
        start[0] == "frame" and fold(first.cells[0]) == "format_version"
    )


def _decimal_mark(sample: list[str], separator: str) -> str:
    marks = Counter(map(cells.decimal_mark, sample))
    if separator == ";" and not marks["."] + marks[","]:
        # Nothing tells 1.200 from 1200 here. Under the other mark, such a cell is reported as ambiguous.
        return "," if any("." in cell and cells.is_number(cell) for cell in sample) else "."
    return "," if marks[","] > marks["."] else "."


def _gives_units(line: _Line, body: list[_Line], names: list[str]) -> bool:
    """Words are units only where they stand over numbers, and either are familiar or have no time."""
    over = [position for position, cell in enumerate(line.cells) if cell.strip()]
    times = [cell.strip(" -") for name, cell in zip(names, line.cells, strict=False) if is_time_name(name)]
    return (
        bool(over)
        and len(line.cells) <= len(names) + 1
        and (line.is_units or (times == [""] and not any(map(is_value, line.cells))))
        and any(is_value(cell) for row in body[:5] for cell in row.cells[over[0] : over[0] + 1])
        and (times == [""] or any(cell.strip(" -") for cell in line.cells))
    )


def _qualified(names: list[str], above: list[_Line]) -> list[str]:
    """Motion capture repeats X, Y and Z, under rows that name the body and the quantity."""
    labels = ["".join(line.cells[:2]).strip().lower() for line in above]
    rows = [
        ["", "", *line.cells[2:], *[""] * len(names)]
        for label, line in zip(labels, above, strict=True)
        if label in ("", "type", "name", "id") and not line.is_comment
    ]
    kinds = [""] * len(names)
    if len(rows) == 4:  # Motive's are type, name, ID and quantity
        kinds, rows = rows[0], rows[1::2]
    carried = [list(accumulate(row, _or_left)) for row in rows]
    paths = [
        ".".join(filter(None, [*(row[position] for row in carried), name]))
        if name or (rows and rows[-1][position].strip())
        else ""
        for position, name in enumerate(names)
    ]
    counts = Counter(filter(None, paths))
    return [
        f"{kind}.{path}" if kind and counts[path] > 1 else path
        for kind, path in zip(kinds, paths, strict=False)
    ]


def _or_left(left: str, cell: str) -> str:
    return cell.strip() or left
