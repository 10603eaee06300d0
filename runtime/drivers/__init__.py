"""The robots that a program can run on, behind one interface."""

import pkgutil
from collections.abc import Mapping
from dataclasses import replace

from qsl.errors import Error, suggestion
from runtime.drivers.driver import Driver, DriverError, Observation, Options

__all__ = ["Driver", "DriverError", "Observation", "Options", "create"]

ENTRY_POINTS = "acl.drivers"

# Named rather than imported, so that only the driver in use is loaded.
BUILT_IN = {
    "sim:pioneer": "runtime.sim.pioneer:SimulatedPioneer",
    "sim:ball": "runtime.sim.ball:SimulatedBall",
    "sim:pr2": "runtime.sim.pr2:SimulatedPR2",
    "gym": "runtime.sim.gym:GymRobot",
    "replay": "runtime.sim.replay:Replay",
    "pioneer": "runtime.drivers.pioneer.driver:SerialPioneer",
    "serial": "runtime.drivers.board:Board",
    "ros2": "runtime.drivers.ros2:Ros2Robot",
}


def create(robot: str, options: Options | None = None) -> Driver:
    """The driver for `KIND` or `KIND:ARGUMENT`, not yet open."""
    kinds = BUILT_IN if _kind(robot, BUILT_IN) else _installed() | BUILT_IN
    kind = _kind(robot, kinds)
    if kind is None:
        hint = suggestion(":".join(robot.split(":")[:2]), kinds) or suggestion(robot.partition(":")[0], kinds)
        raise Error(f"unknown robot {robot}{hint or '; the kinds are ' + ', '.join(sorted(kinds))}")
    try:
        make = pkgutil.resolve_name(kinds[kind])
    except (ImportError, AttributeError) as error:
        raise Error(f"cannot load the driver for {kind} ({kinds[kind]}): {error}") from None
    options = options or Options()
    driver: Driver = make(robot[len(kind) + 1 :], options)
    driver.created_with = options
    if driver.text_sensors and driver.robot.text_sensors is None:  # so that the static checks know them
        text = [name for name in driver.robot.sensors if name in driver.text_sensors]
        driver.robot = replace(driver.robot, text_sensors=text)
    return driver


def _kind(robot: str, kinds: Mapping[str, str]) -> str | None:
    return max((kind for kind in kinds if f"{robot}:".startswith(f"{kind}:")), key=len, default=None)


def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
