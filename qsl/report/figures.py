"""A verdict against time, as assets/figures.js reads it: lanes of subformulas, charts of terms, the scene."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qsl import core
from qsl.core import timing
from qsl.errors import Error
from qsl.language.routes import plain
from qsl.report.charts import quantities_of
from qsl.report.entries import listings
from qsl.report.frames import in_one_frame
from qsl.report.scene import MOST_BODIES, body_on, channels, in_the_plane, page_clock, terms_of, variables_of
from qsl.report.thinning import Integers, Stored, Thinning

if TYPE_CHECKING:
    from qsl.checker import Result
    from qsl.checker.lists.offenders import Offender
    from qsl.spec import Formula
    from qsl.traces import Log, Trace

MOST_LANES = 40
MOST_CHARTS = 10
TRUE, FALSE, UNKNOWN = 1, 2, 4  # the bits of a lane
_ROWS_AROUND = 25
_SECOND = 1_000_000
_EPOCH = 1e6  # seconds, beyond which a clock is too long to label an axis
# The columns that all of a report's figures share, the fewest for one, and the most.
_FOR_PASSES, _FOR_FAILURES = (40_000, 60, 4000), (100_000, 300, 4000)


class _Moment(NamedTuple):
    """Where the cursor starts. `row` is one of the result's clock."""

    title: str
    row: int
    offenders: tuple[Offender, ...] = ()


def figures(formula: Formula, log: Log, result: Result, among: int = 1) -> Stored:
    """The more verdicts a page has (`among`), the fewer columns each gets."""
    is_timed = result.trace.microseconds is not None
    first = int(result.clock[0])
    origin = first // _SECOND * _SECOND if abs(first) > _EPOCH * _SECOND else 0
    clock = result.clock - origin if is_timed else result.clock * _SECOND
    shared, fewest, most = _FOR_PASSES if result.holds else _FOR_FAILURES
    moment = _moment(result)
    rows = {moment.row if moment else None, result.focus}
    close_ups = [_around(clock, row, row, _ROWS_AROUND, 0) for row in rows if row is not None]
    marked = None
    if moment:
        close_ups.append(near := _close_up(result, clock, moment.row))
        marked = {
            "title": moment.title,
            "at": int(clock[moment.row]) / 1e6,
            "near": [end / 1e6 for end in near],
        }
    thinning = Thinning(clock, max(fewest, min(most, shared // among)), close_ups)
    parts, quantities = result.parts, quantities_of(result)
    length = int(clock[-1] - clock[0])
    return {
        "isTimed": is_timed,
        "origin": origin // _SECOND,
        "start": int(clock[0]) / 1e6,
        # The last row gets as much room as an average one.
        "end": (int(clock[-1]) + (length / (len(clock) - 1) if length else _SECOND)) / 1e6,
        "moment": marked,
        "holds": result.holds,
        "isThinned": len(thinning.starts) < len(clock),
        "violations": thinning.flags(result.violated.view(np.uint8)),
        "lanes": [
            {"depth": depth, "text": text[:1000], "flags": thinning.flags(_flags(result, node))}
            for depth, text, node in parts[:MOST_LANES]
        ],
        "charts": [
            {
                "names": [name[:1000] for name in quantity.terms],
                "series": [thinning.series(result.series(term)) for term in quantity.terms.values()],
                "limits": sorted(filter(math.isfinite, quantity.limits)),
            }
            for quantity in quantities[:MOST_CHARTS]
        ],
        "leftOut": {"subformulas": len(parts[MOST_LANES:]), "signals": len(quantities[MOST_CHARTS:])},
        "scene": _scene(formula, log, result, moment, thinning, origin),
    }


def _moment(result: Result) -> _Moment | None:
    size, row, focus = result.size, result.size_row, result.focus
    offenders = result.violations[0].offenders if result.violations else ()
    if result.holds is not None and size and row is not None and (size.offenders or not offenders):
        return _Moment("Closest call" if result.holds else "Worst", row, size.offenders)
    if focus is None:
        return None
    return _Moment("Missing value" if result.unknown else "Violation", focus, tuple(offenders))


def _flags(result: Result, node: core.Formula) -> np.ndarray:
    true, unknown = (result.mask(value, node).view(np.uint8) for value in (True, None))
    flags: np.ndarray = FALSE - true * (FALSE - TRUE) + unknown * (UNKNOWN - FALSE)
    return flags


def _close_up(result: Result, clock: Integers, row: int) -> tuple[int, int]:
    """The worst violation, or the worst of a long one, and as much around it as the windows reach."""
    reach, rows, length = 0, _ROWS_AROUND, clock[-1] - clock[0]
    for node in core.walk(result.bound.root):
        span = timing.reach(node) if isinstance(node, core.Temporal | core.History) else None
        if span is None and isinstance(node, core.Windowed):
            span = core.Span(node.window.low, node.window.in_steps)
        if span and span.in_steps and span.length * 5 < len(clock):
            rows = max(rows, span.length)
        elif span and not span.in_steps and span.length * 5 < length:
            reach = max(reach, span.length)
    runs = result.violation_rows
    for first, last in runs[(runs[:, 0] <= row) & (row <= runs[:, 1])][:1].tolist():
        start, end = _around(clock, first, last, max(rows, (last - first) // 2), reach)
        if (end - start) * 2 < length:
            return start, end
    return _around(clock, row, row, rows, reach)


def _around(clock: Integers, first: int, last: int, rows: int, reach: int) -> tuple[int, int]:
    earliest, latest = clock[max(0, first - rows)], clock[min(len(clock) - 1, last + rows)]
    return int(min(earliest, clock[first] - reach * 3 // 2)), int(max(latest, clock[last] + reach * 3 // 2))


def _scene(
    formula: Formula, log: Log, result: Result, moment: _Moment | None, whole: Thinning, origin: int
) -> Stored | None:
    """None unless something moves in the plane."""

    def thinning(trace: Trace) -> Thinning:
        return Thinning(page_clock(trace) - origin, whole.columns, whole.close_ups)

    root, met = formula.with_bodies(log.names)
    planar, read = list(in_the_plane(met)), set(channels(root))
    watched = [body for body in planar if not read.isdisjoint(channels(*body.position))]
    frame, placed, elsewhere = in_one_frame(
        planar, {*result.bound.objects, *(body.name for body in watched)}, log
    )
    own = [body for body in placed if not variables_of(body)]
    used = [body for body in own if body in watched]
    bodies: list[Stored] = []
    crowds = []
    for body in own[:MOST_BODIES]:
        with suppress(Error):  # such as a frame that this log lacks, and that the formula does not use
            # It is read by itself, since a bag gives a formula only the rows of its own topics.
            trace = log.read(wanted) if (wanted := channels(*terms_of(body))) else result.trace
            bodies.append(
                body_on(body, trace, thinning(trace)) | {"isAside": bool(used) and body not in used}
            )
    if moment and len(own) < len(placed):
        rows = thinning(result.trace)
        row = max(0, int(np.searchsorted(rows.clock, whole.clock[moment.row], "right")) - 1)
        for listing in listings(root, placed, result.trace):
            if offender := next((each for each in moment.offenders if listing.has(each, row)), None):
                bodies.append(listing.offender(offender, row, rows))
            crowds.append(listing.crowd(offender, row, rows))
    moves = any(len(body[axis]["values"]) != 1 for body in bodies for axis in ("x", "y", "heading"))
    if not (crowds or moves):
        return None
    return {
        "bodies": bodies,
        "crowds": crowds,
        "leftOut": len(own[MOST_BODIES:]),
        "frame": frame,
        "elsewhere": [plain(body.name) for body in elsewhere[:MOST_BODIES]],
    }
