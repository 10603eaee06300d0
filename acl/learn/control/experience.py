"""What the learner has seen: readings and commands, and never a simulator's true state."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import acl
from acl.learn.arrays import Floats
from acl.learn.control.controls import Controls
from acl.learn.control.terms import Term, compute

MOST_STEPS = 2000  # that a model is fitted to
MOST_SENSORS = 30  # that a posture or a heading is looked for among
MOST_DELAY = 10  # ticks


@dataclass(frozen=True)
class Episode:
    readings: Mapping[str, Floats]  # a row a tick, NaN where missing
    commands: Floats  # a row a tick, a column a control
    outcome: str  # of the program
    holds: bool  # every formula of the task
    was_stopped: bool = False  # by a guard

    @property
    def succeeded(self) -> bool:
        return self.holds and self.outcome == "success"


class Experience:
    """Episodes end to end. A step is a row that has a next one in its episode."""

    def __init__(
        self, episodes: Sequence[Episode], controls: Controls, period: float, ticks: int, delay: int = 0
    ) -> None:
        self.episodes, self.controls, self.period = episodes, controls, period
        self.ticks = ticks  # in a whole episode
        self.delay = delay  # ticks before a command begins to act; `commands` has those that are acting
        self.commands = self._delayed_commands(delay)
        sizes = np.array([len(episode.commands) for episode in episodes])
        self.lasts = np.cumsum(sizes) - 1
        self.firsts = self.lasts - sizes + 1
        self._values: dict[Term, Floats] = {}

    def _delayed_commands(self, delay: int) -> Floats:
        waiting = np.tile([control.rest for control in self.controls.all], (delay, 1))
        return np.concatenate(
            [np.vstack([waiting, episode.commands])[: len(episode.commands)] for episode in self.episodes]
        )

    def __getitem__(self, term: Term) -> Floats:
        if term not in self._values:
            self._values[term] = self._computed(term)
        return self._values[term]

    def _computed(self, term: Term) -> Floats:
        if isinstance(term, str):
            return np.concatenate([episode.readings[term] for episode in self.episodes])
        if not isinstance(term, tuple):
            return np.full(len(self.commands), float(term))
        if term[0] == "unwrap":
            angles = self[term[1]]
            jumps = np.nan_to_num(np.diff(angles, prepend=angles[0]))
            return np.asarray(angles - math.tau * np.cumsum(np.round(jumps / math.tau)))
        if term[0] != "rate":
            return compute(term, self.__getitem__)
        rate = np.diff(self[term[1]], prepend=0.0) / self.period
        rate[self.firsts] = 0.0
        return rate

    @cached_property
    def all_steps(self) -> NDArray[np.intp]:
        return np.setdiff1d(np.arange(len(self.commands)), self.lasts)

    @cached_property
    def steps(self) -> NDArray[np.intp]:
        """An even sample of them, without an episode's first, which has no rates."""
        steps = np.setdiff1d(self.all_steps, self.firsts)
        return steps[:: len(steps) // MOST_STEPS + 1]

    def steps_within(self, ticks: int) -> NDArray[np.intp]:
        """Those that have so many ticks of their episode on either side."""
        episode = np.searchsorted(self.lasts, self.steps)
        since, left = self.steps - self.firsts[episode], self.lasts[episode] - self.steps
        return np.asarray(self.steps[(since >= ticks) & (left >= ticks)])

    @cached_property
    def sensors(self) -> list[str]:
        """Those that vary, and nearly always have a reading."""
        names = filter(acl.is_name, self.episodes[0].readings)
        return [name for name in names if np.isfinite(self[name]).mean() > 0.9 and self.spread(name) > 0]

    def table(self, terms: Sequence[Term], rows: NDArray[np.intp]) -> Floats:
        return np.array([self[term][rows] for term in terms]).reshape(len(terms), len(rows)).T

    def change(self, term: Term, rows: NDArray[np.intp]) -> Floats:
        return self[term][rows + 1] - self[term][rows]

    def spread(self, term: Term) -> float:
        values = self[term][np.isfinite(self[term])]
        return float(values.std()) if len(values) and np.ptp(values) > 0 else 0.0

    def moves(self, term: Term) -> bool:
        """Whether it changes within episodes, and not only between them."""
        return bool((np.abs(self.change(term, self.all_steps)) > 1e-9 * self.spread(term)).any())

    def rate(self, name: str) -> Term:
        """A sensor's rate. If it is an angle that wraps, that is in radians and has no jumps."""
        changes = np.abs(self.change(name, self.all_steps))
        for turn, angle in ((math.tau, name), (360.0, ("radians", name))):
            jumps = changes[changes > turn / 4]
            if len(jumps) and (np.abs(jumps - turn) < turn / 4).all():
                return ("rate", ("unwrap", angle))
        return ("rate", name)

    def apparent_delay(self) -> int:
        """The shortest that lets the commands explain the sensors' changes about as well as any."""
        steps, scores = self.steps, []
        changes = np.nan_to_num(self.table(self.sensors, steps + 1) - self.table(self.sensors, steps))
        before = np.nan_to_num(self.table(self.sensors, steps) - self.table(self.sensors, steps - 1))
        changes, before = changes - changes.mean(axis=0), before - before.mean(axis=0)
        sizes = np.maximum((before**2).sum(axis=0), 1e-300)
        surprises = changes - before * (changes * before).sum(axis=0) / sizes  # what inertia does not explain
        for delay in range(MOST_DELAY + 1):
            commands = self._delayed_commands(delay)[steps]
            basis = np.linalg.qr(commands - commands.mean(axis=0))[0]
            shares = ((basis.T @ surprises) ** 2).sum(axis=0) / np.maximum((surprises**2).sum(axis=0), 1e-300)
            scores.append(float((shares**2).sum()))
        return next(delay for delay, score in enumerate(scores) if score >= 0.7 * max(scores) - 0.02)
