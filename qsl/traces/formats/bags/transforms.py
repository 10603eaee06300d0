"""The pose of one frame in another, chained through /tf and /tf_static.

Each link holds its latest transform, or is interpolated if the clock is the stamps'. When both frames move,
that would compare them at two different times, so the moving links are then interpolated to one stamp. The
ROS bridge's frames.py has the same rules for live topics, where that can only be the slowest link's stamp.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl import quaternions
from qsl.errors import Error, suggestion
from qsl.traces.formats.bags import links as sent
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.holding import Chained, Link
from qsl.traces.series import Integers, Mask, Series, gaps

Floats: TypeAlias = NDArray[np.float64]

_PARTS = ("x", "y", "z", "heading", "roll", "pitch")
_LONGEST_LAG = 2_000_000  # microseconds. No link is taken further than this from its latest stamp.
_NO_TIME = np.iinfo(np.int64).max


class _History:
    """A frame's transforms in order. A stretch is a run of them that can be interpolated."""

    def __init__(self, poses: Floats, times: Integers, parents: Integers, is_static: Mask) -> None:
        self.times = times  # microseconds
        self._poses = np.vstack([poses[:3], poses[3:] / np.linalg.norm(poses[3:], axis=0)])
        steps = np.diff(times)
        joins = (parents[1:] == parents[:-1]) & ~is_static[1:] & ~is_static[:-1] & (steps >= 0)
        self.spans = np.append(steps * joins, 0)  # to the next transform of the stretch
        self.elapsed = np.cumsum(self.spans) - self.spans  # which rises even where the clock was reset
        self._stretch_starts = np.maximum.accumulate(np.arange(len(times)) * np.append(False, ~joins))
        is_last = np.append(~joins | (steps > _LONGEST_LAG), True)
        self.reach = np.flatnonzero(is_last)[
            np.cumsum(is_last) - is_last
        ]  # the last before a break or a rest
        changes = joins & (poses[:, 1:] != poses[:, :-1]).any(axis=0)
        self.is_moving = np.append(changes[:1].any(), changes)

    def pose(self, latest: Integers, times: Integers) -> Floats:
        """x y z qx qy qz qw at these times, each within the stretch of its latest transform."""
        elapsed = self.elapsed[latest] + times - self.times[latest]
        before = np.searchsorted(self.elapsed, elapsed, "right") - 1
        last = np.where(times > self.times[latest], self.reach[latest], latest)
        before = np.clip(before, self._stretch_starts[latest], last)
        since = elapsed - self.elapsed[before]
        pose, between = self._poses[:, before], np.flatnonzero(since > 0)
        share = since[between] / self.spans[before[between]]
        pose[:, between] = _interpolated(pose[:, between], self._poses[:, before[between] + 1], share)
        return pose


@dataclass(frozen=True, eq=False)
class _Link:
    history: _History
    stamps: Integers  # of the transforms that are not static
    logged: Integers  # likewise
    # The rest are by row of the trace.
    latest: Integers  # a position in the history
    known_until: Integers  # the latest time for which the pose needs no extrapolation
    reach: Integers  # the same, given the transforms that are yet to be logged
    is_moving: Mask
    parents: Integers  # -1 before the first transform
    is_static: Mask
    reports: Mask

    def pose(self, rows: Integers, common: Integers) -> Floats:
        is_shared = self.is_moving[rows] & (common != _NO_TIME)
        return self.history.pose(self.latest[rows], np.where(is_shared, common, self.known_until[rows]))


@dataclass(frozen=True)
class Pose:
    parts: dict[str, Series]  # by the names in _PARTS
    sources: list[tuple[Integers, Integers]]  # when each moving link's transforms were logged, and stamped
    last_stamp: int  # of the moving link that changes most often, or 0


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
        sampled, connected, too_early = np.zeros((3, len(self._times)), bool)
        used = {link: np.zeros_like(sampled) for link in links.values()}
        for link in links.values():  # a change of parent is a sample
            sampled[1:] |= (link.parents[1:] != link.parents[:-1]) & (link.parents[:-1] >= 0)
        for rows in _same_parents(links.values(), len(self._times)):
            if (chains := _chains(ends, links, rows[0])) is None:
                continue
            chain, common = [*chains[0], *chains[1]], _common_time(chains, rows)
            connected[rows] = True
            sampled[rows] |= _has_news(chain, rows, common)
            for link in chain:
                used[link][rows] = ~link.is_static[rows]
                too_early[rows] |= link.is_moving[rows] & (common < link.history.times[0])
            wanted = sampled[rows] | self._by_stamps
            with np.errstate(invalid="ignore"):  # tf2 takes an infinite translation
                poses = (_composed(side, rows[wanted], common[wanted]) for side in chains)
                values[:, rows[wanted]] = _relative(*poses)
        if not connected.any():
            raise Error(f'{self._owner} does not connect the frames "{parent}" and "{child}"')
        sampled[: max(connected.argmax(), (connected & ~too_early).argmax())] = False
        moving = [link for link, rows in used.items() if rows.any()]
        paced = tuple(Link(link.reports, used[link]) for link in moving)
        parts: dict[str, Series] = {
            name: Chained(part, gaps(sampled), links=paced, interpolated=self._by_stamps)
            for name, part in zip(_PARTS, values, strict=True)
        }
        last_stamp = int(_busiest(moving).stamps.max()) if moving else 0
        return Pose(parts, [(link.logged, link.stamps) for link in moving], last_stamp)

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
        times = self._times[rows] if self._by_stamps else stamps[kept] // 1000
        history = _History(np.array(pose)[:, kept], times, parents, is_static)
        known_until, reach = times[latest], times[history.reach[latest]]
        if self._by_stamps:
            known_until = reach = np.clip(self._times, known_until, known_until + history.spans[latest])
        return _Link(
            history,
            stamps=stamps[kept[~is_static]],
            logged=logged[kept[~is_static]],
            latest=latest,
            known_until=known_until,
            reach=reach,
            is_moving=history.is_moving[latest],
            parents=np.where(has_begun, parents[latest], -1),
            is_static=is_static[latest],
            reports=reports,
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


def _common_time(chains: list[list[_Link]], rows: Integers) -> Integers:
    """The time at which to take the moving links, on the rows where each of the two frames moves."""
    earliest, latest = np.full(len(rows), _NO_TIME), np.full(len(rows), -_NO_TIME)
    both_move = np.ones(len(rows), bool)
    for chain in chains:
        both_move &= np.any([link.is_moving[rows] for link in chain], axis=0)
        for link in chain:
            np.minimum(earliest, link.known_until[rows], out=earliest, where=link.is_moving[rows])
            np.maximum(latest, link.known_until[rows], out=latest, where=link.is_moving[rows])
    if not both_move.any():
        return np.full(len(rows), _NO_TIME)
    common = np.clip(_newest_stamp([*chains[0], *chains[1]], rows), earliest, latest)
    is_near = (common - earliest <= _LONGEST_LAG) & (latest - common <= _LONGEST_LAG)
    return np.where(both_move & is_near, common, _NO_TIME)


def _busiest(links: list[_Link]) -> _Link:
    """The one that changes most often or, of equals, is stamped least far ahead."""
    return max(links, key=lambda link: (np.count_nonzero(link.history.is_moving), -link.history.times[-1]))


def _newest_stamp(chain: list[_Link], rows: Integers) -> Integers:
    """The newest so far to which all moving links can be interpolated.

    The link that changes most often sets the pace, so that none of its transforms is passed over.
    Another's stamp counts only if it comes in turn.
    """
    busiest = _busiest(chain)
    stamps, latest = busiest.known_until[rows], busiest.latest[rows]
    spans, elapsed = busiest.history.spans[latest], busiest.history.elapsed[latest]
    lead, reach = np.zeros(len(rows), np.int64), np.full(len(rows), _NO_TIME)
    for link in chain:
        own, is_moving = link.known_until[rows] - stamps, link.is_moving[rows]
        np.maximum(lead, own, out=lead, where=is_moving & link.reports[rows] & (own < spans))
        np.minimum(reach, link.reach[rows], out=reach, where=is_moving)
    lead = np.maximum.accumulate(elapsed + lead) - elapsed
    newest: Integers = np.minimum(stamps + lead, reach)
    return newest


def _has_news(chain: list[_Link], rows: Integers, common: Integers) -> Mask:
    """Where a link reports, or all are static. One that leaves the common time as it was is no news."""
    reports, is_apart = np.zeros((2, len(rows)), bool)
    all_static = np.ones(len(rows), bool)
    for link in chain:
        reports |= link.reports[rows]
        is_apart |= link.is_moving[rows] & (link.known_until[rows] != common)
        all_static &= link.is_static[rows]
    is_waiting = is_apart & (common != _NO_TIME) & np.append(False, common[1:] == common[:-1])
    has_news: Mask = all_static | (reports & ~is_waiting)
    return has_news


def _composed(chain: list[_Link], rows: Integers, common: Integers) -> tuple[Floats, Floats]:
    position, rotation = np.zeros((3, len(rows))), np.zeros((4, len(rows)))
    rotation[3] = 1
    for link in chain:
        pose = link.pose(rows, common)
        position, rotation = pose[:3] + _rotated(pose[3:], position), _product(pose[3:], rotation)
    return position, rotation


def _relative(child: tuple[Floats, Floats], parent: tuple[Floats, Floats]) -> Floats:
    (position, rotation), (origin, turn) = child, parent
    back = turn * [[-1], [-1], [-1], [1]]
    x, y, z, w = _product(back, rotation)
    angles = quaternions.angles(x, y, z, w, np)
    return np.vstack([_rotated(back, position - origin), *(angles[name] for name in _PARTS[3:])])


def _interpolated(first: Floats, second: Floats, share: Floats) -> Floats:
    """As in tf2, the position moves along a line and the rotation along the shorter arc."""
    cosine = (first[3:] * second[3:]).sum(axis=0)
    turns = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    near, far = (part * np.sinc(part * turns) / np.sinc(turns) for part in (1 - share, share))
    position = first[:3] + share * (second[:3] - first[:3])
    return np.vstack([position, near * first[3:] + np.copysign(far, cosine) * second[3:]])


def _rotated(quaternion: Floats, vector: Floats) -> Floats:
    twice = 2 * np.cross(quaternion[:3], vector, axis=0)
    rotated: Floats = vector + quaternion[3] * twice + np.cross(quaternion[:3], twice, axis=0)
    return rotated


def _product(left: Floats, right: Floats) -> Floats:
    vector = left[3] * right[:3] + right[3] * left[:3] + np.cross(left[:3], right[:3], axis=0)
    return np.vstack([vector, left[3] * right[3] - (left[:3] * right[:3]).sum(axis=0)])
