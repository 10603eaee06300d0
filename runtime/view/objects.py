"""The objects and zones that formulas' files declare, for the scene of a recording."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import qsl
from qsl.calculi import Body
from qsl.core.gaps import path_of
from qsl.errors import Error
from qsl.language.routes import plain
from qsl.report.scene import MOST_BODIES, body_on, channels, in_the_plane, page_clock, terms_of, variables_of
from qsl.report.thinning import Stored, Thinning

_EVERY_ROW = 1_000_000


class Scene(NamedTuple):
    bodies: list[Stored]
    shows_truth: bool  # the simulator's own bodies, which the page draws by itself
    left_out: list[str]


def scene_of(formulas: Sequence[qsl.Formula], trace: qsl.Trace, truth: Collection[str]) -> Scene:
    """A simulator's true poses and a robot's sensed ones have their own origins and units.

    So only one kind is drawn: the sensed, if a formula uses one of those and no true one.
    """
    simulated = [name.removesuffix(".x") for name in truth if name.endswith(".x")]
    bodies: dict[str, Body] = {}
    used: set[str] = set()
    for formula in formulas:
        root, met = formula.with_bodies(trace.names)
        read = set(channels(root))
        for body in in_the_plane(met):
            if not variables_of(body):
                bodies.setdefault(body.name, body)
                used |= {body.name} if read.intersection(channels(*body.position)) else set()
    moving = [name for name, body in bodies.items() if channels(*body.position)]
    sensed = [name for name in moving if simulated and not _is_true(bodies[name], truth)]
    true = [name for name in moving if name not in sensed]
    shows_truth = used.isdisjoint(sensed) or not used.isdisjoint(true)
    left_out = sensed if shows_truth else list(dict.fromkeys([*simulated, *true]))
    skipped = {*sensed, *simulated} if shows_truth else set(true)
    drawn = []
    for body in [body for name, body in bodies.items() if name not in skipped][:MOST_BODIES]:
        with suppress(Error):  # it reads something that this recording cannot give
            rows = trace.read(channels(*terms_of(body)))
            drawn.append(body_on(body, rows, Thinning(page_clock(rows), _EVERY_ROW)))
    return Scene(drawn, shows_truth, list(map(plain, left_out)))


def _is_true(body: Body, truth: Collection[str]) -> bool:
    return any(path_of(channel) in truth for channel in channels(*body.position))
