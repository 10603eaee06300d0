"""The two grippers: what their bits say, and the commands that move them. Up closes and lifts."""

from enum import IntEnum, IntFlag

from runtime.drivers.pioneer.codec import Op, Status, command

DOWN, BETWEEN, UP = 0.0, 0.5, 1.0
DIRECTION, MOTOR = 1, 2  # the Pioneer 1's digital outputs


class OneInput(IntFlag):
    """The Pioneer 1's digital inputs. A closed switch reads 0."""

    BELOW_TOP = 1
    OFF_CARRY_HEIGHT = 2
    NOT_OPEN = 4
    INNER_BEAM = 8
    OUTER_BEAM = 16
    TIPS_FREE = 32


class TwoInput(IntFlag):
    """The digital inputs of a later model."""

    NOT_OPEN = 1
    OFF_LIFT_LIMIT = 2
    OUTER_BEAM = 4
    INNER_BEAM = 8
    PADDLES_FREE = 16 | 32


class TwoState(IntFlag):
    OPEN = 1
    CLOSED = 2
    UP = 16
    DOWN = 32


class TwoCommand(IntEnum):
    OPEN = 1
    CLOSE = 2
    LIFT = 4
    LOWER = 5
    HALT = 15


class PioneerOneGripper:
    """One motor on two digital outputs. Nothing but the client stops it at the ends of its travel."""

    def __init__(self, up: int) -> None:
        self._up = up  # the level of the direction output that raises it

    def position(self, status: Status) -> float:
        if not status.digital_in & OneInput.BELOW_TOP:
            return UP
        return BETWEEN if status.digital_in & OneInput.NOT_OPEN else DOWN

    def readings(self, status: Status) -> dict[str, float]:
        return {
            "grip-position": self.position(status),
            "grip-front-beam": bool(status.digital_in & OneInput.OUTER_BEAM),
            "grip-rear-beam": bool(status.digital_in & OneInput.INNER_BEAM),
            "grip-bumper": not status.digital_in & OneInput.TIPS_FREE,
        }

    def drive(self, direction: float, status: Status) -> bytes:
        if not direction or self.position(status) == (UP if direction > 0 else DOWN):
            return command(Op.DIGOUT, MOTOR << 8)
        level = self._up if direction > 0 else 1 - self._up
        return command(Op.DIGOUT, (MOTOR | DIRECTION) << 8 | MOTOR | level)


class PioneerTwoGripper:
    """Paddles and a lift, which the firmware stops at their ends. They move one after the other."""

    def position(self, status: Status) -> float:
        if status.gripper & TwoState.UP and self._is_closed(status):
            return UP
        return DOWN if status.gripper & TwoState.DOWN and status.gripper & TwoState.OPEN else BETWEEN

    def readings(self, status: Status) -> dict[str, float]:
        return {
            "grip-position": self.position(status),
            "grip-front-beam": bool(status.digital_in & TwoInput.OUTER_BEAM),
            "grip-rear-beam": bool(status.digital_in & TwoInput.INNER_BEAM),
        }

    def drive(self, direction: float, status: Status) -> bytes:
        if direction > 0:
            return command(Op.GRIPPER, TwoCommand.LIFT if self._is_closed(status) else TwoCommand.CLOSE)
        if direction < 0:
            return command(
                Op.GRIPPER, TwoCommand.OPEN if status.gripper & TwoState.DOWN else TwoCommand.LOWER
            )
        return command(Op.GRIPPER, TwoCommand.HALT)

    def _is_closed(self, status: Status) -> bool:
        """On each other, or on an object."""
        return bool(status.gripper & TwoState.CLOSED) or not status.digital_in & TwoInput.PADDLES_FREE


Gripper = PioneerOneGripper | PioneerTwoGripper
