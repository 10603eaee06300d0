"""The daemon's first process: it has the sockets, decides who controls, and watches over the others."""

from __future__ import annotations

import itertools
import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from qsl.errors import Error
from runtime.control.jobs import Job, Script
from runtime.control.setup import Setup
from runtime.daemon import engine, loader, protocol
from runtime.daemon.peer import Peer
from runtime.daemon.protocol import Message, encode, refusal
from runtime.drivers.blame import blaming_the_driver
from runtime.drivers.driver import LONGEST_STALL
from runtime.process.endpoint import Listener, listening
from runtime.process.link import Child, Link
from runtime.recording import Tick

MOST_CLIENTS = 200
MOST_UNREAD = 8 << 20  # bytes that may wait for one client
_THROTTLE_AT = 1 << 18  # the same for a controller, past which a simulator that runs flat out waits for it
_MOST_LOADS = 4
_TURN = 0.1  # seconds
_HUNG = 3.0  # seconds without a tick of a real robot that is at rest, or without a word from the server
PATIENCE = 30.0  # seconds for the engine to close the robot and the recording


class _Question(NamedTuple):
    """A request that the loader or the engine has yet to answer."""

    peer: Peer
    request: Message


class Server:
    """Serves until `ending` has something to read or is closed. Raises Error if anything fails."""

    def __init__(self, setup: Setup, silence: float, say: Callable[[str], object]) -> None:
        self._setup = setup
        self._silence = silence
        self._say = say
        self._peers: list[Peer] = []
        self._controller: Peer | None = None
        self._owner: Peer | None = None  # whose going stops the program; nobody's if it is detached
        self._tickets = itertools.count()
        self._loading: dict[int, _Question | None] = {}
        self._asked: dict[int, _Question] = {}
        self._asking_status: list[_Question] = []
        self._status_ticket: int | None = None
        self._loaded: Message = {"sources": [], "programs": []}
        self._header: Message | None = None
        self._latest: Tick | None = None
        self._running: str | None = None
        self._last: Message | None = None
        self._closed = False
        self._fault: str | None = None
        self._ticked = self._beaten = time.monotonic()
        self._throttled = False

    def serve(self, path: Path, ending: Link, ready: Callable[[], object]) -> None:
        driver = self._setup.driver
        Job(Script(), form="(wait 0)").start(driver.robot)  # read the robot's library once, for every child
        with listening(path) as listener:
            self._ready = ready
            self._loader = Child(partial(loader.serve, driver.robot))
            self._engine = Child(partial(engine.serve, self._setup, min(self._silence, _HUNG) + _TURN))
            reason = "the daemon has failed"
            try:
                while not (ending.inbox or ending.ended or self._closed):
                    self._turn(listener, ending)
                reason = ending.inbox.decode() or "the daemon has ended"
            except Error as error:
                self._fault = reason = str(error)
            finally:
                self._shut_down(reason)
        if self._fault:
            raise Error(self._fault)

    def _turn(self, listener: Listener, ending: Link) -> None:
        streams = [self._engine, self._loader, *self._peers]
        sources: list[Any] = [ending, *streams, *([listener] if self._header else [])]
        # Taken before the sockets are looked at, so that a delay of ours never passes for another's silence.
        now = time.monotonic()
        if self._controller:
            self._controller.excuse_if_busy(now)
        timeout = min(_TURN, max(0.0, self._owner_deadline() - now))
        readable, writable, _ = select.select(sources, [each for each in streams if each.outbox], [], timeout)
        for stream in writable:
            stream.flush()
        if ending in readable:
            ending.fill()
            return
        self._read(readable, listener, now)
        if not listener.has_path:
            raise Error(
                f"{listener.path} has been deleted, moved or replaced, so acl stop could not get through"
            )
        self._supervise(now)

    def _read(self, readable: list[Any], listener: socket.socket, now: float) -> None:
        for peer in [peer for peer in self._peers if peer in readable]:
            self._hear(peer)
            self._beat()
        if listener in readable:
            self._accept(listener)
        if self._loader in readable:
            for ticket, answer in self._loader.receive():
                self._finish_loading(ticket, answer, now)
        if self._engine in readable:
            for kind, content in self._engine.receive():
                self._relay(kind, content)

    def _owner_deadline(self) -> float:
        attended = self._owner is not None and self._running is not None and self._setup.paced
        return self._owner.deadline if self._owner and attended else float("inf")

    def _supervise(self, now: float) -> None:
        if self._loader.ended:
            raise Error("the process that loads programs has died")
        if self._engine.ended and not self._closed:
            raise Error("the process that runs the robot has died")
        driver = self._setup.driver
        is_overdue = now - self._ticked > self._longest_stall() + driver.period
        if is_overdue and self._header and not driver.simulated:
            self._engine.process.kill()
            raise Error(f"the control loop has made no tick for {self._longest_stall():g} s")
        if now >= self._owner_deadline():
            self._stop(f"its client was silent for {self._silence:g} s")
        for peer in [peer for peer in self._peers if len(peer.outbox) > MOST_UNREAD]:
            self._drop(peer, "its client stopped reading")
        self._beat()

    def _longest_stall(self) -> float:
        return LONGEST_STALL if self._latest and self._latest.commands else _HUNG

    def _beat(self) -> None:
        now = time.monotonic()
        throttled = self._controller is not None and len(self._controller.outbox) > _THROTTLE_AT
        if now - self._beaten >= _TURN / 2 or throttled != self._throttled:
            self._beaten, self._throttled = now, throttled
            self._engine.send((None, {"request": "alive", "throttled": throttled}))

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            self._peers.append(Peer(listener.accept()[0], self._silence))
        if len(self._peers) > MOST_CLIENTS:
            # The newer half stays, because one of them may have come to stop the robot.
            others = (peer for peer in self._peers[: MOST_CLIENTS // 2] if peer is not self._controller)
            oldest = min(others, key=lambda peer: (peer.watching, peer.heard))
            oldest.say({"closed": f"the daemon has more than {MOST_CLIENTS} clients"})
            self._drop(oldest)

    def _hear(self, peer: Peer) -> None:
        try:
            for line in peer.lines():
                self._consider(peer, line)
                if len(peer.outbox) > MOST_UNREAD:
                    raise Error("it asks for more than it reads")
        except Error as error:
            peer.say({"closed": str(error)})
            self._drop(peer, f"its client was refused: {error}")
        else:
            if peer.ended:
                self._drop(peer)

    def _drop(self, peer: Peer, reason: str = "its client has gone") -> None:
        if peer is self._controller:
            self._controller = None
            self._forget_loads()
            self._engine.send((None, {"request": "released"}))
        if peer is self._owner:
            self._stop(reason)
        self._peers.remove(peer)
        if peer.wants_forms:
            self._ask_forms()
        peer.close()

    def _consider(self, peer: Peer, line: bytes) -> None:
        question = _Question(peer, {})
        try:
            question = _Question(peer, protocol.decode(line))
            protocol.validate(question.request)
            if question.request["request"] in protocol.CONTROLLING and not question.request.get("guest"):
                if self._controller not in (None, peer):
                    raise Error("another client controls the robot; this one may watch it or stop it")
                self._controller = peer
            self._obey(question)
        except Error as error:
            self._reply(question, refusal(error))

    def _obey(self, question: _Question) -> None:
        request = question.request
        match request["request"]:
            case "alive":
                pass
            case "hello":
                question.peer.identify(request.get("process"))
                greeting = {"version": protocol.VERSION, "header": self._header, "paced": self._setup.paced}
                self._reply(question, greeting | {"running": self._running, **self._loaded})
            case "watch":
                question.peer.watching = True
                if request.get("forms") and not question.peer.wants_forms:
                    question.peer.wants_forms = True
                    self._ask_forms()
                self._reply(question, {"latest": self._latest and protocol.tick_to_json(self._latest)})
            case "status":
                self._asking_status.append(question)
                self._ask_status()
            case "load" | "start" | "break":
                if any(self._loading.values()) or len(self._loading) >= _MOST_LOADS:
                    raise Error("the daemon is still loading an earlier program")
                ticket = next(self._tickets)
                self._loading[ticket] = question
                self._loader.send((ticket, {"sources": self._loaded["sources"]} | request))
            case "stop" | "cancel":
                self._forget_loads("start")
                self._ask(question, request)
            case _:
                self._ask(question, request)

    def _ask(self, question: _Question, request: Message) -> None:
        ticket = next(self._tickets)
        self._asked[ticket] = question
        self._engine.send((ticket, request))

    def _ask_status(self) -> None:
        """However many clients ask, the engine is asked once a tick at most."""
        if self._status_ticket is None:
            self._status_ticket = next(self._tickets)
            self._engine.send((self._status_ticket, {"request": "status"}))

    def _ask_forms(self) -> None:
        """The engine describes them only while they are wanted, and afresh for a newcomer."""
        wanted = any(peer.wants_forms for peer in self._peers)
        self._engine.send((None, {"request": "forms", "wanted": wanted}))

    def _stop(self, reason: str) -> None:
        self._owner = None
        self._forget_loads("start")
        self._engine.send((next(self._tickets), {"request": "stop", "reason": reason}))

    def _forget_loads(self, kind: str | None = None) -> None:
        for ticket, question in self._loading.items():
            if question and kind in (None, question.request["request"]):
                self._reply(question, refusal(Error("it was stopped before it started")))
                self._loading[ticket] = None

    def _finish_loading(self, ticket: int, answer: Message, now: float) -> None:
        question = self._loading.pop(ticket)
        if question is None:
            return
        if "breakpoints" in answer:
            self._ask(question, {"request": "break", **answer})
        elif "job" not in answer:
            if "errors" not in answer:
                self._loaded = {"sources": question.request["sources"], **answer}
            self._reply(question, answer)
        elif self._running or any(asked.request["request"] == "start" for asked in self._asked.values()):
            still = f"{self._running or 'a program'} is still running; cancel or stop it first"
            self._reply(question, refusal(Error(still)))
        elif self._setup.paced and not question.request.get("detached") and now >= question.peer.deadline:
            silent = f"it was not started: its client was silent for {self._silence:g} s"
            self._reply(question, refusal(Error(silent)))
        else:
            self._owner = None if question.request.get("detached") else question.peer
            self._ask(
                question, {"request": "start", "paused": question.request.get("paused", False), **answer}
            )

    def _relay(self, kind: str, content: Any) -> None:
        match kind:
            case "tick":
                self._latest, self._ticked = content, time.monotonic()
                if watchers := [peer for peer in self._peers if peer.watching]:
                    _tell(watchers, {"tick": protocol.tick_to_json(content)})
            case "forms":
                _tell([peer for peer in self._peers if peer.wants_forms], {"forms": content})
            case "answer":
                self._pass_on(*content)
            case "ready":
                self._header = content.to_json()
                self._ready()
            case "started":
                self._running = content
                self._say(f"{content}: started")
                _tell(self._peers, {"started": content})
            case "ended":
                self._running, self._owner, self._last = None, None, content.to_json()
                self._say(content.in_words())
                _tell(self._peers, {"ended": self._last})
            case "closed":
                self._closed, self._fault = True, self._fault or content

    def _pass_on(self, ticket: int, answer: Message) -> None:
        if ticket == self._status_ticket:
            self._status_ticket = None
            status = self._status() | answer
            while self._asking_status:
                self._reply(self._asking_status.pop(0), status)
        elif question := self._asked.pop(ticket, None):
            self._reply(question, answer)

    def _status(self) -> Message:
        setup = self._setup
        return {
            "robot": setup.robot,
            "period": setup.driver.period,
            "detached": self._running is not None and self._owner is None,
            "last": self._last,
            "loaded": self._loaded["programs"],
            "controlled": self._controller is not None,
            "watchers": sum(peer.watching for peer in self._peers),
            "guards": [*setup.guards, *setup.cancel_guards],
            "recording": setup.record,
            "processes": {
                "server": os.getpid(),
                "engine": self._engine.process.pid,
                "loader": self._loader.process.pid,
            },
        }

    def _reply(self, question: _Question, answer: Message) -> None:
        ticket = question.request.get("id")
        if question.peer in self._peers:
            question.peer.say({"reply": ticket if isinstance(ticket, int) else None, **answer})

    def _shut_down(self, reason: str) -> None:
        self._stop(reason)
        self._await_rest()
        for kind, content in self._engine.finish(PATIENCE):
            self._relay(kind, content)
        self._loader.finish(timeout=0)
        if not self._closed:
            self._fault = self._fault or "the process that runs the robot has died"
            self._rest_the_robot()
        _tell(self._peers, {"closed": f"the daemon has ended: {self._fault or reason}"})
        for peer in self._peers:
            peer.drain(timeout=_TURN)
            peer.close()

    def _await_rest(self) -> None:
        """The engine may take long over the end of a recording, but not over stopping the robot."""
        deadline = time.monotonic() + self._longest_stall() + self._setup.driver.period
        while self._running and not self._engine.ended and not self._setup.driver.simulated:
            if time.monotonic() > deadline:
                self._engine.process.kill()
                return
            self._engine.wait(_TURN)
            for kind, content in self._engine.receive():
                self._relay(kind, content)

    def _rest_the_robot(self) -> None:
        """In place of an engine that could not: opening a driver leaves its robot at rest."""
        if not self._setup.driver.simulated:
            try:
                with blaming_the_driver(), self._setup.driver as driver:
                    driver.write({})
            except (Error, OSError) as error:
                self._fault = f"{self._fault}, and the robot could not be told to rest: {error}"
                return
        for question in self._asked.values():
            if question.request["request"] == "stop":
                self._reply(question, {"program": self._running})


def _tell(peers: list[Peer], message: Message) -> None:
    line = encode(message)
    for peer in peers:
        peer.write(line)
