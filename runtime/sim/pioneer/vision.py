"""The colour camera: the largest blob of each of three colours, worked out from the scene's geometry."""

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from runtime.drivers.pioneer import CAMERA_TO_GRIPPER, CHANNELS, NO_BLOB
from runtime.sim.physics import Physics, Vector
from runtime.sim.pioneer import shape
from runtime.sim.pioneer.bodies import Group
from runtime.sim.pioneer.world import Noise, Pose, Thing

_HALF_WIDTH = 111
FOCAL_LENGTH = 192  # pixels: a view of 60°
_HORIZON = 35
_LAST_ROW = 255
_NARROWEST = 4
_JITTER = 0.4  # pixels, at each edge
# A point of the floor that is d mm away lies this over d rows below the horizon.
_ROW_SCALE = FOCAL_LENGTH * shape.CAMERA_HEIGHT * 1000


class _Blob(NamedTuple):
    x: float | None
    y: float | None
    width: float
    height: float
    dist: float


_NOTHING = _Blob(None, None, 0.0, 0.0, NO_BLOB)


class Camera:
    def __init__(self, physics: Physics, things: Mapping[int, Thing], noise: Noise, random: Random) -> None:
        self._physics, self._noise, self._random = physics, noise, random
        self._things = {
            channel: {body: thing for body, thing in things.items() if thing.colour == colour}
            for channel, colour in CHANNELS.items()
        }
        self._names = {channel: [f"vis-{channel}-{part}" for part in _Blob._fields] for channel in CHANNELS}
        self._dropped: set[str] = set()

    def readings(self, robot: Pose, places: Mapping[int, tuple[Vector, float]]) -> dict[str, float | None]:
        """`places` has each thing's centre and heading."""
        camera = Pose(*robot.point(shape.CAMERA, 0), robot.heading)
        readings: dict[str, float | None] = {}
        for channel, things in self._things.items():
            blob = _NOTHING
            for body, thing in things.items():
                seen = self._project(camera, body, thing, *places[body])
                if seen.width * seen.height > blob.width * blob.height:
                    blob = seen
            readings.update(zip(self._names[channel], self._spoil(channel, blob), strict=True))
        return readings

    def _project(self, camera: Pose, body: int, thing: Thing, centre: Vector, heading: float) -> _Blob:
        pose, (length, width, _) = Pose(centre[0], centre[1], heading), thing.size
        outline = [
            camera.offset(*pose.point(x * length, y * width)) for x in (-0.5, 0.5) for y in (-0.5, 0.5)
        ]
        depth = min(ahead for ahead, _ in outline)
        if max(ahead for ahead, _ in outline) <= 0:
            return _NOTHING
        columns = [-FOCAL_LENGTH * left / max(ahead, 1e-3) for ahead, left in outline]
        left = max(self._pixel(min(columns)), -_HALF_WIDTH)
        right = min(self._pixel(max(columns)), _HALF_WIDTH)
        if right - left < _NARROWEST or self._is_hidden(camera, body, centre):
            return _NOTHING
        scale = FOCAL_LENGTH / max(depth, 1e-3)
        bottom = self._pixel(_HORIZON + scale * shape.CAMERA_HEIGHT)
        top = max(self._pixel(_HORIZON + scale * (shape.CAMERA_HEIGHT - thing.size[2])), 0)
        height = min(bottom, _LAST_ROW) - top
        if height <= 0:
            return _NOTHING
        return _Blob(
            float((left + right) // 2),
            float(top + height // 2),
            float(right - left),
            float(height),
            _range(bottom),
        )

    def _pixel(self, edge: float) -> int:
        return round(self._random.gauss(edge, _JITTER * self._noise.vision))

    def _is_hidden(self, camera: Pose, body: int, centre: Vector) -> bool:
        eye = (camera.x, camera.y, shape.CAMERA_HEIGHT)
        return self._physics.rayTest(eye, centre, collisionFilterMask=Group.THINGS)[0][0] not in (body, -1)

    def _spoil(self, channel: str, blob: _Blob) -> _Blob:
        """Lose a blob for a single tick, or see a speck where there is nothing."""
        chance = self._random.random()
        if channel in self._dropped:
            self._dropped.remove(channel)
        elif blob is not _NOTHING and chance < self._noise.dropouts:
            self._dropped.add(channel)
            return _NOTHING
        if blob is _NOTHING and chance < self._noise.false_blobs:
            pick = self._random.randint
            row = pick(_HORIZON + 10, _LAST_ROW - 10)
            return _Blob(
                float(pick(-107, 107)), float(row), float(pick(4, 7)), float(pick(0, 1)), _range(row)
            )
        return blob


def _range(bottom: int) -> float:
    """As on the real robot, distance comes from the row of the blob's foot, so it is coarse far off."""
    if bottom <= _HORIZON:
        return NO_BLOB
    distance = _ROW_SCALE / (bottom - _HORIZON)
    return 0.0 if distance < CAMERA_TO_GRIPPER + 1 else round(min(distance, NO_BLOB), 1)
