"""The daemon's process that owns the robot and makes the ticks.

It hears (ticket, request) from the server and says ("ready", header), ("forms", forms), ("tick", tick),
("started", name), ("ended", report), ("answer", (ticket, answer)) and, once the robot is closed,
("closed", fault or None).
"""

from __future__ import annotations

import gc
import pickle
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import acl
from acl.engine.outline import as_tree, within
from runtime.control.breakpoints import Breakpoint, Hit
from runtime.control.goals import require_stopped
from runtime.control.jobs import Job
from runtime.control.loop import Loop
from runtime.control.outlines import Outliner
from runtime.control.setup import Setup
from runtime.daemon.protocol import Message, refusal
from runtime.process.link import Link
from runtime.recording import Header, Recorder, Tick

_MOST_UNSENT = 32 << 20  # bytes of ticks that may wait for the server
_FLAT_OUT_UNSENT = 1 << 16
_IDLE_WAKE = 0.2  # seconds between the turns of a simulator that stands still
_SWITCH_INTERVAL = 2e-4  # how long a job that is being unpacked can keep a tick waiting


@dataclass
class _Starting:
    ticket: int
    paused: bool
    unpacked: Future[tuple[Job, acl.Run]]


def serve(setup: Setup, silence: float, link: Link) -> None:
    fault = None
    try:
        with setup.loop() as loop:
            Engine(loop, link, silence).run()
            require_stopped(loop.unstopped_goals())
    except (acl.Error, OSError) as error:
        fault = str(error)
    link.send(("closed", fault))
    link.drain(timeout=5)


class Engine:
    def __init__(self, loop: Loop, link: Link, silence: float) -> None:
        self._loop = loop
        self._link = link
        self._silence = silence
        self._heard = time.monotonic()
        self._unpacker = ThreadPoolExecutor(1)
        self._starting: _Starting | None = None
        self._announced = False  # a job has been said to start, and not yet to end
        self._held = False  # a client has paused the job
        self._suspended = False  # the job has been told so; a simulator that is not paced just stands still
        self._is_reserved = False  # the controller has paused it, so no guest may resume it
        self._hit: Hit | None = None  # that holds the job
        self._new_breakpoints: dict[int, Future[list[Breakpoint]]] = {}  # by ticket, oldest first
        self._outliner: Outliner | None = None
        self._run: acl.Run | None = None  # kept until its last tick has been told
        self._throttled = False
        self._owed = 0  # ticks to make even though the job is held, or there is none
        self._after_ticks: list[tuple[int, Message]] = []
        self._asking_status: list[int] = []

    def run(self) -> None:
        loop = self._loop
        loop.sinks.append(self._tell)
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.freeze()  # a collection that visited every imported module would make a tick late
        loop.tick()
        self._link.send(("ready", Header.of(loop.driver).completed_by(loop.latest)))
        try:
            while not self._link.ended or loop.current:
                self._turn()
        except BaseException as error:
            loop.fail(str(error))
            raise
        finally:
            self._announce_end()

    def _tell(self, tick: Tick) -> None:
        self._tell_forms()
        self._run = self._loop.current
        self._link.send(("tick", tick))

    def _tell_forms(self) -> None:
        if self._outliner and (forms := self._outliner.changes(self._run, self._loop.latest.time)):
            self._link.send(("forms", forms))

    def _turn(self) -> None:
        loop = self._loop
        if loop.pace or self._wants_tick():
            loop.wait()
        else:
            self._stand_still()
        self._listen()
        if loop.pace or self._wants_tick():
            loop.step()
            if loop.hit and loop.current:
                self._hit, self._held, self._is_reserved, self._owed = loop.hit, True, True, 0
                self._suspended = loop.current.paused
            self._count_tick()
        self._announce_end()
        self._answer_the_waiting()

    def _wants_tick(self) -> bool:
        if self._link.ended:
            return True
        if len(self._link.outbox) > _FLAT_OUT_UNSENT:
            return False
        if self._throttled:
            return self._owed == 1
        return self._owed > 0 or (self._loop.current is not None and not self._held)

    def _stand_still(self) -> None:
        self._link.wait(_IDLE_WAKE)
        for sink in self._loop.sinks:
            if isinstance(sink, Recorder):
                sink.flush()

    def _listen(self) -> None:
        link = self._link
        link.flush()
        unread = len(link.inbox)
        messages = link.receive()
        if messages or len(link.inbox) != unread:
            self._heard = time.monotonic()
        for ticket, request in messages:
            try:
                self._obey(ticket, request)
            except _Refused as error:
                self._answer(ticket, refusal(error))
        self._set_breakpoints()
        if link.ended:
            self._end("abort", "the daemon has ended")
        elif self._loop.pace and time.monotonic() - self._heard > self._silence:
            self._end("abort", "the daemon's server has gone silent")
        elif self._starting and (self._starting.unpacked.done() or not self._loop.pace):
            self._start(self._starting)
        if len(link.outbox) > _MOST_UNSENT:
            raise acl.Error("the daemon's server has stopped reading")

    def _obey(self, ticket: int, request: Message) -> None:
        loop = self._loop
        match request["request"]:
            case "alive":
                self._throttled = request["throttled"]
            case "status":
                self._asking_status.append(ticket)
            case "forms":
                self._outliner = Outliner() if request["wanted"] else None
                self._tell_forms()
            case "break":
                self._new_breakpoints[ticket] = self._unpacker.submit(self._compile, request["breakpoints"])
            case "released":
                self._is_reserved, self._new_breakpoints, loop.breakpoints = False, {}, []
            case "start":
                self._require_idle()
                unpacked = self._unpacker.submit(self._unpack, request["job"])
                self._starting = _Starting(ticket, request.get("paused", False), unpacked)
            case _:
                self._steer(request)
                answer = {"program": loop.current and loop.current.program, "paused": self._held}
                self._after_ticks.append((ticket, answer))

    def _steer(self, request: Message) -> None:
        loop, kind = self._loop, request["request"]
        match kind:
            case "pause" | "resume":
                self._hold(kind, bool(request.get("guest")))
            case "step":
                self._held, self._owed = loop.current is not None, request.get("ticks", 1)
                self._is_reserved, self._hit = self._held, None
                self._suspend(False)
            case "reset":
                if not loop.driver.simulated:
                    raise _Refused("only a simulated robot can be reset")
                self._require_idle()
                loop.reset()
                self._heard, self._owed = time.monotonic(), 1
            case "stop" | "cancel":
                self._end(kind, request.get("reason", ""))

    def _hold(self, kind: str, is_guest: bool) -> None:
        loop = self._loop
        if loop.current is None:
            raise _Refused("no program is running")
        if not is_guest:
            self._is_reserved = kind == "pause"
        elif kind == "resume" and self._is_reserved:
            raise _Refused("the client that controls the robot has paused it, and only that may resume it")
        self._held, self._owed = kind == "pause", 0
        self._hit = self._hit if self._held else None
        self._suspend(self._held and loop.pace is not None)

    def _require_idle(self) -> None:
        if self._loop.current:
            raise _Refused(f"{self._loop.current.program} is still running; cancel or stop it first")
        if self._starting:
            raise _Refused("another program is starting")

    def _unpack(self, pickled: bytes) -> tuple[Job, acl.Run]:
        job: Job = pickle.loads(pickled)
        return job, job.start(self._loop.driver.robot)

    def _compile(self, pickled: bytes) -> list[Breakpoint]:
        texts, module = pickle.loads(pickled)
        return [Breakpoint(text, module, self._loop.driver.robot) for text in texts]

    def _set_breakpoints(self) -> None:
        for ticket, compiled in list(self._new_breakpoints.items()):
            if self._loop.pace and not compiled.done():
                return
            del self._new_breakpoints[ticket]
            before = {each.text: each for each in self._loop.breakpoints}
            self._loop.breakpoints = [each.replacing(before.get(each.text)) for each in compiled.result()]
            self._answer(ticket, {})

    def _start(self, starting: _Starting) -> None:
        job, run = starting.unpacked.result()
        try:
            self._loop.start(job, run)
        except acl.Error as error:  # a guard names what the job does not define
            self._starting = None
            self._answer(starting.ticket, refusal(error))
            return
        self._starting, self._announced = None, True
        self._held, self._suspended, self._owed = starting.paused, False, 0
        self._run, self._is_reserved, self._hit = run, starting.paused, None
        self._suspend(self._held and self._loop.pace is not None)
        self._link.send(("started", run.program))
        self._answer(starting.ticket, {"program": run.program})

    def _end(self, how: str, reason: str) -> None:
        if self._starting:
            self._answer(self._starting.ticket, refusal(acl.Error("it was stopped before it started")))
            self._starting = None
        self._owed = 0
        if self._loop.current:
            self._suspend(self._held)
            self._loop.request("cancel" if how == "cancel" else "abort", reason)
            self._owed = 1

    def _suspend(self, suspended: bool) -> None:
        if suspended != self._suspended:
            self._suspended = suspended
            self._loop.request("pause" if suspended else "resume")

    def _count_tick(self) -> None:
        if self._owed:
            self._owed -= 1
            if not self._owed and self._held and self._loop.pace:
                self._suspend(True)

    def _announce_end(self) -> None:
        if self._announced and self._loop.current is None:
            self._announced = self._held = self._suspended = self._is_reserved = False
            self._owed, self._hit = 0, None
            self._link.send(("ended", self._loop.report))

    def _answer_the_waiting(self) -> None:
        while self._asking_status:
            self._answer(self._asking_status.pop(), self._status())
        while self._after_ticks and not self._owed:
            self._answer(*self._after_ticks.pop(0))

    def _answer(self, ticket: int, answer: Message) -> None:
        self._link.send(("answer", (ticket, answer)))

    def _status(self) -> Message:
        loop, run = self._loop, self._loop.current
        running = run.outline() if run else []
        return {
            "state": "idle" if run is None else "paused" if self._held else "running",
            "program": run and run.program,
            "activity": loop.latest.activity,
            "tree": as_tree(running),
            "within": within(running, self._hit.program if self._hit else None)._asdict(),
            "breakpoints": [each.text for each in loop.breakpoints],
            "paused_at": self._hit and self._hit.reason,
            "running_programs": list(loop.latest.running) if run else [],
            "variables": dict(loop.latest.variables) if run else {},
            "goals": [
                {**command._asdict(), "cancelling": command not in loop.latest.commands.values()}
                for command in loop.goals.unanswered.values()
            ],
            "time": loop.latest.time,
            "ticks": loop.ticks,
            "overruns": loop.pace.overruns if loop.pace else 0,
            "lateness": loop.pace and loop.pace.lateness.to_json(),
        }


class _Refused(acl.Error):
    """A request that cannot be obeyed now. Unlike other errors, it does not end the daemon."""
