"""The gripper: one motor that first closes the paddles and then lifts them, and two break beams."""

from runtime.drivers.pioneer import PERIOD
from runtime.sim.physics import Physics
from runtime.sim.pioneer import shape
from runtime.sim.pioneer.bodies import BEAM_HEIGHT, Group, Link
from runtime.sim.pioneer.world import Pose

_STROKE_SECONDS = 2.5
_CLOSED_AT = 0.6  # the share of the stroke that closes the paddles
_SQUEEZE = 12.0
_LIFTING_FORCE = 20.0
_LINKS = (Link.LIFT, Link.LEFT_PADDLE, Link.RIGHT_PADDLE)


class Gripper:
    def __init__(self, physics: Physics, robot: int, up: bool) -> None:
        self._physics, self._robot = physics, robot
        self._stroke = float(up)
        self._in_transit = 0.0
        self.is_driven = False
        for link, target in zip(_LINKS, self._targets(), strict=True):
            physics.resetJointState(robot, link, target)
        self._set_motors()

    def command(self, direction: float) -> None:
        """Set the motor for the coming tick. A command takes one tick to reach it."""
        stroke = round(max(0.0, min(1.0, self._stroke + self._in_transit * PERIOD / _STROKE_SECONDS)), 9)
        self._in_transit = direction
        self.is_driven = stroke != self._stroke
        if self.is_driven:
            self._stroke = stroke
            self._set_motors()

    def readings(self, robot: Pose) -> dict[str, float]:
        lift, closed = (state[0] for state in self._physics.getJointStates(self._robot, _LINKS[:2]))
        half = max(shape.OPENING / 2 - closed, 0) + shape.PADDLE_THICKNESS / 2
        front, rear = (
            self._physics.rayTest(
                (*robot.point(ahead, half), BEAM_HEIGHT + lift),
                (*robot.point(ahead, -half), BEAM_HEIGHT + lift),
                collisionFilterMask=Group.THINGS,
            )[0][0]
            for ahead in (shape.FRONT_BEAM, shape.REAR_BEAM)
        )
        # The paddles are sprung, so the stroke goes on around an object; but the lift can be blocked.
        position = self._stroke
        if abs(self._targets()[0] - lift) > shape.LIFT / 10:
            position = _CLOSED_AT + (1 - _CLOSED_AT) * max(lift, 0) / shape.LIFT
        return {
            "grip-front-beam": float(front >= 0),
            "grip-rear-beam": float(rear >= 0),
            "grip-position": round(position, 2),
        }

    def _targets(self) -> tuple[float, float, float]:
        closed = min(self._stroke / _CLOSED_AT, 1) * shape.OPENING / 2
        return max(self._stroke - _CLOSED_AT, 0) / (1 - _CLOSED_AT) * shape.LIFT, closed, closed

    def _set_motors(self) -> None:
        self._physics.setJointMotorControlArray(
            self._robot,
            _LINKS,
            self._physics.POSITION_CONTROL,
            targetPositions=self._targets(),
            forces=(_LIFTING_FORCE, _SQUEEZE, _SQUEEZE),
            positionGains=(0.4, 0.4, 0.4),
        )
