"""A client, as the server sees it."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterator

from qsl.errors import Error
from runtime.daemon.protocol import LONGEST_BURST, LONGEST_REQUEST, REQUESTS_A_SECOND, Message, encode
from runtime.link import Stream


class Peer(Stream):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self.watching = False
        self.heard = time.monotonic()
        self._allowance = float(LONGEST_BURST)

    def lines(self) -> Iterator[bytes]:
        """The requests that have arrived. Raises Error if they are too long or come too fast."""
        searched = len(self.inbox)
        self.fill()
        now = time.monotonic()
        self._allowance = min(LONGEST_BURST, self._allowance + (now - self.heard) * REQUESTS_A_SECOND)
        self.heard = now
        while 0 <= (end := self.inbox.find(b"\n", searched)) <= LONGEST_REQUEST:
            self._allowance -= 1
            if self._allowance < 0:
                raise Error(f"too many requests: the limit is {REQUESTS_A_SECOND} a second")
            line, searched = bytes(self.inbox[:end]), 0
            del self.inbox[: end + 1]
            yield line
        if len(self.inbox) > LONGEST_REQUEST:
            raise Error(f"the request is too long: the limit is {LONGEST_REQUEST} bytes")

    def say(self, message: Message) -> None:
        self.write(encode(message))
