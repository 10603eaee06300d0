"""One process has a robot at a time, and another is ready to stop it if that one is killed."""

import hashlib
import socket
import subprocess
import sys
from collections.abc import Sequence

from runtime.drivers.driver import DriverError
from runtime.process.link import keep_from_children

IN_USE = "another program is using it, perhaps an `acl serve`"


def claim(name: str) -> socket.socket:
    """A lock for what is not a file, held until it is closed or this process dies. Only Linux has one."""
    lock = socket.socket(socket.AF_UNIX)
    keep_from_children(lock)
    try:
        if sys.platform == "linux":
            lock.bind(b"\0acl-" + hashlib.sha256(name.encode()).hexdigest().encode())
    except OSError:
        lock.close()
        raise DriverError(f"cannot open {name}: {IN_USE}") from None
    return lock


class Watchdog:
    """Runs `command` if this process dies first, which closes the pipe that the watchdog waits on."""

    def __init__(self, command: Sequence[str], output: int = subprocess.DEVNULL) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", 'read _; "$@"', "acl-watchdog", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # a signal to our whole group must not reach it
        )
        assert self._process.stdin is not None
        keep_from_children(self._process.stdin)

    def close(self) -> None:
        with self._process:
            self._process.kill()
