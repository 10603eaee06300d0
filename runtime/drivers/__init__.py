"""The robots that a program can run on, behind one interface."""

import math
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace

from qsl.errors import Error, suggestion
from runtime.drivers.blame import blaming_the_driver
from runtime.drivers.driver import Driver, DriverError, ImpossibleScene, Observation, Options, Setting
from runtime.drivers.pyfile import DriverFile

__all__ = [
    "Driver",
    "DriverError",
    "ImpossibleScene",
    "Observation",
    "Options",
    "Setting",
    "create",
    "portable",
]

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
    """The driver for `KIND[:ARGUMENT]` or `FILE.py:CLASS[:ARGUMENT]`, not yet open."""
    make, argument = _maker(robot)
    options = options or Options()
    declared: Mapping[str, Setting] = getattr(make, "settings", {})
    _require_in_range(options.settings, declared)
    defaults = {name: each.default for name, each in declared.items() if each.default is not None}
    with blaming_the_driver():
        driver = make(argument, replace(options, settings={**defaults, **options.settings}))
    for lacking in ("robot", "period"):
        if not hasattr(driver, lacking):
            raise Error(f"the driver of {robot} does not set its {lacking}")
    for name in options.settings.keys() - driver.settings.keys():
        hint = suggestion(name, driver.settings) or f"; it has {', '.join(driver.settings) or 'none'}"
        raise Error(f"{robot} has no setting {name}{hint}")
    _require_in_range(options.settings, driver.settings)
    driver.created_with = options
    if driver.text_sensors and driver.robot.text_sensors is None:  # so that the static checks know them
        text = [name for name in driver.robot.sensors if name in driver.text_sensors]
        driver.robot = replace(driver.robot, text_sensors=text)
    return driver


def portable(robot: str) -> str:
    """The same name. That of a driver in a file now carries the file's text to any worker."""
    if _kind(robot, BUILT_IN) or _kind(robot, _installed()):
        return robot
    return DriverFile.of(robot) or robot


def _maker(robot: str) -> tuple[Callable[[str, Options], Driver], str]:
    robot = robot if isinstance(robot, DriverFile) else portable(robot)
    if isinstance(robot, DriverFile):
        return robot.load()
    kinds = BUILT_IN if _kind(robot, BUILT_IN) else _installed() | BUILT_IN
    kind = _kind(robot, kinds)
    if kind is None:
        hint = suggestion(":".join(robot.split(":")[:2]), kinds) or suggestion(robot.partition(":")[0], kinds)
        listed = f"; the kinds are {', '.join(sorted(kinds))}, and FILE.py:CLASS"
        raise Error(f"unknown robot {robot}{hint or listed}")
    try:
        return pkgutil.resolve_name(kinds[kind]), robot[len(kind) + 1 :]
    except (ImportError, AttributeError) as error:
        raise Error(f"cannot load the driver for {kind} ({kinds[kind]}): {error}") from None


def _require_in_range(values: Mapping[str, float], settings: Mapping[str, Setting]) -> None:
    for name, (_, low, high, _) in settings.items():
        if name in values and not (math.isfinite(values[name]) and low <= values[name] <= high):
            raise Error(f"the setting {name} must be from {low:g} to {high:g}, not {values[name]:g}")


def _kind(robot: str, kinds: Mapping[str, str]) -> str | None:
    return max((kind for kind in kinds if f"{robot}:".startswith(f"{kind}:")), key=len, default=None)


def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
