"""Finding an action for a goal by sampling, with rules that say where to sample next.

On a tree alone that is all, as in the paper. A model that remembers its trials then refines the samples and
the trials themselves, for the least expected miss: its own uncertainty counts, and so does straying from
what was tried, since a search finds just those places where a model is wrong.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.forward.model import Effect, ForwardModel, shares
from acl.learn.forward.predictor import Forecast, Predictor
from acl.learn.forward.sampler import Sampler, drawn_from
from acl.learn.forward.tree import predict_one
from qsl import Error
from qsl.errors import suggestion
from qsl.monitor import Template
from qsl.reasoner import Conclusion
from qsl.task import Task
from qsl.traces import Names

SAMPLES = 50
MOST_SAMPLES = 5000
_RULE_REACH = 0.05  # the share of a parameter's range over which a weight falls to 1/e
_RISK_COST = 0.2  # an action that is sure to fail the filter is as bad as a miss by this share of the range
_NEAR = 0.05  # a miss by less than this share of the range is near enough, however exact the model
_CAUTION = 3.0  # straying by the usual gap between trials counts as so many cross-validated errors
_REFINING_STEPS = (0.1, 0.05, 0.02, 0.01, 0.004, 0.0015)  # shares of each range
_KEPT, _VARIANTS = 6, 16


@dataclass(frozen=True)
class Plan:
    goal: dict[str, float]
    action: dict[str, float]
    predicted: dict[str, float]
    chance: float  # that the action passes the model's filter
    doubts: tuple[str, ...]  # why it may not reach the goal
    progress: tuple[float, ...]  # the best action's predicted distance from the goal, after each sample
    spread: dict[str, float]  # the standard deviation of each prediction


@dataclass(frozen=True)
class _Target:
    effect: Effect
    value: float
    tolerance: float | None

    @property
    def name(self) -> str:
        return self.effect.name


@dataclass(frozen=True)
class _Attempt:
    point: list[float]
    predicted: dict[str, float]
    chance: float
    cost: float


@dataclass(frozen=True)
class _Rule:
    goals: Set[str]  # the effects whose goals it reads
    premise: Template
    conclusion: Conclusion


class Planner:
    """Plans with a model, under the rules of `task` if there is one."""

    def __init__(self, model: ForwardModel, task: Task | None = None) -> None:
        self._model = model
        self._names = [each.name for each in model.inputs]
        self._predictor = Predictor(model) if model.tried else None
        self._goal_names = task.goals if task else {}
        self._rules = _rules_of(task, model) if task else []

    def plan(
        self,
        goal: Mapping[str, float],
        samples: int = SAMPLES,
        seed: int = 0,
        tolerance: Mapping[str, float] | None = None,
    ) -> Plan:
        """`tolerance` says how far from its goal an effect may be expected to end, without a doubt."""
        if not 1 <= samples <= MOST_SAMPLES:
            raise Error(f"a plan takes from 1 to {MOST_SAMPLES:,} samples, not {samples:,}")
        targets = self._targets(goal, self.tolerances(tolerance or {}))
        goal = {one.name: one.value for one in targets}
        attempts = list(self._attempts(targets, samples, seed))
        leaders = list(accumulate(attempts, _cheaper))
        progress = tuple(
            math.hypot(*(best.predicted[name] - value for name, value in goal.items())) for best in leaders
        )
        if self._predictor:
            point = self._refined(self._predictor, np.array([each.point for each in attempts]), targets, seed)
            forecast = self._predictor.forecast(np.array([point]))
            chance = float(forecast.chances[0])
            spreads = np.maximum(forecast.deviations, forecast.straying)[0].tolist()
        else:
            point, chance = leaders[-1].point, leaders[-1].chance
            spreads = [effect.rmse for effect in self._model.effects]
        predicted = self._predicted(point)
        spread = dict(zip(predicted, spreads, strict=True))
        doubts = [
            doubt for one in targets for doubt in _doubts(one, predicted[one.name], spread[one.name], samples)
        ]
        if chance < 0.5:
            doubts.append(f"only about {chance:.0%} of actions like this one gave a trial to learn from")
        action = dict(zip(self._names, point, strict=True))
        return Plan(goal, action, predicted, chance, tuple(doubts), progress, spread)

    def _attempts(self, targets: Sequence[_Target], samples: int, seed: int) -> Iterator[_Attempt]:
        """Each is drawn where the rules, applied to those before it, say to look."""
        goal = {one.name: one.value for one in targets}
        goals = {name: goal[effect] for name, effect in self._goal_names.items() if effect in goal}
        rules = [rule for rule in self._rules if rule.goals <= goal.keys()]
        sampler = Sampler(self._model, samples, seed)
        for _ in range(samples):
            point, chance = sampler.draw()
            predicted = self._predicted(point)
            miss = math.hypot(*((predicted[one.name] - one.value) / one.effect.span for one in targets))
            yield _Attempt(point, predicted, chance, miss + _RISK_COST * (1 - chance))
            values = dict(zip(self._names, point, strict=True)) | predicted | goals
            for rule in rules:
                if rule.premise.start().step(0.0, values):
                    sampler.prefer(rule.conclusion.region(values))

    def effect(self, name: str) -> Effect:
        effects = {effect.name: effect for effect in self._model.effects}
        found = Names(effects, owner="the model").find(name)
        if found is None:
            hint = suggestion(name, effects) or f"; it predicts {', '.join(effects)}"
            raise Error(f"the model does not predict {name}{hint}")
        return effects[found]

    def tolerances(self, given: Mapping[str, float]) -> dict[str, float]:
        """By the effects' own names."""
        for name, room in given.items():
            if not 0 < room < math.inf:
                raise Error(f"the tolerance for {name} must be a number above 0, not {room:g}")
        return {self.effect(name).name: room for name, room in given.items()}

    def _predicted(self, point: list[float]) -> dict[str, float]:
        effects = self._model.effects
        if self._predictor is None:
            return {effect.name: predict_one(effect.tree, point) for effect in effects}
        means = self._predictor.means(np.array([point]))[0].tolist()
        return {effect.name: mean for effect, mean in zip(effects, means, strict=True)}

    def _refined(
        self, predictor: Predictor, samples: Floats, targets: Sequence[_Target], seed: int
    ) -> list[float]:
        """Keep the best few actions and vary them, by ever smaller steps."""
        inputs, random = self._model.inputs, np.random.default_rng(seed)
        actions = np.vstack([predictor.tried, samples])
        costs = np.concatenate(
            [self._costs(one, targets) for one in (predictor.of_tried, predictor.forecast(samples))]
        )
        for step in _REFINING_STEPS:
            kept = actions[costs.argsort(kind="stable")[:_KEPT]]
            along = shares(inputs, kept).repeat(_VARIANTS, axis=0)
            along += random.normal(0, step, along.shape)
            varied = [
                drawn_from(one.low, one.high, share) for one, share in zip(inputs, along.T, strict=True)
            ]
            actions = np.vstack([kept, np.transpose(varied)])
            costs = self._costs(predictor.forecast(actions), targets)
        return list(map(float, actions[costs.argmin()]))

    def _costs(self, forecast: Forecast, targets: Sequence[_Target]) -> Floats:
        """The root mean square miss to expect, in shares of the effects' ranges, and the risk of failing."""
        squares = np.zeros(len(forecast.chances))
        for target in targets:
            at = [each.name for each in self._model.effects].index(target.name)
            misses = (
                forecast.means[:, at] - target.value,
                forecast.deviations[:, at],
                _CAUTION * forecast.straying[:, at],
            )
            squares += sum((miss / target.effect.span) ** 2 for miss in misses)
        return np.sqrt(squares) + _RISK_COST * (1 - forecast.chances)

    def _targets(self, goal: Mapping[str, float], tolerance: Mapping[str, float]) -> list[_Target]:
        targets = {}
        for name, value in goal.items():
            effect = self.effect(name)
            if effect.name in targets or not math.isfinite(value):
                raise Error(f"the goal for {effect.name} must be one finite number")
            targets[effect.name] = _Target(effect, float(value), tolerance.get(effect.name))
        if not targets:
            raise Error(f"a plan needs a goal for {' or '.join(each.name for each in self._model.effects)}")
        if aimless := [name for name in tolerance if name not in targets]:
            raise Error(f"a tolerance for {aimless[0]} needs a goal for it")
        return list(targets.values())


def _cheaper(best: _Attempt, new: _Attempt) -> _Attempt:
    return new if new.cost < best.cost else best


def _rules_of(task: Task, model: ForwardModel) -> list[_Rule]:
    learned = {each.name for each in (*model.inputs, *model.effects)}
    if unknown := [name for name in (*task.parameters, *task.predictions) if name not in learned]:
        raise Error(f"the task declares {unknown[0]}, which the model has not learned")
    primed = [f"{each.name}'" for each in model.inputs]
    scale = [_RULE_REACH * each.span for each in model.inputs]
    return [
        _Rule(rule.goals, Template(rule.premise, every_row=True), Conclusion(rule.conclusion, primed, scale))
        for rule in task.rules
    ]


def _doubts(target: _Target, predicted: float, spread: float, samples: int) -> Iterator[str]:
    effect, value, tolerance = target.effect, target.value, target.tolerance
    miss, gives = abs(predicted - value), f"{effect.name} = {predicted:.4g}"
    if max(effect.low - value, value - effect.high) > (tolerance or 0):
        seen = f"{effect.low:.4g} to {effect.high:.4g}"
        yield f"{effect.name} = {value:g} is outside what the model has seen, {seen}"
    elif tolerance is None and miss > max(_NEAR * effect.span, effect.errors[1]):
        yield f"the best of {samples:,} samples gives {gives}, which is not near {value:g}"
    elif tolerance is not None and math.hypot(miss, spread) > tolerance:
        yield f"the best is {gives}, give or take {spread:.2g}: not within {tolerance:g} of {value:g}"
