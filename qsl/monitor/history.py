"""What terms remember of earlier rows."""

import math
from collections import deque
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Delay(Generic[Value]):
    """Gives the value on the latest row that is at least `length` back, or `before` if there is none."""

    def __init__(self, length: int, before: Value) -> None:
        self.length = length
        self.latest = before
        self.waiting: deque[tuple[int, Value]] = deque()

    def step(self, position: int, value: Value) -> Value:
        waiting = self.waiting
        waiting.append((position + self.length, value))
        while waiting and waiting[0][0] <= position:
            self.latest = waiting.popleft()[1]
        return self.latest


class Slope:
    """The change per second from a sample back to the latest one that is at least `length` older."""

    def __init__(self, length: int, in_steps: bool) -> None:
        self.older = Delay(length, (0, math.nan))
        self.in_steps = in_steps
        self.samples = 0

    def sample(self, now: int, value: float) -> float:
        self.samples += 1
        then, earlier = self.older.step(self.samples if self.in_steps else now, (now, value))
        return (value - earlier) / ((now - then) / 1e6) if now != then else math.nan
