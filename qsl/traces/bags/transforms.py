"""The pose of one frame in another, chained through /tf and /tf_static."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error, suggestion
from qsl.traces.bags.topics import Topic
from qsl.traces.holding import fill
from qsl.traces.series import Array, Integers, Series

TOPICS = ("tf", "tf_static")
_PARENT, _CHILD = "transforms.header.frame_id", "transforms.child_frame_id"
_PARTS = [f"transforms.transform.translation.{axis}" for axis in "xyz"]
_PARTS += [f"transforms.transform.rotation.{axis}" for axis in "xyzw"]
FIELDS = (_PARENT, _CHILD, *_PARTS)

Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class _Link:
    """A frame's pose in its parent: the rows on which it was given, and x y z qx qy qz qw on each."""

    rows: Integers
    poses: Floats
    is_static: bool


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
        """x, y, z and heading. They have a sample wherever a link has one, once every link has had one."""
        up, down = self._chain(child.lstrip("/")), self._chain(parent.lstrip("/"))
        if up[-1] != down[-1]:
            self._refuse_several_parents([up[-1], down[-1]])
            raise Error(f'{self._owner} does not connect the frames "{parent}" and "{child}"')
        shared = set(up) & set(down)
        chains = [[self._link(frame) for frame in chain if frame not in shared] for chain in (up, down)]
        moving = [link.rows for chain in chains for link in chain if not link.is_static]
        sampled = np.full(len(self._times), not moving)
        for rows in moving:
            sampled[rows] = True
        sampled[: max((rows[0] for rows in moving), default=0)] = False
        rows = np.flatnonzero(sampled)
        (position, rotation), (origin, turn) = (self._composed(chain, rows) for chain in chains)
        turn[:3] *= -1
        x, y, z = _rotated(turn, position - origin)
        qx, qy, qz, qw = _product(turn, rotation)
        heading = np.arctan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))
        parts = {"x": x, "y": y, "z": z, "heading": heading}
        return {name: Series(values).spread(rows, len(sampled)) for name, values in parts.items()}

    def _chain(self, frame: str) -> list[str]:
        """The frame and its ancestors, as far as each has just one parent."""
        frames = {*self._links, *(parent for parents in self._links.values() for parent in parents)}
        if frame not in frames:
            hint = suggestion(frame, frames) or f"; it has {', '.join(sorted(frames)[:12]) or 'none'}"
            raise Error(f'{self._owner} has no frame "{frame}"{hint}')
        chain = [frame]
        while len(parents := self._links.get(chain[-1], {})) == 1:
            if (parent := next(iter(parents))) in chain:
                raise Error(f'in {self._owner}, the frame "{parent}" is its own ancestor')
            chain.append(parent)
        return chain

    def _refuse_several_parents(self, frames: list[str]) -> None:
        for frame in frames:
            if parents := self._links.get(frame):
                raise Error(
                    f'in {self._owner}, the frame "{frame}" has several parents: {", ".join(parents)}'
                )

    def _link(self, frame: str) -> _Link:
        (sources,) = self._links[frame].values()
        sources = [source for source in sources if not is_static(source[0])] or sources
        rows = np.concatenate([entry_rows[entries] for _, entries, entry_rows in sources])
        poses = np.hstack(
            [
                [_entries(topic, path).entries.values[entries] for path in _PARTS]
                for topic, entries, _ in sources
            ]
        )
        order = np.argsort(rows, kind="stable")
        return _Link(rows[order], poses[:, order], is_static(sources[0][0]))

    def _composed(self, chain: list[_Link], rows: Integers) -> tuple[Floats, Floats]:
        position, rotation = np.zeros((3, len(rows))), np.zeros((4, len(rows)))
        rotation[3] = 1
        for link in chain:
            # A static link holds from the start, whenever it was logged.
            pose = link.poses[:, np.maximum(np.searchsorted(link.rows, rows, "right") - 1, 0)]
            if not link.is_static:  # one silent link must not hide behind the others' samples
                reports = Series(np.ones(len(link.rows))).spread(link.rows, len(self._times))
                pose *= fill(reports, self._times).values[rows]
            with np.errstate(all="ignore"):
                turn = pose[3:] / np.linalg.norm(pose[3:], axis=0)
            position, rotation = pose[:3] + _rotated(turn, position), _product(turn, rotation)
        return position, rotation


def _rotated(quaternion: Floats, vector: Floats) -> Floats:
    twice = 2 * np.cross(quaternion[:3], vector, axis=0)
    rotated: Floats = vector + quaternion[3] * twice + np.cross(quaternion[:3], twice, axis=0)
    return rotated


def _product(left: Floats, right: Floats) -> Floats:
    vector = left[3] * right[:3] + right[3] * left[:3] + np.cross(left[:3], right[:3], axis=0)
    return np.vstack([vector, left[3] * right[3] - (left[:3] * right[:3]).sum(axis=0)])
