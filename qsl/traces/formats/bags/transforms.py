"""The pose of one frame in another, chained through /tf and /tf_static."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error, suggestion
from qsl.traces.formats.bags import links as sent
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.holding import Chained, Link
from qsl.traces.series import Integers, Mask, Series, gaps

Floats: TypeAlias = NDArray[np.float64]

_PARTS = ("x", "y", "z", "heading", "roll", "pitch")


@dataclass(frozen=True, eq=False)
class _Link:
    """A frame's transforms that count, and which of them is in force on each row of the trace."""

    poses: Floats  # x y z qx qy qz qw
    stamps: Integers  # of those that are not static
    logged: Integers
    latest: Integers  # a position in `poses`
    onward: Floats  # the share of the way from that transform to the next
    parents: Integers  # -1 before the first
    is_static: Mask
    reports: Mask

    def pose(self, rows: Integers) -> Floats:
        """As in tf2, the position moves along a line and the rotation along the shorter arc."""
        pose, between = self.poses[:, self.latest[rows]], np.flatnonzero(self.onward[rows])
        first, share = pose[:, between], self.onward[rows[between]]
        second = self.poses[:, self.latest[rows[between]] + 1]
        cosine = (first[3:] * second[3:]).sum(axis=0)
        turns = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
        weights = [part * np.sinc(part * turns) / np.sinc(turns) for part in (1 - share, share)]
        pose[:3, between] += share * (second[:3] - first[:3])
        pose[3:, between] = weights[0] * first[3:] + np.copysign(weights[1], cosine) * second[3:]
        return pose


@dataclass(frozen=True)
class Pose:
    parts: dict[str, Series]  # by the names in _PARTS
    sources: list[tuple[Integers, Integers]]  # when each moving link's transforms were logged, and stamped


class Tree:
    """`rows` gives the row of each of a topic's transforms. With `by_stamps`, each is at its stamp."""

    def __init__(self, rows: Mapping[Topic, Integers], times: Integers, by_stamps: bool, owner: str) -> None:
        self._rows, self._times, self._by_stamps, self._owner = rows, times, by_stamps, owner
        self._frames: dict[str, int] = {}
        self._parents = {topic: sent.frame_codes(topic, sent.PARENT, self._frames) for topic in rows}
        self._messages = {topic: sent.messages_of(topic) for topic in rows}
        self._sent: dict[int, list[tuple[Topic, Integers]]] = defaultdict(list)
        for topic in rows:
            for child, own in sent.by_child(topic):
                frame = self._frames.setdefault(child, len(self._frames))
                self._sent[frame].append((topic, own[rows[topic][own] >= 0]))

    def pose(self, parent: str, child: str) -> Pose:
        """There is a sample wherever a link has one. It is unknown while no chain joins the frames."""
        ends = [self._frame(child), self._frame(parent)]
        links = self._links_above(ends)
        values = np.full((len(_PARTS), len(self._times)), np.nan)
        sampled, connected = np.zeros((2, len(self._times)), bool)
        used = {link: np.zeros_like(sampled) for link in links.values()}
        for link in links.values():
            sampled[1:] |= (link.parents[1:] != link.parents[:-1]) & (link.parents[:-1] >= 0)
        for rows in _same_parents(links.values(), len(self._times)):
            if (chains := _chains(ends, links, rows[0])) is None:
                continue
            connected[rows] = True
            is_still = np.ones(len(rows), bool)
            for link in (*chains[0], *chains[1]):
                sampled[rows] |= link.reports[rows]
                used[link][rows] = ~link.is_static[rows]
                is_still &= link.is_static[rows]
            sampled[rows] |= is_still
            rows = rows if self._by_stamps else rows[sampled[rows]]
            with np.errstate(invalid="ignore"):  # tf2 takes an infinite translation
                values[:, rows] = _relative(*(_composed(chain, rows) for chain in chains))
        if not connected.any():
            raise Error(f'{self._owner} does not connect the frames "{parent}" and "{child}"')
        sampled[: connected.argmax()] = False
        moving = [link for link, rows in used.items() if rows.any()]
        paced = tuple(Link(link.reports, used[link]) for link in moving)
        parts: dict[str, Series] = {
            name: Chained(part, gaps(sampled), links=paced, interpolated=self._by_stamps)
            for name, part in zip(_PARTS, values, strict=True)
        }
        return Pose(parts, [(link.logged, link.stamps) for link in moving])

    def _frame(self, name: str) -> int:
        if name.lstrip("/") not in self._frames:
            frames = sorted(self._frames)
            hint = suggestion(name.lstrip("/"), frames) or f"; it has {', '.join(frames[:12]) or 'none'}"
            raise Error(f'{self._owner} has no frame "{name.lstrip("/")}"{hint}')
        return self._frames[name.lstrip("/")]

    def _links_above(self, ends: list[int]) -> dict[int, _Link]:
        """Those of these frames, and of all that are above them at any time."""
        links, frames = {}, list(dict.fromkeys(ends))
        for frame in frames:
            if frame in self._sent:
                link = links[frame] = self._link(self._sent[frame])
                frames += [parent for parent in np.unique(link.parents).tolist() if parent not in frames]
        return links

    def _link(self, sources: list[tuple[Topic, Integers]]) -> _Link:
        columns = [self._columns(topic, own) for topic, own in sources]
        rows, parents, stamps, logged, is_static, *pose = map(np.concatenate, zip(*columns, strict=True))
        kept = np.argsort(rows, kind="stable")
        if not self._by_stamps and len(moving := kept[~is_static[kept]]):
            kept = kept[~np.isin(kept, moving[sent.lateness(stamps[moving]) > 0])]
        rows, parents, is_static = rows[kept], parents[kept], is_static[kept]
        counts = np.cumsum(np.bincount(rows, minlength=len(self._times)))
        latest = np.maximum(counts - 1, 0)
        has_begun = (counts > 0) | is_static[0]  # a static link holds from the start, whenever it was logged
        reports = (np.diff(counts, prepend=0) > 0) & (~is_static[latest] | (latest > 0))
        onward = np.zeros(len(self._times))
        if self._by_stamps:
            times = self._times[rows]
            is_smooth = (parents[1:] == parents[:-1]) & ~is_static[1:] & ~is_static[:-1]
            spans = np.append(np.diff(times) * is_smooth, 0)[latest]
            np.divide(self._times - times[latest], spans, out=onward, where=(spans > 0) & (counts > 0))
        poses = np.array(pose)[:, kept]
        poses[3:] /= np.linalg.norm(poses[3:], axis=0)
        in_force = np.where(has_begun, parents[latest], -1)
        moving = kept[~is_static]
        return _Link(
            poses, stamps[moving], logged[moving], latest, onward, in_force, is_static[latest], reports
        )

    def _columns(self, topic: Topic, own: Integers) -> list[NDArray[np.generic]]:
        stamps, *pose = (sent.entries(topic, path).entries.values[own] for path in (sent.STAMP, *sent.POSE))
        logged, is_static = topic.logged[self._messages[topic][own]], np.full(len(own), sent.is_static(topic))
        return [self._rows[topic][own], self._parents[topic][own], stamps, logged, is_static, *pose]


def _same_parents(links: Iterable[_Link], length: int) -> list[Integers]:
    """The rows, grouped by the shape that the tree has on them."""
    shapes = np.zeros(length, np.int64)
    for link in links:
        _, shapes = np.unique(shapes * (link.parents.max() + 2) + link.parents + 1, return_inverse=True)
    return np.split(np.argsort(shapes, kind="stable"), np.cumsum(np.bincount(shapes))[:-1])


def _chains(ends: list[int], links: Mapping[int, _Link], row: int) -> list[list[_Link]] | None:
    """The links from each end up to the nearest frame that they share on this row, if there is one."""
    paths = [[frame] for frame in ends]
    for path in paths:
        while (link := links.get(path[-1])) and link.parents[row] >= 0:
            if (parent := int(link.parents[row])) in path:  # as when two frames swap places
                return None
            path.append(parent)
    shared = set(paths[0]) & set(paths[1])
    return [[links[frame] for frame in path if frame not in shared] for path in paths] if shared else None


def _composed(chain: list[_Link], rows: Integers) -> tuple[Floats, Floats]:
    position, rotation = np.zeros((3, len(rows))), np.zeros((4, len(rows)))
    rotation[3] = 1
    for link in chain:
        pose = link.pose(rows)
        position, rotation = pose[:3] + _rotated(pose[3:], position), _product(pose[3:], rotation)
    return position, rotation


def _relative(child: tuple[Floats, Floats], parent: tuple[Floats, Floats]) -> Floats:
    (position, rotation), (origin, turn) = child, parent
    back = turn * [[-1], [-1], [-1], [1]]
    qx, qy, qz, qw = _product(back, rotation)
    heading = np.arctan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))
    left, up = 2 * (qw * qx + qy * qz), 1 - 2 * (qx * qx + qy * qy)
    pitch = np.arctan2(2 * (qw * qy - qz * qx), np.hypot(left, up))
    return np.vstack([_rotated(back, position - origin), heading, np.arctan2(left, up), pitch])


def _rotated(quaternion: Floats, vector: Floats) -> Floats:
    twice = 2 * np.cross(quaternion[:3], vector, axis=0)
    rotated: Floats = vector + quaternion[3] * twice + np.cross(quaternion[:3], twice, axis=0)
    return rotated


def _product(left: Floats, right: Floats) -> Floats:
    vector = left[3] * right[:3] + right[3] * left[:3] + np.cross(left[:3], right[:3], axis=0)
    return np.vstack([vector, left[3] * right[3] - (left[:3] * right[:3]).sum(axis=0)])
