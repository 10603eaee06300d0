"""A thrower with no body: it gives a ball a height and a velocity, over an endless floor."""

from random import Random

from acl.robot import Action, Commands, Robot
from qsl.errors import Error
from runtime.drivers.driver import Observation, Options, Setting
from runtime.sim.driver import PhysicsDriver
from runtime.sim.physics import Physics

DIAMETER = 0.1
_MASS = 1.0
_DAMPING = 0.1
_GUSTS = {"": 0.0, "noisy": 5.0}  # newtons: the deviation of a force drawn for each axis and step

_SENSORS = {
    **{f"ball.{axis}": "the ball's centre, m" for axis in "xyz"},
    **{f"ball.size_{axis}": "the ball's diameter, m" for axis in "xyz"},
    "holding": "1 until the ball is launched",
}

BALL = Robot(
    name="ball",
    sensors=tuple(_SENSORS),
    sensor_help=_SENSORS,
    actions={
        "launch": Action(
            "thrower",
            ("height", "vx", "vz"),
            {"height": (0.1, 5), "vx": (-10, 10), "vz": (-10, 10)},
            "let go of the ball, once, from this height in m, at m/s forward and up",
        )
    },
    at_rest={"thrower": "holds the ball, if it still has it"},
)


class SimulatedBall(PhysicsDriver):
    robot = BALL
    period = 1 / 60

    def __init__(self, argument: str, options: Options) -> None:
        super().__init__(options)
        if argument not in _GUSTS:
            raise Error(f"unknown robot sim:ball:{argument}; write sim:ball or sim:ball:noisy")
        self.settings = {
            "gusts": Setting(_GUSTS[argument], 0, 50, "newtons"),
            "damping": Setting(_DAMPING, 0, 1, "the air's drag"),
        }
        self._gusts = options.settings.get("gusts", _GUSTS[argument])
        self._damping = options.settings.get("damping", _DAMPING)

    def build(self, physics: Physics, random: Random) -> "_Flight":
        return _Flight(physics, random, self._gusts, self._damping)


class _Flight:
    def __init__(self, physics: Physics, random: Random, gusts: float, damping: float) -> None:
        self._physics, self._random, self._gusts = physics, random, gusts
        self._position = (0.0, 0.0, 1.0)
        self._is_held = True
        floor = physics.createCollisionShape(physics.GEOM_PLANE)
        physics.createMultiBody(0, floor, useMaximalCoordinates=True)
        sphere = physics.createCollisionShape(physics.GEOM_SPHERE, radius=DIAMETER / 2)
        self._ball = physics.createMultiBody(_MASS, sphere, -1, self._position, useMaximalCoordinates=True)
        physics.changeDynamics(self._ball, -1, linearDamping=damping)

    def observe(self, time: float) -> Observation:
        position = (round(at, 6) for at in self._position)
        values = (*position, DIAMETER, DIAMETER, DIAMETER, float(self._is_held))
        return Observation(time, dict(zip(_SENSORS, values, strict=True)))

    def advance(self, commands: Commands) -> None:
        physics = self._physics
        if self._is_held:
            if "thrower" not in commands:
                return
            height, vx, vz = commands["thrower"].arguments
            self._is_held, self._position = False, (0.0, 0.0, height)
            physics.resetBasePositionAndOrientation(self._ball, self._position, (0, 0, 0, 1))
            physics.resetBaseVelocity(self._ball, (vx, 0, vz))
        if self._gusts:
            force = [self._random.gauss(0, self._gusts) for _ in range(3)]
            physics.applyExternalForce(self._ball, -1, force, self._position, physics.WORLD_FRAME)
        physics.stepSimulation()
        self._position = physics.getBasePositionAndOrientation(self._ball)[0]
