"""Opening one file of a bag, whichever format it has."""

import shutil
import tempfile
import weakref
from pathlib import Path

import zstandard

from qsl.errors import Error
from qsl.traces.formats.bags.mcap import Mcap
from qsl.traces.formats.bags.ros1 import Ros1
from qsl.traces.formats.bags.signatures import MCAP, ROS1, SQLITE
from qsl.traces.formats.bags.sqlite import Sqlite
from qsl.traces.formats.bags.storage import ZSTD_MAGIC, Storage
from qsl.traces.formats.rotation import truncation_note


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


class Opener:
    """Files that it had to unpack or repair last as long as it does."""

    def __init__(self) -> None:
        self._scratch: Path | None = None
        self._unpacked = 0
        self.notes: list[str] = []

    def open(self, path: Path, name: str) -> Storage:
        whole = True
        if _starts_with(path, ZSTD_MAGIC):
            path, whole = self._unpack(path, name)
        storage: Storage
        if _starts_with(path, ROS1):
            storage = Ros1(path, name)
        elif _starts_with(path, MCAP):
            storage = Mcap(path, name)
        elif _starts_with(path, SQLITE):
            storage = Sqlite(path, name, self._new_file)
        elif path.stat().st_size < len(SQLITE):
            self.notes.append(f"{name} is truncated, with nothing intact")
            return Mcap(path, name)
        else:
            raise Error(f"{name} is not a bag: it does not start as ROS 1, MCAP or SQLite files do")
        if storage.truncated or not whole:
            self.notes.append(truncation_note(name))
        return storage

    def _unpack(self, path: Path, name: str) -> tuple[Path, bool]:
        """The unpacked file, and whether the last of its frames was whole."""
        unpacked, frame = self._new_file(), zstandard.ZstdDecompressor().decompressobj()
        try:
            with path.open("rb") as source, unpacked.open("wb") as target:
                while data := frame.unused_data or source.read(1 << 14):
                    if frame.eof:
                        frame = zstandard.ZstdDecompressor().decompressobj()
                    target.write(frame.decompress(data))
        except zstandard.ZstdError as error:
            raise Error(f"{name} is damaged: {error}") from None
        return unpacked, frame.eof

    def _new_file(self) -> Path:
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="qsl-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._unpacked += 1
        return self._scratch / str(self._unpacked)
