"""Processes that tell a robot to rest when the driver cannot: it has died or frozen, or lost its network.

This file is also their program, so it imports nothing but the standard library.
"""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

_PERSISTENCE, _RETRYING = 60.0, 0.5  # seconds


def _start(data: bytes, *arguments: object, output: int) -> subprocess.Popen[bytes]:
    # It inherits the mask, so from its first instant it outlasts the SIGTERM that systemd sends to all.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        return subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, "acl-watchdog", data.hex(), *map(str, arguments)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # nor may a kill -9 of our whole group reach it
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def deliver_when_reachable(host: str, port: int, data: bytes) -> None:
    """By a new connection, from a process that outlives this one."""
    _start(data, host, port, output=subprocess.DEVNULL)


class Watchdog:
    """Writes `data` to `line` when this process ends without `close`, or does not `feed` for `seconds`."""

    def __init__(self, line: int, data: bytes, seconds: float) -> None:
        self._process = _start(data, seconds, output=line)
        assert self._process.stdin is not None
        self.pipe = self._process.stdin
        os.set_blocking(self.pipe.fileno(), False)

    def feed(self) -> bool:
        """False if it has died or been stopped."""
        with suppress(BrokenPipeError):
            self.pipe.write(b".")
        if self._process.poll() is not None:
            return False
        return not os.waitpid(self._process.pid, os.WNOHANG | os.WUNTRACED)[0]

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _keep_watch(data: bytes, seconds: float) -> None:
    is_open = True
    while is_open:
        if not select.select([sys.stdin], [], [], seconds)[0]:
            with suppress(OSError):  # a line that is full now may have room later
                os.write(sys.stdout.fileno(), data)
        else:
            is_open = bool(os.read(sys.stdin.fileno(), 4096))
    os.write(sys.stdout.fileno(), data)


def _deliver(data: bytes, host: str, port: int) -> None:
    deadline = time.monotonic() + _PERSISTENCE
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host, port), _RETRYING) as connection:
            connection.sendall(data)
            if _stays_open(connection):  # a server that still has the old connection hangs up
                return
        time.sleep(_RETRYING)


def _stays_open(connection: socket.socket) -> bool:
    end = time.monotonic() + _RETRYING
    while (left := end - time.monotonic()) > 0:
        if select.select([connection], [], [], left)[0] and not connection.recv(4096):
            return False
    return True


if __name__ == "__main__":
    match sys.argv[2:]:
        case [digits, seconds]:
            _keep_watch(bytes.fromhex(digits), float(seconds))
        case [digits, host, port]:
            _deliver(bytes.fromhex(digits), host, int(port))
