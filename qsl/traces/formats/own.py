"""Formats that users add, through entry points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from qsl.errors import Error
from qsl.traces.formats.merged import Merged, Part
from qsl.traces.formats.options import ReadOptions
from qsl.traces.trace import Log, Trace

GROUP = "qsl.formats"


@dataclass(frozen=True)
class LogFormat:
    """A format of your own, known by how its files start or, with no `magic`, by their endings.

    `read` takes a path. It gives a table: a `Trace`, a data frame, or a dictionary of columns that has the
    time among them. Or it gives a dictionary of tables, one for each topic.
    """

    read: Callable[[Path], Any]
    endings: tuple[str, ...] = ()
    magic: bytes = b""

    def open(self, path: Path, name: str, options: ReadOptions) -> Log:
        try:
            found = self.read(path)
            if not (isinstance(found, Mapping) and found and all(map(_is_table, found.values()))):
                return _table(found, name, options)
            topics = {topic: _table(table, f"{topic} of {name}", options) for topic, table in found.items()}
        except (Error, OSError):
            raise
        except Exception as error:
            raise Error(f"cannot read {name}: its format's reader raised {error!r}") from error
        return Merged(name, [Part(log, topic) for topic, log in topics.items()])


def _is_table(thing: Any) -> bool:
    return isinstance(thing, Mapping | Trace) or hasattr(thing, "columns")


def _table(table: Any, name: str, options: ReadOptions) -> Log:
    import pyarrow as pa

    from qsl.traces.formats.frames import Frame

    if isinstance(table, Trace):
        table.name = table.names.owner = name
        return table
    columns = pa.table(dict(table)) if isinstance(table, Mapping) else table
    frame = Frame(columns, options.time, options.rate, name)
    frame.from_file = True
    return frame


@cache
def installed() -> dict[str, LogFormat | Error]:
    """By name. One that cannot be loaded is its error, and does not hide the others."""
    from importlib.metadata import entry_points

    found: dict[str, LogFormat | Error] = {}
    for entry in entry_points(group=GROUP):
        try:
            loaded = entry.load()
            if not isinstance(loaded, LogFormat):
                raise TypeError("it is no qsl.LogFormat")
            found[entry.name] = loaded
        except Exception as error:
            found[entry.name] = Error(f"the format {entry.name} ({entry.value}) cannot be loaded: {error}")
    return found
