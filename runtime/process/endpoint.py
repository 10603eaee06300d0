"""The daemon's Unix socket, which only its owner can open. It imports little, so `acl stop` is quick."""

from __future__ import annotations

import fcntl
import json
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qsl.errors import Error
from runtime.process.link import keep_from_children

_TIMEOUT = 10  # seconds
_BACKLOG = 32  # connections: so many at most are served before one that comes to stop the robot


def default_socket() -> Path:
    if chosen := os.environ.get("ACL_SOCKET"):
        return Path(chosen)
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    folder = Path(runtime, "acl") if runtime else Path(f"/tmp/acl-{os.getuid()}")
    with suppress(FileNotFoundError):
        status = folder.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise Error(f"{folder} is not yours alone, so it cannot hold the daemon's socket; set ACL_SOCKET")
    return folder / "daemon.sock"


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        # This waits for a place in a full backlog, where a socket with a Python timeout fails at once.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _TIMEOUT, 0))
        connection.connect(str(path))
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 0))
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            raise Error(f"no daemon is listening on {path}; start one with acl serve") from None
        raise Error(f"cannot connect to {path}: {error.strerror or error}") from None
    keep_from_children(connection)
    return connection


def stop(path: Path, reason: str) -> str | None:
    """Have the daemon abort its program, and return that one's name once the robot has been told to rest."""
    with connect(path) as connection, connection.makefile("rb") as lines, suppress(OSError):
        connection.settimeout(_TIMEOUT)
        connection.sendall(json.dumps({"request": "stop", "reason": reason}).encode() + b"\n")
        for message in map(json.loads, lines):
            if "reply" in message:
                program: str | None = message["program"]
                return program
    raise Error(f"the daemon on {path} has not confirmed the stop; use the emergency stop")


class Listener(socket.socket):
    def __init__(self, path: Path) -> None:
        super().__init__(socket.AF_UNIX)
        self.path = path

    def take_path(self) -> None:
        self.bind(str(self.path))
        self._file = self.path.stat()
        self.listen(_BACKLOG)

    @property
    def has_path(self) -> bool:
        """Whether a client that is given the path still comes here."""
        try:
            return os.path.samestat(self.path.stat(), self._file)
        except OSError:
            return False


@contextmanager
def listening(path: Path) -> Iterator[Listener]:
    with Listener(path) as listener:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _claim(listener, path)
        except OSError as error:
            raise Error(f"cannot listen on {path}: {error.strerror or error}") from None
        listener.setblocking(False)
        keep_from_children(listener)
        try:
            yield listener
        finally:
            if listener.has_path:
                path.unlink(missing_ok=True)


def _claim(listener: Listener, path: Path) -> None:
    """Take the path, from a daemon that has died if need be. The lock keeps two starting daemons apart."""
    folder = os.open(path.parent, os.O_RDONLY)
    mask = os.umask(0o177)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe, suppress(ConnectionRefusedError):
                probe.settimeout(_TIMEOUT)
                probe.connect(str(path))
                raise Error(f"another daemon is listening on {path}; end it, or choose another --socket")
            path.unlink()
        elif path.exists():
            raise Error(f"cannot listen on {path}: it exists and is not a socket")
        listener.take_path()
    finally:
        os.umask(mask)
        os.close(folder)
