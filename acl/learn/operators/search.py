"""Means-ends search: pick an effect for each part of the goal, and make its preconditions goals in turn."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

from acl.learn.errors import UnreachableError
from acl.learn.expressions import figure, rounded
from acl.learn.operators import tolerances
from acl.learn.operators.conditions import in_words
from acl.learn.operators.model import Arrival, Condition, Operator, Operators, Ramp, Sensor
from acl.learn.operators.steps import Arrive, Drive, Means, Require, Steer, Step
from qsl.errors import Error

# Readings that are known while planning. NaN is no reading; infinity is a reading of unknown value.
State: TypeAlias = Mapping[str, float]

_DEEPEST = 4
_MOST_TRIED = 50_000
_RELIABLE = 0.8
_STEP_COST, _DISTURBANCE_COST, _UNMET_COST = 0.3, 0.3, 2.0


@dataclass(frozen=True)
class _Plan:
    steps: tuple[Step, ...]
    state: State
    cost: float

    @property
    def also(self) -> tuple[Condition, ...]:
        """The other goals that a plan for one goal reaches too."""
        return next((step.also for step in self.steps if isinstance(step, Arrive)), ())


@dataclass(frozen=True)
class _Option:
    """One way to drive a sensor to its goal."""

    drive: Drive
    state: State
    cost: float


@dataclass(frozen=True)
class _Situation:
    """Where the search stands."""

    state: State
    protected: tuple[Condition, ...] = ()  # goals already reached, which no step may undo
    serving: tuple[str, ...] = ()  # the sensors whose goals this one is a precondition of

    def below(self, goal: Condition) -> _Situation:
        return replace(self, serving=(*self.serving, goal.sensor))

    def knows(self, goal: Condition) -> bool:
        value = self.state.get(goal.sensor)
        return value is not None and (not math.isinf(value) or goal.is_unbounded)

    def may_pursue(self, goal: Condition) -> bool:
        is_circular = goal.sensor in self.serving and not goal.is_unbounded
        return len(self.serving) < _DEEPEST and not goal.absent and not is_circular

    def may_assume(self, goal: Condition) -> bool:
        """Whether the goal is a precondition that may turn out to hold when the plan runs."""
        is_undone = any(one.sensor == goal.sensor and not one.is_unbounded for one in self.protected)
        return bool(self.serving) and not self.knows(goal) and not is_undone


@contextmanager
def _collecting(refusals: list[UnreachableError]) -> Iterator[None]:
    try:
        yield
    except UnreachableError as refusal:
        refusals.append(refusal)


def _leeway(ramp: Ramp, sensor: Sensor, tick: float) -> float:
    """How near a ramp stops without a second try. It serves for preconditions, and never for the goal."""
    return max(abs(ramp.coast), 1.5 * abs(ramp.rate) * tick) + max(2 * ramp.scatter, sensor.noise)


class Search:
    def __init__(self, model: Operators) -> None:
        self._model = model
        self._operators = [operator for operator in model.operators if operator.can_be_called]
        self._tried = 0

    def plan(self, goals: Sequence[Condition], start: State) -> tuple[Step, ...]:
        for goal in goals:
            self._refuse_impossible(goal)
        return self._all(tuple(goals), _Situation(start)).steps

    def _all(self, goals: tuple[Condition, ...], at: _Situation) -> _Plan:
        """The cheapest order for these goals."""
        if not goals:
            return _Plan((), at.state, 0.0)
        plans = []
        refusals: list[UnreachableError] = []
        for index, goal in enumerate(goals):
            rest = goals[:index] + goals[index + 1 :]
            with _collecting(refusals):
                for first in self._one(goal, rest, at):
                    left = tuple(other for other in rest if other not in first.also)
                    after = _Situation(first.state, (*at.protected, goal, *first.also), at.serving)
                    with _collecting(refusals):
                        later = self._all(left, after)
                        plans.append(_Plan(first.steps + later.steps, later.state, first.cost + later.cost))
        if not plans:
            raise refusals[0]
        return min(plans, key=lambda plan: round(plan.cost, 6))

    def _one(self, goal: Condition, others: tuple[Condition, ...], at: _Situation) -> list[_Plan]:
        """The best way to one goal, and any that reaches some of the `others` too."""
        self._tried += 1
        if self._tried > _MOST_TRIED:
            raise Error("this goal has too many orders to search; plan part of it, and explore that program")
        sensor = self._model.sensor(goal.sensor)
        if at.knows(goal) and goal.holds(at.state[goal.sensor], sensor.period):
            return [_Plan((), at.state, 0.0)]
        plans = []
        refusals: list[UnreachableError] = []
        if at.may_pursue(goal):
            for means in self._arrivals(goal):
                with _collecting(refusals):
                    plans.append(self._arrive(goal, means, others, at))
            if not goal.is_unbounded and (self._ramps(sensor, 1) or self._ramps(sensor, -1)):
                with _collecting(refusals):
                    plans.append(self._steer(goal, at))
        if plans:
            best = min(plans, key=lambda plan: plan.cost)
            return [best, *(plan for plan in plans if plan.also and plan is not best)]
        if at.may_assume(goal):
            return [_Plan((Require(goal),), at.state, _UNMET_COST)]
        raise refusals[0] if refusals else UnreachableError(self._why_not(goal, at.serving))

    def _arrive(
        self, goal: Condition, means: Means[Arrival], others: tuple[Condition, ...], at: _Situation
    ) -> _Plan:
        operator, arrival = means.operator, means.effect
        allowed = None if at.serving else tolerances.stated(goal, self._model.sensor(goal.sensor))
        if allowed is not None and arrival.tolerance / 2 > allowed:
            raise _too_coarse(operator, goal, allowed, arrival.tolerance / 2, "its ends scatter that much")
        needs = self._all(arrival.prediction.conditions, at.below(goal))
        cost = self._cost(operator, arrival, goal, at.protected)
        also = self._side_effects(means, others)
        after = self._after(operator, needs.state)
        if not at.knows(goal):  # the step and its needs may be skipped
            after = {name: value for name, value in after.items() if at.state.get(name) == value}
        if arrival.value is None and self._sweeps(operator):
            cost = _STEP_COST  # a full turn looks everywhere, however short the turns that were tried
        for reached in (goal, *also):
            after |= self._reading(reached.sensor, after)
            ends = (one.value for one in operator.arrivals if self._reaches(one, reached))
            after[reached.sensor] = next((end for end in ends if end is not None), math.inf)
        return _Plan((Arrive(goal, means, needs.steps, at.knows(goal), also),), after, needs.cost + cost)

    def _side_effects(self, means: Means[Arrival], goals: Sequence[Condition]) -> tuple[Condition, ...]:
        """The goals that an activity which runs to its own end is about as likely to reach as well."""
        if not means.operator.note.ends_itself:
            return ()
        least = means.effect.prediction.probability / 2
        likely = [one for one in means.operator.arrivals if one.prediction.probability >= least]
        return tuple(goal for goal in goals if any(self._reaches(one, goal) for one in likely))

    def _steer(self, goal: Condition, at: _Situation) -> _Plan:
        sensor = self._model.sensor(goal.sensor)
        finding = _Plan((), at.state, 0.0)
        if sensor.can_vanish:
            finding = self._all((Condition(goal.sensor),), replace(at.below(goal), protected=()))
        found = replace(at.below(goal), state=finding.state)
        start = finding.state.get(goal.sensor, math.inf)
        directions = self._directions(goal, sensor, start)
        refusals: list[UnreachableError] = []
        options = []  # the cheapest for each direction
        for direction in directions:
            possible = []
            for means in self._ramps(sensor, direction):
                with _collecting(refusals):
                    possible.append(self._drive(goal, means, found, is_needed=bool(at.serving)))
            if possible:
                options.append(min(possible, key=lambda option: option.cost))
        if not options:
            way = "raises" if directions[0] > 0 else "lowers"
            raise refusals[0] if refusals else UnreachableError(f"no activity steadily {way} {goal.sensor}")
        drives = tuple(option.drive for option in options)
        slack = self._slack(goal, [drive.means.effect for drive in drives], is_needed=bool(at.serving))
        after = {
            name: value
            for name, value in options[0].state.items()
            if all(name in other.state for other in options)
        }
        after |= self._reading(goal.sensor, after)
        known = start if math.isfinite(start) else None
        step = Steer(goal, finding.steps, drives, known, slack, bool(at.serving))
        return _Plan((step,), after, finding.cost + sum(option.cost for option in options) / len(options))

    def _drive(self, goal: Condition, means: Means[Ramp], at: _Situation, is_needed: bool) -> _Option:
        operator, ramp, sensor = means.operator, means.effect, self._model.sensor(goal.sensor)
        _refuse_past_its_end(means, goal)
        if not is_needed:
            self._refuse_too_coarse(means, goal)
        cost = self._cost(operator, ramp, goal, at.protected)
        needs = self._all(ramp.prediction.conditions, at)
        coarseness = _leeway(ramp, sensor, self._model.tick) / sensor.span
        drive = Drive(means, self._aim(goal, sensor, ramp), needs.steps)
        return _Option(drive, self._after(operator, needs.state), cost + needs.cost + 5 * coarseness)

    def _slack(self, goal: Condition, ramps: Sequence[Ramp], is_needed: bool) -> float:
        sensor, tick = self._model.sensor(goal.sensor), self._model.tick
        if is_needed:
            return max(_leeway(ramp, sensor, tick) for ramp in ramps)
        finest = max(2 * sensor.noise, *(1.5 * tolerances.precision(ramp, sensor, tick) for ramp in ramps))
        if not goal.is_exact:
            return tolerances.stated(goal, sensor) or finest
        slack = min(finest, tolerances.widest(sensor, max(abs(ramp.rate) for ramp in ramps) * tick))
        return rounded(slack, slack, 3)

    def _refuse_too_coarse(self, means: Means[Ramp], goal: Condition) -> None:
        sensor, tick = self._model.sensor(goal.sensor), self._model.tick
        allowed = tolerances.allowed(goal, means.effect, sensor, tick)
        cause, error = max(tolerances.errors(means.effect, sensor, tick).items(), key=lambda item: item[1])
        if allowed is not None and error > allowed * (1 + 1e-6):
            raise _too_coarse(means.operator, goal, allowed, error, cause)

    def _directions(self, goal: Condition, sensor: Sensor, start: float) -> list[int]:
        low, high = goal.low, goal.high
        if low is None or high is None:
            return [-1 if low is None else 1]
        if not math.isfinite(start):
            return [-1] if low == sensor.floor else [1] if high == sensor.ceiling else [-1, 1]
        gap = (low + high) / 2 - start
        if sensor.period:
            shorter = 1 if gap % sensor.period < sensor.period / 2 else -1
            return [shorter if self._ramps(sensor, shorter) else -shorter]
        return [1 if gap > 0 else -1]

    def _aim(self, goal: Condition, sensor: Sensor, ramp: Ramp) -> float:
        if goal.low is not None and goal.high is not None:
            return (goal.low + goal.high) / 2
        margin = 2 * (ramp.scatter + sensor.noise)
        if goal.typical is not None:
            return goal.typical
        if goal.low is not None:
            return goal.low + (margin if goal.low != sensor.ceiling else 0)
        assert goal.high is not None
        return goal.high - (margin if goal.high != sensor.floor else 0)

    def _cost(
        self, operator: Operator, effect: Ramp | Arrival, goal: Condition, protected: Sequence[Condition]
    ) -> float:
        """Refuses an activity that is sure to undo an earlier goal."""
        cost = _STEP_COST - math.log((effect.prediction.happened + 0.5) / (effect.prediction.tried + 1))
        for earlier in protected:
            if earlier.sensor == goal.sensor:
                undoes = not goal.is_unbounded and not earlier.intersection(goal)
            else:
                undoes = any(self._undoing(operator, earlier))
            if undoes and not earlier.is_unbounded:
                raise UnreachableError(
                    f"reaching {in_words(goal)} with {operator.activity} would undo {in_words(earlier)}, "
                    "and no other order works"
                )
            cost += _DISTURBANCE_COST * (earlier.sensor in operator.disturbs)
        return cost

    def _undoing(self, operator: Operator, goal: Condition) -> Iterator[Ramp | Arrival]:
        for effect in operator.arrivals if operator.note.ends_itself else operator.effects:
            prediction = effect.prediction
            if effect.sensor != goal.sensor or prediction.probability < _RELIABLE:
                continue
            if isinstance(effect, Arrival):
                if effect.value is not None and not self._reaches(effect, goal):
                    yield effect
            elif (goal.high if effect.rate > 0 else goal.low) is not None:
                yield effect

    def _arrivals(self, goal: Condition) -> Iterator[Means[Arrival]]:
        for operator in self._operators:
            ramps_it = any(ramp.sensor == goal.sensor for ramp in operator.ramps)
            for arrival in operator.arrivals:
                # Running into the end of a ramp is no way to stop on it, unless the activity does so itself.
                is_gentle = arrival.value is None or operator.note.ends_itself or not ramps_it
                if is_gentle and self._reaches(arrival, goal):
                    yield Means(operator, arrival)

    def _ramps(self, sensor: Sensor, direction: int) -> list[Means[Ramp]]:
        return [
            Means(operator, ramp)
            for operator in self._operators
            # What a whole program does to a sensor along the way is no steady motion to cut short.
            if not (operator.note.ends_itself and operator.note.file)
            for ramp in operator.ramps
            if ramp.sensor == sensor.name and ramp.rate * direction > 0
        ]

    def _reaches(self, arrival: Arrival, goal: Condition) -> bool:
        sensor = self._model.sensor(goal.sensor)
        if arrival.value is None or goal.is_unbounded:
            return arrival.value is None and goal.is_unbounded and arrival.sensor == sensor.source
        if goal.low is not None and goal.is_exact:
            slack = min(arrival.tolerance, tolerances.widest(sensor))
            goal = replace(goal, low=goal.low - slack, high=goal.low + slack)
        return arrival.sensor == goal.sensor and goal.holds(arrival.value, sensor.period)

    def _sweeps(self, operator: Operator) -> bool:
        return not operator.note.ends_itself and any(
            self._model.sensor(ramp.sensor).period for ramp in operator.ramps
        )

    def _after(self, operator: Operator, state: State) -> dict[str, float]:
        """What is still known once the activity has perhaps run."""
        return {name: value for name, value in state.items() if name not in operator.disturbs}

    def _reading(self, name: str, state: State) -> dict[str, float]:
        """The sensor has a reading, and so have those that come and go with it."""
        source = self._model.sensor(name).source
        together = [sensor.name for sensor in self._model.sensors if sensor.source == source]
        return {
            other: math.inf for other in together if other == name or math.isnan(state.get(other, math.nan))
        }

    def _refuse_impossible(self, goal: Condition) -> None:
        sensor = self._model.sensor(goal.sensor)
        seen = f"it was only seen from {figure(sensor.low)} to {figure(sensor.high)}"
        if goal.low is not None and goal.low == goal.high and goal.low in sensor.sentinels:
            raise UnreachableError(f"{sensor.name} reads {figure(goal.low)} only when it has no reading")
        if sensor.period:
            if (goal.low is None) != (goal.high is None):
                raise UnreachableError(
                    f"{sensor.name} wraps round, so give it a value, or a range with both ends"
                )
            return
        # A ramp may be followed past what was seen, but not through zero or far into the unknown.
        least = min(0, sensor.low) if sensor.low >= -sensor.notable else sensor.low - 10 * sensor.span
        sentinels = [value for value in sensor.sentinels if value > sensor.high]
        most = min([sensor.high + 10 * sensor.span, *sentinels])
        reach = Condition(
            goal.sensor,
            least if sensor.floor is None else sensor.floor,
            most if sensor.ceiling is None else sensor.ceiling,
        )
        if not goal.intersection(reach):
            raise UnreachableError(f"{in_words(goal)} is out of reach: {seen}")

    def _why_not(self, goal: Condition, serving: Sequence[str]) -> str:
        reason = f"no activity was seen to end with {in_words(goal)}, or to move {goal.sensor} steadily"
        if serving:
            reason = f"changing {serving[-1]} needs {in_words(goal)}, which does not hold, and {reason}"
        unusable = [
            operator.activity
            for operator in self._model.operators
            if goal.sensor in operator.disturbs and not operator.can_be_called
        ]
        if unusable:
            return f"{reason}; {unusable[0]!r} changes it, but the log does not say how to call that from ACL"
        return f"{reason}; explore more, or other activities"


def _too_coarse(
    operator: Operator, goal: Condition, allowed: float, error: float, cause: str
) -> UnreachableError:
    return UnreachableError(
        f"{goal.sensor} must end within {figure(allowed, 3)} of its goal, but {operator.activity} "
        f"may be off by {figure(error, 3)}: {cause}; "
        "explore more, or more slowly, or give a wider --tolerance"
    )


def _refuse_past_its_end(means: Means[Ramp], goal: Condition) -> None:
    for arrival in means.operator.arrivals if means.operator.note.ends_itself else ():
        if arrival.sensor == goal.sensor and (end := arrival.value) is not None:
            low, high = (None, end) if means.effect.rate > 0 else (end, None)
            if not goal.intersection(Condition(goal.sensor, low, high)):
                raise UnreachableError(
                    f"{in_words(goal)} is out of reach: {means.operator.activity} ends at {figure(end)}"
                )
