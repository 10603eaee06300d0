"""A private PyBullet world, for every simulator."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, TypeAlias

from qsl import quaternions
from qsl.extras import require
from runtime.drivers import DriverError

Vector: TypeAlias = Sequence[float]

GRAVITY = 9.81
_CONTACT_BREAKING = 0.02  # Bullet's default
# With no display, pybullet ends the whole process from C, with status 0. So a child tries first.
_TRY_WINDOW = """
import os, pybullet
if pybullet.connect(pybullet.GUI) >= 0:
    os.write(1, b"\\nopened\\n")
    os.read(0, 1)
os._exit(0)
"""
# Emptying a connection is twenty times quicker than making one, which tells over thousands of short trials.
_spare_clients: list[int] = []


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what C code prints meanwhile."""
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        ctypes.CDLL(None).fflush(None)  # or C's buffer would be written out later, for all to see
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


@contextmanager
def _trial_window() -> Iterator[None]:
    """It stays open meanwhile, since a bare X server resets, and refuses others, when its last one closes."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise DriverError("--gui needs a display, and DISPLAY is not set; run without --gui")
    with Popen([sys.executable, "-P", "-c", _TRY_WINDOW], stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as child:
        assert child.stdout
        if b"opened\n" not in child.stdout:
            raise DriverError("--gui cannot open an OpenGL window on this display; run without --gui")
        yield


class Physics:
    """A connection with gravity and steps of `step` seconds.

    It has pybullet's functions, bound to this connection, and its constants:
    `physics.createCollisionShape(physics.GEOM_PLANE)`.
    """

    def __init__(self, step: float, gui: bool = False) -> None:
        require("pybullet", "sim", "a simulated robot")
        with _trial_window() if gui else nullcontext(), silenced():
            import pybullet

            self._module = pybullet
            if _spare_clients and not gui:
                self._client = _spare_clients.pop()
            else:
                self._client = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
            if gui:
                for feature in ("RENDERING", "GUI", "MOUSE_PICKING", "SHADOWS"):
                    self.configureDebugVisualizer(getattr(pybullet, f"COV_ENABLE_{feature}"), 0)
        self.gui = gui
        self.setGravity(0, 0, -GRAVITY)
        self.setPhysicsEngineParameter(fixedTimeStep=step, deterministicOverlappingPairs=1)
        # Bullet keeps this setting for the whole process, so an earlier simulator's would carry over.
        self.setPhysicsEngineParameter(contactBreakingThreshold=_CONTACT_BREAKING)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        if callable(found) and not isinstance(found, type):
            found = partial(found, physicsClientId=self._client)
        setattr(self, name, found)
        return found

    def require_connection(self) -> None:
        if self.gui and not self.getConnectionInfo()["isConnected"]:
            raise DriverError("the simulator's window was closed")

    def show(self, target: Vector, distance: float, yaw: float = 0, pitch: float = -50) -> None:
        """Start drawing, if there is a window. Build the scene first, or each body waits for a frame."""
        if self.gui:
            self.resetDebugVisualizerCamera(distance, yaw, pitch, target)
            self.configureDebugVisualizer(self.COV_ENABLE_RENDERING, 1)

    def close(self) -> None:
        """Call it once: the connection's number goes to the next one."""
        with silenced():
            if not self.getConnectionInfo()["isConnected"]:
                return
            self.setPhysicsEngineParameter(contactBreakingThreshold=_CONTACT_BREAKING)  # for others' scenes
            if not self.gui and not _spare_clients:
                self.resetSimulation()
                _spare_clients.append(self._client)
            else:
                self.disconnect()


def facing(heading: float) -> Vector:
    """The quaternion of an upright body."""
    return (0.0, 0.0, math.sin(heading / 2), math.cos(heading / 2))


def box_extent(size: Vector, orientation: Vector) -> Vector:
    """The size along the world's axes of a turned box. pybullet's own bounds are padded."""
    length, width, height = size
    x, y, z, w = orientation
    rotation = (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )
    return [abs(a) * length + abs(b) * width + abs(c) * height for a, b, c in rotation]


def true_pose(name: str, centre: Vector, orientation: Vector, extent: Vector) -> dict[str, float]:
    """A body's columns, under the names by which QSL finds an object."""
    x, y, z, w = orientation
    return {
        f"{name}.x": round(centre[0], 6),
        f"{name}.y": round(centre[1], 6),
        f"{name}.z": round(centre[2], 6),
        f"{name}.heading": round(quaternions.heading(x, y, z, w), 6),
        f"{name}.size_x": round(extent[0], 6),
        f"{name}.size_y": round(extent[1], 6),
        f"{name}.size_z": round(extent[2], 6),
    }
