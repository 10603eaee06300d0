"""The battery, and the docks that charge it."""

from runtime.drivers.pioneer import PERIOD
from runtime.sim.pioneer.world import Pose, Scene

_FULL = 13.0
_FLAT = 10.0
_IDLE_SHARE = 0.25


class Battery:
    def __init__(self, scene: Scene) -> None:
        self._level, self._drain, self._docks = scene.battery_level, scene.battery_drain, scene.docks

    @property
    def is_flat(self) -> bool:
        return self._level <= _FLAT

    def spend(self, robot: Pose, motors_on: bool) -> None:
        """Pass one tick."""
        rate = self._charge(robot) or -self._drain * (1 if motors_on else _IDLE_SHARE)
        self._level = max(_FLAT, min(_FULL, self._level + rate * PERIOD / 60))

    def readings(self, robot: Pose) -> dict[str, float]:
        return {"battery-level": round(float(self._level), 1), "charging": float(self._charge(robot) > 0)}

    def _charge(self, robot: Pose) -> float:
        for dock in self._docks:
            if max(abs(robot.x - dock.x), abs(robot.y - dock.y)) <= dock.size / 2:
                return dock.charge
        return 0.0
