"""A simulated Pioneer behind its controller, on a pseudo-terminal."""

import os
import select
import tty
from contextlib import suppress
from typing import Self

from runtime.control.pace import Pace
from runtime.drivers import Driver
from runtime.drivers.pioneer.controller import Controller


class Emulator:
    """`body` is an open, simulated robot with the Pioneer's sensors and actions."""

    def __init__(self, controller: Controller, body: Driver) -> None:
        self._controller, self._body = controller, body
        self._pace = Pace(body.period)
        # The clients' end is held open too, so that they can come and go.
        self._line, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self._line, False)
        self.port = os.ttyname(self._far_end)

    def tick(self) -> None:
        """Answer the client until a period has passed, and then move on by one."""
        while select.select([self._line], [], [], max(self._pace.remaining(), 0))[0]:
            self._send(self._controller.receive(os.read(self._line, 4096)))
            if self._pace.remaining() <= 0:
                break
        now = self._pace.wait()
        self._body.write(self._controller.commands)
        observation = self._body.read(now)
        assert observation is not None
        readings = {name: float(value or 0) for name, value in observation.readings.items()}
        self._send(self._controller.tick(readings))

    def _send(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # as on a real line, what nobody reads is lost
            os.write(self._line, data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._line)
        os.close(self._far_end)
