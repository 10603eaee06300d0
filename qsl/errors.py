"""One kind of diagnostic for both languages and for data files."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

_EXCERPT_WIDTH = 100


@dataclass(frozen=True, eq=False)
class Source:
    """The text of a file, or of a string that stands in for one."""

    name: str
    text: str = field(repr=False)
    _edits: ClassVar[list[Callable[[Source], Source]]] = []

    @staticmethod
    @contextmanager
    def editing(edit: Callable[[Source], Source]) -> Iterator[None]:
        """Meanwhile, every file that this process reads goes through `edit`. It is for a command line."""
        Source._edits.append(edit)
        try:
            yield
        finally:
            Source._edits.pop()

    @staticmethod
    def read(path: str | Path, place: Place | None = None) -> Source:
        """Read a source file; `place` is where it was asked for."""
        try:
            if Path(path).is_char_device():  # opening a serial port can restart its board
                raise Error(f"cannot read {path}: it is a device, not a file", place)
            source = Source(str(path), Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}", place) from None
        except UnicodeDecodeError:
            raise Error(f"cannot read {path}: it is not UTF-8 text", place) from None
        return Source._edits[-1](source) if Source._edits else source


@dataclass(frozen=True, slots=True)
class Place:
    """The characters of a source from `start` up to `end`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def excerpt(self) -> str:
        """The line, cut to a readable width, over carets that mark this place."""
        offset = self.column - 1
        line = self.source.text[self.start - offset :].partition("\n")[0].replace("\t", " ")
        skipped = 0 if offset < _EXCERPT_WIDTH else offset - _EXCERPT_WIDTH // 2
        shown = line[skipped : skipped + _EXCERPT_WIDTH].rstrip()
        indent = offset - skipped
        carets = "^" * max(1, min(self.end - self.start, len(shown) - indent))
        return f"  {shown}\n  {' ' * indent}{carets}"

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    place: Place | None = None

    def __str__(self) -> str:
        if self.place is None:
            return self.message
        return f"{self.place}: {self.message}\n{self.place.excerpt()}"


class Error(Exception):
    """A user's mistake, or several found together."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.diagnostics: tuple[Diagnostic, ...] = (Diagnostic(message, place),)

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> Error:
        found = tuple(diagnostics)
        error = cls(found[0].message, found[0].place)
        error.diagnostics = found
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message, "; did you mean x?", or nothing if no known name is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[near[0]]}?" if near else ""
