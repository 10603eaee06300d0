"""TOML files that are checked against a schema, with each mistake shown where it is written."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from qsl.errors import Diagnostic, Error, Place, Source, suggestion

Path: TypeAlias = tuple[str | int, ...]

_HEADER = re.compile(r"\s*(\[\[?)\s*([\w.\-'\" ]+?)\s*\]")
_KEY = re.compile(r"""\s*["']?([\w\-/]+(?: [\w\-]+)*)""")
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")


class Value(Protocol):
    @property
    def default(self) -> object: ...

    def problem(self, value: Any) -> str | None:
        """What is wrong with this value, in words that follow its key."""


@dataclass(frozen=True)
class Scalar:
    default: float | None
    least: float
    most: float
    unit: str = ""

    def problem(self, value: Any) -> str | None:
        if type(value) not in (int, float):
            return "must be a number"
        if not self.least <= value <= self.most:
            return f"must be from {self.least:g} to {self.most:g} {self.unit}".rstrip() + f", not {value}"
        return None


@dataclass(frozen=True)
class Interval:
    default: None = None

    def problem(self, value: Any) -> str | None:
        is_pair = isinstance(value, list) and len(value) == 2
        if not is_pair or not all(type(end) in (int, float) and abs(end) < 1e30 for end in value):
            return "must be two numbers, such as [-1, 1]"
        return f"has its ends swapped; write [{value[1]}, {value[0]}]" if value[0] > value[1] else None


@dataclass(frozen=True)
class Text:
    default: str | None = None
    choices: Sequence[str] = ()

    def problem(self, value: Any) -> str | None:
        if self.choices and value not in self.choices:
            return f"must be one of {', '.join(self.choices)}{suggestion(str(value), self.choices)}"
        return None if isinstance(value, str) else "must be text in quotes"


@dataclass(frozen=True)
class Flag:
    default: bool = False

    def problem(self, value: Any) -> str | None:
        return None if isinstance(value, bool) else "must be true or false"


@dataclass(frozen=True)
class Section:
    keys: Mapping[str, Kind]
    required: Sequence[str] = ()


@dataclass(frozen=True)
class Sections:
    entry: Section
    most: int = 200


@dataclass(frozen=True)
class Named:
    """A table whose keys the user chooses."""

    entry: Kind
    most: int = 1000


Kind: TypeAlias = Value | Section | Sections | Named


class TomlFile:
    """A file that has been checked against `schema`."""

    def __init__(self, source: Source, schema: Section) -> None:
        self.source = source
        self._mistakes: list[Diagnostic] = []
        # With every default filled in. The "path" of each table of the schema locates it.
        self.content: dict[str, Any] = self._checked(self._parse(), schema, ())
        if self._mistakes:
            raise Error.of(self._mistakes)

    def place(self, path: Path) -> Place:
        """Where a key or table is written, or else the nearest table around it. tomllib does not say."""
        places: dict[Path, Place] = {(): Place(self.source, 0, 0)}
        entries: dict[Path, int] = {}
        table: Path = ()
        start = 0
        for line in self.source.text.splitlines(keepends=True):
            if header := _HEADER.match(line):
                place = Place(self.source, start + header.start(2), start + header.end(2))
                *outer, last = (name.strip(" '\"") for name in header[2].split("."))
                table = ()
                for name in outer:
                    places.setdefault((*table, name), place)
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

    def _checked(self, value: Any, kind: Kind, path: Path) -> Any:
        header = ".".join(part for part in path if isinstance(part, str))
        match kind:
            case Section() | Named() if not isinstance(value, dict):
                self._refuse(path, f"{path[-1]} is one table; write [{header}]")
            case Section():
                return self._table(value, kind, path)
            case Sections() if not (
                isinstance(value, list) and all(isinstance(item, dict) for item in value)
            ):
                self._refuse(path, f"{path[-1]} is a list of tables; write [[{header}]] before each")
            case Sections() | Named() if len(value) > kind.most:
                self._refuse(path, f"{header} has at most {kind.most} entries, not {len(value)}")
            case Sections(entry):
                return [self._table(item, entry, (*path, index)) for index, item in enumerate(value)]
            case Named(entry):
                return {name: self._checked(item, entry, (*path, name)) for name, item in value.items()}
            case _:
                if problem := kind.problem(value):
                    self._refuse(path, f"{path[-1]} {problem}")
        return value

    def _table(self, given: Mapping[str, Any], table: Section, path: Path) -> dict[str, Any]:
        checked = {}
        for key, value in given.items():
            if key in table.keys:
                checked[key] = self._checked(value, table.keys[key], (*path, key))
            else:
                hint = suggestion(key, table.keys) or f"; the keys here are {', '.join(table.keys)}"
                self._refuse((*path, key), f"unknown key {key}{hint}")
        for key in table.required:
            if key not in given:
                self._refuse(path, f"{path[-1] if path else 'the file'} needs a {key}")
        return {"path": path} | {
            key: checked[key] if key in checked else self._default(kind, (*path, key))
            for key, kind in table.keys.items()
        }

    def _default(self, kind: Kind, path: Path) -> Any:
        if isinstance(kind, Section | Named | Sections):
            return self._checked([] if isinstance(kind, Sections) else {}, kind, path)
        return kind.default
