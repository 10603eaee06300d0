"""The daemon's Python client."""

from __future__ import annotations

import itertools
import json
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from qsl.errors import Diagnostic, Error
from runtime.control.goals import STOPPING
from runtime.control.jobs import Script
from runtime.control.report import Report
from runtime.daemon import protocol
from runtime.daemon.protocol import Message, encode
from runtime.process.endpoint import connect, default_socket
from runtime.recording import Header, Tick

_TIMEOUT = 15.0  # seconds, for the requests that take the daemon no time
_SPACING = 1.25 / protocol.REQUESTS_A_SECOND


class Client:
    """A connection to `acl serve`. A refusal, or the loss of the daemon, raises Error.

    The first client to load, start, pause or cancel controls the robot until it disconnects.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path) if path else default_socket()
        self.running: str | None = None  # the name of the program
        self.report: Report | None = None  # of the last program that ended while connected
        self.latest: Tick | None = None  # kept up to date after `follow`
        self.lost: str | None = None  # why the connection has ended
        self._socket = connect(self.path)
        self._sinks: list[Callable[[Tick], object]] = []
        self._ids = itertools.count()
        self._replies: dict[int, Message] = {}
        self._changed = threading.Condition()
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._next_request = 0.0
        self._attending = False
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._send, self._receive)]
        for thread in self._threads:
            thread.start()
        try:
            self._hello = self._request("hello", process=os.getpid())
        except BaseException:
            self.close()
            raise

    @cached_property
    def header(self) -> Header:
        """The robot's description and period, as in a recording."""
        return Header.from_json(self._hello["header"], self.path)

    @property
    def paced(self) -> bool:
        """Whether the robot runs in real time."""
        return bool(self._hello["paced"])

    def loaded(self) -> Script:
        """The definitions that the daemon had when this client connected, or that it has loaded since."""
        return Script.rebuild(self._hello["sources"], self.header.robot)

    def load(self, source: str | Path | Script) -> list[str]:
        """Replace the daemon's definitions with a file's, if they pass the checks. Returns the programs."""
        steps = list((source if isinstance(source, Script) else Script.load(source)).steps)
        programs: list[str] = self._request("load", None, sources=steps)["programs"]
        self._hello["sources"] = steps
        return programs

    def start(
        self,
        program: str | None = None,
        arguments: Mapping[str, float | str | bool] | None = None,
        *,
        form: str | None = None,
        script: Script | None = None,
        detached: bool = False,
        paused: bool = False,
        cleanup_limit: float | None = None,
    ) -> str:
        """Start a program or a form, from the loaded definitions or else from `script`. Returns its name.

        Unless it is `detached`, it is aborted when this client disconnects or goes silent.
        """
        self._attending = True
        options = {"detached": detached, "paused": paused, "cleanup_limit": cleanup_limit}
        what = {"program": program, "arguments": dict(arguments or {}), "form": form}
        return str(
            self._request("start", None, sources=script and script.steps, **what, **options)["program"]
        )

    def wait(self, timeout: float | None = None) -> Report | None:
        """How the last program ended. None if it is still running after `timeout`, or none has run."""
        with self._changed:
            self._changed.wait_for(lambda: self.running is None or self.lost, timeout)
            if self.running is None:
                return self.report
            if self.lost:
                raise Error(self.lost)
            return None

    def pause(self) -> None:
        self._request("pause")

    def resume(self) -> None:
        self._request("resume")

    def step(self, ticks: int = 1) -> None:
        """Let the program make this many ticks, and leave it paused. With no program, let them pass."""
        self._request("step", None, ticks=ticks)

    def cancel(self, reason: str = "cancelled by a client") -> None:
        """End the program after its cleanups."""
        self._request("cancel", reason=reason)

    def stop(self, reason: str = "stopped by a client") -> str | None:
        """Abort the program, and return its name once the robot has been told to rest. Any client may."""
        program: str | None = self._request("stop", reason=reason)["program"]
        return program

    def intervene(self, request: str, reason: str | None = None) -> Message:
        """Ask to "pause", "resume" or "cancel" without taking control. Gives `program` and `paused`."""
        return self._request(request, guest=True, reason=reason)

    def set_breakpoints(self, breakpoints: Sequence[str], script: Script | None = None) -> None:
        """In place of any others, until this client disconnects. Names are `script`'s, or the loaded ones."""
        self._request("break", None, breakpoints=list(breakpoints), sources=script and script.steps)

    def interrupt(self, request: str, reason: str) -> None:
        """Ask to "cancel" or "abort" without waiting for the answer. A signal handler may call this."""
        self._outgoing.put(encode({"request": "cancel" if request == "cancel" else "stop", "reason": reason}))

    def reset(self) -> None:
        """Put a simulated robot back where it began."""
        self._request("reset")

    def status(self) -> Message:
        return self._request("status")

    def unstopped_goals(self) -> list[str]:
        """Give the robot a moment to answer the goals that were cancelled. Names the skills that go on."""
        deadline = time.monotonic() + STOPPING
        with suppress(Error):  # a daemon that is ending tells of them itself
            while self.paced and self.header.robot.skills:
                skills = [goal["action"] for goal in self.status()["goals"] if goal["cancelling"]]
                if not skills or time.monotonic() > deadline:
                    return skills
        return []

    def follow(self, *sinks: Callable[[Tick], object]) -> None:
        """Have each sink called with the latest tick and every later one, from another thread."""
        self._sinks += sinks
        self._request("watch")

    def watch(self) -> Iterator[Tick]:
        """Every tick from now on. A watcher that falls far behind is disconnected, which raises Error."""
        return (protocol.tick_from_json(each["tick"]) for each in self.watch_messages() if "tick" in each)

    def watch_messages(self, forms: bool | None = None) -> Iterator[Message]:
        """All that the daemon tells a watcher."""
        with connect(self.path) as connection, connection.makefile("rb") as lines:
            connection.sendall(encode({"request": "watch", "forms": forms}))
            farewell = "the daemon has gone, or this watcher fell too far behind"
            for message in _messages(lines):
                farewell = message.get("closed", farewell)
                yield message
            raise Error(farewell)

    def close(self) -> None:
        self._outgoing.put(None)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _request(self, kind: str, timeout: float | None = _TIMEOUT, **fields: Any) -> Message:
        ticket = next(self._ids)
        line = encode({"request": kind, "id": ticket, **fields})
        if len(line) > protocol.LONGEST_REQUEST:
            raise Error(f"the program is too long to send: the limit is {protocol.LONGEST_REQUEST} bytes")
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + _SPACING
        self._outgoing.put(line)
        with self._changed:
            self._changed.wait_for(lambda: ticket in self._replies or self.lost, timeout)
            if ticket not in self._replies:
                raise Error(self.lost or f"the daemon on {self.path} has not answered for {timeout:g} s")
            reply = self._replies.pop(ticket)
        if "errors" in reply:
            raise Error.of(map(Diagnostic, reply["errors"]))
        return reply

    def _send(self) -> None:
        while True:
            try:
                line = self._outgoing.get(timeout=protocol.HEARTBEAT)
            except queue.Empty:
                line = encode({"request": "alive"}) if self._attending else b""
            if line is None:
                return
            with suppress(OSError):  # the receiving thread finds out why
                self._socket.sendall(line)

    def _receive(self) -> None:
        farewell = f"the connection to the daemon on {self.path} has ended"
        try:
            with suppress(OSError), self._socket.makefile("rb") as lines:
                for message in _messages(lines):
                    farewell = message.get("closed", farewell)
                    self._take(message)
        finally:
            # If a sink has raised, this is what makes the daemon stop the robot.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            with self._changed:
                self.lost = farewell
                self._changed.notify_all()

    def _take(self, message: Message) -> None:
        if stored := message.get("tick") or message.get("latest"):
            self.latest = protocol.tick_from_json(stored if "tick" in message else stored | {"events": []})
            for sink in self._sinks:
                sink(self.latest)
        if "tick" in message:
            return
        with self._changed:
            if "started" in message or "running" in message:
                self.running = message.get("started") or message.get("running")
            if "ended" in message:
                self.running, self.report = None, Report(**message["ended"])
            if (ticket := message.pop("reply", None)) is not None:
                self._replies[ticket] = message
            self._changed.notify_all()


def _messages(lines: Iterator[bytes]) -> Iterator[Message]:
    with suppress(OSError):
        yield from (json.loads(line) for line in lines if line.endswith(b"\n"))
