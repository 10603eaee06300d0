"""Fault injection: a driver that wraps a simulated one, and a cancel at a chosen moment."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from acl import Commands, Result, Results
from qsl.errors import Error
from runtime.drivers import Driver, Observation
from runtime.drivers.faults import SENSOR_FAULTS, Fault
from runtime.recording import Tick

ACTUAL = "actual."  # in the true state, before the name of a sensor that has a fault
INJECTED = "injected: "  # before a fault, as the reason for a cancel or a failure

Reading = float | str | None


class Faulty(Driver):
    """A simulated robot with faults. Their times are counted from the first tick after each `open`."""

    simulated = True

    def __init__(self, inner: Driver, faults: Sequence[Fault]) -> None:
        if not inner.simulated:
            raise Error("faults are injected only into a simulated robot: they would blind a real one")
        for fault in faults:
            fault.require_possible(inner.robot)
        self._inner, self._faults = inner, faults
        self.robot, self.period, self.settings = inner.robot, inner.period, inner.settings
        self.stale_after, self.ran_out = inner.stale_after, inner.ran_out
        self.longest_episode, self.created_with = inner.longest_episode, inner.created_with
        faulted = {fault.target for fault in faults if fault.kind in SENSOR_FAULTS}
        text = {*inner.text_sensors, *(inner.robot.text_sensors or ())}
        self.text_sensors = [*inner.text_sensors, *(ACTUAL + name for name in sorted(faulted & text))]

    def open(self) -> None:
        self._sensors = [_SensorFault(fault) for fault in self._faults if fault.kind in SENSOR_FAULTS]
        self._skills = _SkillFaults(self._faults)
        self._origin: float | None = None
        self._time = 0.0
        self._inner.open()

    def read(self, now: float) -> Observation | None:
        observation = self._inner.read(now)
        if observation is None:
            return None
        self._origin = observation.time if self._origin is None else self._origin
        self._time = observation.time - self._origin
        readings, ages, truth = dict(observation.readings), dict(observation.ages), dict(observation.truth)
        for sensor in self._sensors:
            name = sensor.fault.target
            reading = readings.get(name) if ages.pop(name, 0.0) <= self.stale_after else None
            truth.setdefault(ACTUAL + name, float("nan") if reading is None else reading)
            readings[name] = sensor.seen(self._time, reading)
        results = self._skills.heard(self._time, observation.results)
        return replace(observation, readings=readings, ages=ages, truth=truth, results=results)

    def write(self, commands: Commands) -> None:
        self._inner.write(self._skills.passed_on(self._time, commands))

    def is_at_rest(self) -> bool | None:
        return self._inner.is_at_rest()

    def close(self) -> None:
        self._inner.close()

    def has_met_a_goal(self, fault: Fault) -> bool:
        return fault in self._skills.met


def unfaulted(tick: Tick) -> Tick:
    """With what each sensor would have read. A requirement is about that, not about what the program saw."""
    actual = {
        name.removeprefix(ACTUAL): value for name, value in tick.truth.items() if name.startswith(ACTUAL)
    }
    if not actual:
        return tick
    readings = {**tick.readings, **actual}
    return tick._replace(readings={name: value for name, value in readings.items() if value == value})


class _SensorFault:
    def __init__(self, fault: Fault) -> None:
        self.fault = fault
        self._past: deque[tuple[float, Reading]] = deque()  # the oldest is the one that the fault shows

    def seen(self, time: float, reading: Reading) -> Reading:
        fault, past = self.fault, self._past
        if fault.kind == "lag":
            past.append((time, reading))
            while len(past) > 1 and round(time - past[1][0] - fault.amount, 6) >= 0:
                past.popleft()
        if not fault.is_on(time):
            return reading
        if fault.kind == "dropout":
            return None
        if fault.kind == "bias":
            return reading if reading is None or isinstance(reading, str) else reading + fault.amount
        if not past:
            past.append((time, reading))
        return past[0][1]


class _SkillFaults:
    """A goal that is to fail is cancelled on the robot, and fails once the robot has answered that."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self._faults = faults
        self.met: set[Fault] = set()  # those that have acted on a goal
        self._sent: dict[int, str] = {}  # the skill of each goal that the robot has yet to answer
        self._withdrawn: set[int] = set()  # goals that the robot must not see any more
        self._failures: dict[int, Result] = {}
        self._held: dict[int, tuple[float, Result]] = {}  # each with the time at which it is given

    def passed_on(self, time: float, commands: Commands) -> Commands:
        for skill, _, goal in commands.values():
            if not goal or goal in self._withdrawn:
                continue
            if fault := self._active("fail", skill, time):
                failure = Result(fault.outcome, message=f"{INJECTED}{fault}")
                if goal in self._sent:
                    self._withdrawn.add(goal)
                    self._failures[goal] = failure
                else:
                    self._hold(goal, skill, failure, time)
            else:
                self._sent[goal] = skill
        return {actuator: each for actuator, each in commands.items() if each.goal not in self._withdrawn}

    def heard(self, time: float, results: Results) -> Results:
        for goal, result in results.items():
            if skill := self._sent.pop(goal, None):
                self._hold(goal, skill, self._failures.pop(goal, result), time)
        due = [goal for goal, (moment, _) in self._held.items() if round(time - moment, 6) >= 0]
        return {goal: self._held.pop(goal)[1] for goal in due}

    def _hold(self, goal: int, skill: str, result: Result, time: float) -> None:
        late = self._active("late", skill, time)
        self._withdrawn.add(goal)
        self._held[goal] = (time + (late.amount if late else 0.0), result)

    def _active(self, kind: str, skill: str, time: float) -> Fault | None:
        matching = (each for each in self._faults if (each.kind, each.target) == (kind, skill))
        fault = next((each for each in matching if each.is_on(time)), None)
        if fault:
            self.met.add(fault)
        return fault


class CancelAfter:
    """A sink that has each run cancelled once it is `seconds` old, but never on its very first tick."""

    def __init__(self, seconds: float, period: float, cancel: Callable[[], object]) -> None:
        self._lead, self._cancel = seconds - period, cancel
        self._due: float | None = None

    def __call__(self, tick: Tick) -> None:
        for event in tick.events:
            if event["event"] in ("run", "end"):
                self._due = tick.time + self._lead if event["event"] == "run" else None
        if self._due is not None and round(tick.time - self._due, 6) >= 0:
            self._due = None
            self._cancel()


def time_limit(seconds: float, period: float, request: Callable[..., object]) -> CancelAfter:
    reason = f"it had not ended within the limit of {seconds:g} s"
    return CancelAfter(seconds, period, lambda: request("cancel", reason))
