"""Where work that is done once for a machine, such as compiling, is kept."""

import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path

_SEAL = struct.Struct("<II")


def cache_folders(source: Path) -> list[Path]:
    """For what a source file makes: beside its bytecode or else in the user's cache, as numba chooses."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "qsl")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - never raises
    return [source.parent / "__pycache__", Path(home, "qsl")]


def read_cache(name: str, source: Path, version: int) -> bytes | None:
    """What `write_cache` kept, unless it is damaged or of another version, which is a 32-bit checksum."""
    for folder in cache_folders(source):
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            seal, content = stored[: _SEAL.size], stored[_SEAL.size :]
            if seal == _SEAL.pack(version, zlib.crc32(content)):
                return content
    return None


def write_cache(name: str, source: Path, version: int, content: bytes) -> None:
    """Does nothing if no folder can be written to."""
    for folder in cache_folders(source):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(_SEAL.pack(version, zlib.crc32(content)) + content)
            return
