"""Expressions with memory.

The form that owns one samples it on every tick that it is awake, whether or not a test then looks at it, so
that `and`, `or` and `if` cannot hide a change from it. A fault met in sampling is kept, and ends the run only
if the value is needed on that tick.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from acl.engine.expressions import (
    MICROSECONDS,
    Expression,
    Fault,
    Frame,
    Kind,
    Reads,
    finite,
    microseconds,
)
from acl.engine.functions import clamp
from qsl.errors import Place


@dataclass(slots=True)
class State:
    tick: int | None = None  # of the latest sample
    time: int = 0
    value: Any = None
    fault: Fault | None = None
    kept: Any = None  # what the next sample needs


class Memory(Expression):
    def __init__(self, kind: Kind, place: Place | None, operands: Sequence[Expression]) -> None:
        super().__init__(kind, place, operands, Reads.WORLD)
        self.operands = operands

    def forget(self, frame: Frame) -> None:
        frame.values[self] = State()

    def sample(self, frame: Frame, tick: int, now: int) -> None:
        state = frame.values[self]
        if state.tick == tick:
            return
        try:
            state.value = self.next_value(state, frame, tick, now)
            state.fault = None
        except Fault as fault:
            state.fault = fault.with_traceback(None)
        state.tick, state.time = tick, now

    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> Any:
        raise NotImplementedError

    def value(self, frame: Frame) -> Any:
        state = frame.values[self]
        if state.fault:
            raise state.fault
        return state.value


class Rate(Memory):
    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> Any:
        current = finite(self.operands[0], frame)
        # After a suspension or a gap the world has moved on unseen, and a difference would be a spike.
        if state.tick != tick - 1 or state.fault:
            state.kept = (current, now)
            return 0.0
        before, then = state.kept
        if now == then:
            return state.value
        state.kept = (current, now)
        return (current - before) * MICROSECONDS / (now - then)


class Integral(Memory):
    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> float:
        current, low, high = [finite(operand, frame) for operand in self.operands]
        if low > high:
            raise Fault("the lower limit of this integral is above its upper limit", self.place, frame)
        seconds = 0.0 if state.tick is None else (now - state.time) / MICROSECONDS
        return clamp((state.value or 0.0) + current * seconds, low, high)


class Unwrap(Memory):
    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> Any:
        current = finite(self.operands[0], frame)
        turns = 0 if state.value is None else round((state.value - current) / math.tau)
        return current + turns * math.tau


class HeldFor(Memory):
    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> bool:
        seconds, test = self.operands
        needed, since = state.kept or (microseconds(seconds, frame), None)
        state.kept = (needed, None)
        if not test.value(frame):
            return False
        since = now if since is None else since
        state.kept = (needed, since)
        return bool(now - since >= needed)
