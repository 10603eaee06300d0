"""The host's end of the line protocol."""

import time
from contextlib import suppress

from acl import Commands
from qsl.errors import suggestion
from runtime.drivers.board import codec
from runtime.drivers.board.codec import Greeting, Report
from runtime.drivers.driver import Driver, DriverError, Observation, Options
from runtime.drivers.live import FaultTimer, Setpoints, Switches, polling
from runtime.drivers.robotfile import RobotFile
from runtime.drivers.wire import Wire
from runtime.tomlfile import Flag, Scalar, Section, Text

_TOP = Section(
    {"port": Text(), "baud": Scalar(115200, 300, 12e6), "watchdog": Scalar(0.5, 0.02, 2, "seconds")},
    required=["port"],
)
_SENSOR = Section({"text": Flag()})

_BOOTING = 5.0  # many boards restart when the port opens
_ANSWER = 2.0
_SILENCE = 0.25
_LATEST_CLOCK = 2**32 - 1
_BITS_A_BYTE = 10


class Board(Driver):
    def __init__(self, argument: str, options: Options) -> None:
        file = RobotFile("serial", argument, _TOP, _SENSOR, Section({}))
        settings = file.content
        self.robot, self.period = file.robot, file.period
        self.text_sensors = [name for name, sensor in settings["sensors"].items() if sensor["text"]]
        self._file = argument
        self._url, self._baud, self._watchdog = settings["port"], int(settings["baud"]), settings["watchdog"]
        self._check_timing(file)
        self._wire: Wire | None = None

    def open(self) -> None:
        self.close()
        self._decoder = codec.Decoder()
        self._values: dict[str, float | str | None] = {}
        self._came: dict[str, float] = {}
        self._switches = Switches()
        self._setpoints = Setpoints(self.robot)
        self._wire = Wire(self._url, self._baud)
        # Bytes that reach a bootloader can keep it from starting the sketch, so the board speaks first.
        if not any(self._messages() for _ in polling(_BOOTING)):
            latest = self._decoder.latest
            hint = f"it last sent {repr(latest)[1:]}" if latest else "is the sketch loaded?"
            raise DriverError(f"nothing on {self._url} speaks the line protocol at {self._baud} baud; {hint}")
        self._check_actions(self._greet())
        self._await_sensors()
        self._silent = FaultTimer(_SILENCE)
        self._deaf = FaultTimer(self._watchdog)

    def read(self, now: float) -> Observation:
        if self._silent.expired(not self._listen()):
            raise DriverError(f"the board on {self._url} has gone silent")
        if self._deaf.expired(self._report.state == "late"):
            raise DriverError(f"the board on {self._url} has stopped taking commands")
        clock = time.monotonic()
        ages = {name: clock - came for name, came in self._came.items()}
        return Observation(now, self._switches.seen(self._values), ages)

    def write(self, commands: Commands) -> None:
        self._opened().send(codec.command(self._report.clock, self._setpoints.of(commands), self._digits))

    def close(self) -> None:
        wire, self._wire = self._wire, None
        if wire:
            with suppress(DriverError):
                wire.send(codec.command(0, {}) * 2)
            wire.close()

    def _opened(self) -> Wire:
        if self._wire is None:
            raise DriverError(f"{self._url} is not open")
        return self._wire

    def _messages(self) -> list[Report | Greeting]:
        return list(filter(None, map(codec.parse, self._decoder.feed(self._opened().receive()))))

    def _greet(self) -> Greeting:
        for _ in polling(_ANSWER):
            self._opened().send(codec.hello(self.period, self._watchdog))
            for _ in polling(_SILENCE):
                for message in self._messages():
                    if isinstance(message, Greeting):
                        return message
        raise DriverError(f"the board on {self._url} sends readings but does not answer")

    def _listen(self) -> bool:
        reports = [message for message in self._messages() if isinstance(message, Report)]
        for report in reports:
            if report.state == "new":
                raise DriverError(f"the board on {self._url} has restarted; is its power supply too weak?")
            if report.state == "halted":
                raise DriverError(
                    f"the board on {self._url} has stopped taking commands: "
                    f"its watchdog halted it after {self._watchdog:g} s without one"
                )
            self._report = report
            samples = {
                name: (text or None) if name in self.text_sensors else codec.number(text)
                for name, text in report.values.items()
                if name in self.robot.sensors
            }
            self._switches.note(samples)
            self._values |= samples
            self._came |= dict.fromkeys(samples, time.monotonic())
        return bool(reports)

    def _await_sensors(self) -> None:
        reported: set[str] | None = None
        for _ in polling(_ANSWER):
            if self._listen():
                reported = {*(reported or ()), *self._report.values, *self._values}
                if reported >= set(self.robot.sensors):
                    return
        if reported is None:
            raise DriverError(f"the board on {self._url} has gone silent")
        name = next(name for name in self.robot.sensors if name not in reported)
        near = suggestion(name, reported - set(self.robot.sensors))
        raise DriverError(f"{self._file} has the sensor {name}, which the board does not report{near}")

    def _check_actions(self, greeting: Greeting) -> None:
        if greeting.version != codec.VERSION:
            raise DriverError(
                f"the board on {self._url} speaks version {greeting.version} of the line protocol, "
                f"and this release speaks version {codec.VERSION}"
            )
        for name, action in self.robot.actions.items():
            if name not in greeting.actions:
                near = suggestion(name, greeting.actions)
                raise DriverError(f"{self._file} has the action {name}, which the board does not{near}")
            if greeting.actions[name] != len(action.parameters):
                raise DriverError(
                    f"{name} has {len(action.parameters)} parameters in {self._file} "
                    f"and {greeting.actions[name]} on the board"
                )

    def _check_timing(self, file: RobotFile) -> None:
        # A command quotes a report up to a period old, and must last until the one after next.
        if self._watchdog < 4 * self.period:
            raise file.mistake(("watchdog",), f"watchdog must be at least four ticks, {4 * self.period:g} s")
        room = min(codec.LONGEST_COMMAND, self._baud * self.period / _BITS_A_BYTE)
        self._digits = codec.DIGITS
        while (size := self._longest_command()) > room and self._digits > codec.FEWEST_DIGITS:
            self._digits -= 1
        if size > codec.LONGEST_COMMAND:
            message = f"a command could take {size} bytes, and a board holds {codec.LONGEST_COMMAND}"
            raise file.mistake(("actions",), f"{message}; use fewer parameters or shorter names")
        if size * _BITS_A_BYTE > self._baud * self.period:
            message = f"{self._baud} baud cannot carry {size} bytes on each tick; raise baud or lower rate"
            raise file.mistake(("baud",), message)

    def _longest_command(self) -> int:
        bare = len(codec.command(_LATEST_CLOCK, {}))
        shares: dict[str, int] = {}  # the most that each actuator adds to a command
        for name, action in self.robot.actions.items():
            arguments = [codec.widest(*action.limits[each], self._digits) for each in action.parameters]
            alone = codec.command(_LATEST_CLOCK, {name: arguments}, self._digits)
            shares[action.actuator] = max(shares.get(action.actuator, 0), len(alone) - bare)
        return bare + sum(shares.values())
