"""`pioneer:PORT`: a Pioneer 1, 2 or 3 on a serial line."""

from __future__ import annotations

import re
import time
from contextlib import suppress

from acl import Commands
from qsl.errors import Error
from runtime.drivers.driver import Driver, DriverError, Observation, Options
from runtime.drivers.live import FaultTimer, Setpoints, polling
from runtime.drivers.pioneer.codec import GRIPPER_PACKET, MOVING, Decoder, Op, Status, command
from runtime.drivers.pioneer.description import PERIOD
from runtime.drivers.pioneer.grippers import (
    DOWN,
    UP,
    NoGripper,
    PioneerOneGripper,
    PioneerTwoGripper,
    TwoPort,
)
from runtime.drivers.pioneer.handshake import HALT, identify
from runtime.drivers.pioneer.models import MODELS, Model
from runtime.drivers.pioneer.round_trip import LONGEST, QUESTION, RoundTrip
from runtime.drivers.pioneer.senses import REAL_PIONEER, Senses
from runtime.drivers.wire import Wire

_ARGUMENT = re.compile(r"([^,]+)(?:,gripper-up=([01]))?")
_SILENCE = 2.5 * PERIOD
_GAP = 0.5  # the longest that any firmware is known to go without a packet before its watchdog acts
_STARTING = 3.0
_ASKING = 0.5  # for the gripper's port, which P2OS tells only from version 1.F
_BRAKING = 1.5
_UNHEEDED = 1.5
_CLEARLY_MOVING = (30, 10)  # mm/s, deg/s


class SerialPioneer(Driver):
    robot = REAL_PIONEER
    period = PERIOD
    stale_after = 1.0  # a sonar's turn comes every third packet, and that one may be lost

    def __init__(self, argument: str, options: Options) -> None:
        parts = _ARGUMENT.fullmatch(argument)
        if not parts:
            raise Error(
                "write --robot pioneer:PORT or pioneer:PORT,gripper-up=0, with a port such as /dev/ttyUSB0"
            )
        self._url, self._gripper_up = parts[1], int(parts[2] or 1)
        self._wire: Wire | None = None
        self._session: _Session | None = None

    def open(self) -> None:
        self.close()
        self._wire = Wire(self._url, 9600)
        subclass = identify(self._wire).subclass
        if subclass.lower() not in MODELS:
            raise DriverError(
                f"the robot on {self._url} is a {subclass!r}, whose units are not known; "
                f"the known models are {', '.join(MODELS)}"
            )
        self._session = _Session(self._wire, MODELS[subclass.lower()], self._gripper_up)
        self._session.start()

    def read(self, now: float) -> Observation:
        return self._opened().read(now)

    def write(self, commands: Commands) -> None:
        self._opened().write(commands)

    def close(self) -> None:
        wire, session = self._wire, self._session
        self._wire = self._session = None
        if session:
            with suppress(DriverError):
                session.brake()
        if wire:
            with suppress(DriverError):
                wire.send(HALT + command(Op.CLOSE))
            wire.close()

    def _opened(self) -> _Session:
        if self._session is None:
            raise DriverError(f"{self._url} is not open")
        return self._session


class _Session:
    """From OPEN to CLOSE. A lost command is never reported, so every setpoint is sent on every tick."""

    def __init__(self, wire: Wire, model: Model, gripper_up: int) -> None:
        self._wire, self._model, self._gripper_up = wire, model, gripper_up
        self._decoder = Decoder()
        self._senses = Senses(model, PioneerOneGripper(gripper_up) if model.is_psos else PioneerTwoGripper())
        self._round_trip: RoundTrip | None = None  # once the firmware has shown that it answers
        self._kept_power = True  # in every packet since the last tick
        self._setpoints = Setpoints(REAL_PIONEER)
        self._sent = time.monotonic()
        self._silent = FaultTimer(_SILENCE)
        self._unheeded = FaultTimer(_UNHEEDED)
        self._gripper_astray = FaultTimer(_UNHEEDED)

    def start(self) -> None:
        senses = self._senses
        # The watchdog takes two seconds, and is not known to stop a Pioneer 1's gripper.
        self._wire.send_if_killed(self._rest() * 2)
        self._wire.send(command(Op.OPEN))
        if self._model.is_psos:
            switch_on = command(Op.POLLING, bytes(range(1, len(self._model.sonars) + 1)))
        else:
            switch_on = command(Op.SONAR, 1) + command(Op.ENABLE, 1)
        for _ in polling(_STARTING, every=PERIOD):
            self._listen()
            if senses.is_complete and senses.has_power:
                break
            # Only here are the motors ever switched on. A new firing order would restart the sonars' turns.
            needed = not senses.status or not (self._model.is_psos or senses.has_power)
            self._wire.send(self._rest() + (switch_on if needed else b"") + self._question())
        if senses.status is None:
            raise DriverError(f"the Pioneer on {self._wire.url} answered, but sends no status")
        if not senses.has_power:
            raise self._no_power()
        for _ in polling(_ASKING, every=PERIOD):
            self._listen()
            if not self._question():
                break
            self._wire.send(self._rest() + self._question())
        self._wire.feed_watchdog()
        self._kept_power = True
        self._silent.expired(False)

    def read(self, now: float) -> Observation:
        if self._silent.expired(not self._listen()):
            raise DriverError(f"the Pioneer on {self._wire.url} has gone silent")
        return Observation(now, *self._senses.readings(time.monotonic()))

    def write(self, commands: Commands) -> None:
        status = self._senses.status
        assert status is not None
        asked = self._setpoints.of(commands)
        speed, rate, grip = (asked.get(action, [0.0])[0] for action in ("move", "turn", "grip"))
        if commands and not (self._kept_power and self._senses.has_power):
            raise self._no_power()
        if commands and self._round_trip and self._round_trip.is_too_long:
            raise DriverError(
                f"the Pioneer on {self._wire.url} has stopped taking commands, "
                f"or gets them over {LONGEST:g} s late"
            )
        self._check_wheels(speed, rate, status)
        self._check_gripper(grip, status)
        now = time.monotonic()
        self._wire.send(
            (HALT if now - self._sent > _GAP else b"")
            + command(Op.VEL, round(speed))
            + command(Op.RVEL, round(rate))
            + self._senses.gripper.drive(grip, status)
            + (self._round_trip.question() if self._round_trip else b"")
        )
        self._sent = now
        self._wire.feed_watchdog()  # last, so that the order to rest gets out even if this fails

    def brake(self) -> None:
        """CLOSE cuts the motors, and would leave a moving robot to coast."""
        for _ in polling(_BRAKING, every=PERIOD):
            self._wire.send(self._rest())
            is_silent = self._silent.expired(not self._listen())
            status = self._senses.status
            if is_silent or status is None or not (status.left or status.right):
                return

    def _rest(self) -> bytes:
        return HALT + self._senses.gripper.drive(0, Status())

    def _question(self) -> bytes:
        """For the gripper's port, while that is unknown."""
        return b"" if self._model.is_psos or self._round_trip else QUESTION

    def _listen(self) -> bool:
        powered = []
        for body in self._decoder.feed(self._wire.receive()):
            if status := Status.parse(body):
                self._senses.take(status, time.monotonic())
                powered.append(self._senses.has_power)
            elif body[0] == GRIPPER_PACKET and len(body) > 1 and not self._model.is_psos:
                self._take_answer(gripper_port=body[1])
        self._kept_power = all(powered)
        return bool(powered)

    def _take_answer(self, gripper_port: int) -> None:
        if self._round_trip is None:
            self._round_trip = RoundTrip()
            if gripper_port != TwoPort.USER_IO:
                self._senses.gripper = NoGripper(gripper_port)
        self._round_trip.answered()

    def _no_power(self) -> DriverError:
        return DriverError(
            f"the motors of the Pioneer on {self._wire.url} are off; "
            "release its stop button or switch them on, then connect again"
        )

    def _check_wheels(self, speed: float, rate: float, status: Status) -> None:
        """A deaf controller that answers no questions shows only by standing still when told to move."""
        is_driven = abs(speed) >= _CLEARLY_MOVING[0] or abs(rate) >= _CLEARLY_MOVING[1]
        stalls = (status.left_stall | status.right_stall) & 1
        is_trying = status.kind == MOVING or status.left or status.right or stalls
        if self._unheeded.expired(is_driven and not is_trying):
            raise DriverError(
                f"the Pioneer on {self._wire.url} has stopped taking commands: it does not move"
            )

    def _check_gripper(self, direction: float, status: Status) -> None:
        at_wrong_end = direction != 0 and self._senses.gripper.position(status) == (
            DOWN if direction > 0 else UP
        )
        if self._gripper_astray.expired(at_wrong_end and self._model.is_psos):
            raise DriverError(
                f"the gripper stays {'down' if direction > 0 else 'up'}; if it runs the wrong way, "
                f"use --robot pioneer:{self._wire.url},gripper-up={1 - self._gripper_up}"
            )
