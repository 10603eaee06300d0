"""The latest transform of each link of /tf and /tf_static, chained as `tf(...)` is in a bag."""

import math
from typing import Any, NamedTuple

Vector = tuple[float, ...]
IDENTITY = (0.0, 0.0, 0.0, 1.0)


class Pose(NamedTuple):
    position: Vector
    rotation: Vector  # x y z w
    measured: float  # when its oldest moving link was; infinite if all are static


class Tree:
    def __init__(self) -> None:
        self.links: dict[str, tuple[str, Pose]] = {}  # by child: its parent, and its pose there

    def add(self, link: Any, measured: float) -> None:
        shift, turn = link.transform.translation, link.transform.rotation
        size = math.hypot(turn.x, turn.y, turn.z, turn.w) or math.nan
        rotation = (turn.x / size, turn.y / size, turn.z / size, turn.w / size)
        pose = Pose((shift.x, shift.y, shift.z), rotation, measured)
        self.links[link.child_frame_id.lstrip("/")] = (link.header.frame_id.lstrip("/"), pose)

    def pose(self, parent: str, child: str) -> Pose | None:
        """Of the child in the parent, if a chain joins them."""
        above_parent = self._ancestors(parent)
        for frame, inner in self._ancestors(child).items():
            if outer := above_parent.get(frame):
                x, y, z, w = outer.rotation
                back = (-x, -y, -z, w)
                origin = tuple(-each for each in rotated(back, outer.position))
                return _composed(Pose(origin, back, outer.measured), inner)
        return None

    def _ancestors(self, frame: str) -> dict[str, Pose]:
        """This frame's pose in itself and in each frame above it, nearest first."""
        frame = frame.lstrip("/")
        poses = {frame: Pose((0.0, 0.0, 0.0), IDENTITY, math.inf)}
        while frame in self.links and self.links[frame][0] not in poses:
            parent, link = self.links[frame]
            poses[parent], frame = _composed(link, poses[frame]), parent
        return poses


def yaw(x: float, y: float, z: float, w: float) -> float:
    is_unset = not (x or y or z or w)
    return math.nan if is_unset else math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def rotated(rotation: Vector, vector: Vector) -> Vector:
    x, y, z, w = rotation
    return _product(_product(rotation, (*vector, 0.0)), (-x, -y, -z, w))[:3]


def _composed(outer: Pose, inner: Pose) -> Pose:
    shift = rotated(outer.rotation, inner.position)
    position = tuple(a + b for a, b in zip(outer.position, shift, strict=True))
    return Pose(position, _product(outer.rotation, inner.rotation), min(outer.measured, inner.measured))


def _product(left: Vector, right: Vector) -> Vector:
    (x, y, z, w), (a, b, c, d) = left, right
    return (
        w * a + x * d + y * c - z * b,
        w * b - x * c + y * d + z * a,
        w * c + x * b - y * a + z * d,
        w * d - x * a - y * b - z * c,
    )
