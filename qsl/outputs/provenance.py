"""How an earlier output is known: by a record of its kind and checksum, which leaves its bytes alone.

The record is an extended attribute or, where the file system has none, a hidden file beside the output.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

_ATTRIBUTE = "user.acl-qsl.output"


def record(kind: str, path: Path) -> bytes:
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{_label(kind)} {checksum}\n".encode()


def is_of_kind(stored: bytes, kind: str) -> bool:
    return stored.startswith(_label(kind).encode())


def _label(kind: str) -> str:
    return hashlib.sha256(kind.encode(errors="backslashreplace")).hexdigest()[:16]


def attach(path: Path, stored: bytes) -> bool:
    """Whether the file could take the record."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, stored)
            return True
    return False


def beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.acl-qsl")


def stored_record(path: Path) -> bytes:
    """Empty for a file that has none."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, _ATTRIBUTE)
    return beside(path).read_bytes() if beside(path).is_file() else b""
