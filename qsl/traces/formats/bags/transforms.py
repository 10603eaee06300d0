"""The pose of one frame in another, chained through /tf and /tf_static."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error, suggestion
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.holding import Chained, Link
from qsl.traces.series import Array, Integers, Mask, Series, gaps

TOPICS = ("tf", "tf_static")
_PARENT, _CHILD = "transforms.header.frame_id", "transforms.child_frame_id"
_PARTS = [f"transforms.transform.translation.{axis}" for axis in "xyz"]
_PARTS += [f"transforms.transform.rotation.{axis}" for axis in "xyzw"]
FIELDS = (_PARENT, _CHILD, *_PARTS)

Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Link:
    """A frame in its parent, on each row of the trace: the latest that was given, as tf2 has it."""

    parents: Integers  # a position in `names`, or -1 before the first
    names: list[str]
    latest: Integers  # a position in `poses`
    poses: Floats  # x y z qx qy qz qw
    reports: Mask | None  # the rows on which it is given; None if it is static


def is_static(topic: Topic) -> bool:
    return topic.name.strip("/") == "tf_static"


def _entries(topic: Topic, path: str) -> Array:
    array = topic.values[path]
    assert isinstance(array, Array)
    return array


class Tree:
    """`placed` gives each topic with the row of each of its messages."""

    def __init__(self, placed: Iterable[tuple[Topic, Integers]], times: Integers, owner: str) -> None:
        self._times, self._owner = times, owner
        self._links: dict[str, dict[str, list[tuple[Topic, Integers, Integers]]]] = defaultdict(dict)
        for topic, rows in placed:
            parents, children = _entries(topic, _PARENT), _entries(topic, _CHILD)
            parent_names, child_names = parents.entries.labels or (), children.entries.labels or ()
            entry_rows = np.repeat(rows, children.lengths)
            pairs = children.entries.values.astype(np.int64) * len(parent_names) + parents.entries.values
            order = np.argsort(pairs, kind="stable")
            distinct, firsts = np.unique(pairs[order], return_index=True)
            for pair, entries in zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False):
                child, parent = divmod(pair, len(parent_names))
                sources = self._links[child_names[child].lstrip("/")]
                sources.setdefault(parent_names[parent].lstrip("/"), []).append((topic, entries, entry_rows))

    def pose(self, parent: str, child: str) -> dict[str, Series]:
        """x, y, z and heading, with a sample wherever a link has one. Unknown while no chain joins them."""
        ends = [child.lstrip("/"), parent.lstrip("/")]
        links = {frame: self._link(frame) for frame in self._ancestors(ends) if frame in self._links}
        values = np.full((4, len(self._times)), np.nan)
        sampled, connected = np.zeros((2, len(self._times)), bool)
        used = {link: np.zeros_like(sampled) for link in links.values()}
        for link in links.values():
            sampled[1:] |= (link.parents[1:] != link.parents[:-1]) & (link.parents[:-1] >= 0)
        for rows in _same_parents(links.values(), len(self._times)):
            if (chains := _chains(ends, links, rows[0])) is None:
                continue
            connected[rows] = True
            moving = {link: link.reports for chain in chains for link in chain if link.reports is not None}
            for link, reports in moving.items():
                sampled[rows] |= reports[rows]
                used[link][rows] = True
            sampled[rows] |= not moving
            rows = rows[sampled[rows]]
            values[:, rows] = _relative(*(_composed(chain, rows) for chain in chains))
        if not connected.any():
            raise Error(f'{self._owner} does not connect the frames "{parent}" and "{child}"')
        sampled[: connected.argmax()] = False
        parts = zip(("x", "y", "z", "heading"), values, strict=True)
        paced = tuple(
            Link(link.reports, rows) for link, rows in used.items() if link.reports is not None and rows.any()
        )
        return {name: Chained(part, gaps(sampled), links=paced) for name, part in parts}

    def _ancestors(self, ends: list[str]) -> list[str]:
        """These frames, and all that are above them at any time."""
        frames = {*self._links, *(parent for parents in self._links.values() for parent in parents)}
        for frame in ends:
            if frame not in frames:
                hint = suggestion(frame, frames) or f"; it has {', '.join(sorted(frames)[:12]) or 'none'}"
                raise Error(f'{self._owner} has no frame "{frame}"{hint}')
        found = list(dict.fromkeys(ends))
        for frame in found:
            found += [parent for parent in self._links.get(frame, ()) if parent not in found]
        return found

    def _link(self, frame: str) -> _Link:
        names = list(self._links[frame])
        sources = [(code, *one) for code, name in enumerate(names) for one in self._links[frame][name]]
        sources = [source for source in sources if not is_static(source[1])] or sources
        rows = np.concatenate([entry_rows[entries] for _, _, entries, entry_rows in sources])
        parents = np.concatenate([np.full(len(entries), code) for code, _, entries, _ in sources])
        poses = np.hstack(
            [
                [_entries(topic, path).entries.values[entries] for path in _PARTS]
                for _, topic, entries, _ in sources
            ]
        )
        order = np.argsort(rows, kind="stable")
        counts = np.cumsum(np.bincount(rows, minlength=len(self._times)))
        latest = order[np.maximum(counts - 1, 0)]
        if is_static(sources[0][1]):  # it holds from the start, whenever it was logged
            return _Link(parents[latest], names, latest, poses, None)
        reports = np.diff(counts, prepend=0) > 0
        return _Link(np.where(counts > 0, parents[latest], -1), names, latest, poses, reports)


def _same_parents(links: Iterable[_Link], length: int) -> list[Integers]:
    """The rows, grouped by the shape that the tree has on them."""
    shapes = np.zeros(length, np.int64)
    for link in links:
        _, shapes = np.unique(shapes * (len(link.names) + 1) + link.parents + 1, return_inverse=True)
    return np.split(np.argsort(shapes, kind="stable"), np.cumsum(np.bincount(shapes))[:-1])


def _chains(ends: list[str], links: Mapping[str, _Link], row: int) -> list[list[_Link]] | None:
    """The links from each end up to the nearest frame that they share on this row, if there is one."""
    paths = [[frame] for frame in ends]
    for path in paths:
        while (link := links.get(path[-1])) and link.parents[row] >= 0:
            if (parent := link.names[link.parents[row]]) in path:  # as when two frames swap places
                return None
            path.append(parent)
    shared = set(paths[0]) & set(paths[1])
    return [[links[frame] for frame in path if frame not in shared] for path in paths] if shared else None


def _composed(chain: list[_Link], rows: Integers) -> tuple[Floats, Floats]:
    position, rotation = np.zeros((3, len(rows))), np.zeros((4, len(rows)))
    rotation[3] = 1
    for link in chain:
        pose = link.poses[:, link.latest[rows]]
        with np.errstate(all="ignore"):
            turn = pose[3:] / np.linalg.norm(pose[3:], axis=0)
        position, rotation = pose[:3] + _rotated(turn, position), _product(turn, rotation)
    return position, rotation


def _relative(child: tuple[Floats, Floats], parent: tuple[Floats, Floats]) -> Floats:
    (position, rotation), (origin, turn) = child, parent
    back = turn * [[-1], [-1], [-1], [1]]
    qx, qy, qz, qw = _product(back, rotation)
    heading = np.arctan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))
    return np.vstack([_rotated(back, position - origin), heading])


def _rotated(quaternion: Floats, vector: Floats) -> Floats:
    twice = 2 * np.cross(quaternion[:3], vector, axis=0)
    rotated: Floats = vector + quaternion[3] * twice + np.cross(quaternion[:3], twice, axis=0)
    return rotated


def _product(left: Floats, right: Floats) -> Floats:
    vector = left[3] * right[:3] + right[3] * left[:3] + np.cross(left[:3], right[:3], axis=0)
    return np.vstack([vector, left[3] * right[3] - (left[:3] * right[:3]).sum(axis=0)])
