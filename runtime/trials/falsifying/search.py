"""Which points to try next. That depends on the seed and the results, never on the budget or the workers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from runtime.trials.falsifying.climbing import Climb, Evolution, Standings
from runtime.trials.falsifying.cube import Cube
from runtime.trials.falsifying.surrogate import Floats

UNIFORM_EVERY = 5  # runs. The confidence bound rests on these alone.
_EXTREME_EVERY = 10
_OPENING = 6
_MOST_MODELLED, _MOST_CLIMBS = 10, 3  # in a round, which keeps a long search's own cost low
_LARGEST_ROUND = 512


class Approach(NamedTuple):
    """How near a run came to one attack."""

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
        self._margins: dict[str, dict[int, Sequence[float]]] = defaultdict(dict)  # by attack and run
        self._premises: dict[str, int] = {}
        self._features: dict[str, dict[int, float]] = defaultdict(dict)
        self._climbs: dict[str, Climb] = {}
        self._evolutions: dict[str, Evolution] = {}
        self._proposed: dict[str, list[int]] = {}
        self._tries: Counter[int] = Counter()  # by run, how many have been bred from it

    def tell(self, point: Floats, approaches: Mapping[str, Approach], features: Mapping[str, float]) -> None:
        """Where margins are flat, it goes for runs in which some feature is greater than ever."""
        run = len(self._points)
        self._points.append(point)
        for attack, (margins, premises) in approaches.items():
            self._margins[attack][run], self._premises[attack] = margins, premises
        for name, value in features.items():
            self._features[name][run] = value

    def ask(self) -> list[Proposal]:
        done = len(self._points)
        is_opening = done < _OPENING
        size = _OPENING - done if is_opening else min(2 + done // 10, _LARGEST_ROUND)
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
        """Each attack with its best run. The nearest to success, on its own scale, comes first."""
        standings = self._standings()
        order = sorted(
            standings, key=lambda each: (standings[each].is_flat, standings[each].shortfalls.min())
        )
        return [
            (each, min(self._margins[each], key=standings[each].shortfalls.__getitem__)) for each in order
        ]

    def _standings(self) -> dict[str, Standings]:
        standings = {}
        for attack, by_run in self._margins.items():
            margins = np.full((len(self._points), len(next(iter(by_run.values())))), np.nan)
            margins[list(by_run)] = list(by_run.values())
            standings[attack] = Standings(margins, self._premises[attack])
        return standings

    def _guided(self, runs: list[int]) -> dict[int, Floats]:
        if not runs:
            return {}
        points, standings = np.array(self._points), self._standings()
        for attack, standing in standings.items():
            climb = self._climbs.setdefault(attack, Climb(self._cube, self._random))
            climb.review(standing, self._proposed.get(attack, []))
            if attack in self._evolutions and not self._evolutions[attack].review(standing):
                del self._evolutions[attack]
        self._proposed, chosen = {}, {}
        modelled = 0
        for attack, share in self._shared_out(runs, standings).items():
            if not attack or standings[attack].is_flat:
                self._proposed[attack] = share
                chosen |= {run: self._novel(points) for run in share}
                continue
            count = min(len(share), max(1, _MOST_MODELLED * len(share) // len(runs)))
            own = self._proposed[attack] = share[:count] if (modelled := modelled + 1) <= _MOST_CLIMBS else []
            if own:
                proposals = self._climbs[attack].propose(points, standings[attack], len(own))
                chosen |= zip(own, proposals, strict=True)
            for run in share[len(own) :]:
                if attack not in self._evolutions:
                    start = points[standings[attack].shortfalls.argmin()]
                    self._evolutions[attack] = Evolution(self._cube, start, self._random)
                chosen[run] = self._evolutions[attack].propose(run)
        return chosen

    def _shared_out(self, runs: list[int], standings: Mapping[str, Standings]) -> dict[str, list[int]]:
        """An attack gets more runs the nearer it is, and fewer the longer it has come no nearer."""
        if not standings:
            return {"": runs}
        flat = sum(standing.is_flat for standing in standings.values())
        weights = np.array(
            [
                (0.15 / flat if standing.is_flat else 1 / (1 + standing.shortfalls.min()))
                / (1 + self._climbs[attack].futility / 10)
                for attack, standing in standings.items()
            ]
        )
        attacks, shares = list(standings), defaultdict(list)
        for run in runs:
            shares[attacks[self._random.choice(len(attacks), p=weights / weights.sum())]].append(run)
        return shares

    def _novel(self, points: Floats) -> Floats:
        """With no margin to follow: beyond a run that holds a record, or far from every run."""
        cube, random = self._cube, self._random
        holders = Counter(
            max(by_run, key=by_run.__getitem__)
            for by_run in self._features.values()
            if 2 * list(by_run.values()).count(max(by_run.values())) < len(points)
        )
        if holders and random.random() < 0.6:
            parents = np.array(list(holders))
            weights = np.array([1 / (1 + self._tries[run]) ** 2 for run in parents])
            parent = random.choice(parents, p=weights / weights.sum())
            self._tries[parent] += 1
            candidates = cube.around(
                np.tile(cube.rechosen(points[parent], 0.4, random), (3, 1)), 0.25, random
            )
        else:
            draw = cube.extreme if random.random() < 0.2 else cube.uniform
            candidates = np.array([draw(random) for _ in range(6)])
        farthest: Floats = candidates[cube.distances(candidates[:, None], points[-500:]).min(axis=1).argmax()]
        return farthest
