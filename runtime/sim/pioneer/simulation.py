"""One scene in motion: commands in, readings and the true state out."""

from collections import defaultdict
from random import Random

from acl import Commands, Readings
from qsl import quaternions
from runtime.drivers import Observation
from runtime.drivers.pioneer import PERIOD, PIONEER, derive
from runtime.sim.physics import Physics, Vector, box_extent, facing, true_pose
from runtime.sim.pioneer import bodies, shape
from runtime.sim.pioneer.battery import Battery
from runtime.sim.pioneer.bodies import PADDLES
from runtime.sim.pioneer.drive import Drive
from runtime.sim.pioneer.gripper import Gripper
from runtime.sim.pioneer.sonar import Sonars
from runtime.sim.pioneer.vision import Camera
from runtime.sim.pioneer.world import Pose, Scene

STEPS_A_TICK = 5
_TOUCHING = 0.001
_BUMPER_FORCE = 5.0  # newtons; pushing a block takes less
_TIP = 0.005
_LIFTED = 0.01
_SETTLED_TICKS = 3


class Simulation:
    def __init__(self, physics: Physics, scene: Scene, random: Random) -> None:
        self._physics = physics
        # With steps this long, a small body rocks and slips unless its contacts outlive a small gap.
        physics.setPhysicsEngineParameter(
            numSolverIterations=30, contactBreakingThreshold=0.2, enableConeFriction=0
        )
        self._floor = bodies.add_floor(physics, scene)
        self._things = {bodies.add_thing(physics, thing): thing for thing in scene.things}
        self._movable = [body for body, thing in self._things.items() if thing.mass]
        self._robot = bodies.add_robot(physics, scene)
        self._drive = Drive(physics, self._robot, scene.start, scene.noise.wheels, random)
        self._gripper = Gripper(physics, self._robot, scene.gripper_up)
        self._sonars = Sonars(physics, scene.start, scene.noise.sonar, random)
        self._camera = Camera(physics, self._things, scene.noise, random)
        self._battery = Battery(scene)
        self._ticks_still = 0
        self._pose = scene.start
        self._held: list[int] = []
        self._places: dict[int, tuple[Vector, float]] = {}
        self._truth: dict[str, float] = {}
        self._touch: dict[str, float] = {}
        physics.performCollisionDetection()
        self._measure(list(self._things))
        for dock in scene.docks:
            self._truth |= true_pose(dock.name, (dock.x, dock.y, 0.0), facing(0), (dock.size, dock.size, 0.0))
        self._readings = self._sense()

    @property
    def is_at_rest(self) -> bool:
        return self._ticks_still >= _SETTLED_TICKS

    def observe(self, time: float) -> Observation:
        return Observation(round(time, 6), self._readings, truth=dict(self._truth))

    def advance(self, commands: Commands) -> None:
        """Move on by one tick."""
        asked = dict.fromkeys(PIONEER.actions, 0.0)
        if not self._battery.is_flat:
            for action, (value,), _ in commands.values():
                ((least, most),) = PIONEER.actions[action].limits.values()
                asked[action] = max(least, min(most, value))
        self._drive.command(asked["move"], asked["turn"])
        self._gripper.command(asked["grip"])
        motors_on = self._drive.is_driven or self._gripper.is_driven
        if motors_on:
            self._ticks_still = 0
        # A scene that has come to rest stays as it is, so only its sensors need simulating.
        if not self.is_at_rest:
            for _ in range(STEPS_A_TICK):
                self._physics.stepSimulation()
            self._undo_drift()
            self._measure(self._movable)
            self._ticks_still = self._ticks_still + 1 if not motors_on and self._is_still() else 0
        self._drive.count()
        self._sonars.fire(self._pose)
        self._battery.spend(self._pose, motors_on)
        self._readings = self._sense()

    def _undo_drift(self) -> None:
        """Take back an error of the integrator, which would work an object out of the paddles in turns.

        Each step moves a held body along its tangent, and so ends (ω dt)² / 2 of its radius too far out.
        """
        for body in self._held:
            axis, _ = self._physics.getBasePositionAndOrientation(self._robot)
            turned = self._physics.getBaseVelocity(self._robot)[1][2] * PERIOD / STEPS_A_TICK
            share = STEPS_A_TICK * turned**2 / 2
            (x, y, z), orientation = self._physics.getBasePositionAndOrientation(body)
            velocity = self._physics.getBaseVelocity(body)
            centre = (x - share * (x - axis[0]), y - share * (y - axis[1]), z)
            self._physics.resetBasePositionAndOrientation(body, centre, orientation)
            self._physics.resetBaseVelocity(body, *velocity)

    def _is_still(self) -> bool:
        velocities = (self._physics.getBaseVelocity(body) for body in (self._robot, *self._movable))
        return all(max(map(abs, linear)) < 1e-3 and max(map(abs, spin)) < 0.02 for linear, spin in velocities)

    def _measure(self, things: list[int]) -> None:
        """Note where the robot and these things are, and what touches the robot."""
        centre, orientation = self._physics.getBasePositionAndOrientation(self._robot)
        heading = quaternions.heading(*orientation)
        self._pose = Pose(*Pose(centre[0], centre[1], heading).point(-bodies.MASS_CENTRE[0], 0), heading)
        middle = (self._pose.x, self._pose.y, centre[2] - bodies.MASS_CENTRE[2] + shape.HEIGHT / 2)
        extent = box_extent((2 * shape.REACH, shape.WIDTH, shape.HEIGHT), facing(heading))
        self._truth |= true_pose("robot", middle, orientation, extent)
        touching = self._feel()
        self._truth["robot.blocked"] = float(any(not self._things[body].mass for body in touching))
        for body in things:
            thing = self._things[body]
            centre, orientation = self._physics.getBasePositionAndOrientation(body)
            self._places[body] = (centre, quaternions.heading(*orientation))
            if thing.name is None:
                continue
            extent = box_extent(thing.size, orientation)
            self._truth |= true_pose(thing.name, centre, orientation, extent)
            if thing.mass:
                held = body in self._held
                self._truth[f"{thing.name}.touched"] = float(body in touching)
                self._truth[f"{thing.name}.held"] = float(held)
                self._truth[f"{thing.name}.lifted"] = float(held and centre[2] - extent[2] / 2 > _LIFTED)

    def _feel(self) -> dict[int, set[int]]:
        """Read the bumpers and the gripper, and give the robot's links that each thing touches."""
        touching: dict[int, set[int]] = defaultdict(set)
        pushes: list[tuple[int, float, bool]] = []
        for _, _, body, link, _, point, _, _, gap, force, *_ in self._physics.getContactPoints(self._robot):
            if body == self._floor or gap > _TOUCHING:
                continue
            touching[body].add(link)
            ahead, _ = self._pose.offset(point[0], point[1])
            pushes.append((body, force, link in PADDLES and ahead > shape.REACH - _TIP))
        self._held = [body for body in self._movable if touching.get(body, set()) >= PADDLES]
        on_robot = sum(force for body, force, _ in pushes if body not in self._held)
        on_tips = sum(force for body, force, at_tip in pushes if at_tip and body not in self._held)
        self._touch = {
            "grip-bumper": float(on_tips > _BUMPER_FORCE),
            "bump": float(on_robot > _BUMPER_FORCE),
            **self._gripper.readings(self._pose),
        }
        return touching

    def _sense(self) -> Readings:
        """Once a tick, since it draws noise."""
        readings = {
            **self._sonars.readings,
            **self._drive.readings(),
            **self._touch,
            **self._camera.readings(self._pose, self._places),
            **self._battery.readings(self._pose),
        }
        return derive(readings)
