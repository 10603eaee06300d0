"""A process that tells a robot to rest when the driver's dies or freezes.

This file is also that process's program, so it imports nothing but the standard library.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress


class Watchdog:
    """Writes `data` to `line` when this process ends without `close`, or does not `feed` for `seconds`."""

    def __init__(self, line: int, data: bytes, seconds: float) -> None:
        # It inherits the mask, so from its first instant it outlasts the SIGTERM that systemd sends to all.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, "acl-watchdog", data.hex(), str(seconds)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=line,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # nor may a kill -9 of our whole group reach it
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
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


if __name__ == "__main__":
    _keep_watch(bytes.fromhex(sys.argv[2]), float(sys.argv[3]))
