"""The scene from above: the paths of objects that move, and the zones and objects that do not."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from qsl import core
from qsl.calculi import Body
from qsl.checker import Evaluation, Result
from qsl.core.channels import Channel
from qsl.errors import Error
from qsl.language.routes import plain
from qsl.report.entries import Entry, entries, terms_of, variables_of
from qsl.report.strips import violated_rows
from qsl.report.view import Floats, Mask, runs, ticks
from qsl.spec import Formula
from qsl.traces import Log

WIDTH, HEIGHT = 1000, 700
MOST_OBJECTS = 12
_FARTHEST = 1e300  # beyond which the scale would overflow
_CELL = 4
_AROUND = 2.2  # times the offender's scene, in a close-up
_MOST_VERTICES = 4000
_PIECE = 1 << 18  # rows at a time, which bounds the working memory


@dataclass(frozen=True)
class Figure:
    name: str
    path: str  # empty for an object that stays put
    violated: str
    outline: str
    start: tuple[float, float] | None
    at: tuple[float, float] | None
    heading: float | None  # degrees, clockwise as SVG has them


@dataclass(frozen=True)
class Plan:
    figures: list[Figure]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    moment: str
    left_out: int
    bystanders: list[Figure]  # the other entries of the lists
    is_close_up: bool


@dataclass(frozen=True)
class _Track:
    """An object's centre on each of its rows, and its pose at the moment that is drawn."""

    name: str
    x: Floats
    y: Floats
    violated: Mask
    row: int
    corners: list[tuple[float, float]]
    heading: float


def plan(formula: Formula, log: Log, result: Result) -> Plan | None:
    """None unless something moves in the plane."""
    root, met = formula.with_bodies(log.names)
    placed = list(in_the_plane(met))
    bodies, tracks = [body for body in placed if not variables_of(body)], []
    violated, focus = violated_rows(result), result.focus
    read = set(_channels(result.bound.root))
    used = [body for body in bodies if not read.isdisjoint(_channels(body.centre("x"), body.centre("y")))]
    for body in bodies[:MOST_OBJECTS]:
        marked = violated if body in used or not used else np.zeros_like(violated)
        with suppress(Error):  # such as a frame that this log lacks, and that the formula does not use
            tracks.append(_track(body, log, result, marked, focus))
    bystanders: list[_Track] = []
    is_close_up = False
    for entry in entries(root, placed, result):
        is_close_up |= entry.offender is not None
        (tracks if entry.offender else bystanders).append(_entry_track(entry, focus or 0))
    # The paths could dwarf the shapes, so with an offender they run out of the picture.
    shown = map(_now, tracks) if is_close_up else map(_reach, [*tracks, *bystanders])
    points = np.array([point for each in shown for point in each]).reshape(-1, 2)
    points = points[np.isfinite(points).all(axis=1)]
    is_still = not (is_close_up or bystanders) and all(len(track.x) == 1 for track in tracks)
    if not len(points) or np.abs(points).max() > _FARTHEST or is_still:
        return None
    low, high = points.min(axis=0), points.max(axis=0)
    # One scale serves both axes, so that shapes and angles are true.
    size = np.array([WIDTH, HEIGHT])
    needed = float((high / size - low / size).max())
    unit = max(
        (needed or 0.01) * _AROUND if is_close_up else needed * 1.15,
        float(np.abs(points).max()) * 1e-12,
        1e-6,
    )
    corner = low / 2 + high / 2 - unit * (size / 2)
    far = corner + unit * size
    canvas = _Canvas(float(corner[0]), float(far[1]), unit)
    return Plan(
        [canvas.figure(track) for track in tracks],
        ticks(corner[0], far[0], 8),
        ticks(corner[1], far[1], 7),
        "the end" if focus is None else "the missing value" if result.unknown else "the first violation",
        len(bodies[MOST_OBJECTS:]),
        [canvas.figure(track) for track in bystanders],
        is_close_up,
    )


def _channels(*nodes: core.Node) -> list[Channel]:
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


def _track(body: Body, log: Log, result: Result, violated: Mask, focus: int | None) -> _Track:
    """The object is read by itself, since a bag gives a formula only the rows of its own topics."""
    x, y, corners = body.centre("x"), body.centre("y"), body.outline()
    channels = _channels(*terms_of(body))
    trace = log.read(channels) if channels else result.trace
    evaluation, ours, theirs = Evaluation(trace), trace.microseconds, result.clock
    row = len(trace) - 1 if focus is None else focus
    if ours is not None and not np.array_equal(ours, theirs):
        if focus is not None:
            row = int(np.searchsorted(ours, theirs[focus], "right")) - 1
        # A violation shows on the rows during it, and on the latest one before each of its own.
        held = violated[np.maximum(np.searchsorted(theirs, ours, "right") - 1, 0)]
        held &= (ours >= theirs[0]) & (ours <= theirs[-1])
        latest = np.searchsorted(ours, theirs[violated], "right") - 1
        held[latest[latest >= 0]] = True
        violated = held

    def then(term: core.Term | None) -> float:
        value = None if term is None or row < 0 else evaluation.value(term, row)
        return value if isinstance(value, float) else math.nan

    outline = [(then(across), then(along)) for across, along in corners]
    if not core.signals(x, y):
        xs, ys = np.array([then(x)]), np.array([then(y)])
        return _Track(plain(body.name), xs, ys, np.zeros(1, bool), 0, outline, then(body.heading))
    xs, ys = (evaluation.series(term).values.astype(float, copy=False) for term in (x, y))
    return _Track(plain(body.name), xs, ys, violated, row, outline, then(body.heading))


def _entry_track(entry: Entry, row: int) -> _Track:
    x, y = entry.way or (np.array([each]) for each in entry.at)
    row = row if entry.way else 0
    violated = (np.arange(len(x)) == row) & (entry.offender is not None)
    return _Track(str(entry.offender or ""), x, y, violated, row, entry.corners, entry.heading)


def _now(track: _Track) -> list[tuple[float, float]]:
    return [*[(track.x[track.row], track.y[track.row])] * (track.row >= 0), *track.corners]


def _reach(track: _Track) -> list[tuple[float, float]]:
    known = np.isfinite(track.x) & np.isfinite(track.y)
    least = track.x.min(where=known, initial=np.inf), track.y.min(where=known, initial=np.inf)
    most = track.x.max(where=known, initial=-np.inf), track.y.max(where=known, initial=-np.inf)
    return [least, most, *track.corners]


@dataclass(frozen=True)
class _Canvas:
    left: float
    top: float
    unit: float

    def figure(self, track: _Track) -> Figure:
        known = np.isfinite(track.x) & np.isfinite(track.y)
        first = known.argmax()
        known &= (track.x >= self.left) & (track.x <= self.left + WIDTH * self.unit)
        known &= (track.y <= self.top) & (track.y >= self.top - HEIGHT * self.unit)
        corners = [self._point(*corner) for corner in track.corners]
        outline = "L".join(f"{corner[0]} {corner[1]}" for corner in corners if corner) if all(corners) else ""
        moves = len(track.x) > 1
        return Figure(
            track.name,
            self._path(track, known) if moves else "",
            self._path(track, known & track.violated),
            outline and f"M{outline}Z",
            self._point(track.x[first], track.y[first]) if moves else None,
            self._point(track.x[track.row], track.y[track.row]) if track.row >= 0 else None,
            -round(math.degrees(track.heading), 1) if math.isfinite(track.heading) else None,
        )

    def _point(self, x: float, y: float) -> tuple[float, float] | None:
        if not (math.isfinite(x) and math.isfinite(y)):
            return None
        return round((x - self.left) / self.unit, 1), round((self.top - y) / self.unit, 1)

    def _path(self, track: _Track, shown: Mask) -> str:
        """A line through each cell of a fine grid that the rows enter, so no excursion is lost.

        A path that is too long for that, such as a thousand laps, becomes the cells that it visits.
        """
        visited = np.zeros((HEIGHT // _CELL + 1, WIDTH // _CELL + 1), bool)
        steps: list[str] = []
        vertices = 0
        for start in range(0, len(shown), _PIECE):
            rows = start + np.flatnonzero(shown[start : start + _PIECE])
            x = np.rint((track.x[rows] - self.left) / self.unit).astype(np.int32)
            y = np.rint((self.top - track.y[rows]) / self.unit).astype(np.int32)
            across, down = x // _CELL, y // _CELL
            visited[down, across] = True
            begins = ~shown[rows - 1] | (rows == 0)
            kept = begins | (np.diff(across, prepend=-1) != 0) | (np.diff(down, prepend=-1) != 0)
            vertices += int(kept.sum())
            if vertices <= _MOST_VERTICES:
                points = zip(begins[kept].tolist(), x[kept].tolist(), y[kept].tolist(), strict=True)
                steps += [f"M{x} {y}h0" if is_first else f"L{x} {y}" for is_first, x, y in points]
        if vertices <= _MOST_VERTICES:
            return "".join(steps)
        return "".join(
            f"M{first * _CELL + _CELL // 2} {line * _CELL + _CELL // 2}h{(stop - first - 1) * _CELL}"
            for line, cells in enumerate(visited)
            for first, stop in runs(cells)
        )
