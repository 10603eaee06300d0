"""Files and folders that are drafted beside their place, and moved there once they are whole."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from qsl.errors import Error
from qsl.outputs import provenance


class Output:
    """A file to be written. Make it before the long work: that raises if writing would be refused.

    Without `overwrite` it replaces only an empty file, or an unchanged output of the same `kind`.
    `kind` is a noun for messages, such as "plan". `suffix` is the ending that the name must have.
    """

    def __init__(self, path: str | Path, kind: str, *, overwrite: bool = False, suffix: str = "") -> None:
        self.path = Path(path)
        self._kind = kind
        self._overwrite = overwrite
        if suffix and self.path.suffix.lower() != suffix:
            raise Error(f"cannot write to {path}: the name must end in {suffix}")
        with _writing(self.path):
            if not self._is_stream():
                self._require_replaceable()
                with _draft(self.path):
                    pass  # so its folder is there, and can be written to

    def write(self, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        with _writing(self.path):
            if self._is_stream():
                with _open_stream(self.path) as stream:
                    stream.write(data)
                return
            with _draft(self.path) as draft:
                _store(draft, data)
                self._require_replaceable()  # again, since the work may have taken hours
                record, target = provenance.record(self._kind, draft), self.path.resolve()
                if provenance.attach(draft, record):
                    _move(draft, target)
                else:
                    _store(provenance.beside(draft), record)
                    _move(draft, target)
                    _move(provenance.beside(draft), provenance.beside(target))

    def _is_stream(self) -> bool:
        """A pipe, a terminal or /dev/null holds nothing to lose, and must not be swapped for a file."""
        return _descriptor(self.path) is not None or self.path.is_char_device() or self.path.is_fifo()

    def _require_replaceable(self) -> None:
        path, kind = self.path, self._kind
        if not path.exists():
            return
        if not path.is_file():
            raise Error(f"cannot write to {path}: it is {'a folder' if path.is_dir() else 'not a file'}")
        _require_writable(path)
        if self._overwrite or not path.stat().st_size:
            return
        stored = provenance.stored_record(path.resolve())
        advice = "choose another name, or give --overwrite"
        if not provenance.is_of_kind(stored, kind):
            raise Error(f"{path} exists and is not an earlier {kind} that is known to be unedited; {advice}")
        if stored != provenance.record(kind, path):
            raise Error(f"{path} exists and has been changed since it was written; {advice}")


def replace_file(path: Path, content: str | bytes) -> None:
    """Write a file that is the caller's to replace, such as a program being formatted."""
    with _writing(path), _draft(path) as draft:
        _require_writable(path)
        _store(draft, content.encode() if isinstance(content, str) else content)
        _move(draft, path.resolve())


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Gives a folder to fill, which then becomes `path`. That must be absent or empty."""
    with _writing(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise Error(f"{path} is already there; name a new folder")
        # A folder that exists is kept, since it may be a mount point or somebody's working folder.
        exists = path.exists()
        with _draft(path / "draft" if exists else path) as draft:
            draft.mkdir()
            yield draft
            if exists:
                for entry in list(draft.iterdir()):
                    entry.rename(path / entry.name)
            else:
                draft.rename(path.resolve())


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    if str(path.parent) in ("/dev/fd", "/proc/self/fd") and path.name.isdecimal():
        return int(path.name)
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(path))


def _open_stream(path: Path) -> BinaryIO:
    """Opened again by name, a file behind a descriptor would have two positions that overlap."""
    descriptor = _descriptor(path)
    return path.open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")


def _require_writable(path: Path) -> None:
    """Moving a draft into place would replace a read-only file too."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot make the folder {path.parent}: {str(error.strerror).lower()}") from None
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".draft-") as folder:
        yield Path(folder, target.name)


def _store(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file)  # some file systems report a full disk only now


def _move(draft: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, as after `| head`
    except OSError as error:
        raise Error(f"cannot write to {path}: {error.strerror or error}") from None
