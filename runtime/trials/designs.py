"""Which action each trial tries. It never depends on how many trials were asked for, or on the workers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Protocol, TypeAlias

import numpy as np

from acl.learn.forward import Examiner, Finding, drawn_from, planned_actions, round_after
from qsl import Error
from qsl.task import Task
from qsl.traces import Names

Action: TypeAlias = Mapping[str, float]

MOST_TRIALS = 1_000_000


class Design(Protocol):
    description: str
    learns: bool  # whether it needs the effects of earlier trials

    def upcoming(self, done: Sequence[Finding], total: int) -> list[Action]:
        """The actions that can be chosen now: at least one, for the trials after those that are done."""


class Randomly:
    description = "at random"
    learns = False

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._seed = task, seed

    def upcoming(self, done: Sequence[Finding], total: int) -> list[Action]:
        return self.between(len(done), total)

    def between(self, start: int, stop: int) -> list[Action]:
        ranges = self._task.parameters
        shares = np.random.default_rng(self._seed).random((stop, len(ranges)))[start:]
        columns = [
            drawn_from(*ends, share).tolist() for ends, share in zip(ranges.values(), shares.T, strict=True)
        ]
        return [dict(zip(ranges, row, strict=True)) for row in zip(*columns, strict=True)]


class OnGrid:
    """Each parameter rises from the low end of its range by its step, the last one fastest."""

    learns = False

    def __init__(self, task: Task, steps: Mapping[str, float]) -> None:
        names = Names(task.parameters, owner="the task")
        given = {names.require(name): step for name, step in steps.items()}
        # In decimals, so that ten steps of 0.3 make 3.
        self._axes: dict[str, tuple[Decimal, Decimal, int]] = {}
        for name, ends in task.parameters.items():
            if not 0 < given.get(name, 0) < math.inf:
                raise Error(f"a grid needs a step above zero for each parameter; add --grid {name}=STEP")
            low, high, step = (Decimal(repr(float(value))) for value in (*ends, given[name]))
            self._axes[name] = (low, step, int((high - low) / step) + 1)
        self.size = math.prod(count for _, _, count in self._axes.values())
        if self.size > MOST_TRIALS:
            raise Error(f"this grid has more than {MOST_TRIALS:,} points; take longer steps")
        self.description = f"on a grid of {', '.join(f'{name}={given[name]!r}' for name in self._axes)}"

    def upcoming(self, done: Sequence[Finding], total: int) -> list[Action]:
        return [self._point(index) for index in range(len(done), total)]

    def _point(self, index: int) -> Action:
        point = {}
        for name, (low, step, count) in reversed(self._axes.items()):
            index, position = divmod(index, count)
            point[name] = float(low + position * step)
        return dict(reversed(point.items()))


class Bootstrapped:
    """A first round at random; each later one is planned with a model of the rounds before it."""

    description = "by bootstrapping"
    learns = True

    def __init__(self, examiner: Examiner, seed: int) -> None:
        self._examiner, self._seed = examiner, seed

    def upcoming(self, done: Sequence[Finding], total: int) -> list[Action]:
        current = round_after(len(done))
        start, stop = current.start, current.stop
        task, examples = self._examiner.task, self._examiner.examples(done[:start])
        actions: list[Action] = [*planned_actions(task, examples, stop - start, self._seed + (start << 32))]
        actions = actions or Randomly(task, self._seed).between(start, stop)
        return actions[len(done) - start : total - start]
