"""Child processes, and the connections to them that never make a sender wait."""

from __future__ import annotations

import pickle
import select
import signal
import socket
import struct
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
BACKGROUND_NICENESS = 5  # for processes that should give way to the one that ticks

_LENGTH = struct.Struct("<Q")
_READ_SIZE = 1 << 16


class Closable(Protocol):
    def close(self) -> None: ...


_private: weakref.WeakSet[Closable] = weakref.WeakSet()


def keep_from_children(resource: Closable) -> None:
    """Have children close their copy, so that the resource is released when this process dies."""
    _private.add(resource)


class Stream:
    """A socket that queues what it cannot send yet."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        keep_from_children(connection)
        self.socket = connection
        self.ended = False  # the other end has gone, and all that it sent has been read
        self.inbox = bytearray()
        self.outbox = bytearray()

    def fileno(self) -> int:
        return self.socket.fileno()

    def write(self, data: bytes) -> None:
        self.outbox += data
        self.flush()

    def flush(self) -> None:
        try:
            if self.outbox:
                del self.outbox[: self.socket.send(self.outbox)]
        except BlockingIOError:
            pass
        except OSError:
            self.outbox.clear()  # reading will find that the other end has gone

    def fill(self) -> None:
        """Move a bounded amount of what has arrived to the inbox."""
        try:
            data = self.socket.recv(_READ_SIZE)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.inbox += data
        self.ended = not data

    def wait(self, timeout: float | None = None) -> None:
        """Sleep until there is something to read, or room for what is queued."""
        select.select([self], [self] if self.outbox else [], [], timeout)
        self.flush()

    def drain(self, timeout: float | None = None) -> bool:
        """Send all that is queued; False if the other end takes nothing for `timeout` seconds."""
        while self.outbox:
            if not select.select([], [self], [], timeout)[1]:
                return False
            self.flush()
        return True

    def close(self) -> None:
        self.socket.close()


class Link(Stream):
    """Objects to and from a process of our own."""

    def send(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self.write(_LENGTH.pack(len(data)) + data)

    def receive(self) -> list[Any]:
        self.fill()
        messages = []
        while len(self.inbox) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self.inbox)[0]
            if len(self.inbox) < end:
                break
            messages.append(pickle.loads(self.inbox[_LENGTH.size : end]))
            del self.inbox[:end]
        return messages


class Child(Link):
    """A forked process that runs `main(link)`. It should return when the link ends.

    It ignores the signals that a terminal or a service manager sends to every process of a group, so
    that its parent decides the order in which things end.
    """

    def __init__(self, main: Callable[[Link], object]) -> None:
        import multiprocessing  # not before, because `acl stop` imports this module

        ours, theirs = socket.socketpair()
        super().__init__(ours)
        self.process = multiprocessing.get_context("fork").Process(target=_enter, args=(main, theirs))
        self.process.start()
        theirs.close()

    def finish(self, timeout: float) -> list[Any]:
        """End the link and return the child's last messages. Kill it if it stalls for `timeout` seconds."""
        messages = []
        if self.drain(timeout):
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
            while not self.ended and select.select([self], [], [], timeout)[0]:
                messages += self.receive()
        self.process.join(timeout if self.ended else 0)
        self.process.kill()
        self.process.join(timeout)
        self.close()
        return messages


def _enter(main: Callable[[Link], object], connection: socket.socket) -> None:
    signal.set_wakeup_fd(-1)
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    for resource in list(_private):
        resource.close()
    main(Link(connection))
