"""A client, as the server sees it."""

from __future__ import annotations

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qsl.errors import Error
from runtime.daemon import protocol
from runtime.daemon.protocol import LONGEST_REQUEST, REQUESTS_A_SECOND, Message, encode
from runtime.process.link import Stream

_CREDENTIALS = struct.Struct("3i")  # process, user and group


class Peer(Stream):
    def __init__(self, connection: socket.socket, silence: float) -> None:
        super().__init__(connection)
        self.watching = False
        self.wants_forms = False
        self.heard = time.monotonic()
        self.deadline = self.heard + silence  # for its next sign of life
        self._silence = silence
        self._allowance = float(protocol.FIRST_BURST)
        self._process: int | None = None

    def lines(self) -> Iterator[bytes]:
        """The requests that have arrived. Raises Error if they are too long or come too fast."""
        searched = len(self.inbox)
        self.fill()
        now = time.monotonic()
        earned = self._allowance + (now - self.heard) * REQUESTS_A_SECOND
        self._allowance = min(protocol.LONGEST_BURST, earned) - self.inbox.count(b"\n", searched)
        self.heard, self.deadline = now, now + self._silence
        if self._allowance < 0:
            raise Error(f"too many requests: the limit is {REQUESTS_A_SECOND} a second")
        while 0 <= (end := self.inbox.find(b"\n", searched)) <= LONGEST_REQUEST:
            line, searched = bytes(self.inbox[:end]), 0
            del self.inbox[: end + 1]
            yield line
        if len(self.inbox) > LONGEST_REQUEST:
            raise Error(f"the request is too long: the limit is {LONGEST_REQUEST} bytes")

    def say(self, message: Message) -> None:
        self.write(encode(message))

    def identify(self, process: int | None) -> None:
        """Note the client's process, if it is the one at the other end and not behind a relay such as SSH."""
        if hasattr(socket, "SO_PEERCRED"):
            credentials = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            self._process = process if process == _CREDENTIALS.unpack(credentials)[0] else None

    def excuse_if_busy(self, now: float) -> None:
        """A long call that keeps Python's lock, or a loaded machine, silences a client that is well."""
        if self.deadline <= now < self.heard + protocol.LONGEST_BUSY and self._is_busy():
            self.deadline = now + protocol.HEARTBEAT

    def _is_busy(self) -> bool:
        """Whether one of its threads is running, or waiting for a core or the disk."""
        with suppress(OSError):
            for thread in Path(f"/proc/{self._process}/task").iterdir() if self._process else ():
                if (thread / "stat").read_bytes().rpartition(b")")[2].split()[0] in (b"R", b"D"):
                    return True
        return False
