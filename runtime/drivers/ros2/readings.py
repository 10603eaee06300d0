"""What a program is shown on a tick, from what the bridge has reported."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from runtime.drivers.live import Switches


class Sample(NamedTuple):
    value: float | str | None
    measured: float  # by the bridge's clock
    flips: int  # between 0 and 1, so far


class Readings:
    """`sensors` are the settings of the bridge's part, and `local` turns its times into ours."""

    def __init__(self, sensors: Mapping[str, Mapping[str, Any]], local: Callable[[float], float]) -> None:
        self._sensors, self._local = sensors, local
        self._latest = {
            name: Sample(sensor["default"], math.inf, 0)
            for name, sensor in sensors.items()
            if sensor["default"] is not None
        }
        self._switches = Switches()
        self._switches.note({name: sample.value for name, sample in self._latest.items()})
        self._heartbeat = {name: sensor for name, sensor in sensors.items() if sensor["is_heartbeat"]}

    def take(self, news: Mapping[str, list[Any]]) -> None:
        for name, reported in news.items():
            sample = Sample(*reported)
            if sample.value is not None:
                if sample.flips - self._latest.get(name, sample).flips > 1:  # within one report
                    self._switches.note({name: float(not sample.value)})
                self._switches.note({name: sample.value})
            self._latest[name] = sample

    def at(self, now: float) -> dict[str, float | str | None]:
        fresh = {name: sample.value for name, sample in self._latest.items() if self._is_fresh(name, now)}
        return self._switches.seen(fresh)

    def silence(self, now: float) -> str | None:
        if not self._heartbeat or any(self._is_fresh(name, now) for name in self._heartbeat):
            return None
        topics = ", ".join(sorted({sensor["topic"] for sensor in self._heartbeat.values()}))
        timeout = min(sensor["timeout"] for sensor in self._heartbeat.values())
        return f"nothing on {topics} is from the last {timeout:g} s"

    def late(self, now: float) -> dict[str, str]:
        return {
            name: f"{name} is older than its timeout of {self._sensors[name]['timeout']:g} s; "
            "if it is meant to come so seldom, raise that in the robot's file"
            for name in self._latest
            if not self._is_fresh(name, now)
        }

    def _is_fresh(self, name: str, now: float) -> bool:
        sample = self._latest.get(name)
        return sample is not None and now - self._local(sample.measured) <= self._sensors[name]["timeout"]
