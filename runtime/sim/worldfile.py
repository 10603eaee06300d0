"""World files: TOML in which any number may be a range for the seed to draw from."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, TypeAlias

from qsl.errors import Diagnostic, Error, Place, Source, suggestion

Path: TypeAlias = tuple[str | int, ...]

_HEADER = re.compile(r"\s*(\[\[?)\s*([\w.\- ]+?)\s*\]")
_KEY = re.compile(r"\s*([\w\-]+)")
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")


@dataclass(frozen=True)
class Number:
    default: float | None
    least: float
    most: float
    unit: str = ""


@dataclass(frozen=True)
class Word:
    """One of `choices`, or a list of them to draw from. With no choices, a name."""

    default: str | None
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    keys: Mapping[str, "Number | Word | Table | Tables"]


@dataclass(frozen=True)
class Tables:
    entry: Table
    most: int = 200


class WorldFile:
    """A file that has been checked against `schema`."""

    def __init__(self, source: Source, schema: Table) -> None:
        self.source = source
        self._schema = schema
        self._content = self._parse()
        self._mistakes: list[Diagnostic] = []
        self._check(self._content, schema, ())
        if self._mistakes:
            raise Error.of(self._mistakes)

    def draw(self, random: Random) -> dict[str, Any]:
        """The content, with defaults filled in and a value for each range. A table's "path" locates it."""
        return _draw(self._content, self._schema, (), random)

    def place(self, path: Path) -> Place:
        """Where a key or table is written, or else the nearest table around it. tomllib does not say."""
        places: dict[Path, Place] = {(): Place(self.source, 0, 0)}
        entries: dict[Path, int] = {}
        table: Path = ()
        start = 0
        for line in self.source.text.splitlines(keepends=True):
            if header := _HEADER.match(line):
                place = Place(self.source, start + header.start(2), start + header.end(2))
                *outer, last = (name.strip() for name in header[2].split("."))
                table = ()
                for name in outer:
                    table += (name, entries[*table, name]) if (*table, name) in entries else (name,)
                table += (last,)
                places.setdefault(table, place)
                if header[1] == "[[":
                    entries[table] = entries.get(table, -1) + 1
                    table += (entries[table],)
                    places[table] = place
            elif key := _KEY.match(line):
                place = Place(self.source, start + key.start(1), start + key.end(1))
                places.setdefault((*table, key[1]), place)
            start += len(line)
        while path not in places:
            path = path[:-1]
        return places[path]

    def _parse(self) -> dict[str, Any]:
        text = self.source.text
        try:
            return tomllib.loads(text)
        except RecursionError:
            raise Error("brackets are nested too deeply", Place(self.source, 0, 0)) from None
        except ValueError as error:
            start = len(text.rstrip())
            if (at := _POSITION.search(str(error))) and at[1]:
                start = sum(len(line) + 1 for line in text.split("\n")[: int(at[1]) - 1]) + int(at[2]) - 1
            message = _POSITION.sub("", str(error))
            raise Error(f"this is not TOML: {message}", Place(self.source, start, start + 1)) from None

    def _refuse(self, path: Path, message: str) -> None:
        self._mistakes.append(Diagnostic(message, self.place(path)))

    def _check(self, content: Mapping[str, Any], table: Table, within: Path) -> None:
        for key, value in content.items():
            path = (*within, key)
            header = ".".join(part for part in path if isinstance(part, str))
            match table.keys.get(key):
                case None:
                    hint = suggestion(key, table.keys) or f"; the keys here are {', '.join(table.keys)}"
                    self._refuse(path, f"unknown key {key}{hint}")
                case Number() as number:
                    if problem := _number_problem(value, number):
                        self._refuse(path, f"{key} {problem}")
                case Word() as word:
                    if problem := _word_problem(value, word):
                        self._refuse(path, f"{key} {problem}")
                case Table() as inner if isinstance(value, dict):
                    self._check(value, inner, path)
                case Table():
                    self._refuse(path, f"{key} is one table; write [{header}]")
                case Tables(entry, most):
                    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
                        self._refuse(path, f"{key} is a list of tables; write [[{header}]] before each")
                    elif len(value) > most:
                        self._refuse(path, f"a world has at most {most} of [[{header}]], not {len(value)}")
                    else:
                        for index, item in enumerate(value):
                            self._check(item, entry, (*path, index))


def _number_problem(value: Any, number: Number) -> str | None:
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) != 2 or any(type(end) not in (int, float) for end in ends):
        return "must be a number, or a range such as [0.5, 1.5]"
    if not all(number.least <= end <= number.most for end in ends):
        return f"must be from {number.least:g} to {number.most:g} {number.unit}".rstrip() + f", not {value}"
    if ends[0] > ends[1]:
        return f"is a range with its ends swapped; write [{ends[1]}, {ends[0]}]"
    return None


def _word_problem(value: object, word: Word) -> str | None:
    if word.choices:
        for given in value if isinstance(value, list) and value else [value]:
            if given not in word.choices:
                return f"must be one of {', '.join(word.choices)}{suggestion(str(given), word.choices)}"
        return None
    if isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]*", value):
        return None
    return 'must be a name of lower-case letters, digits and _, such as "can_2"'


def _draw(content: Mapping[str, Any], table: Table, path: Path, random: Random) -> dict[str, Any]:
    drawn: dict[str, Any] = {"path": path}
    for key, kind in table.keys.items():
        match kind:
            case Table():
                drawn[key] = _draw(content.get(key, {}), kind, (*path, key), random)
            case Tables(entry):
                items = enumerate(content.get(key, []))
                drawn[key] = [_draw(item, entry, (*path, key, index), random) for index, item in items]
            case _:
                value = content.get(key, kind.default)
                if isinstance(value, list):
                    value = random.choice(value) if isinstance(kind, Word) else random.uniform(*value)
                drawn[key] = value
    return drawn
