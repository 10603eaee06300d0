"""The files that make up a bag."""

import re
import shutil
import tempfile
import weakref
from pathlib import Path

import zstandard

from qsl.errors import Error
from qsl.traces.formats.bags import layout
from qsl.traces.formats.bags.mcap import Mcap
from qsl.traces.formats.bags.ros1 import Ros1
from qsl.traces.formats.bags.sqlite import Sqlite
from qsl.traces.formats.bags.storage import ZSTD_MAGIC, Storage


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


class Files:
    def __init__(self, path: Path, name: str) -> None:
        self._scratch: Path | None = None
        self._unpacked = 0
        self.notes: list[str] = []
        parts = layout.bag_parts(path) if path.is_dir() else [path]
        self.storages = [self._open(part, str(part) if path.is_dir() else name) for part in parts]
        metadata = path / layout.METADATA
        if metadata.is_file():
            listed = re.findall(
                r"^\s*- (?:path: )?[\"']?(.*?)[\"']?$", metadata.read_text(errors="replace"), re.M
            )
            absent = {Path(part).name for part in listed if layout.is_bag_file(part)}
            absent -= {name for part in parts for name in (part.name, f"{part.name}.zstd", part.stem)}
            if absent:
                raise Error(f"{name} lacks {min(absent)}; check the files that are there by their own names")
        elif path.is_dir() and not self.notes:
            self.notes.append(f"{name} has no metadata.yaml, so the recording may be truncated")

    def _open(self, path: Path, name: str) -> Storage:
        whole = True
        if _starts_with(path, ZSTD_MAGIC):
            path, whole = self._unpack(path, name)
        storage: Storage
        if _starts_with(path, layout.ROS1):
            storage = Ros1(path, name)
        elif _starts_with(path, layout.MCAP):
            storage = Mcap(path, name)
        elif _starts_with(path, layout.SQLITE):
            storage = Sqlite(path, name, self._new_file)
        elif path.stat().st_size < len(layout.SQLITE):
            self.notes.append(f"{name} is truncated, with nothing intact")
            return Mcap(path, name)
        else:
            raise Error(f"{name} is not a bag: it does not start as ROS 1, MCAP or SQLite files do")
        if storage.truncated or not whole:
            self.notes.append(f"{name} is truncated; only its intact part was read")
        return storage

    def _unpack(self, path: Path, name: str) -> tuple[Path, bool]:
        unpacked, decompressor = self._new_file(), zstandard.ZstdDecompressor().decompressobj()
        try:
            with path.open("rb") as source, unpacked.open("wb") as target:
                while not decompressor.eof and (data := source.read(1 << 14)):
                    target.write(decompressor.decompress(data))
        except zstandard.ZstdError as error:
            raise Error(f"{name} is damaged: {error}") from None
        return unpacked, decompressor.eof

    def _new_file(self) -> Path:
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="qsl-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._unpacked += 1
        return self._scratch / str(self._unpacked)
