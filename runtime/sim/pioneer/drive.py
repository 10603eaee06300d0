"""The wheels: the firmware's speed control, the encoders and odometry."""

import math
from random import Random

from runtime.drivers.pioneer import PERIOD
from runtime.sim.physics import Physics
from runtime.sim.pioneer import shape
from runtime.sim.pioneer.bodies import Link
from runtime.sim.pioneer.world import Pose

# Lengths here are millimetres, as on the robot.
_TRACK = shape.TRACK * 1000
_RADIUS = shape.WHEEL_RADIUS * 1000
_ACCELERATION = 650.0
_DECELERATION = 310.0
_SPEED_STEP = 2.5332
_HEADING_STEP = 360 / 1024
# Each wheel's servo lets it run a little ahead or behind and then wins that back, so the heading wanders
# without running away. A tick adds an error and recovers a share of the total. The error grows as the square
# of the speed, up to the fastest that was measured, and in proportion beyond.
_WANDER = 0.075
_FASTEST_MEASURED = 240.0
_RECOVERY = 0.1
_MOTOR_TORQUE = 2.0
# Past this torque a motor falls behind its setpoint, down to half of it.
_FREE_TORQUE = 0.6
_HALF_SPEED_TORQUE = 1.2
_STALL_TICKS = 3


def _ramp(speed: float, wanted: float) -> tuple[float, float]:
    """The speed after a tick of ramping towards `wanted`, and its mean over the tick."""
    slowing = (wanted - speed) * speed < 0
    step = (_DECELERATION if slowing else _ACCELERATION) * PERIOD
    change = max(-step, min(step, wanted - speed))
    return speed + change, speed + change * (1 - abs(change) / step / 2)


class _Wheel:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.angle = self.speed = self.setpoint = self.lead = self.torque = 0.0
        self.ticks_stuck = 0


class Drive:
    def __init__(self, physics: Physics, robot: int, start: Pose, noise: float, random: Random) -> None:
        self._physics, self._robot, self._noise, self._random = physics, robot, noise, random
        self._wheels = (_Wheel(Link.LEFT_WHEEL), _Wheel(Link.RIGHT_WHEEL))
        self._links = [wheel.link for wheel in self._wheels]
        self._odometry = Pose(start.x * 1000, start.y * 1000, start.heading)
        self._in_transit = (0.0, 0.0)
        self._forward = self._spin = 0.0
        self.command(0, 0)

    @property
    def is_driven(self) -> bool:
        return any(wheel.setpoint for wheel in self._wheels)

    def command(self, speed: float, turn_rate: float) -> None:
        """Set the motors for the coming tick. A command takes one tick to reach them."""
        wanted_forward, wanted_spin = self._in_transit
        self._in_transit = (speed, math.radians(turn_rate) * _TRACK / 2)
        self._forward, forward = _ramp(self._forward, wanted_forward)
        self._spin, spin = _ramp(self._spin, wanted_spin)
        for wheel, setpoint in zip(self._wheels, (forward - spin, forward + spin), strict=True):
            spread = _WANDER * abs(setpoint) * min(1, abs(setpoint) / _FASTEST_MEASURED)
            error = self._random.gauss(0, spread * self._noise)
            error -= _RECOVERY * wheel.lead / PERIOD * min(1, abs(setpoint) / 100)
            wheel.lead += error * PERIOD
            overload = (abs(wheel.torque) - _FREE_TORQUE) / (_HALF_SPEED_TORQUE - _FREE_TORQUE)
            wheel.setpoint = (setpoint + error) * (1 - max(0, min(1, overload)) / 2)
        self._physics.setJointMotorControlArray(
            self._robot,
            self._links,
            self._physics.VELOCITY_CONTROL,
            targetVelocities=[wheel.setpoint / _RADIUS for wheel in self._wheels],
            forces=(_MOTOR_TORQUE, _MOTOR_TORQUE),
        )

    def count(self) -> None:
        """Read the encoders after a tick. Like the real ones, they cannot tell when a wheel slips."""
        states = self._physics.getJointStates(self._robot, self._links)
        for wheel, (angle, _, _, torque) in zip(self._wheels, states, strict=True):
            wheel.speed = (angle - wheel.angle) * _RADIUS / PERIOD
            wheel.angle, wheel.torque = angle, torque
            stuck = abs(wheel.speed) < abs(wheel.setpoint) / 5 and abs(torque) > _HALF_SPEED_TORQUE
            wheel.ticks_stuck = wheel.ticks_stuck + 1 if stuck else 0
        left, right = (wheel.speed * PERIOD for wheel in self._wheels)
        x, y, heading = self._odometry
        turned = (right - left) / _TRACK
        self._odometry = Pose(
            *Pose(x, y, heading + turned / 2).point((left + right) / 2, 0), heading + turned
        )

    def readings(self) -> dict[str, float]:
        left, right = (round(wheel.speed / _SPEED_STEP) * _SPEED_STEP for wheel in self._wheels)
        x, y, heading = self._odometry
        return {
            "l-wheel-vel": round(left, 1),
            "r-wheel-vel": round(right, 1),
            "trans-vel": round((left + right) / 2, 1),
            "rot-vel": round(math.degrees((right - left) / _TRACK), 1),
            "heading": round(round(math.degrees(heading) / _HEADING_STEP) % 1024 * _HEADING_STEP, 1),
            "odom-x": round(x, 1) + 0.0,
            "odom-y": round(y, 1) + 0.0,
            "stall-a": float(self._wheels[0].ticks_stuck >= _STALL_TICKS),
            "stall-b": float(self._wheels[1].ticks_stuck >= _STALL_TICKS),
        }
