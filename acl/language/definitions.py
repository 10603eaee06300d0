"""The top level of a file: its definitions, and those of the files that it loads."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypeAlias

import qsl
from acl.language import limits
from acl.language.formatter import one_line
from acl.language.parser import read_source
from acl.language.syntax import Code, Comment, List, Node, String, Symbol, walk
from acl.language.tables import named_tables, table_path
from acl.language.vocabulary import DEFINING_FORMS, FORMS, RESERVED_FORMS, RESERVED_VALUES
from qsl import Formula, Spec
from qsl.errors import Diagnostic, Error, Place, Source, suggestion

Read: TypeAlias = Callable[[str, Place | None], Source]
Kind: TypeAlias = Literal["program", "function", "constant", "variable", "macro", "formula", "test"]


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Code | None = None
    place: Place | None = None
    is_rest: bool = False  # a macro's last parameter, which takes any number of arguments

    def __str__(self) -> str:
        if self.default is not None:
            return f"({self.name} {one_line(self.default)})"
        return f"&rest {self.name}" if self.is_rest else self.name


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    kind: Kind
    place: Place | None
    parameters: tuple[Parameter, ...] = ()
    body: tuple[Code, ...] = ()
    help: str = ""  # the comment lines just above it
    in_library: bool = False
    formula: Formula | None = None

    @property
    def signature(self) -> str:
        if self.kind in ("constant", "variable", "formula"):
            return self.name
        return f"({' '.join([self.name, *map(str, self.parameters)])})"

    def nodes(self) -> Iterator[Code]:
        """All that is written in its defaults and its body, at any depth."""
        return walk([*(each.default for each in self.parameters if each.default), *self.body])


def reader(sources: Mapping[str, str]) -> Read:
    """Reads files from a module's `sources`, and never from the disk."""
    texts = {os.path.normpath(name): text for name, text in sources.items()}

    def read(path: str, place: Place | None = None) -> Source:
        if (name := os.path.normpath(path)) not in texts:
            raise Error(f"cannot read {path}: it is not among the program's sources", place)
        return Source(str(path), texts[name])

    return read


class Loader:
    """Gathers the definitions of one source and of what it loads, each file once."""

    def __init__(self, read: Read, in_library: bool = False) -> None:
        self.definitions: dict[str, Definition] = {}
        self.sources: dict[str, str] = {}
        self.specifications: list[Spec] = []
        self.tests: dict[str, Definition] = {}  # of the first source only
        self._read = read
        self._in_library = in_library
        self._seen: set[str] = set()
        self._problems: list[Diagnostic] = []

    def load(self, source: Source) -> Loader:
        self.sources[source.name] = source.text
        self._seen.add(os.path.normpath(source.name))
        self._gather(source, depth=0)
        self._read_tables()
        if self._problems:
            raise Error.of(self._problems)
        return self

    def _gather(self, source: Source, depth: int) -> None:
        for node, about in _with_help(read_source(source)):
            try:
                if isinstance(node, List) and node.head == "load":
                    self._follow(node, source, depth)
                elif isinstance(node, List) and node.head == "define-test":
                    self._add(_test(node, about), {} if depth else self.tests)
                else:
                    self._add(_definition(node, about, self._in_library), self.definitions)
            except Error as error:
                self._problems += error.diagnostics

    def _read_tables(self) -> None:
        own = self.definitions.get("table")
        if own and own.kind in ("function", "macro", "program"):
            return
        for definition in self.definitions.values():
            for name in named_tables(definition.nodes()):
                try:
                    if (path := table_path(name)) not in self.sources:
                        self.sources[path] = self._read(path, name.place).text
                except Error as error:
                    self._problems += error.diagnostics

    def _follow(self, node: List, source: Source, depth: int) -> None:
        match node.code:
            case (_, String(name, place=place)) if "\0" not in name:
                path = os.path.normpath(Path(source.name).parent / name)
            case _:
                raise Error(f"expected {FORMS['load'].signature}", node.place)
        if path in self._seen:
            return
        self._seen.add(path)
        if depth >= limits.LOAD_DEPTH:
            raise Error(f"files load one another more than {limits.LOAD_DEPTH} deep", place)
        if path.lower().endswith(".qsl"):
            self._add_formulas(path, place)
        else:
            self._gather(self._remembered(path, place), depth + 1)

    def _remembered(self, path: str | Path, place: Place | None = None) -> Source:
        source = self._read(str(path), place)
        self.sources[source.name] = source.text
        return source

    def _add_formulas(self, path: str, asked_at: Place | None) -> None:
        def read(name: str | Path, place: Place | None) -> Source:
            return self._remembered(name, place or asked_at)

        specification = qsl.load(path, read)
        self.specifications.append(specification)
        for name, formula in specification.items():
            earlier = self.definitions.get(name.casefold())
            # Two files may `use` the same third one.
            if not (earlier and earlier.formula and str(earlier.place) == str(formula.place)):
                self._add(Definition(name, "formula", formula.place, formula=formula), self.definitions)

    def _add(self, definition: Definition, known: dict[str, Definition]) -> None:
        earlier = known.setdefault(definition.name.casefold(), definition)
        if earlier is not definition:
            raise Error(f"{definition.name} is already defined at {earlier.place}", definition.place)


@lru_cache(maxsize=16)
def library(source: Source | None) -> Mapping[str, Definition]:
    """The definitions that come with a robot. They travel with its description, so they load no files."""
    return {} if source is None else Loader(reader({}), in_library=True).load(source).definitions


@cache
def standard() -> Mapping[str, Definition]:
    """The definitions that every program sees."""
    text = files("acl.programs").joinpath("standard/forms.acl").read_text(encoding="utf-8")
    return library(Source("<standard>", text))


def named_in_comment(source: Source, comment: str, name: str) -> Place | None:
    """The value in a comment line such as `; robot: sim:pioneer`."""
    match = re.search(rf"^ *{comment}+ *{name}: *([^\s\0](?:[^\n\0]*[^\s\0])?) *$", source.text, re.MULTILINE)
    return match and Place(source, *match.span(1))


def _with_help(nodes: Sequence[Node]) -> Iterator[tuple[Code, str]]:
    above: list[str] = []
    for node in nodes:
        if isinstance(node, Comment) and not node.trailing:
            above.append(node.text.lstrip("; "))
            continue
        if isinstance(node, Code):
            yield node, " ".join(above)
        above = []


def _advice(head: str | None) -> str:
    if head in FORMS:
        return "; put it inside (define-control-program NAME ...)"
    return suggestion(head or "", DEFINING_FORMS)


def _test(node: List, about: str) -> Definition:
    match node.code:
        case (_, Symbol() as name, *clauses):
            return Definition(name.name, "test", name.place, body=tuple(clauses), help=about)
    raise Error(f"expected {FORMS['define-test'].signature}", node.place)


def _definition(node: Code, about: str, in_library: bool) -> Definition:
    head = node.head if isinstance(node, List) else None
    if not isinstance(node, List) or head not in DEFINING_FORMS:
        raise Error(f"expected a definition or a load at the top level of a file{_advice(head)}", node.place)
    match node.code:
        case (_, Symbol() as name, *body):
            written: Sequence[Code] | None = None
        case (_, List(code=(Symbol() as name, *written)), *body):
            pass
        case _:
            raise Error(f"expected {FORMS[head].signature}", node.place)
    kind: Kind = "program" if head == "define-control-program" else "macro"
    if head == "define":
        kind = "constant" if written is None else "function"
    elif head == "define-variable":
        kind = "variable"
    if (kind != "program" and len(body) != 1) or (kind == "variable" and written is not None):
        raise Error(f"expected {FORMS[head].signature}", node.place)
    if name.key in RESERVED_VALUES or name.key in RESERVED_FORMS:
        raise Error(f"{name.name} is part of the language; choose another name", name.place)
    parameters = _parameters(written or (), kind)
    return Definition(name.name, kind, name.place, parameters, tuple(body), about, in_library)


def _parameters(nodes: Sequence[Code], kind: Kind) -> tuple[Parameter, ...]:
    found: dict[str, Parameter] = {}
    is_rest = False
    for index, node in enumerate(nodes):
        default: Code | None = None
        match node:
            case Symbol(key="&rest"):
                if kind != "macro" or index != len(nodes) - 2:
                    raise Error("&rest comes just before the last parameter of a macro", node.place)
                is_rest = True
                continue
            case Symbol() as name:
                pass
            case List(code=(Symbol() as name, default)) if not is_rest:
                pass
            case _:
                raise Error("expected a parameter: NAME or (NAME DEFAULT)", node.place)
        if name.key in found:
            raise Error(f"there is already a parameter called {name.name}", name.place)
        if name.key in RESERVED_VALUES:
            raise Error(f"{name.name} is part of the language; choose another name", name.place)
        found[name.key] = Parameter(name.name, default, name.place, is_rest)
    return tuple(found.values())
