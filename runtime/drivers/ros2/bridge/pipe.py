"""Lines of JSON to and from another process. Sending never waits."""

import json
import os
import queue
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

LEASE = 0.4  # seconds for which an order holds
HEARTBEAT = 0.05


class Pipe:
    def __init__(self, source: int, sink: int) -> None:
        self.ended = False
        self._source, self._sink = source, sink
        self._unread = self._unsent = b""
        self._arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        os.set_blocking(sink, False)

    def send(self, message: object) -> None:
        self._unsent += json.dumps(message).encode() + b"\n"
        self.flush()

    def flush(self, patience: float = 0.0) -> bool:
        """Whether everything has gone."""
        while self._unsent and select.select([], [self._sink], [], patience)[1]:
            try:
                self._unsent = self._unsent[os.write(self._sink, self._unsent) :]
            except BlockingIOError:
                break
            except OSError:
                self._unsent = b""  # reading will find that the other end has gone
        return not self._unsent

    def next(self) -> Any:
        """Wait for a message. None is the end."""
        while b"\n" not in self._unread:
            select.select([self._source], [], [])
            try:
                data = os.read(self._source, 1 << 16)
            except BlockingIOError:
                continue
            except OSError:
                return None
            if not data:
                return None
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def listen(self, wake: Callable[[], object]) -> None:
        """Read in a thread from now on, since ROS's executor cannot wait on a file."""

        def read() -> None:
            try:
                while (message := self.next()) is not None:
                    self._arrived.put(message)
                    wake()
            finally:
                self._arrived.put(None)
                wake()

        self._reader = threading.Thread(target=read, daemon=True)
        self._reader.start()

    def has_ended_within(self, seconds: float) -> bool:
        self._reader.join(seconds)
        return not self._reader.is_alive()

    def arrived(self) -> Iterator[Any]:
        with suppress(queue.Empty):
            while (message := self._arrived.get_nowait()) is not None:
                yield message
            self.ended = True
