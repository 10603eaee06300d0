"""Which points to try next. That depends on the seed and the results, never on the budget or the workers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acl.learn.arrays import Floats
from runtime.trials.falsifying.climbing import Climb, Evolution, Standings
from runtime.trials.falsifying.cube import Cube

UNIFORM_EVERY = 5  # runs. The confidence bound rests on these alone.
_EXTREME_EVERY = 10
_OPENING = 6
_MOST_MODELLED, _MOST_CLIMBS = 10, 3  # in a round, which keeps a long search's own cost low
_LARGEST_ROUND = 512
_NO_OBJECTIVE = ""
_EXPLORING = 0.04  # its weight, where that of an objective that makes progress is about 1


class Approach(NamedTuple):
    """How near a run came to one objective."""

    margins: Sequence[float]
    premises: int = 0


class Proposal(NamedTuple):
    point: Floats
    is_uniform: bool = False


class Search:
    """`ask` for a round, and `tell` the result of each of its points in order."""

    def __init__(self, cube: Cube, seed: int) -> None:
        self._cube = cube
        self._uniform, self._random = np.random.default_rng(seed).spawn(2)
        self._points: list[Floats] = []
        self._margins: dict[str, dict[int, Sequence[float]]] = defaultdict(dict)  # by objective and run
        self._premises: dict[str, int] = {}
        self._features: dict[str, dict[int, float]] = defaultdict(dict)
        self._climbs: dict[str, Climb] = {}  # by objective or feature
        self._scouts: dict[str, Climb] = {}
        self._evolutions: dict[str, Evolution] = {}

    def tell(self, point: Floats, approaches: Mapping[str, Approach], features: Mapping[str, float]) -> None:
        """Where margins are flat, it goes for runs in which some feature is greater than ever."""
        run = len(self._points)
        self._points.append(point)
        for objective, (margins, premises) in approaches.items():
            self._margins[objective][run], self._premises[objective] = margins, premises
        for name, value in features.items():
            self._features[name][run] = value

    def ask(self) -> list[Proposal]:
        done = len(self._points)
        is_opening = done < _OPENING
        size = _OPENING - done if is_opening else min(2 + done // 14, _LARGEST_ROUND)
        fixed: dict[int, Proposal] = {}
        for run in range(done, done + size):
            if self._cube.is_choice.all() or (run % 2 if is_opening else run % UNIFORM_EVERY == 0):
                fixed[run] = Proposal(self._cube.uniform(self._uniform), is_uniform=True)
            elif is_opening or run % _EXTREME_EVERY == 2:
                fixed[run] = Proposal(self._cube.extreme(self._random))
        free = [run for run in range(done, done + size) if run not in fixed]
        fixed |= {run: Proposal(self._cube.snapped(point)) for run, point in self._guided(free).items()}
        return [fixed[run] for run in sorted(fixed)]

    def closest(self) -> list[tuple[str, int]]:
        """Each objective with its best run. The nearest to success, on its own scale, comes first."""
        standings = self._standings()
        order = sorted(
            standings, key=lambda each: (standings[each].is_flat, standings[each].shortfalls.min())
        )
        return [
            (each, min(self._margins[each], key=standings[each].shortfalls.__getitem__)) for each in order
        ]

    def _standings(self) -> dict[str, Standings]:
        standings = {}
        for objective, by_run in self._margins.items():
            margins = np.full((len(self._points), len(next(iter(by_run.values())))), np.nan)
            margins[list(by_run)] = list(by_run.values())
            standings[objective] = Standings(margins, self._premises[objective])
        return standings

    def _guided(self, runs: list[int]) -> dict[int, Floats]:
        if not runs:
            return {}
        points, standings = np.array(self._points), self._standings()
        for objective, standing in standings.items():
            self._climb(objective).review(points, standing)
            if objective in self._evolutions and not self._evolutions[objective].review(standing):
                del self._evolutions[objective]
        shares = self._shared_out(runs, standings)
        chosen = self._explored(shares.pop(_NO_OBJECTIVE, []), points, len(runs))
        for rank, (objective, share) in enumerate(shares.items()):
            modelled = share[: _quota(share, len(runs)) if rank < _MOST_CLIMBS else 0]
            chosen |= self._climbed(objective, points, standings[objective], modelled)
            for run in share[len(modelled) :]:
                if objective not in self._evolutions:
                    self._evolutions[objective] = Evolution(
                        self._cube, points, standings[objective], self._random
                    )
                chosen[run] = self._evolutions[objective].propose(run)
        return chosen

    def _climbed(
        self, objective: str, points: Floats, standings: Standings, runs: list[int]
    ) -> dict[int, Floats]:
        """The longer the main climb is stuck, the more runs go to a scout."""
        climb = self._climb(objective)
        scouted = self._random.binomial(len(runs), min(0.7, climb.futility / (10 + self._cube.size)))
        chosen = climb.propose(points, standings, runs[scouted:])
        if scouted:
            scout = self._scouts.setdefault(objective, Climb(self._cube, self._random, is_scout=True))
            scout.review(points, standings)
            chosen |= scout.propose(points, standings, runs[:scouted])
        return chosen

    def _climb(self, name: str) -> Climb:
        return self._climbs.setdefault(name, Climb(self._cube, self._random))

    def _shared_out(self, runs: list[int], standings: Mapping[str, Standings]) -> dict[str, list[int]]:
        """An objective gets more runs the nearer it is, and fewer the longer it has come no nearer.

        What is left, which is everything if all margins are flat, is for exploring.
        """
        weights = {
            objective: 1 / (1 + standing.shortfalls.min()) / (1 + self._climb(objective).futility / 10)
            for objective, standing in standings.items()
            if not standing.is_flat
        }
        weights[_NO_OBJECTIVE] = _EXPLORING * (1 if weights and len(weights) == len(standings) else 3)
        shares = defaultdict(list)
        for run in runs:
            shares[self._drawn(weights)].append(run)
        return shares

    def _explored(self, runs: list[int], points: Floats, total: int) -> dict[int, Floats]:
        """Push some feature beyond its record, and try places that are far from every run."""
        chosen: dict[int, Floats] = {}
        pushing = runs[: min(self._random.binomial(len(runs), 0.7), _quota(runs, total))]
        records = self._records(points) if pushing else {}
        weights = {name: 1 / (1 + self._climb(name).futility) ** 2 for name in records}
        for share in (pushing[::2], pushing[1::2]):
            if share and weights:
                del weights[name := self._drawn(weights)]
                self._climb(name).review(points, records[name])
                chosen |= self._climb(name).propose(points, records[name], share)
        for run in (run for run in runs if run not in chosen):
            draw = self._cube.extreme if self._random.random() < 0.1 else self._cube.uniform
            candidates = np.array([draw(self._random) for _ in range(4)])
            others = np.array([*points[-500:], *chosen.values()])
            chosen[run] = candidates[self._cube.distances(candidates[:, None], others).min(axis=1).argmax()]
        return chosen

    def _records(self, points: Floats) -> dict[str, Standings]:
        """The features whose record is not common, as if going well past it were an objective."""
        records = {}
        for name, by_run in self._features.items():
            values = np.full(len(points), np.nan)
            values[list(by_run)] = list(by_run.values())
            record = np.nanmax(values)
            if np.mean(values >= record) < 0.3:
                records[name] = np.nan_to_num(values - record, nan=np.nanmin(values) - record - 1)
        return {name: Standings((each - each.std() / 2)[:, None], 0) for name, each in records.items()}

    def _drawn(self, weights: Mapping[str, float]) -> str:
        chances = np.array(list(weights.values()))
        return list(weights)[self._random.choice(len(chances), p=chances / chances.sum())]


def _quota(share: Sequence[int], total: int) -> int:
    """How many runs of a share of the round a surrogate may choose."""
    return max(1, _MOST_MODELLED * len(share) // total)
