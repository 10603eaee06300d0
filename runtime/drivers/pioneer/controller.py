"""A Pioneer's microcontroller, with no I/O and no clock, for `acl emulate`.

It keeps the real one's hazards. Its watchdog only holds the wheels, so that any packet sets them going
again; it stays open when its client dies; and as a Pioneer 1 it does not know STOP.
"""

import math
from collections.abc import Mapping
from enum import IntEnum

from acl import Command, Commands
from runtime.drivers.pioneer.codec import (
    GRIPPER_PACKET,
    MOVING,
    STOPPED,
    Decoder,
    Identity,
    Op,
    Status,
    argument_of,
    frame,
    wrapped,
)
from runtime.drivers.pioneer.description import NO_ECHO, PERIOD
from runtime.drivers.pioneer.grippers import (
    DIRECTION,
    MOTOR,
    OneInput,
    TwoCommand,
    TwoInput,
    TwoPort,
    TwoState,
)
from runtime.drivers.pioneer.models import FIRMWARES, MODELS, ODOMETER

WATCHDOG_TICKS = round(2 / PERIOD)

_PADDLES_CLOSED = 0.6  # of the stroke of the simulated gripper, which lifts from there on
_GRIPPER_GOALS: dict[int, float] = {
    TwoCommand.OPEN: 0,
    TwoCommand.CLOSE: _PADDLES_CLOSED,
    TwoCommand.LOWER: _PADDLES_CLOSED,
    TwoCommand.LIFT: 1,
}
_SONAR_ROUND = 3  # packets


class Phase(IntEnum):
    """Up to SYNCED, the number of the command that is awaited."""

    SYNC0, SYNC1, SYNC2, SYNCED, OPEN = range(5)


class Controller:
    phase: Phase

    def __init__(self, firmware: str) -> None:
        self.identity = Identity("emulated", "Pioneer", FIRMWARES[firmware])
        self._model = MODELS[self.identity.subclass]
        self.gripper_port: int | None = None if self._model.is_psos else TwoPort.USER_IO  # if it tells
        self._has_long_status = firmware == "arcos"
        self._decoder = Decoder()
        self._ticks = self._unattended = self._outputs = 0
        self._stroke = 0.0
        self._close()

    @property
    def commands(self) -> Commands:
        """What the body is to do now."""
        commands = {"gripper": Command("grip", (self._grip(),))}
        if self.motors_on and self._unattended <= WATCHDOG_TICKS:
            commands |= {"drive": Command("move", (self.speed,)), "steering": Command("turn", (self.rate,))}
        return {actuator: command for actuator, command in commands.items() if command.arguments[0]}

    def receive(self, data: bytes) -> bytes:
        """Take bytes from the client, and give those to send back."""
        return b"".join(self.obey(body) for body in self._decoder.feed(data))

    def obey(self, body: bytes) -> bytes:
        self._unattended = 0
        op = body[0]
        if self.phase == Phase.OPEN:
            if op == Op.GRIPREQUEST and argument_of(body) and self.gripper_port is not None:
                return frame(bytes([GRIPPER_PACKET, self.gripper_port, self._gripper_state(), 0]))
            self._command(op, argument_of(body))
        elif self.phase == Phase.SYNCED:
            if op == Op.OPEN:
                self.phase, self.motors_on, self._sonars_on = Phase.OPEN, self._model.is_psos, True
        elif op in (Op.SYNC0, self.phase):
            self.phase = Phase(op + 1)
            return frame(self.identity.body() if op == Op.SYNC2 else bytes([op]))
        return b""

    def tick(self, readings: Mapping[str, float]) -> bytes:
        """Move on by a period, and give the status packet for these readings of the body."""
        self._ticks += 1
        self._unattended += 1
        self._stroke = readings["grip-position"]
        return frame(self._status(readings).body()) if self.phase == Phase.OPEN else b""

    def _close(self) -> None:
        self.phase = Phase.SYNC0
        self.motors_on = self._sonars_on = False
        self.speed = self.rate = 0.0
        self._gripper_command = 0

    def _command(self, op: int, argument: int | bytes | None) -> None:
        match op, argument:
            case Op.CLOSE, _:
                self._close()
            case Op.VEL, int(speed):
                self.speed = speed
            case Op.RVEL, int(rate):
                self.rate = rate
            case Op.VEL2, int(word):
                left, right = (wrapped(byte, 256) * self._model.wheel_setpoint for byte in (word >> 8, word))
                self.speed = (left + right) / 2
                self.rate = math.degrees((right - left) / 2 * self._model.spin)
            case Op.DIGOUT, int(word):
                mask = word >> 8 & 0xFF
                self._outputs = self._outputs & ~mask | word & mask
            case Op.POLLING, bytes(order):
                self._sonars_on = bool(order)
            case _ if not self._model.is_psos:
                self._later_command(op, argument)

    def _later_command(self, op: int, argument: int | bytes | None) -> None:
        """Those that PSOS lacks."""
        match op, argument:
            case Op.STOP | Op.E_STOP, _:
                self.speed = self.rate = 0
            case Op.ENABLE, int(on):
                self.motors_on = bool(on)
            case Op.SONAR, int(on):
                self._sonars_on = bool(on)
            case Op.GRIPPER, int(action):
                self._gripper_command = action

    def _grip(self) -> float:
        if self._model.is_psos:
            return 0 if not self._outputs & MOTOR else 1 if self._outputs & DIRECTION else -1
        remaining = _GRIPPER_GOALS.get(self._gripper_command, self._stroke) - self._stroke
        if self._gripper_command in (TwoCommand.CLOSE, TwoCommand.LIFT):
            return remaining > 0
        return -(remaining < 0)

    def _status(self, readings: Mapping[str, float]) -> Status:
        model = self._model
        left, right = (round(readings[name] / model.speed) for name in ("l-wheel-vel", "r-wheel-vel"))
        bumpers = 0 if model.is_psos else 2 * int(readings["bump"])
        return Status(
            kind=MOVING if left or right else STOPPED,
            x=round(readings["odom-x"] / model.distance) % ODOMETER,
            y=round(readings["odom-y"] / model.distance) % ODOMETER,
            heading=round(readings["heading"] / 360 * model.turn) % model.turn,
            left=left,
            right=right,
            battery=round(readings["battery-level"] * 10),
            left_stall=int(readings["stall-a"]),
            right_stall=int(readings["stall-b"]) | bumpers,
            flags=0 if model.is_psos else self.motors_on | 0b110 * self._sonars_on,
            sonars=self._echoes(readings) if self._sonars_on else (),
            gripper=0 if model.is_psos else self._gripper_state(),
            digital_in=self._inputs(readings),
            digital_out=self._outputs,
            charge=int(readings["charging"]),
            turn_rate=round(readings["rot-vel"] * 10) if self._has_long_status else None,
        )

    def _echoes(self, readings: Mapping[str, float]) -> tuple[tuple[int, int], ...]:
        """Of the sonars whose turn it is. One that the simulated Pioneer 1 lacks hears nothing."""
        model = self._model
        ranges = [NO_ECHO] * len(model.sonars)
        for number, indexes in enumerate(model.counterparts):
            for index in indexes:
                ranges[index] = min(ranges[index], readings[f"sonar-{number}"])
        turn = range(self._ticks % _SONAR_ROUND, len(ranges), _SONAR_ROUND)
        return tuple((index, round(ranges[index] / model.range)) for index in turn)

    def _gripper_state(self) -> int:
        return (
            TwoState.OPEN * (self._stroke <= 0)
            | TwoState.CLOSED * (self._stroke >= _PADDLES_CLOSED)
            | TwoState.DOWN * (self._stroke <= _PADDLES_CLOSED)
            | TwoState.UP * (self._stroke >= 1)
        )

    def _inputs(self, readings: Mapping[str, float]) -> int:
        bits = OneInput if self._model.is_psos else TwoInput
        inputs = (
            bits.NOT_OPEN * (self._stroke > 0)
            | bits.OUTER_BEAM * int(readings["grip-front-beam"])
            | bits.INNER_BEAM * int(readings["grip-rear-beam"])
        )
        if self._model.is_psos:
            inputs |= OneInput.TIPS_FREE * (not readings["grip-bumper"])
            return inputs | OneInput.BELOW_TOP * (self._stroke < 1) | OneInput.OFF_CARRY_HEIGHT
        return inputs | TwoInput.OFF_LIFT_LIMIT * (_PADDLES_CLOSED < self._stroke < 1) | TwoInput.PADDLES_FREE
