"""Feather files, and Arrow's streams."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from qsl.errors import Error
from qsl.traces.formats.frames import Parquet


class Feather(Parquet):
    def __init__(self, path: Path, name: str, time: str | None, rate: float | None) -> None:
        self._file = path
        with path.open("rb") as file:
            self._magic = file.read(4)
        super().__init__(path, name, time, rate)

    def _open(self, columns: list[str] | None) -> Any:
        try:
            with pa.OSFile(os.fsencode(self._file)) as source:
                if self._magic == b"FEA1":
                    from pyarrow.feather import read_table

                    table = read_table(source, columns)
                    return table.schema if columns is None else table
                opener = pa.ipc.open_stream if self._magic == b"\xff" * 4 else pa.ipc.open_file
                schema = opener(source).schema
                if columns is None:
                    return schema
                source.seek(0)
                wanted = pa.ipc.IpcReadOptions(included_fields=list(map(schema.names.index, columns)))
                return opener(source, options=wanted).read_all()
        except (pa.ArrowException, OSError) as error:
            raise Error(f"cannot read {self.name} as Feather: {error}") from None
