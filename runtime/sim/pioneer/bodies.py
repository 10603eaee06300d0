"""The robot and its surroundings as PyBullet bodies."""

from enum import IntEnum
from typing import NamedTuple

from runtime.sim.physics import Physics, Vector, facing
from runtime.sim.pioneer import shape
from runtime.sim.pioneer.world import Scene, Thing


class Link(IntEnum):
    """In the order that pybullet numbers them: depth first."""

    CHASSIS = -1
    LEFT_WHEEL = 0
    RIGHT_WHEEL = 1
    LIFT = 2
    LEFT_PADDLE = 3
    RIGHT_PADDLE = 4


class Group(IntEnum):
    """Collision groups. Rays belong to group 1, so only bodies whose mask has it stop them."""

    THINGS = 1
    FLOOR = 2
    ROBOT = 4


PADDLES = frozenset({Link.LEFT_PADDLE, Link.RIGHT_PADDLE})
# The chassis's centre of mass, which is the point that pybullet reports.
MASS_CENTRE = (-0.04, 0.0, 0.07)
BEAM_HEIGHT = 0.04
_PADDLE_HEIGHT = 0.05
_CASTER_RADIUS = 0.02
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_AXLE_ALONG_Y = (0.5**0.5, 0.0, 0.0, 0.5**0.5)
_PAINT = {
    "red": (0.85, 0.12, 0.1, 1),
    "green": (0.15, 0.65, 0.25, 1),
    "blue": (0.15, 0.3, 0.85, 1),
    "grey": (0.72, 0.72, 0.75, 1),
    "floor": (0.95, 0.93, 0.88, 1),
    "dock": (0.98, 0.8, 0.25, 1),
    "chassis": (0.2, 0.4, 0.6, 1),
    "black": (0.12, 0.12, 0.12, 1),
}


class _Part(NamedTuple):
    mass: float
    collision: int
    visual: int
    position: Vector
    parent: Link
    joint: int
    axis: Vector


def _box(physics: Physics, size: Vector, paint: str, at: Vector = (0, 0, 0)) -> tuple[int, int]:
    """A collision shape and its look."""
    half = [side / 2 for side in size]
    return (
        physics.createCollisionShape(physics.GEOM_BOX, halfExtents=half, collisionFramePosition=at),
        physics.createVisualShape(
            physics.GEOM_BOX,
            halfExtents=half,
            rgbaColor=_PAINT[paint],
            specularColor=(0, 0, 0),
            visualFramePosition=at,
        ),
    )


def add_floor(physics: Physics, scene: Scene) -> int:
    # Thick, and wider than the room, so that an object which is crushed into a wall cannot fall out.
    length, width, _ = scene.room.size
    floor: int = physics.createMultiBody(
        0,
        physics.createCollisionShape(physics.GEOM_BOX, halfExtents=(length / 2 + 1, width / 2 + 1, 0.5)),
        _box(physics, (length, width, 0.1), "floor", (0, 0, 0.45))[1],
        (scene.room.pose.x, scene.room.pose.y, -0.5),
        useMaximalCoordinates=True,
    )
    physics.changeDynamics(floor, -1, lateralFriction=scene.friction)
    physics.setCollisionFilterGroupMask(floor, -1, Group.FLOOR, Group.THINGS | Group.ROBOT)
    for dock in scene.docks:
        look = _box(physics, (dock.size, dock.size, 0.004), "dock")[1]
        physics.createMultiBody(0, -1, look, (dock.x, dock.y, 0), useMaximalCoordinates=True)
    return floor


def add_thing(physics: Physics, thing: Thing) -> int:
    body: int = physics.createMultiBody(
        thing.mass,
        *_box(physics, thing.size, thing.colour),
        (thing.pose.x, thing.pose.y, thing.size[2] / 2),
        facing(thing.pose.heading),
        useMaximalCoordinates=True,
    )
    physics.changeDynamics(body, -1, lateralFriction=0.5)
    meets = Group.THINGS | Group.ROBOT | (Group.FLOOR if thing.mass else 0)
    physics.setCollisionFilterGroupMask(body, -1, Group.THINGS, meets)
    return body


def add_robot(physics: Physics, scene: Scene) -> int:
    length, clearance = shape.NOSE + shape.REACH, 0.02
    chassis_size = (length, shape.WIDTH, shape.HEIGHT - clearance)
    chassis_at = (shape.NOSE - length / 2, 0, (shape.HEIGHT + clearance) / 2)
    # The chassis slides on a caster at the tail, and on a skid at the nose when it tips forward.
    chassis = physics.createCollisionShapeArray(
        [physics.GEOM_BOX, physics.GEOM_SPHERE, physics.GEOM_SPHERE],
        radii=[0, _CASTER_RADIUS, _CASTER_RADIUS],
        halfExtents=[[side / 2 for side in chassis_size]] * 3,
        collisionFramePositions=[chassis_at, (-0.22, 0, _CASTER_RADIUS), (0.13, 0, _CASTER_RADIUS + 0.002)],
    )
    parts = _parts(physics)
    robot: int = physics.createMultiBody(
        baseMass=8,
        baseCollisionShapeIndex=chassis,
        baseVisualShapeIndex=_box(physics, (length, 0.27, chassis_size[2]), "chassis", chassis_at)[1],
        basePosition=(scene.start.x, scene.start.y, 0),
        baseOrientation=facing(scene.start.heading),
        baseInertialFramePosition=MASS_CENTRE,
        linkMasses=[part.mass for part in parts],
        linkCollisionShapeIndices=[part.collision for part in parts],
        linkVisualShapeIndices=[part.visual for part in parts],
        linkPositions=[part.position for part in parts],
        linkOrientations=[_UPRIGHT] * len(parts),
        linkInertialFramePositions=[(0, 0, 0)] * len(parts),
        linkInertialFrameOrientations=[_UPRIGHT] * len(parts),
        linkParentIndices=[part.parent + 1 for part in parts],
        linkJointTypes=[part.joint for part in parts],
        linkJointAxis=[part.axis for part in parts],
    )
    physics.changeDynamics(robot, Link.CHASSIS, linearDamping=0, angularDamping=0)
    for link, friction, meets in (
        (Link.CHASSIS, 0, Group.FLOOR | Group.THINGS),
        (Link.LEFT_WHEEL, 1, Group.FLOOR),
        (Link.RIGHT_WHEEL, 1, Group.FLOOR),
        (Link.LIFT, 0, Group.THINGS),
        (Link.LEFT_PADDLE, 1.2, Group.THINGS),
        (Link.RIGHT_PADDLE, 1.2, Group.THINGS),
    ):
        physics.changeDynamics(robot, link, lateralFriction=friction, frictionAnchor=link in PADDLES)
        physics.setCollisionFilterGroupMask(robot, link, Group.ROBOT, meets)
    # One motor drives both paddles, so they centre what they hold.
    gear = physics.createConstraint(
        robot, Link.LEFT_PADDLE, robot, Link.RIGHT_PADDLE, physics.JOINT_GEAR, (0, 1, 0), (0, 0, 0), (0, 0, 0)
    )
    physics.changeConstraint(gear, gearRatio=-1, erp=0.2, maxForce=500)
    return robot


def _parts(physics: Physics) -> list[_Part]:
    # A sphere meets the floor at one point, which is steadier and cheaper than a cylinder's line.
    tyre = physics.createCollisionShape(physics.GEOM_SPHERE, radius=shape.WHEEL_RADIUS)
    wheel = physics.createVisualShape(
        physics.GEOM_CYLINDER,
        radius=shape.WHEEL_RADIUS,
        length=0.03,
        rgbaColor=_PAINT["black"],
        visualFrameOrientation=_AXLE_ALONG_Y,
    )
    plate = _box(physics, (0.04, shape.OPENING + 2 * shape.PADDLE_THICKNESS, _PADDLE_HEIGHT), "black")
    length = shape.REACH - shape.GRIPPER_BACK
    paddle = _box(physics, (length, shape.PADDLE_THICKNESS, _PADDLE_HEIGHT), "black")
    plate_at = (shape.GRIPPER_BACK - 0.02, 0, BEAM_HEIGHT)
    apart = (shape.OPENING + shape.PADDLE_THICKNESS) / 2
    turns, slides = physics.JOINT_REVOLUTE, physics.JOINT_PRISMATIC
    return [
        *(
            _Part(0.5, tyre, wheel, (0, y, shape.WHEEL_RADIUS), Link.CHASSIS, turns, (0, 1, 0))
            for y in (shape.TRACK / 2, -shape.TRACK / 2)
        ),
        _Part(0.2, *plate, plate_at, Link.CHASSIS, slides, (0, 0, 1)),
        *(
            _Part(0.1, *paddle, (0.02 + length / 2, side * apart, 0), Link.LIFT, slides, (0, -side, 0))
            for side in (1, -1)
        ),
    ]
