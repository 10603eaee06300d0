"""How long a question may take."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Exhausted(Exception):
    """The budget ran out before the answer came."""


class _Clock(threading.local):
    """Seconds, without those spent on what is done only once, such as compiling. Stops may nest."""

    _stops = 0
    _stopped_at = _lost = 0.0

    def __call__(self) -> float:
        return (self._stopped_at if self._stops else time.monotonic()) - self._lost

    def stop(self) -> None:
        if not self._stops:
            self._stopped_at = time.monotonic()
        self._stops += 1

    def start(self) -> None:
        self._stops -= 1
        if not self._stops:
            self._lost += time.monotonic() - self._stopped_at


clock = _Clock()


@contextmanager
def off_the_clock() -> Iterator[None]:
    clock.stop()
    try:
        yield
    finally:
        clock.start()


class Budget:
    """Seconds, for a question that the user asked, or steps, where the outcome must not depend on load."""

    def __init__(self, seconds: float = math.inf, steps: float = math.inf) -> None:
        self._deadline = clock() + seconds
        self.steps_left = steps

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - clock(), 0.0)

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0 or clock() >= self._deadline:
            raise Exhausted
