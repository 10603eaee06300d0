"""Feather files, and Arrow's streams."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from qsl.traces.formats.frames import TypedTable, opened


class Feather(TypedTable):
    def __init__(self, path: Path, name: str, time: str | None, rate: float | None) -> None:
        self._path = path
        with opened(path, name, "Feather") as source:
            self._magic = source.read_at(4, 0)
            self._schema = self._reader(source).schema
        super().__init__(name, self._schema, time, rate)

    def _reader(self, source: Any, options: Any = None) -> Any:
        source.seek(0)
        if self._magic == b"FEA1":  # version 1, which is read whole
            from pyarrow.feather import read_table

            return read_table(source).to_reader()
        opener = pa.ipc.open_stream if self._magic == b"\xff" * 4 else pa.ipc.open_file
        return opener(source, options=options)

    def _columns(self, names: list[str]) -> Any:
        wanted = pa.ipc.IpcReadOptions(included_fields=list(map(self._schema.names.index, names)))
        with opened(self._path, self.name, "Feather") as source:
            return self._reader(source, wanted).read_all()
