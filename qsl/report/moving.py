"""Data for the moving parts of a page: assets/time.js, plots.js and scene.js."""

from __future__ import annotations

import json
import math
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from qsl import core
from qsl.errors import Error
from qsl.report.rendering import ASSETS

if TYPE_CHECKING:
    from qsl.calculi import Body
    from qsl.spec import Formula
    from qsl.traces import Log

SCRIPTS = [ASSETS / name for name in ("time.js", "plots.js", "scene.js")]
STYLES = [ASSETS / name for name in ("page.css", "moving.css")]

_DIGITS = 6
_MOST_BODIES = 24
_MOST_MOVING_CORNERS = 8


def packed(data: Any) -> str:
    return b64encode(
        zlib.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())
    ).decode()


def steps(microseconds: Sequence[int], values: Sequence[Any]) -> dict[str, Any]:
    """A signal's changes. A missing value is None or NaN.

    Numbers keep six digits beyond those that all of them share, so a latitude keeps its metres.
    """
    finite = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    low, high = min(finite, default=0.0), max(finite, default=0.0)
    ratio = max(-low, high) / (high - low) if low < high else 1e4
    digits = _DIGITS + int(math.log10(max(1.0, ratio)))
    gaps, kept, before = [], list[Any](), microseconds[0]
    for moment, value in zip(microseconds, values, strict=True):
        stored = _number(value, digits) if isinstance(value, float) else value
        if not kept or stored != kept[-1]:
            gaps.append(moment - before)
            kept.append(stored)
            before = moment
    return {"start": microseconds[0], "gaps": gaps, "values": kept}


def _number(value: float, digits: int) -> float | list[int] | None:
    """JSON has no infinity, so that is its sign in a list."""
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    if not math.isfinite(value):
        return None if math.isnan(value) else [1 if value > 0 else -1]
    rounded = float(f"{value:.{digits}g}")
    return rounded if math.isfinite(rounded) else value


def bodies(formula: Formula, log: Log, leave_out: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """The objects and zones in the plane that the formula's file declares, on the log's own times."""
    from qsl.report.entries import variables_of
    from qsl.report.plan import in_the_plane

    for body in list(in_the_plane(formula.with_bodies(log.names)[1]))[:_MOST_BODIES]:
        if body.name not in leave_out and not variables_of(body):
            with suppress(Error):  # such as a frame that this log lacks
                yield _body(body, log, formula)


def _body(body: Body, log: Log, formula: Formula) -> dict[str, Any]:
    from qsl.checker import Evaluation

    corners = body.outline()
    coordinates = [term for corner in corners for term in corner]
    if len(corners) > _MOST_MOVING_CORNERS and core.signals(*coordinates):
        corners = corners[:: math.ceil(len(corners) / _MOST_MOVING_CORNERS)]
    read = core.signals(*body.position, *coordinates, *filter(None, [body.heading]))
    trace = log.read([signal.channel for signal in read or core.signals(formula.bind(log.names).root)])
    evaluation = Evaluation(trace)
    times = np.arange(len(trace)) * 10**6 if trace.microseconds is None else trace.microseconds

    def stepped(term: core.Term) -> dict[str, Any]:
        values = evaluation.series(term).values.astype(float)
        rows = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
        return steps(times[rows].tolist(), values[rows].tolist())

    return {
        "name": body.name,
        "x": stepped(body.centre("x")),
        "y": stepped(body.centre("y")),
        "heading": body.heading and stepped(body.heading),
        "corners": [[stepped(term) for term in corner] for corner in corners],
    }
