"""Telling an activity's outcomes apart: which sensors go together, and how their experiences cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl.learn.arrays import Floats, Integers
from acl.learn.operators.clustering import cluster_distances, renumbered
from acl.learn.operators.dtw import dtw_matrix
from acl.learn.operators.experiences import Experience
from acl.learn.operators.model import Sensor

_RELATED = 0.55  # correlation
_ALIKE = 0.05**2  # a mean squared difference, in units of the sensors' ranges
_SAMPLE = 500  # experiences, to judge whether two groups agree
_AT_THE_EDGE = 0.75  # of the way from the middle of a range to its end
_ROWS = 40  # that a usual experience is averaged down to before warping
_RAREST = 0.04  # share of the experiences that makes an outcome of its own


@dataclass(frozen=True)
class Clustering:
    linkage: str = "average"
    rule: str = "silhouette"

    def labels(self, distances: Floats) -> Integers:
        labels = cluster_distances(distances, linkage=self.linkage, rule=self.rule, alike=_ALIKE)
        return labels if self.rule == "paper" else _without_strays(labels, distances)


def find_outcomes(
    sensors: Sequence[Sensor],
    members: Sequence[Experience],
    groups: Sequence[Sequence[int]] | None,
    clustering: Clustering,
    advance: Callable[[float], object],
) -> tuple[list[tuple[Sequence[int], Integers]], Integers]:
    """Each group's columns with its labels, and the labels of all groups together."""
    columns = (
        sorted({column for group in groups for column in group}) if groups else _responding(sensors, members)
    )
    courses = {column: _courses(sensors[column], column, members) for column in columns}
    groups = groups or _related(courses)
    # Without this channel, warping would match a robot that was stopped to one that was told to stop.
    running = _shortened(
        [(np.arange(len(one.values))[:, None] - one.on) // (one.off - one.on) == 0 for one in members],
        members,
    )
    found, matrices = [], []
    for group in groups:
        series = [
            np.column_stack([courses[column][index] for column in group]) for index in range(len(members))
        ]
        distances = dtw_matrix(map(np.column_stack, zip(_without_repeats(series), running, strict=True)))
        found.append((group, clustering.labels(distances)))
        matrices.append(distances.astype(np.float32))
        advance(1 / len(groups))
    return found, clustering.labels(_together(found, matrices, len(members)))


def _together(
    found: Sequence[tuple[Sequence[int], Integers]], matrices: Sequence[NDArray[Any]], count: int
) -> Floats:
    """The distances summed over the groups that tell outcomes apart.

    What really happens shows in several sensors. A distinction that only one draws, such as whether x
    rose or fell, counts only where no other is drawn.
    """
    telling = [index for index, (_, labels) in enumerate(found) if labels.any()]
    if len(telling) > 1:
        pairs = np.triu_indices(min(count, _SAMPLE), 1)
        agree = _likeness(np.column_stack([np.sqrt(matrix[pairs]) for matrix in matrices])) > _RELATED
        witnesses = agree @ [len(group) for group, _ in found]
        telling = [index for index in telling if witnesses[index] > 1] or telling
    together = np.zeros((count, count))
    for index in telling:
        together += matrices[index]
    return together


def _responding(sensors: Sequence[Sensor], members: Sequence[Experience]) -> list[int]:
    """The sensors that change by more than noise in more than the odd experience."""
    spread = np.array([np.fmax.reduce(one.values) - np.fmin.reduce(one.values) for one in members])
    comes_or_goes = np.array([np.ptp(np.isnan(one.values).astype(int), axis=0) > 0 for one in members])
    changes = (spread > [1.5 * sensor.notable for sensor in sensors]) | comes_or_goes
    return [int(column) for column in np.flatnonzero(changes.sum(axis=0) > 0.02 * len(members))]


def _courses(sensor: Sensor, column: int, members: Sequence[Experience]) -> list[Floats]:
    """For each experience, how the sensor departs from its usual course, in units of its range.

    Where it began and how long it ran do not make an outcome, so both are taken out. Rows with no reading
    are no evidence of a departure; that the reading came or went is a channel of its own.
    """
    changes = [np.diff(one.values[:, column], prepend=one.values[0, column]) for one in members]
    rates = [
        np.nansum(change) / (one.off - one.on)
        for one, change in zip(members, changes, strict=True)
        if not np.isnan(change).any()
    ]
    usual = float(np.median(rates)) if rates and not sensor.levels else 0.0
    courses = []
    for one, change in zip(members, changes, strict=True):
        change[one.on + 1 : one.off + 1] -= usual
        channels = [np.cumsum(np.nan_to_num(change))]
        if sensor.can_vanish:
            channels += _absence(sensor, one.values[:, column])
        course = np.column_stack(channels)
        courses.append(course - course[one.on])
    scale = np.ones(courses[0].shape[1])
    sides = [side for course in courses if sensor.can_vanish and (side := np.abs(course[:, 2]).max())]
    if sides and np.median(sides) < _AT_THE_EDGE:
        scale[2] = np.inf  # it is lost anywhere in its range, so where says nothing
    scale[0] = max(sensor.span, 3 * sensor.notable) or 1
    return _shortened([course / scale for course in courses], members)


def _absence(sensor: Sensor, readings: Floats) -> list[Floats]:
    """Where there is no reading, and from which end of its range it was last lost."""
    missing = np.isnan(readings)
    last = readings[np.maximum.accumulate(np.where(missing, 0, np.arange(len(readings))))]
    side = np.nan_to_num(2 * (last - sensor.low) / (sensor.span or 1) - 1)
    return [missing.astype(float), missing * side]


def _shortened(series: Sequence[NDArray[Any]], members: Sequence[Experience]) -> list[Floats]:
    """Means of neighbouring rows: less noise, and warping takes the square of the length.

    No mean straddles activation or deactivation, or odd and even durations would look different.
    """
    usual = max(1, int(np.median([len(rows) for rows in series])) // _ROWS)
    shortened = []
    for rows, one in zip(series, members, strict=True):
        block = max(usual, len(rows) // (10 * _ROWS))
        intervals = pairwise((0, one.on, one.off, len(rows)))
        starts = np.concatenate([np.arange(start, stop, block) for start, stop in intervals])
        sizes = np.diff(starts, append=len(rows))[:, None]
        shortened.append(np.add.reduceat(rows.astype(float), starts) / sizes)
    return shortened


def _likeness(series: Floats) -> Floats:
    """The size of the correlation between each pair of columns."""
    centred = series - series.mean(axis=0)
    units = centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    likeness: Floats = np.minimum(np.abs(units.T @ units), 1)
    np.fill_diagonal(likeness, 1)
    return likeness


def _related(courses: dict[int, list[Floats]]) -> list[list[int]]:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    columns = list(courses)
    if len(columns) < 2:
        return [[column] for column in columns]
    whole = [np.concatenate(course) for course in courses.values()]
    firsts = np.cumsum([0, *(channels.shape[1] for channels in whole[:-1])])
    likeness = _likeness(np.column_stack(whole))
    likeness = np.maximum.reduceat(np.maximum.reduceat(likeness, firsts, axis=0), firsts, axis=1)
    tree = hierarchy.linkage(squareform(1 - likeness, checks=False), "average")
    labels = renumbered(hierarchy.fcluster(tree, 1 - _RELATED, "distance"))
    return [
        [columns[index] for index in np.flatnonzero(labels == label)] for label in range(labels.max() + 1)
    ]


def _without_repeats(series: list[Floats]) -> list[Floats]:
    """Four sensors that report one fact count once between them."""
    weights = 1 / np.sqrt((_likeness(np.concatenate(series)) ** 4).sum(axis=0))
    return [one * weights for one in series]


def _without_strays(labels: Integers, distances: Floats) -> Integers:
    """Clusters too small to average join the nearest that is not. The commonest outcome comes first."""
    sizes = np.bincount(labels)
    kept = np.flatnonzero(sizes >= min(max(3, _RAREST * len(labels)), 10, sizes.max()))
    nearest = (distances @ (labels[:, None] == kept) / sizes[kept]).argmin(axis=1)
    labels = np.where(np.isin(labels, kept), np.searchsorted(kept, labels), nearest)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
