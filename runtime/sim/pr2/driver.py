"""The PR2 with a jar in its right hand. No two throws are alike: see the deviations below."""

import math
from random import Random

from acl.robot import Command, Commands
from qsl.errors import Error
from runtime.drivers.driver import ImpossibleScene, Observation, Options, Setting
from runtime.sim.driver import PhysicsDriver
from runtime.sim.physics import Physics, box_extent, true_pose
from runtime.sim.pr2 import bodies
from runtime.sim.pr2.bodies import BASE_LINK, BIN_SIZE, FOREARM_LINK, HAND_LINK, JAR_SIZE
from runtime.sim.pr2.description import ELBOW, HAND, PR2, WRIST

_STEPS_A_TICK = 5
_BIN_OUT_OF_REACH = (1.5, -0.188)
_NEAREST_BIN = 0.65  # the base can then turn without meeting it
_ARM = {FOREARM_LINK: ELBOW, HAND_LINK: WRIST}
_BASE_TORQUE = 200.0
# Standard deviations, in m and rad, of where the robot stands and of how it has taken the jar.
_PLACE_DEVIATION, _HEADING_DEVIATION, _GRASP_DEVIATION = 0.01, 0.02, 0.005
_MOST_STEPS_TO_RELEASE = 3


class SimulatedPR2(PhysicsDriver):
    """`argument` is the bin's place as X,Y; with none the bin stands beyond the longest throw."""

    robot = PR2
    period = 0.02
    steps_a_tick = _STEPS_A_TICK

    def __init__(self, argument: str, options: Options) -> None:
        super().__init__(options)
        x, y = _bin_place(argument) if argument else _BIN_OUT_OF_REACH
        farthest = bodies.CLEAR_FLOOR - BIN_SIZE[0] / 2
        self.settings = {
            "bin_x": Setting(x, -farthest, farthest, "metres"),
            "bin_y": Setting(y, -farthest, farthest, "metres"),
        }
        x, y = self._bin = options.settings.get("bin_x", x), options.settings.get("bin_y", y)
        if not _NEAREST_BIN <= math.hypot(x, y) <= farthest:
            allowed = f"{_NEAREST_BIN} to {farthest:g} m from the robot, at 0,0"
            raise ImpossibleScene(f"the bin at {x:g},{y:g} must be {allowed}")

    def build(self, physics: Physics, random: Random) -> "_Kitchen":
        return _Kitchen(physics, random, self._bin)


def _bin_place(argument: str) -> tuple[float, float]:
    try:
        x, y = map(float, argument.split(","))
    except ValueError:
        raise Error(f"expected the bin's place in metres, as in sim:pr2:0.9,0.2, not {argument}") from None
    return x, y


class _Kitchen:
    def __init__(self, physics: Physics, random: Random, bin_place: tuple[float, float]) -> None:
        self._physics = physics
        self._floor = bodies.add_kitchen(physics)
        bodies.add_bin(physics, *bin_place)
        x, y = random.gauss(0, _PLACE_DEVIATION), random.gauss(0, _PLACE_DEVIATION)
        self._first_heading = random.gauss(0, _HEADING_DEVIATION)
        self._robot = bodies.add_robot(physics, x, y, self._first_heading)
        self._still = {"robot.x": round(x, 6), "robot.y": round(y, 6)}
        self._still |= true_pose("bin", (*bin_place, BIN_SIZE[2] / 2), (0, 0, 0, 1), BIN_SIZE)
        for link in _ARM:
            physics.resetJointState(self._robot, link, -0.5)
        self._jar, self._grasp = self._grasp_jar([random.gauss(0, _GRASP_DEVIATION) for _ in range(3)])
        self._steps_to_release = random.randint(0, _MOST_STEPS_TO_RELEASE)
        self._is_held = self._has_touched = True
        self._is_opening = self._has_landed = False
        self._commands: Commands = {}
        self._bend(None)
        self._turn(None)

    def _grasp_jar(self, slip: list[float]) -> tuple[int, int]:
        physics, level = self._physics, (0, 0, 0, 1)
        centre, orientation, in_hand, *_ = physics.getLinkState(self._robot, HAND_LINK, 0, 1)
        offset = (HAND - in_hand[0] + slip[0], slip[1], slip[2])
        jar = bodies.add_jar(physics, *physics.multiplyTransforms(centre, orientation, offset, level))
        # The fingers are not modelled: the jar is fixed to the hand, and passes through it once let go.
        physics.setCollisionFilterPair(self._robot, jar, HAND_LINK, -1, False)
        fixed, origin = physics.JOINT_FIXED, (0, 0, 0)
        return jar, physics.createConstraint(self._robot, HAND_LINK, jar, -1, fixed, origin, offset, origin)

    def observe(self, time: float) -> Observation:
        physics = self._physics
        base, elbow, wrist = (state[0] for state in physics.getJointStates(self._robot, (BASE_LINK, *_ARM)))
        centre, orientation = physics.getBasePositionAndOrientation(self._jar)
        readings = {
            **self._still,
            **true_pose("jar", centre, orientation, box_extent(JAR_SIZE, orientation)),
            "elbow": round(elbow, 6),
            "wrist": round(wrist, 6),
            "robot.heading": round(math.remainder(self._first_heading + base, math.tau), 6),
            "jar.speed": round(math.hypot(*physics.getBaseVelocity(self._jar)[0]), 6),
            "holding": float(self._is_held),
            "touching": float(self._has_touched),
            "jar.landed": float(self._has_landed),
        }
        return Observation(time, readings)

    def advance(self, commands: Commands) -> None:
        for actuator, apply in (("arm", self._bend), ("base", self._turn)):
            if commands.get(actuator) != self._commands.get(actuator):
                apply(commands.get(actuator))
        self._commands = dict(commands)
        self._is_opening |= "gripper" in commands
        self._has_touched = False
        for _ in range(_STEPS_A_TICK):
            self._step()

    def _step(self) -> None:
        physics = self._physics
        if self._is_opening and self._is_held:
            if self._steps_to_release == 0:
                physics.removeConstraint(self._grasp)
                self._is_held = False
            self._steps_to_release -= 1
        physics.stepSimulation()
        if self._is_held:
            self._has_touched = True
            return
        for contact in physics.getContactPoints(self._jar):
            other, force = contact[2], contact[9]
            self._has_touched |= force > 0 and other == self._robot
            self._has_landed |= force > 0 and other == self._floor

    def _bend(self, command: Command | None) -> None:
        physics = self._physics
        for index, (link, joint) in enumerate(_ARM.items()):
            angle = physics.getJointState(self._robot, link)[0]
            target, speed = angle, joint.speed
            if command:
                target, seconds = command.arguments[index], command.arguments[2]
                speed = min(max(abs(target - angle) / seconds, 0.01), joint.speed)  # to Bullet, 0 is no limit
            physics.setJointMotorControl2(
                self._robot,
                link,
                physics.POSITION_CONTROL,
                targetPosition=target,
                positionGain=0.15,
                maxVelocity=speed,
                force=joint.torque,
            )

    def _turn(self, command: Command | None) -> None:
        physics, rate = self._physics, command.arguments[0] if command else 0.0
        physics.setJointMotorControl2(
            self._robot, BASE_LINK, physics.VELOCITY_CONTROL, targetVelocity=rate, force=_BASE_TORQUE
        )
