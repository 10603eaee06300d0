"""The links of /tf and /tf_static, chained by the rules that qsl's bags/transforms.py has for a bag.

Only a bag can look ahead to a link's next transform, so here moving links meet at their latest common time.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

Vector = tuple[float, ...]
IDENTITY = (0.0, 0.0, 0.0, 1.0)

_NORM_TOLERANCE = 0.01  # tf2's, on a quaternion's squared length
_LONGEST_LAG = 2_000_000  # microseconds. Links that are further apart have no common time.
_OUT_OF_TURN = 1_000_000  # microseconds by which a late transform may be
_MOST_STRAGGLERS = 32  # a longer run of transforms from further back means that their clock was reset
_MOST_KEPT = 5000  # of a link, in case its stamps are frozen


class Pose(NamedTuple):
    position: Vector
    rotation: Vector  # x y z w


@dataclass(eq=False)
class Link:
    parent: str
    began: float  # its first stamp
    is_static: bool = False
    is_moving: bool = True  # its last two transforms differ, or it has had only one
    stragglers: int = 0
    # The stamps and poses of its recent transforms, as far back as they can be interpolated.
    history: deque[tuple[int, Pose]] = field(default_factory=lambda: deque(maxlen=_MOST_KEPT))

    @property
    def stamp(self) -> int:
        return self.history[-1][0]

    def add(self, parent: str, stamp: int, pose: Pose, is_static: bool) -> bool:
        """False if a newer transform has already come."""
        if self.history and not (is_static or self.is_static):
            self.stragglers = self.stragglers + 1 if stamp < self.stamp - _OUT_OF_TURN else 0
            if stamp < self.stamp and self.stragglers <= _MOST_STRAGGLERS:
                return False
        if not self.history:
            self.is_moving = not is_static
        elif is_static or self.is_static or parent != self.parent or stamp < self.stamp:
            self.is_moving = False
            self.history.clear()
        else:
            self.is_moving = pose != self.history[-1][1]
        self.parent, self.is_static = parent, is_static
        self.history.append((stamp, pose))
        while len(self.history) > 1 and self.history[1][0] < stamp - _LONGEST_LAG:
            self.history.popleft()
        return True

    def pose(self, time: float) -> Pose:
        """At that time if it is moving, and never beyond its transforms."""
        later_stamp, later = self.history[-1]
        if not self.is_moving or time >= later_stamp:
            return later
        for stamp, pose in reversed(self.history):
            if stamp <= time:
                return _interpolated(pose, later, (time - stamp) / (later_stamp - stamp))
            later_stamp, later = stamp, pose
        return later


class Chain:
    """The links from two frames up to the nearest frame that they share, as they are now."""

    def __init__(self, above_parent: list[Link], above_child: list[Link]) -> None:
        self._sides = above_parent, above_child
        self.links = [*above_parent, *above_child]
        moving = [link for link in self.links if link.is_moving]
        earliest = min((link.stamp for link in moving), default=0)
        lag = max((link.stamp - earliest for link in moving), default=0)
        both_move = all(any(link.is_moving for link in side) for side in self._sides)
        self.common_time = earliest if both_move and lag <= _LONGEST_LAG else math.inf
        self.is_taken_back = lag > 0 and self.common_time == earliest
        self.is_too_early = any(self.common_time < link.began for link in moving)

    def pose(self) -> Pose:
        """Of the child in the parent."""
        outer, inner = (self._pose_above(side) for side in self._sides)
        x, y, z, w = outer.rotation
        back = (-x, -y, -z, w)
        origin = tuple(-each for each in rotated(back, outer.position))
        return _composed(Pose(origin, back), inner)

    def _pose_above(self, links: list[Link]) -> Pose:
        pose = Pose((0.0, 0.0, 0.0), IDENTITY)
        for link in links:
            pose = _composed(link.pose(self.common_time), pose)
        return pose


class Tree:
    def __init__(self) -> None:
        self.links: dict[str, Link] = {}  # by child

    def add(self, parent: str, child: str, stamp: int, pose: Pose, is_static: bool) -> Link | None:
        """The link that took this transform, unless tf2 would ignore it. `stamp` is in microseconds."""
        parent, child, size = parent.lstrip("/"), child.lstrip("/"), math.hypot(*pose.rotation)
        has_frames = parent and child and parent != child
        if (
            not has_frames
            or any(map(math.isnan, pose.position))
            or not abs(size * size - 1) < _NORM_TOLERANCE
        ):
            return None
        link = self.links.setdefault(child, Link(parent, stamp))
        unit = tuple(each / size for each in pose.rotation)
        return link if link.add(parent, stamp, Pose(pose.position, unit), is_static) else None

    def chain(self, parent: str, child: str) -> Chain | None:
        paths = [[frame.lstrip("/")] for frame in (parent, child)]
        for path in paths:
            while link := self.links.get(path[-1]):
                if link.parent in path:  # as when two frames swap places
                    return None
                path.append(link.parent)
        shared = set(paths[0]) & set(paths[1])
        sides = ([self.links[frame] for frame in path if frame not in shared] for path in paths)
        return Chain(*sides) if shared else None


def yaw(x: float, y: float, z: float, w: float) -> float:
    is_unset = not (x or y or z or w)
    return math.nan if is_unset else math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def rotated(rotation: Vector, vector: Vector) -> Vector:
    x, y, z, w = rotation
    return _product(_product(rotation, (*vector, 0.0)), (-x, -y, -z, w))[:3]


def _composed(outer: Pose, inner: Pose) -> Pose:
    position = _mixed(outer.position, 1, rotated(outer.rotation, inner.position), 1)
    return Pose(position, _product(outer.rotation, inner.rotation))


def _interpolated(first: Pose, second: Pose, share: float) -> Pose:
    """As in tf2, the position moves along a line and the rotation along the shorter arc."""
    cosine = sum(a * b for a, b in zip(first.rotation, second.rotation, strict=True))
    arc = math.acos(min(abs(cosine), 1))
    near, far = (math.sin(part * arc) / math.sin(arc) if arc else part for part in (1 - share, share))
    return Pose(
        _mixed(first.position, 1 - share, second.position, share),
        _mixed(first.rotation, near, second.rotation, math.copysign(far, cosine)),
    )


def _mixed(one: Vector, weight: float, other: Vector, other_weight: float) -> Vector:
    return tuple(weight * a + other_weight * b for a, b in zip(one, other, strict=True))


def _product(left: Vector, right: Vector) -> Vector:
    (x, y, z, w), (a, b, c, d) = left, right
    return (
        w * a + x * d + y * c - z * b,
        w * b - x * c + y * d + z * a,
        w * c + x * b - y * a + z * d,
        w * d - x * a - y * b - z * c,
    )
