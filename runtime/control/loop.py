"""The one control loop: read, tick the program, check the guards, write, tell the sinks.

Whatever is raised along the way, the robot is told to rest before the exception goes on.
"""

from __future__ import annotations

import math
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import acl
from acl import Commands
from runtime.control.breakpoints import Breakpoint, Hit
from runtime.control.goals import STOPPING, Goals
from runtime.control.jobs import TYPED, Job
from runtime.control.pace import Pace, time_with_sleep
from runtime.control.report import Activations, Report
from runtime.drivers import Driver, DriverError, Observation
from runtime.drivers.driver import LONGEST_STALL, refuse_exit
from runtime.guards import Guards, Stop, Watch
from runtime.process.link import ENDING_SIGNALS
from runtime.recording import IDLE, Event, Tick, Value

Request: TypeAlias = Literal["pause", "resume", "cancel", "abort"]
Sink: TypeAlias = Callable[[Tick], object]

REQUESTS: dict[Request, Callable[[acl.Run], None]] = {
    "pause": acl.Run.pause,
    "resume": acl.Run.resume,
    "cancel": acl.Run.cancel,
    "abort": acl.Run.abort,
}
# The interpreter's "resume" of one activity is not the "resume" that was asked for from outside.
_EVENT_NAMES = {"resume": "wake"}
# A tick has the goals and the variables, and `Goals` tells of results, under the driver's numbers.
_RECORDED_OTHERWISE = ("goal", "result", "set")


@dataclass
class _Running:
    job: Job
    run: acl.Run
    watch: Watch
    asked: float | None = None  # the time of the first tick on which it might have begun
    began: float | None = None
    announced: bool = False
    cleaning_for: float | None = None  # seconds since a guard cancelled it, pauses apart
    reason: str = ""
    failed: bool = False


class Loop:
    """Runs jobs one at a time on an open driver. A simulated robot runs flat out unless `realtime`."""

    def __init__(
        self,
        driver: Driver,
        *,
        realtime: bool = False,
        guards: Guards | None = None,
        sinks: Iterable[Sink] = (),
    ) -> None:
        self.driver = driver
        self.sinks = list(sinks)
        self.pace = Pace(driver.period) if realtime or not driver.simulated else None
        self.ticks = 0
        self.latest = Tick(0.0, {}, IDLE, {}, {}, ())
        self.report: Report | None = None  # of the last job that ended
        self.interrupted = False  # a signal has asked for everything to end
        self.breakpoints: list[Breakpoint] = []
        self.hit: Hit | None = None  # on the latest tick. In real time, that has paused the job.
        self._guards = guards or Guards((), driver.robot)
        self.goals = Goals(driver.highest_goal_number)
        self._running: _Running | None = None
        self._requests: deque[tuple[Request, str]] = deque()
        self._events: list[Event] = []
        self._now = self._decided = 0.0
        self._shift: float | None = 0.0  # added to the driver's time, so that a reset does not turn it back

    @property
    def current(self) -> acl.Run | None:
        return self._running.run if self._running else None

    def run(self, job: Job, *, list_actions: bool = True) -> Report:
        """Tick until the job ends."""
        activations = Activations()
        self.start(job)
        sinks = self.sinks
        self.sinks = [activations, *sinks] if list_actions else sinks
        try:
            while self._running:
                self.tick()
        finally:
            self.sinks = sinks
            if self.report:
                self.report = replace(self.report, actions=activations.until(self.report.time))
        assert self.report is not None
        return self.report

    def idle(self, ticks: int) -> None:
        """Tick with the robot at rest."""
        for _ in range(ticks):
            if self.interrupted or self.tick() is None:
                return

    def unstopped_goals(self) -> list[str]:
        """After a job, give a real robot a moment to answer its goals. Names the skills that go on."""
        if self.driver.simulated:
            return []
        deadline = time_with_sleep() + STOPPING
        while self.goals.unanswered and time_with_sleep() < deadline:
            self.tick()
        return [command.action for command in self.goals.unanswered.values()]

    def start(self, job: Job, run: acl.Run | None = None) -> None:
        """Begin on the next tick, or once the driver has answered the goals that an aborted run left.

        `run` is `job.start(robot)`, where that has been done already.
        """
        if self._running:
            raise acl.Error(f"{self._running.run.program} is still running")
        run = run or job.start(self.driver.robot)
        self._running = _Running(job, run, self._guards.watch(job.names(self.driver.robot), run.callable))
        self.goals.begin_run()
        self.report = None
        for each in self.breakpoints:
            each.forget()
        if self.interrupted:
            self.request("abort", "interrupted")

    def request(self, request: Request, reason: str = "") -> None:
        """Pause, resume, cancel or abort the job on the next tick. A signal handler may call this."""
        if self._running:
            self._requests.append((request, reason))

    def reset(self) -> None:
        """Put a simulated robot back where it began. Time goes on."""
        self.driver.close()
        self.driver.open()
        self._shift = None
        self.goals.unanswered.clear()
        self._events.append({"event": "reset"})
        if self.pace:
            self.pace.restart()

    def tick(self) -> Tick | None:
        """Wait until a tick is due and make it. None means that the robot's log has run out."""
        self.wait()
        return self.step()

    def wait(self) -> None:
        self._now = self.pace.wait() if self.pace else self.ticks * self.driver.period

    def step(self) -> Tick | None:
        self.hit = None
        try:
            observation = self.driver.read(self._now)
            if observation is None:
                self._end_now(Stop(self.driver.ran_out, is_fault=False))
                self._events.clear()
                return None
            tick = self._decide(observation)
            self.driver.write(tick.commands)
            self._conclude(tick.time)
            self._publish(tick)
        except BaseException as error:
            self.fail(str(error) or type(error).__name__)
            refuse_exit(error)
            raise
        return self.latest

    def fail(self, reason: str) -> None:
        """Rest the robot at once and end the job with an error, whatever else is broken."""
        with suppress(Exception):
            self.driver.write({})
        with suppress(Exception):
            if self._running:
                self._end_now(Stop(reason, is_fault=True))
                self._publish(Tick(self.latest.time, {}, IDLE, {}, {}, ()))

    @contextmanager
    def stopped_by_signals(self) -> Iterator[None]:
        """Ctrl-C cancels the job. A second one aborts it, as does any other signal that ends a process."""

        def stop(request: Request, reason: str) -> None:
            self.interrupted = True
            self.request(request, reason)

        with on_signals(stop):
            yield

    def _decide(self, observation: Observation) -> Tick:
        if not isinstance(observation, Observation):
            raise DriverError(f"the driver's read must return an Observation, not {observation!r:.60}")
        if self._shift is None:
            self._shift = self.latest.time + self.driver.period - observation.time
        time = round((observation.time + self._shift) * 1e6) / 1e6
        self._events += self.goals.receive(observation.results)
        # A copy, since a simulator may give the very dictionary that it goes on to change.
        truth = {name: _plain(name, value) for name, value in observation.truth.items()}
        tick = Tick(time, self._fresh(observation), IDLE, {}, truth, self._events)
        running = self._running
        if running is None or (running.began is None and self._awaits_earlier_goals(running, time)):
            return tick
        if running.began is None:
            running.began = time
        run = running.run
        commands = self._advance(running, tick)
        tick = tick._replace(running=_running_names(run), variables=variables_of(run))
        if run.outcome in ("cancelled", "error"):
            return tick
        activity = running.job.activity or run.activity or run.program
        proposed = tick if run.outcome else tick._replace(activity=activity, commands=commands)
        stops = [running.watch.check(proposed), self._stall(), self._overdue(running, time)]
        if stop := min(filter(None, stops), key=lambda stop: stop.cancels, default=None):  # an abort wins
            self._enforce(stop, running, tick)
            return tick
        self.goals.sent(commands)
        self.driver.highest_goal_number = self.goals.highest
        return proposed

    def _awaits_earlier_goals(self, running: _Running, time: float) -> bool:
        """An actuator must not get a goal while it may still be working on an earlier run's."""
        unanswered = self.goals.unanswered
        if not unanswered or any(request in ("cancel", "abort") for request, _ in list(self._requests)):
            return False
        running.asked = time if running.asked is None else running.asked
        limit = running.job.cleanup_limit
        if time - running.asked <= limit:
            return True
        names = " or ".join(command.action for command in unanswered.values())
        self._stop(Stop(f"the robot has not said in {limit:g} s that an earlier {names} has ended", True))
        unanswered.clear()
        return False

    def _overdue(self, running: _Running, time: float) -> Stop | None:
        """After a guard has cancelled a run, all its cleanups together have the time of one."""
        if running.cleaning_for is None or running.run.paused:
            return None
        running.cleaning_for += time - self.latest.time
        limit = running.job.cleanup_limit
        if running.cleaning_for > limit:
            return Stop(f"the cleanups took more than {limit:g} s", is_fault=False)
        return None

    def _enforce(self, stop: Stop, running: _Running, tick: Tick) -> None:
        if running.cleaning_for is not None:
            stop = stop._replace(reason=f"{running.reason}; then {stop.reason}")
        if not stop.cancels:
            self._stop(stop)
            self._advance(running, tick)
            return
        running.reason, running.cleaning_for = stop.reason, 0.0
        self._events.append({"event": "cancel", "reason": stop.reason, "withheld": True})
        self.goals.withhold(running.run, tick.time, tick.readings)
        self._note_events(running.run)

    def _stall(self) -> Stop | None:
        """Measured from one decision to the next, so that a stall inside the driver's write counts too."""
        previous, self._decided = self._decided, time_with_sleep()
        stall = self._decided - previous - self.driver.period
        if stall > LONGEST_STALL and self.latest.commands and not self.driver.simulated:
            return Stop(f"the control loop stalled for {stall:.1f} s", is_fault=True)
        return None

    def _fresh(self, observation: Observation) -> dict[str, Value]:
        readings, ages, limit = observation.readings, observation.ages, self.driver.stale_after
        return {
            name: value
            for name in self.driver.robot.sensors
            if (value := _plain(name, readings.get(name))) == value and ages.get(name, 0.0) <= limit
        }

    def _advance(self, running: _Running, tick: Tick) -> Commands:
        run = running.run
        if not running.announced:
            running.announced = True
            job, first_goal = running.job, self.goals.highest + 1
            about = {"programs": list(job.names(self.driver.robot).programs), "first_goal": first_goal}
            self._events.append({"event": "run", "name": run.program, **job.to_json(), **about})
        while self._requests:
            request, reason = self._requests.popleft()
            REQUESTS[request](run)
            self._events.append({"event": request, "reason": reason})
            if not running.failed:
                running.reason = reason or running.reason
        if run.outcome is not None:
            return {}
        # Nothing holds up the cleanups that a guard has asked for.
        if self.breakpoints and running.cleaning_for is None:
            run.breaks = partial(self._breaks, run, tick)
        commands = self.goals.tick(run, tick.time, tick.readings)
        run.breaks = None
        self._note_events(run)
        if self.hit and run.outcome is None:
            self._events.append({"event": "break", "reason": self.hit.reason, "paused": run.paused})
        return commands

    def _breaks(self, run: acl.Run, tick: Tick) -> bool:
        """A simulator that is not paced can just stand still, which leaves the run as it would have been."""
        hits = [each.hit(run, tick.time, tick.readings) for each in self.breakpoints]
        self.hit = next(filter(None, hits), None)
        return self.hit is not None and self.pace is not None

    def _note_events(self, run: acl.Run) -> None:
        for event in run.events:
            if event.kind not in _RECORDED_OTHERWISE:
                details = {"subject": event.subject, "name": event.name, "id": event.id}
                extras = {"outcome": event.outcome, "text": event.text}
                details |= {key: value for key, value in extras.items() if value}
                self._events.append({"event": _EVENT_NAMES.get(event.kind, event.kind), **details})

    def _stop(self, stop: Stop) -> None:
        if self._running:
            self.request("abort", stop.reason)
            self._running.reason, self._running.failed = stop.reason, stop.is_fault

    def _end_now(self, stop: Stop) -> None:
        """End the job when there can be no further tick."""
        if self._running:
            self._stop(stop)
            self._advance(self._running, self.latest)
            self._conclude(self.latest.time)

    def _conclude(self, time: float) -> None:
        running = self._running
        if running is None or running.run.outcome is None:
            return
        self._running = None
        self._requests.clear()
        outcome = "error" if running.failed else "cancelled" if running.watch.fired else running.run.outcome
        duration = 0.0 if running.began is None else max(0.0, round(time - running.began, 6))
        reason = running.run.error or running.reason
        late = self.driver.late_sensors() if outcome == "error" else {}
        reason += "".join(f"\n  {why}" for name, why in late.items() if f" {name} is missing" in reason)
        values = () if outcome == "cancelled" else running.run.values
        self.report = Report(running.run.program, outcome, duration, reason, values=values)
        ending = {"event": "end", "outcome": outcome, "time": duration, "reason": reason}
        self._events.append(ending | ({"values": values} if values else {}))

    def _publish(self, tick: Tick) -> None:
        self.latest = tick._replace(events=self._events)
        self._events = []
        self.ticks += 1
        failure = None
        for sink in self.sinks:
            try:
                sink(self.latest)
            except Exception as error:  # one that fails must not keep the tick from the others
                failure = failure or error
        if failure:
            raise failure


def _plain(name: str, value: Any) -> Value:
    """A driver's value as a recording has it."""
    if value is None:
        return math.nan
    try:
        return value if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        raise DriverError(f"the driver's {name} must be one number or text, not {value!r:.60}") from None


def variables_of(run: acl.Run) -> dict[str, Any]:
    return {name.casefold(): value for name, value in run.variables.items()}


def _running_names(run: acl.Run) -> tuple[str, ...]:
    """What began and ended within the tick has run too."""
    begun = [each.name for each in run.events if each.kind == "start" and each.subject == "program"]
    return tuple(sorted({name.casefold() for name in (*run.running, *begun) if name != TYPED}))


@contextmanager
def on_signals(stop: Callable[[Request, str], object]) -> Iterator[None]:
    """Call `stop` with "cancel" for the first Ctrl-C, and with "abort" for any later or other signal."""
    signalled = False

    def handle(number: int, _: object) -> None:
        nonlocal signalled
        request: Request = "cancel" if number == signal.SIGINT and not signalled else "abort"
        signalled = True
        stop(request, "Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name)

    previous = {number: signal.signal(number, handle) for number in ENDING_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
