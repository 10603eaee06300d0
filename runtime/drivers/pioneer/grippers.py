"""The two grippers: what their bits say, and the commands that move them. Up closes and lifts."""

from enum import IntEnum, IntFlag

from runtime.drivers.driver import DriverError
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
    """Where both bits of a pair are the same, that position is unknown (the gripper's manual, Table 4)."""

    OPEN = 1
    CLOSED = 2
    UP = 16
    DOWN = 32


class TwoPort(IntEnum):
    """Where the firmware says that the gripper is wired."""

    NONE = 0
    USER_IO = 1
    GENERAL_IO = 2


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
        if _lift(status) == TwoState.UP and self._is_closed(status):
            return UP
        return DOWN if _lift(status) == TwoState.DOWN and _paddles(status) == TwoState.OPEN else BETWEEN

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
            is_down = _lift(status) == TwoState.DOWN
            return command(Op.GRIPPER, TwoCommand.OPEN if is_down else TwoCommand.LOWER)
        return command(Op.GRIPPER, TwoCommand.HALT)

    def _is_closed(self, status: Status) -> bool:
        """On each other, or on an object."""
        switches = status.digital_in & (TwoInput.NOT_OPEN | TwoInput.PADDLES_FREE)
        return _paddles(status) == TwoState.CLOSED or switches == TwoInput.NOT_OPEN


def _paddles(status: Status) -> int:
    return status.gripper & (TwoState.OPEN | TwoState.CLOSED)


def _lift(status: Status) -> int:
    return status.gripper & (TwoState.UP | TwoState.DOWN)


class NoGripper:
    """None, or one on the general I/O port, whose state byte holds switches that cannot tell up from down."""

    def __init__(self, port: int) -> None:
        self._port = port

    def position(self, status: Status) -> float:
        return BETWEEN

    def readings(self, status: Status) -> dict[str, float]:
        return {}

    def drive(self, direction: float, status: Status) -> bytes:
        if direction and self._port == TwoPort.NONE:
            raise DriverError("cannot grip: the Pioneer's firmware says that it has no gripper")
        if direction:
            raise DriverError(
                "cannot grip: the gripper is on the general I/O port, where the Pioneer does not say "
                "whether the lift is up or down; only the user I/O port is supported"
            )
        return command(Op.GRIPPER, TwoCommand.HALT)


Gripper = PioneerOneGripper | PioneerTwoGripper | NoGripper
