"""The robot, the kitchen, the bin and the jar, as Bullet's bodies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from runtime.sim.physics import Physics, Vector, facing
from runtime.sim.pr2.description import FOREARM, HAND, SHOULDER, SHOULDER_LIFT, UPPER_ARM

BASE_LINK, UPPER_ARM_LINK, FOREARM_LINK, HAND_LINK = range(4)
BASE_WIDTH = 0.668
BIN_SIZE = (0.25, 0.25, 0.35)
JAR_SIZE = (0.07, 0.07, 0.1)
CLEAR_FLOOR = 1.7  # no furniture is nearer to the robot's place than this
_BIN_WALL = 0.01


class Box(NamedTuple):
    centre: Vector
    size: Vector


_BODY = (
    Box((0, 0, 0.16), (BASE_WIDTH, BASE_WIDTH, 0.28)),
    Box((-0.14, 0, 0.8), (0.3, 0.28, 1.0)),  # the torso
    Box((-0.05, 0, 1.0), (0.22, 0.56, 0.26)),  # the shoulders
    Box((-0.05, 0, 1.4), (0.24, 0.28, 0.2)),  # the head
    Box((0.12, 0.23, 0.8), (0.13, 0.13, 0.4)),  # the left arm, folded
    Box((0.26, 0.2, 0.62), (0.36, 0.1, 0.1)),
)
_KITCHEN = {
    (0.9, 0.9, 0.92): [Box((2.1, -0.2, 0.9), (0.7, 0.7, 1.8))],  # a refrigerator
    (0.72, 0.58, 0.42): [
        Box((2.1, 1.2, 0.45), (0.6, 2.0, 0.9)),  # counters
        Box((0.4, 2.0, 0.45), (2.8, 0.6, 0.9)),
        Box((0.3, -2.1, 0.72), (1.4, 0.8, 0.05)),  # a table
        *(Box((0.3 + x, -2.1 + y, 0.35), (0.06, 0.06, 0.7)) for x in (-0.6, 0.6) for y in (-0.3, 0.3)),
    ],
}


def _shapes(physics: Physics, boxes: Sequence[Box]) -> tuple[int, int]:
    """A collision shape and a visual one."""
    kinds = [physics.GEOM_BOX] * len(boxes)
    halves, centres = [[side / 2 for side in box.size] for box in boxes], [box.centre for box in boxes]
    return (
        physics.createCollisionShapeArray(kinds, halfExtents=halves, collisionFramePositions=centres),
        physics.createVisualShapeArray(kinds, halfExtents=halves, visualFramePositions=centres),
    )


def _limb(physics: Physics, length: float, width: float) -> tuple[int, int]:
    kind, middle, along_x = physics.GEOM_CAPSULE, (length / 2, 0, 0), _pitched(math.pi / 2)
    return (
        physics.createCollisionShape(
            kind, width / 2, height=length, collisionFramePosition=middle, collisionFrameOrientation=along_x
        ),
        physics.createVisualShape(
            kind, width / 2, length=length, visualFramePosition=middle, visualFrameOrientation=along_x
        ),
    )


def _pitched(angle: float) -> Vector:
    return (0, math.sin(angle / 2), 0, math.cos(angle / 2))


def _add_fixed(physics: Physics, boxes: Sequence[Box], colour: Vector, bounce: float) -> int:
    body: int = physics.createMultiBody(0, *_shapes(physics, boxes), useMaximalCoordinates=True)
    physics.changeVisualShape(body, -1, rgbaColor=(*colour, 1))
    physics.changeDynamics(body, -1, restitution=bounce)
    return body


def add_kitchen(physics: Physics) -> int:
    """Gives the floor."""
    for colour, boxes in _KITCHEN.items():
        _add_fixed(physics, boxes, colour, bounce=0.6)
    return _add_fixed(physics, [Box((0, 0, -0.5), (8, 8, 1))], (0.82, 0.82, 0.78), bounce=0.0)


def add_bin(physics: Physics, x: float, y: float) -> None:
    width, _, height = BIN_SIZE
    offset = (width - _BIN_WALL) / 2
    boxes = [Box((x, y, 0.02), (width, width, 0.04))]
    for side in (-offset, offset):
        boxes.append(Box((x + side, y, height / 2), (_BIN_WALL, width, height)))
        boxes.append(Box((x, y + side, height / 2), (width, _BIN_WALL, height)))
    _add_fixed(physics, boxes, (0.25, 0.5, 0.35), bounce=0.3)


def add_robot(physics: Physics, x: float, y: float, heading: float) -> int:
    """The base turns on the spot, the shoulder is locked, and the elbow and the wrist bend."""
    limbs = [(UPPER_ARM, 0.13), (FOREARM, 0.09), (HAND - JAR_SIZE[0], 0.06)]
    shapes = [_shapes(physics, _BODY), *(_limb(physics, *limb) for limb in limbs)]
    level, lifted = _pitched(0), _pitched(SHOULDER_LIFT)
    hinge = physics.JOINT_REVOLUTE
    robot: int = physics.createMultiBody(
        basePosition=(x, y, 0),
        baseOrientation=facing(heading),
        linkMasses=(150, 6, 2.6, 1.2),
        linkCollisionShapeIndices=[solid for solid, _ in shapes],
        linkVisualShapeIndices=[look for _, look in shapes],
        linkPositions=[(0, 0, 0), SHOULDER, (UPPER_ARM, 0, 0), (FOREARM, 0, 0)],
        linkOrientations=[level, lifted, level, level],
        linkInertialFramePositions=[(0, 0, 0.4), *((length / 2, 0, 0) for length, _ in limbs)],
        linkInertialFrameOrientations=[level] * 4,
        linkParentIndices=range(4),
        linkJointTypes=[hinge, physics.JOINT_FIXED, hinge, hinge],
        linkJointAxis=[(0, 0, 1), *[(0, 1, 0)] * 3],
    )
    for link in range(4):
        shade = 0.35 if link == HAND_LINK else 0.7 if link == BASE_LINK else 0.95
        physics.changeVisualShape(robot, link, rgbaColor=(shade, shade, shade + 0.05, 1))
        physics.changeDynamics(robot, link, restitution=0.6)
    return robot


def add_jar(physics: Physics, position: Vector, orientation: Vector) -> int:
    diameter, _, height = JAR_SIZE
    shape = physics.GEOM_CYLINDER
    jar: int = physics.createMultiBody(
        0.2,
        physics.createCollisionShape(shape, radius=diameter / 2, height=height),
        physics.createVisualShape(shape, radius=diameter / 2, length=height, rgbaColor=(0.85, 0.25, 0.15, 1)),
        position,
        orientation,
    )
    physics.changeDynamics(
        jar, -1, restitution=0.5, lateralFriction=0.8, rollingFriction=0.002, spinningFriction=0.002
    )
    return jar
