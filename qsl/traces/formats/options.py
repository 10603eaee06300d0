"""What a user may say about how a log is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from qsl.errors import Error

CLOCKS = ("log", "header", "sim")


@dataclass(frozen=True)
class ReadOptions:
    """`time` and `rate` are for tables, `encoding` and `columns` for text, and `clock` for bags."""

    time: str | None = None
    rate: float | None = None
    clock: str = "log"
    encoding: str | None = None  # None is UTF-8
    columns: tuple[str, ...] | None = None  # the names for a table that has no header
    objects: str | None = None  # the identity, in a table with a row for each object and time

    def __post_init__(self) -> None:
        if self.clock not in CLOCKS:
            raise Error(f"the clock is {', '.join(CLOCKS[:-1])} or {CLOCKS[-1]}, not {self.clock}")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise Error(f"there is no encoding {self.encoding}; try cp1252, utf-16 or shift_jis") from None


def column_names(columns: str | Sequence[str] | None) -> tuple[str, ...] | None:
    """From a list of names, or one string of them between commas or else spaces."""
    if isinstance(columns, str):
        columns = columns.split(",") if "," in columns else columns.split()
    return None if columns is None else tuple(name.strip() for name in columns)
