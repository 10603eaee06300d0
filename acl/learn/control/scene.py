"""For a goal about a thing that must be moved by touch: which sensors are the hand, and what is up."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from acl.learn.arrays import Floats
from acl.learn.control.design import Aim
from acl.learn.control.experience import Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.servo import Response, Servo, responses_of
from acl.learn.control.terms import Term, combination, linear_form, minus, names_in

MOST_STEERED = 9
_AXIS = re.compile(r"(?<![a-zA-Z])[xyzXYZ](?![a-zA-Z])|(?<=[a-z])[XYZ]$|(?<=^[a-z])[xyz]$")


@dataclass(frozen=True)
class Scene:
    """A hand, a thing and its target, axis by axis and in the same units."""

    hand: Servo
    thing: tuple[str, ...]
    target: tuple[Term, ...]
    tolerance: float
    span: float  # a usual distance between them
    up: tuple[int, float] | None  # the axis, and its sign
    touch: float | None  # how far the hand was from the thing when that began to move
    asks_more: bool  # than a place for the thing, such as an open gripper

    @property
    def pairs(self) -> tuple[tuple[Term, str], ...]:
        return tuple(zip(self.hand.terms, self.thing, strict=True))

    def was_moved(self, experience: Experience) -> bool:
        return len(_onsets(self.thing, self.tolerance, experience)) > 0


def scenes_of(aim: Aim, experience: Experience, touched: Experience) -> list[Scene]:
    """The readings of the sensors that fit, the likeliest first; none if the goal's sensors can be steered.

    `experience` has random controls. `touched` also has any attempts to move the thing.
    """
    responses, place = responses_of(experience), _place_in(aim)
    aim, asks_more = place, place != aim
    if not responses or responses.keys() >= {names_in(error)[0] for error in aim.errors}:
        return []
    places = {name: each for name, each in responses.items() if not _is_speed(name, responses, experience)}
    ranked = []
    for prior, (thing, target, tolerance) in enumerate(_things(aim, experience, responses)):
        span = max(
            _size(experience, [minus(*pair) for pair in zip(target, thing, strict=True)]), 2 * tolerance
        )
        onsets = _onsets(thing, tolerance, experience)
        starts = experience.firsts[np.searchsorted(experience.firsts, onsets, side="right") - 1]
        if (onsets - starts < experience.ticks / 4).sum() == len(experience.episodes):
            continue  # it never lies still, so it is no loose thing
        onsets = _onsets(thing, tolerance, touched)
        for doubt, hand in _hands(thing, span, places, experience):
            servo = Servo(hand, [responses[name] for name in hand], experience.controls, experience.period)
            if not servo.is_complete:
                continue
            gaps = np.linalg.norm(touched.table(hand, onsets) - touched.table(thing, onsets), axis=1)
            touch = float(np.nanmedian(gaps)) if len(onsets) else None
            if touch is None:  # nothing has moved it yet, so any scene in which something did comes first
                doubt += 100 + prior / 2
            else:  # a true hand is near whenever the thing begins to move
                doubt += 8 * min(len(onsets), 5) * min(np.nanmean(gaps) / span, 2)
            up = _up(hand, thing, target, span, experience)
            ranked.append((doubt, Scene(servo, thing, target, tolerance, span, up, touch, asks_more)))
    return [scene for _, scene in sorted(ranked, key=lambda pair: pair[0])]


def shared(scenes: Sequence[Scene | None]) -> list[Scene | None]:
    """A stage about a lone sensor, such as taking hold, is on the way to moving another stage's thing."""
    whole = next((scene for scene in scenes if scene and len(scene.thing) > 1), None)
    return [whole if whole and scene and len(scene.thing) == 1 else scene for scene in scenes]


def _place_in(aim: Aim) -> Aim:
    """The errors that have a tolerance, with any other axes of the same point, if they make a place."""
    names = [names_in(error)[0] for error in aim.errors]
    near = [name for name, residual in zip(names, aim.residuals, strict=True) if residual.tolerance]
    if len(near) < 2 or (len(names) <= 3 and not _AXIS.search(near[0])):
        return aim
    points = {_AXIS.sub("*", name) for name in near}
    parts = zip(aim.errors, aim.scales, aim.residuals, strict=True)
    kept = [part for name, part in zip(names, parts, strict=True) if _AXIS.sub("*", name) in points]
    kept = [part for part in kept if part[2].tolerance or _is_sum(part[0])]
    return Aim(*zip(*kept, strict=True))


def _is_sum(error: Term) -> bool:
    return all(isinstance(part, str) for part in linear_form(error)[0])


def _is_speed(name: str, others: Iterable[str], experience: Experience) -> bool:
    """Whether it tells how fast another sensor changes. A speed can be steered, but touches nothing."""
    steps = experience.steps
    readings = experience[name][steps + 1]
    changes = (experience.change(other, steps)[:, None] for other in others if other != name)
    return any(sparse_fit(change, readings, trims=False).explained > 0.8 for change in changes)


def _things(
    aim: Aim, experience: Experience, steered: dict[str, Response]
) -> Iterator[tuple[tuple[str, ...], tuple[Term, ...], float]]:
    """Either side of the goal's differences may be the thing that moves."""
    forms = [linear_form(error) for error in aim.errors]
    for side in (0, 1):
        targets: dict[str, Term] = {}
        tolerances = []
        for (weights, constant), scale in zip(forms, aim.scales, strict=True):
            names = [name for name in weights if isinstance(name, str)]
            if side < len(names) and (name := names[side]) not in steered:
                others = {term: -weight / weights[name] for term, weight in weights.items() if term != name}
                targets[name] = combination(others, -constant / weights[name], digits=12)
                tolerances.append(scale / abs(weights[name]))
        # The goal may name only some of the thing's axes.
        for name in experience.episodes[0].readings:
            if _AXIS.search(name) and _AXIS.sub("*", name) in {_AXIS.sub("*", named) for named in targets}:
                targets.setdefault(name, name)
        if 0 < len(targets) <= 3:
            yield tuple(targets), tuple(targets.values()), min(tolerances)


def _size(experience: Experience, offsets: Sequence[Term]) -> float:
    return float(np.nanmedian(np.linalg.norm(experience.table(offsets, experience.firsts), axis=1)))


def _onsets(thing: Sequence[str], tolerance: float, experience: Experience) -> NDArray[np.intp]:
    """The row in each episode on which the thing had just left its place, if it did."""
    onsets = []
    for first, last in zip(experience.firsts, experience.lasts, strict=True):
        places = experience.table(thing, np.arange(first, last + 1))
        shifts = np.linalg.norm(places - places[0], axis=1)
        jitter = _jitter(places)
        if (shifts > max(tolerance / 2, jitter)).any():
            onsets.append(first + int(np.argmax(shifts > max(tolerance / 4, jitter))))
    return np.array(onsets, dtype=np.intp)


def _jitter(places: Floats) -> float:
    """A shift that noise alone hardly gives. Second differences show noise, and little of smooth motion."""
    bends = np.linalg.norm(np.diff(places, n=2, axis=0), axis=1)
    bends = bends[np.isfinite(bends)]
    return 2.5 * float(np.median(bends)) if len(bends) else 0.0


def _hands(
    thing: Sequence[str], span: float, steered: dict[str, Response], experience: Experience
) -> list[tuple[float, tuple[str, ...]]]:
    """Ways to pair steered sensors with the thing's axes, each with a measure of doubt.

    A hand's axis ranges over about the same numbers as the thing's. Names and order only break ties.
    """

    def doubt(name: str, axis: str) -> float:
        apart = abs(np.nanmean(experience[name]) - np.nanmean(experience[axis])) / span
        unlike = max(0.0, abs(np.log(experience.spread(name) / span)) - 1)
        letters = [[letter.lower() for letter in _AXIS.findall(each)] for each in (name, axis)]
        return float(min(apart, 10) + unlike - bool(letters[0] and letters[0] == letters[1]))

    doubts = {(name, axis): doubt(name, axis) for name in steered for axis in thing}
    likely = sorted(steered, key=lambda name: min(doubts[name, axis] for axis in thing))[:MOST_STEERED]
    order = {name: at for at, name in enumerate(experience.episodes[0].readings)}
    hands = []
    for hand in permutations(likely, len(thing)):
        pairs = list(zip(hand, thing, strict=True))
        is_in_step = len({order[name] - order[axis] for name, axis in pairs}) == 1
        hands.append((sum(doubts[pair] for pair in pairs) - is_in_step, hand))
    return sorted(hands)[:30]


def _up(
    hand: Sequence[str], thing: Sequence[str], target: Sequence[Term], span: float, experience: Experience
) -> tuple[int, float] | None:
    """A thing at rest starts at one height, and the hand and the target are seldom below it."""
    rows = np.arange(len(experience.commands))
    starts: Floats = experience.table(thing, experience.firsts)
    level = np.nanstd(starts, axis=0) < 0.03 * span
    if len(thing) < 3 and level.sum() != 1:
        return None
    places = np.vstack([experience.table(terms, rows) for terms in (hand, target)])
    heights = places - np.nanmean(starts, axis=0)
    lowest, highest = np.nanquantile(heights, [0.02, 0.98], axis=0)
    lopsided = (highest + lowest) / np.maximum(highest - lowest, 1e-12)
    axis = int(np.argmax(2 * level + np.minimum(np.abs(lopsided), 1)))
    return axis, 1.0 if lopsided[axis] >= 0 else -1.0
