"""How long a question may take."""

import math
import time


class Exhausted(Exception):
    """The budget ran out before the answer came."""


class Budget:
    """Seconds, for a question that the user asked, or steps, where the outcome must not depend on load."""

    def __init__(self, seconds: float = math.inf, steps: float = math.inf) -> None:
        self._deadline = time.monotonic() + seconds
        self.steps_left = steps

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0 or time.monotonic() >= self._deadline:
            raise Exhausted
