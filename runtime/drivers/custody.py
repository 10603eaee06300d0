"""One process has a robot at a time."""

import hashlib
import socket
import sys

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
