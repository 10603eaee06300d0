"""Starts a bridge under ROS's Python, and talks to it. `bridge/__init__.py` has the protocol."""

import json
import math
import os
import select
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from runtime.drivers.driver import DriverError
from runtime.process.link import Stream

# Seconds to wait: for the bridge to start, for what it lacks, for what it can do without, and for its exit.
_STARTING, MATCHING, _AWAITING, _EXITING = 30.0, 10.0, 2.0, 2.0
_DRIFT = 1e-3  # how fast two computers' clocks may part
_MOST_UNSENT = 1 << 20


class Connection:
    """`python` is the command, or empty for the first python3 on the path that has rclpy."""

    def __init__(self, python: Sequence[str]) -> None:
        self._offset, self._received = math.inf, time.monotonic()
        self.heard = self._received  # when the bridge sent its latest report, by our clock
        problems = []
        for command in [list(python)] if python else _pythons():
            try:
                self._start(command)
                return
            except DriverError as error:
                problems.append(error.diagnostics[0].message)
        if python:
            raise DriverError(problems[0])
        advice = "source ROS's setup.bash, or set python in the robot's file"
        raise DriverError("\n  ".join([f"no python3 on the path has rclpy; {advice}", *problems]))

    def layouts(self, types: Sequence[str]) -> dict[str, dict[str, str]]:
        """Ask this once, before `set_up`."""
        self._send({"types": types})
        layouts: dict[str, dict[str, str]] = self._await("layouts")
        return layouts

    def set_up(
        self,
        name: str,
        namespace: str,
        sim_time: bool,
        parts: Mapping[str, Any],
        take: Callable[[Any], object],
    ) -> None:
        """Make the node, and wait until it lacks nothing. `take` is given each report meanwhile."""
        self._send({"name": name, "namespace": namespace, "sim_time": sim_time, "parts": parts})
        deadline, complete = time.monotonic() + _STARTING, math.inf
        lacking = ["the ROS bridge has not made its node"]
        awaited: list[str] = []
        while lacking or (awaited and time.monotonic() < complete + _AWAITING):
            if lacking and time.monotonic() > deadline:
                raise DriverError(f"after {MATCHING:g} s: {'. '.join(lacking)}")
            self.wait(0.1)
            for report in self.reports():
                take(report)
                deadline = min(deadline, time.monotonic() + MATCHING)
                lacking, awaited = report.get("lacking", lacking), report.get("awaited", awaited)
            complete = complete if lacking else min(complete, time.monotonic())
        self.order({"started": True})

    def order(self, shares: Mapping[str, Any]) -> None:
        if len(self._stream.outbox) > _MOST_UNSENT:
            raise DriverError("the ROS bridge has stopped taking commands")
        self._send({"sent": time.monotonic() - self._offset, **shares})

    def reports(self) -> list[dict[str, Any]]:
        """Those that have come. It does not wait."""
        reports = [each for each in self._messages() if "clock" in each]
        if reports:
            # The quickest report so far shows best how the two clocks differ.
            now, clock = time.monotonic(), reports[-1]["clock"]
            self._offset = min(self._offset + _DRIFT * (now - self._received), now - clock)
            self._received, self.heard = now, self.local(clock)
        return reports

    def local(self, moment: float) -> float:
        """A time of the bridge's, by our monotonic clock."""
        return moment + self._offset

    def wait(self, seconds: float) -> None:
        self._stream.wait(seconds)

    def close(self) -> None:
        """The bridge is never killed: one that is late is still trying to stop the robot."""
        with suppress(OSError):
            self._stream.flush()
            self._stream.socket.shutdown(socket.SHUT_WR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXITING)
        self._stream.close()
        self._errors.close()

    def _start(self, command: list[str]) -> None:
        self._name = shlex.join(command)
        ours, theirs = socket.socketpair()
        self._stream, self._errors = Stream(ours), tempfile.TemporaryFile()  # noqa: SIM115
        self._greeted = False
        try:
            with theirs:
                # The prompt runs a line from its input. Code in an argument would need quoting for ssh alone.
                self._process = subprocess.Popen(
                    [*command, "-i", "-q"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._errors,
                    start_new_session=True,  # a signal to our whole group must not reach it
                )
        except OSError as error:
            self._stream.close()
            self._errors.close()
            raise DriverError(f"cannot run {self._name}: {error.strerror}") from None
        try:
            self._stream.write(_program())
            self._greeted = self._await("hello")
        except BaseException:
            self._process.kill()
            self.close()
            raise

    def _send(self, message: object) -> None:
        self._stream.write(json.dumps(message).encode() + b"\n")

    def _await(self, key: str) -> Any:
        deadline = time.monotonic() + _STARTING
        while time.monotonic() < deadline:
            self.wait(0.1)
            for message in self._messages():
                if key in message:
                    return message[key]
        raise DriverError(
            f"{self._name} has not started the ROS bridge in {_STARTING:g} s{self._last_words()}"
        )

    def _messages(self) -> list[dict[str, Any]]:
        stream = self._stream
        stream.flush()
        while not stream.ended and select.select([stream], [], [], 0)[0]:
            stream.fill()
        *lines, rest = stream.inbox.split(b"\n")
        stream.inbox = rest
        # A login script may print before the bridge does.
        ours = (b'{"hello"', b'{"fault"')
        messages = [json.loads(line) for line in lines if self._greeted or line.startswith(ours)]
        for message in messages:
            if "fault" in message:
                who = "the ROS bridge failed" if self._greeted else self._name
                raise DriverError(f"{who}: {message['fault']}")
        if stream.ended and self._greeted:
            raise DriverError("the ROS bridge has died")
        if stream.ended:
            advice = "; docker exec needs -i" if "exec" in self._name.split() else ""
            raise DriverError(
                f"{self._name} ended without starting the ROS bridge{self._last_words() or advice}"
            )
        return messages

    def _last_words(self) -> str:
        size = os.fstat(self._errors.fileno()).st_size
        text = os.pread(self._errors.fileno(), 1000, max(0, size - 1000)).decode(errors="replace")
        lines = text.replace(">>>", "").strip().splitlines()
        return f": {lines[-1]}" if lines else ""


def _pythons() -> list[list[str]]:
    found = dict.fromkeys(Path(folder).absolute() / "python3" for folder in os.get_exec_path())
    return [[str(path)] for path in found if os.access(path, os.X_OK)]


def _program() -> bytes:
    """One line of Python that holds the whole bridge."""
    folder = files("runtime.drivers.ros2.bridge")
    sources = {
        each.name[:-3]: each.read_text("utf-8") for each in folder.iterdir() if each.name.endswith(".py")
    }
    return f"exec({sources.pop('boot')!a}); boot({sources!a})\n".encode()
