"""The pursuit of one objective: Bayesian optimisation in a trust region, and CMA-ES for long searches."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from cmaes import CMA
from numpy.random import Generator

from acl.learn.arrays import Floats
from acl.learn.gaussian_process import surrogate
from runtime.trials.falsifying.cube import Cube

_FIRST_RADIUS = 0.5
_MOST_HALVINGS = 5  # in a row, after which a climb is stuck
_PATIENCE = 4  # runs without progress, after which the region halves
_PROGRESS = 0.03  # the share of the shortfall that a run must remove
_NEIGHBOURS = 50  # runs that a surrogate learns from, and one more for each axis
_CANDIDATES, _REFINEMENTS, _DRAWS = 80, 4, 24
_NEW_CHOICE = 0.25


class Standings:
    """How near each run came. `margins` has a row a run and a column a demand, with NaN for no value."""

    def __init__(self, margins: Floats, premises: int) -> None:
        if premises and not (margins[:, :premises] > 0).all(axis=1).any():
            margins = margins[:, :premises]
        columns = [_filled(column) for column in margins.T]
        self.margins = np.column_stack(columns)
        self.scales = np.array([np.abs(column - np.median(column)).mean() or 1.0 for column in columns])
        self.shortfalls: Floats = _shortfall(self.margins, self.scales)
        least = self.shortfalls.min()
        self.is_flat = bool(np.mean(self.shortfalls <= least * (1 + 1e-6)) > 0.7)


def _filled(margins: Floats) -> Floats:
    """A run that gave no margin counts as the worst."""
    finite = margins[np.isfinite(margins)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    worst = low if low < 0 else -high or -1.0
    best = high if high > 0 else -low or 1.0
    return np.nan_to_num(margins, nan=worst, neginf=worst, posinf=best)


def _shortfall(margins: Floats, scales: Floats) -> Floats:
    shortfall: Floats = (np.maximum(-margins, 0) / scales).sum(axis=-1)
    return shortfall


class Climb:
    """It follows the best run. A scout instead climbs from runs that stand out elsewhere."""

    def __init__(self, cube: Cube, random: Generator, is_scout: bool = False) -> None:
        self._cube, self._random, self._is_scout = cube, random, is_scout
        self._radius = _FIRST_RADIUS
        self._misses = math.inf if is_scout else 0.0  # halvings in a row. A scout begins by choosing a run.
        self._centre = 0
        self._spent: set[int] = set()  # runs that a scout has chosen, or has climbed from
        self._pending: Sequence[int] = []
        self.futility = 0  # its runs since it last came nearer

    def review(self, points: Floats, standings: Standings) -> None:
        """Take in the runs since the last review."""
        shortfalls, own, self._pending = standings.shortfalls, self._pending, []
        best = int(shortfalls.argmin())
        centre = min([self._centre, *own], key=shortfalls.__getitem__) if self._is_scout else best
        if shortfalls[centre] < (1 - _PROGRESS) * shortfalls[self._centre] and self._misses < math.inf:
            step = float(np.abs(points[centre] - points[self._centre])[~self._cube.is_choice].max())
            self._restart(min(max(self._radius, 1.5 * step), _FIRST_RADIUS))
            self.futility = 0
        else:
            halvings = min(len(own) / (_PATIENCE + self._cube.size // 6), 1.5)
            self._radius /= 2**halvings
            self._misses += halvings
            self.futility += len(own)
        if self._is_scout:
            self._spent.update([*own, centre])
            is_retracing = self._cube.distances(points[centre], points[best]) < 2 * self._radius
            if self._misses >= _MOST_HALVINGS / 2 or is_retracing:
                self._restart(_FIRST_RADIUS / 3)
                centre = self._outstanding(points, shortfalls)
        elif self._misses >= _MOST_HALVINGS:
            self._restart(_FIRST_RADIUS)
        self._centre = centre

    def _restart(self, radius: float) -> None:
        self._radius, self._misses = radius, 0.0

    def propose(self, points: Floats, standings: Standings, runs: Sequence[int]) -> dict[int, Floats]:
        if not runs:
            return {}
        self._pending = runs
        cube, centre = self._cube, points[self._centre]
        near = np.argsort(cube.distances(points, centre))[: _NEIGHBOURS + cube.size]
        forecast = _Forecast(cube, points[near], standings, near, self._centre, self._random)
        chosen: list[Floats] = []
        for _ in runs:
            radius = self._radius * (self._random.choice([0.3, 1, 2]) if chosen else 1)
            start = cube.rechosen(centre, _NEW_CHOICE, self._random)
            chosen.append(self._most_promising(forecast, start, radius, np.array([centre, *chosen])))
        return dict(zip(runs, chosen, strict=True))

    def _most_promising(self, forecast: _Forecast, start: Floats, radius: float, taken: Floats) -> Floats:
        cube, elite = self._cube, start[None]
        for step in range(_REFINEMENTS):
            parents = elite[self._random.integers(len(elite), size=_CANDIDATES)]
            moved = cube.around(parents, radius * 0.7**step, self._random)
            candidates = np.clip(np.vstack([elite, moved]), start - radius, start + radius)
            promise = forecast.promise(candidates)
            # Two runs of one round must not test the same guess.
            gaps = cube.distances(candidates[:, None], taken)
            promise[(gaps[:, 0] < 1e-6) | (gaps[:, 1:] < radius / 8).any(axis=1)] = -np.inf
            elite = candidates[np.argsort(-promise)[:4]]
        best: Floats = elite[0]
        return best

    def _outstanding(self, points: Floats, shortfalls: Floats) -> int:
        """A good run that is far from any better one, and so may be on another hill."""
        order = np.argsort(shortfalls, kind="stable")
        fresh = [rank for rank, run in enumerate(order) if rank and run not in self._spent][:_CANDIDATES]
        if not fresh:
            return int(order[0])
        gaps = [self._cube.distances(points[order[:rank]], points[order[rank]]).min() for rank in fresh]
        return int(order[fresh[np.argmax(gaps * np.linspace(1, 0.3, len(fresh)))]])


class _Forecast:
    """The expected improvement of the shortfall, with a surrogate for each demand that is ever missed."""

    def __init__(
        self,
        cube: Cube,
        points: Floats,
        standings: Standings,
        runs: np.ndarray,
        centre: int,
        random: Generator,
    ) -> None:
        margins = standings.margins[runs]
        open_ = (margins <= 0).any(axis=0) & (np.ptp(margins, axis=0) > 0)
        # Far from zero a margin is squeezed, so that a few wild runs do not shape the whole surrogate.
        self._units = np.median(np.abs(margins[:, open_]), axis=0) + 1e-3 * standings.scales[open_]
        self._scales = standings.scales[open_]
        squeezed = np.arcsinh(margins[:, open_] / self._units)
        self._surrogates = [surrogate(points, column, cube.is_choice) for column in squeezed.T]
        self._best = _shortfall(standings.margins[centre, open_], self._scales)
        self._draws = random.standard_normal((_DRAWS, len(self._surrogates)))

    def promise(self, points: Floats) -> Floats:
        margins = np.empty((len(points), *self._draws.shape))
        for demand, process in enumerate(self._surrogates):
            mean, deviation = process.predict(points)
            margins[..., demand] = mean[:, None] + deviation[:, None] * self._draws[:, demand]
        margins = np.sinh(np.clip(margins, -30, 30)) * self._units
        gains = np.maximum(self._best - _shortfall(margins, self._scales), 0).mean(axis=1)
        # Among points that promise the same, nothing or a sure success, the least margin decides.
        least = (margins / self._scales).min(axis=2, initial=1e9).mean(axis=1)
        promise: Floats = gains + 1e-3 * self._best * np.tanh(least)
        return promise


class Evolution:
    """CMA-ES over the quantities, which copes with rugged margins. It keeps the choices of its first run."""

    def __init__(self, cube: Cube, points: Floats, standings: Standings, random: Generator) -> None:
        best = points[np.argsort(standings.shortfalls, kind="stable")[: random.choice([8, 40])]]
        self._start, self._moves = best[0], ~cube.is_choice
        spread = max(float(best[:, self._moves].std(axis=0).mean()), 0.01)
        mean = np.resize(self._start[self._moves], max(2, self._moves.sum()))  # the library needs two axes
        self._strategy = CMA(mean, spread, seed=int(random.integers(2**31)))
        self._asked: dict[int, Floats] = {}
        self._generations = 0

    def propose(self, run: int) -> Floats:
        asked = self._asked[run] = self._strategy.ask()
        point: Floats = self._start.copy()
        point[self._moves] = np.clip(asked, 0, 1)[: self._moves.sum()]
        return point

    def review(self, standings: Standings) -> bool:
        """Whether it is worth going on."""
        size = self._strategy.population_size
        if len(self._asked) < size:
            return True
        runs = sorted(self._asked, key=lambda run: standings.shortfalls[run])[:size]
        self._strategy.tell([(self._asked[run], standings.shortfalls[run]) for run in runs])
        self._asked, self._generations = {}, self._generations + 1
        is_level = np.ptp(standings.shortfalls[runs]) <= 1e-3 * standings.shortfalls[runs[0]]
        return not (is_level or self._strategy.should_stop() or self._generations > 20 + 3 * len(self._start))
