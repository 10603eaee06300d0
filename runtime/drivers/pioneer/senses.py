"""From a Pioneer's status packets to the readings that programs see."""

import math
from dataclasses import replace

from runtime.drivers.live import Switches
from runtime.drivers.pioneer.codec import MOVING, STOPPED, Status, wrapped
from runtime.drivers.pioneer.description import NO_ECHO, PERIOD, PIONEER, derive
from runtime.drivers.pioneer.grippers import Gripper
from runtime.drivers.pioneer.models import MODELS, ODOMETER, Model

_MOTORS_ON, _STOP_BUTTON = 1, 32  # of the flags
_VISION = [name for name in PIONEER.sensors if name.startswith("vis-") or name == "distance-to-object"]
_HELP = {name: text for name, text in PIONEER.sensor_help.items() if name not in _VISION} | {
    f"ring-{index}": f"mm to the nearest echo at {degrees}° anticlockwise; missing on a Pioneer 1"
    for index, degrees in enumerate(MODELS["p3dx"].sonars)
}
REAL_PIONEER = replace(
    PIONEER,
    sensors=tuple(_HELP),
    sensor_help=_HELP,
    unavailable=dict.fromkeys(_VISION, "the format of the Pioneer's vision packets is not documented")
    | dict.fromkeys(
        (f"sonar-{index}" for index in range(7, 16)),
        "sonar-0 to sonar-6 face as a Pioneer 1's do; a later model's own numbers are ring-0 to ring-15",
    ),
)


class Senses:
    def __init__(self, model: Model, gripper: Gripper) -> None:
        self._model, self.gripper = model, gripper
        self._switches = Switches()
        self.status: Status | None = None
        self._x = self._y = 0  # counts since the first packet
        self._turned = 0  # counts between the last two
        self._echoes: dict[int, tuple[float, float]] = {}  # by sonar, the range and when it came

    @property
    def is_complete(self) -> bool:
        return all(index in self._echoes for indexes in self._model.counterparts for index in indexes)

    @property
    def has_power(self) -> bool:
        """Whether the motors are on. PSOS says that they are off by a third kind of packet."""
        if self.status is None:
            return False
        if self._model.is_psos:
            return self.status.kind in (STOPPED, MOVING)
        return self.status.flags & (_MOTORS_ON | _STOP_BUTTON) == _MOTORS_ON

    def take(self, status: Status, now: float) -> None:
        last = self.status or status
        self._x += wrapped(status.x - last.x, ODOMETER)
        self._y += wrapped(status.y - last.y, ODOMETER)
        self._turned = wrapped(status.heading - last.heading, self._model.turn)
        for index, counts in status.sonars:
            self._echoes[index] = (min(round(counts * self._model.range), NO_ECHO), now)
        self.status = status
        self._switches.note(self._switch_readings(status))

    def readings(self, now: float) -> tuple[dict[str, float | str | None], dict[str, float]]:
        """The values, and the ages of the sonars, which take turns. Ask once a tick."""
        status, model = self.status, self._model
        assert status is not None
        left, right = status.left * model.speed, status.right * model.speed
        values = {
            "l-wheel-vel": left,
            "r-wheel-vel": right,
            "trans-vel": (left + right) / 2,
            "rot-vel": self._turn_rate(status),
            "heading": status.heading % model.turn * 360 / model.turn,
            "odom-x": self._x * model.distance,
            "odom-y": self._y * model.distance,
            "battery-level": status.battery / 10,
        }
        sonars = {f"sonar-{number}": indexes for number, indexes in enumerate(model.counterparts)}
        if not model.is_psos:
            sonars |= {f"ring-{index}": (index,) for index in range(len(model.sonars))}
        ages = {}
        for name, indexes in sonars.items():
            if all(index in self._echoes for index in indexes):
                values[name] = min(self._echoes[index][0] for index in indexes)
                ages[name] = now - min(self._echoes[index][1] for index in indexes)
        switches = self._switches.seen(self._switch_readings(status))
        return derive({name: round(float(value), 2) for name, value in values.items()} | switches), ages

    def _switch_readings(self, status: Status) -> dict[str, float]:
        values = {
            "stall-a": status.left_stall & 1,
            "stall-b": status.right_stall & 1,
            **self.gripper.readings(status),
        }
        values["bump"] = (status.left_stall | status.right_stall) > 1 or values.get("grip-bumper", 0)
        if status.charge is not None and status.charge >= 0:
            values["charging"] = status.charge > 0
        return {name: float(value) for name, value in values.items()}

    def _turn_rate(self, status: Status) -> float:
        if self._model.is_psos:
            # In real logs of a Pioneer 1, the rate by the wheels is half of what the heading shows.
            return self._turned * 360 / self._model.turn / PERIOD
        if status.turn_rate is not None:
            return status.turn_rate / 10
        return math.degrees((status.right - status.left) * self._model.speed / 2 * self._model.spin)
