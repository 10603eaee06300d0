"""A pyserial port that never makes a tick wait, and never keeps old commands to send later."""

import errno
import fcntl
import io
import select
import socket
import struct
import termios
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import serial

from runtime.drivers.custody import IN_USE, claim
from runtime.drivers.driver import DriverError
from runtime.drivers.live import LONGEST_GAP, FaultTimer, polling
from runtime.drivers.watchdog import Watchdog, deliver_when_reachable
from runtime.process.link import keep_from_children

_MOST_READ = 1 << 14  # bytes a tick
_LONGEST_QUEUED = 0.3  # seconds
_HANDOVER = 0.5  # the watchdog of a process that was just killed still has the port
_HINTS: dict[object, str] = {
    errno.EWOULDBLOCK: IN_USE,
    errno.ENOENT: "there is no such port; is it plugged in?",
    errno.ENOTTY: "it is not a serial port",
    errno.EACCES: "permission denied; on most systems its users belong to the group dialout",
}


class Wire:
    def __init__(self, url: str, baud: int) -> None:
        self.url = url
        with ExitStack() as held:
            if "://" in url:  # pyserial locks only devices
                held.enter_context(claim(url.partition("?")[0]))
            self._port = _open(url, baud)
            self._held = held.pop_all()
        # pyserial has no public way to ask how much of what was written to a socket is still here.
        self._socket: socket.socket | None = getattr(self._port, "_socket", None)
        self._descriptor = self._socket.fileno() if self._socket else None
        # The kinds of port that have no descriptor of their own cannot be made to write without waiting.
        with self._connected(), suppress(io.UnsupportedOperation):
            self._descriptor = self._port.fileno()
            self._port.write_timeout = 0
        if self._socket:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._connected():
                self._server: tuple[str, int] = self._socket.getpeername()[:2]
        self._recent: deque[tuple[float, int]] = deque()  # when each write was made, and its size
        self._refusing = FaultTimer(_LONGEST_QUEUED)
        self._watchdog: Watchdog | None = None
        self._rest, self._has_discarded = b"", False

    def send_if_killed(self, data: bytes) -> None:
        """Also if `feed_watchdog` is not called for too long, and when a failed network comes back."""
        self._rest = data
        if self._descriptor is not None:
            self._watchdog = Watchdog(self._descriptor, data, LONGEST_GAP)
            self._held.callback(self._watchdog.close)
            keep_from_children(self._watchdog.pipe)

    def feed_watchdog(self) -> None:
        if self._watchdog and not self._watchdog.feed():
            raise DriverError(f"the watchdog process for {self.url} has died or been stopped")

    def set_baud(self, baud: int) -> None:
        with self._connected():
            if baud != self._port.baudrate:
                self._port.baudrate = baud

    def receive(self) -> bytes:
        data = b""
        with self._connected():
            while len(data) < _MOST_READ and (more := self._port.read(_MOST_READ)):
                data += more
        return data

    def send(self, data: bytes) -> None:
        """Write now or never. When the line stops taking bytes, what waits is discarded and this raises."""
        with self._connected():
            now = time.monotonic()
            while self._recent and now - self._recent[0][0] > _LONGEST_QUEUED:
                self._recent.popleft()
            is_stuck = self._queued() > sum(size for _, size in self._recent)
            if not is_stuck:
                # With no room, pyserial would spin until there is some.
                has_room = self._descriptor is None or select.select([], [self._descriptor], [], 0)[1]
                written = (self._port.write(data) or 0) if has_room else 0
                self._recent.append((now, written))
                is_stuck = self._refusing.expired(written < len(data))
        if is_stuck:
            self._discard()
            raise DriverError(f"{self.url} has stopped taking commands")

    def close(self) -> None:
        """What has not left soon is discarded, because the system would go on sending it after this."""
        with suppress(OSError):
            if all(self._queued() for _ in polling(_LONGEST_QUEUED)):
                self._discard()
        self._held.close()
        with suppress(OSError):
            self._port.close()
        if self._socket and self._has_discarded and self._rest:  # the order to rest was discarded too
            deliver_when_reachable(*self._server, self._rest)

    def _queued(self) -> int:
        if self._descriptor is None:
            return 0
        try:
            count: int = struct.unpack("i", fcntl.ioctl(self._descriptor, termios.TIOCOUTQ, bytes(4)))[0]
        except OSError:  # only Linux answers for sockets
            return 0
        return count

    def _discard(self) -> None:
        self._has_discarded = True
        with suppress(OSError, termios.error):
            if self._socket:
                # Closing then resets the connection instead of delivering the rest.
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            elif self._descriptor is not None:
                termios.tcflush(self._descriptor, termios.TCOFLUSH)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error):
            raise DriverError(f"lost {self.url}: it was unplugged, or its other end was closed") from None


def _open(url: str, baud: int) -> serial.Serial:
    for _ in polling(_HANDOVER, every=0.05):
        try:
            return serial.serial_for_url(url, baud, timeout=0, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            # pyserial wraps the system's error, whose first argument is its number.
            number = next(iter((error.__context__ or error).args), None)
            problem = _HINTS.get(number, error)
        if problem != IN_USE:
            break
    raise DriverError(f"cannot open {url}: {problem}")
