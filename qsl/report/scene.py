"""The scene from above, as assets/scene.js reads it: the objects' poses and shapes over time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from qsl import core
from qsl.checker import Evaluation
from qsl.checker.program import Program
from qsl.core.channels import Channel, Variable
from qsl.language.routes import plain
from qsl.report.packing import steps
from qsl.report.thinning import Floats, Integers, Stored, Thinning

if TYPE_CHECKING:
    from qsl.calculi import Body
    from qsl.traces import Trace

MOST_BODIES = 24


def page_clock(trace: Trace) -> Integers:
    """With no time, a row takes a second."""
    return np.arange(len(trace)) * 10**6 if trace.microseconds is None else trace.microseconds


def terms_of(body: Body) -> list[core.Term]:
    """Its x, y and heading, and then the x and y of each corner."""
    corners = (term for corner in body.outline() for term in corner)
    return [body.centre("x"), body.centre("y"), body.heading or core.Scalar(math.nan), *corners]


def variables_of(body: Body) -> frozenset[Variable]:
    terms = terms_of(body)
    free = core.free_variables(*terms)
    return frozenset().union(*(free[term] for term in terms))


def channels(*nodes: core.Node) -> list[Channel]:
    return [signal.channel for signal in core.signals(*nodes)]


def in_the_plane(bodies: list[Body]) -> Iterator[Body]:
    """Those in the plane, once each: a declared object is also met without its name."""
    share, seen = core.Sharing(), set()
    for body in bodies:
        if "x" in body.extents and "y" in body.extents and not (body.is_ground or body.is_relative):
            centre = (share(body.centre("x")), share(body.centre("y")))
            shape = (*centre, *(share(term) for corner in body.outline() for term in corner))
            if shape not in seen:
                seen |= {centre, shape}
                yield body


def body_on(body: Body, trace: Trace, thinning: Thinning) -> Stored:
    evaluation, terms = Evaluation(trace), terms_of(body)

    def table(rows: Integers) -> Floats:
        program = Program(len(rows), lambda source: evaluation.series(source).take(rows))
        columns = [program.keep(program.term(evaluation.share(term))) for term in terms]
        program.run()
        return np.column_stack(columns)

    if not core.signals(*terms):
        return _stored(plain(body.name), thinning.clock[:1], table(np.zeros(1, np.int64)))
    x, y = (evaluation.series(term).values.astype(float, copy=False) for term in terms[:2])
    return moving_body(plain(body.name), x, y, table, thinning)


def moving_body(
    name: str, x: Floats, y: Floats, table: Callable[[Integers], Floats], thinning: Thinning
) -> Stored:
    """`table` gives the values of `terms_of` on some rows."""
    rows, is_joined = thinning.path(x, y)
    return _stored(name, thinning.clock[rows], table(rows)) | {"isDotted": not is_joined}


def _stored(name: str, clock: Integers, table: Floats) -> Stored:
    """Corners are in the body's own frame, where those of a rigid shape never change."""
    x, y, heading = table[:, :3].T
    with np.errstate(all="ignore"):
        offsets = (table[:, 3::2] - x[:, None]) + 1j * (table[:, 4::2] - y[:, None])
        offsets *= np.exp(-1j * np.nan_to_num(heading, posinf=0, neginf=0))[:, None]
        size = np.abs(offsets).max(where=np.isfinite(offsets), initial=0)
        offsets = offsets.round(4 - int(math.log10(size))) if 1e-9 < size < 1e15 else offsets

    def stepped(values: Floats) -> Stored:
        rows = np.flatnonzero(values != np.append(np.nan, values[:-1]))
        return steps(clock[rows].tolist(), values[rows].tolist())

    return {
        "name": name,
        "x": stepped(x),
        "y": stepped(y),
        "heading": stepped(heading.round(4)),
        "corners": [[stepped(corner.real), stepped(corner.imag)] for corner in offsets.T],
    }
