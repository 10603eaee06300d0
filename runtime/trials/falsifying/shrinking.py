"""From a scenario that violates a formula to one with the fewest faults and the plainest values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product

from runtime.drivers.faults import Fault
from runtime.trials.falsifying.scenarios import Scenario, Space

_PASSES = 3
_PLAIN_SEEDS = 4


def shrunk(
    scenario: Scenario,
    space: Space,
    defaults: Mapping[str, float],
    first_violating: Callable[[Iterable[Scenario]], Scenario | None],
) -> Scenario:
    """It stays within the space. Each step offers its candidates plainest first."""
    for _ in range(_PASSES):
        before = scenario
        scenario = first_violating(_fewer_faults(scenario, space)) or scenario
        seeds = range(min(scenario.seed, _PLAIN_SEEDS))
        scenario = first_violating([replace(scenario, seed=seed) for seed in seeds]) or scenario
        for name, (low, high) in space.ranges.items():
            values = plainer(scenario.parameters[name], low, high, defaults.get(name))
            values = [value for value in values if float(value).is_integer() or name not in space.integers]
            changed = [replace(scenario, parameters={**scenario.parameters, name: value}) for value in values]
            scenario = first_violating(changed) or scenario
        for index, offer in product(range(len(scenario.faults)), (_at_a_plainer_time, _shorter, _smaller)):
            head, fault, tail = scenario.faults[:index], scenario.faults[index], scenario.faults[index + 1 :]
            changed = [replace(scenario, faults=(*head, each, *tail)) for each in offer(fault, space)]
            scenario = first_violating(changed) or scenario
        if scenario == before:
            break
    return scenario


def plainer(value: float, low: float, high: float, default: float | None = None) -> list[float]:
    """The default, and then the round numbers on either side of the value, roundest first."""
    candidates = [0.0] if default is None else [default, 0.0]
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(largest, largest - 16, -1):
        for step in (5 * 10.0**exponent, 10.0**exponent):
            sides = (round(side(value / step) * step, -exponent) + 0.0 for side in (math.floor, math.ceil))
            candidates += sorted(sides, key=lambda each: abs(each - value))
            if step < high - low:  # an end of the range is as plain as any number that can be told from it
                candidates += [end for end in (low, high) if abs(end - value) < step]
    allowed = [each for each in dict.fromkeys([*candidates, value]) if low <= each <= high or each == value]
    return allowed[: allowed.index(value)]


def _fewer_faults(scenario: Scenario, space: Space) -> Iterator[Scenario]:
    for count in range(len(scenario.faults)):
        yield from (replace(scenario, faults=kept) for kept in combinations(scenario.faults, count))
        if count == 1:  # one fault may do the work of several, if it is worse
            worse = (each for fault in scenario.faults for each in space.strongest(fault))
            yield from (replace(scenario, faults=(fault,)) for fault in worse)


def _at_a_plainer_time(fault: Fault, space: Space) -> list[Fault]:
    if any("at" in hazard.given for hazard in space.sources(fault)):
        return []
    return [replace(fault, at=at) for at in plainer(fault.at, 0, space.limit)]


def _shorter(fault: Fault, space: Space) -> list[Fault]:
    """The shortest that will do tells most."""
    if fault.kind == "cancel":
        return []
    durations = _round_numbers(min(fault.duration, space.limit))
    return [replace(fault, duration=each) for each in durations if space.period <= each < fault.duration]


def _smaller(fault: Fault, _: Space) -> list[Fault]:
    size = abs(fault.amount)
    sizes = [*_round_numbers(size), *plainer(size, size / 2, size)] if size else []
    return [replace(fault, amount=math.copysign(each, fault.amount)) for each in sizes if each < size]


def _round_numbers(most: float) -> list[float]:
    """Those of 1, 2, 5, 10 and so on, from about a thousandth of `most` up to it."""
    top = math.floor(math.log10(most))
    numbers = (float(f"{digit}e{exponent}") for exponent in range(top - 2, top + 1) for digit in (1, 2, 5))
    return [number for number in numbers if number <= most]
