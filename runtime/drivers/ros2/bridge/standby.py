"""A second node, which stops the robot if the bridge is killed or frozen.

It is connected beforehand, because starting a node and being discovered takes a second or more.
"""

import importlib
import os
import signal
import socket
import time
import traceback
from typing import Any

from .node import Fault, Node
from .pipe import HEARTBEAT, LEASE, Pipe

_MOST_MISSED = 6  # heartbeats


class Standby:
    """The bridge's end. It forks, so it must be made before ROS has started any thread."""

    def __init__(self, setup: dict[str, Any], inherited: tuple[int, ...]) -> None:
        modules = {name: importlib.import_module(f"{__package__}.{name}") for name in setup["parts"]}
        heirs = {name: module.Heir for name, module in modules.items() if hasattr(module, "Heir")}
        self._pipe: Pipe | None = None
        self._is_ready = not heirs
        if not heirs:
            return
        ours, theirs = socket.socketpair()
        self._process = os.fork()
        if not self._process:
            try:
                ours.close()
                for descriptor in inherited:  # or the driver would not see the bridge's end
                    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
                _stand_by(setup, heirs, Pipe(theirs.fileno(), theirs.fileno()))
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        theirs.close()
        self._socket = ours
        self._pipe = Pipe(ours.fileno(), ours.fileno())
        self._pipe.listen(lambda: None)
        self._missed = 0

    def tell(self, liabilities: dict[str, Any]) -> None:
        if self._pipe:
            self._pipe.send(liabilities)

    def check(self, is_needed: bool) -> None:
        if self._pipe is None:
            return
        for is_ready in self._pipe.arrived():
            self._is_ready, self._missed = is_ready, 0
        self._missed += 1  # in beats, so that a pause of this process is not held against it
        if self._pipe.ended:
            raise Fault("its standby process has died")
        if self._is_ready and is_needed and self._missed > _MOST_MISSED:
            raise Fault("its standby process has stopped answering")

    def lacking(self) -> list[str]:
        return [] if self._is_ready else ["the bridge's standby node has not found the robot"]

    def dismiss(self) -> None:
        if self._pipe:
            self._pipe.send("dismissed")

    def wait(self) -> None:
        if self._pipe:
            if not self._pipe.has_ended_within(1.0):
                os.kill(self._process, signal.SIGKILL)
            os.waitpid(self._process, 0)


def _stand_by(setup: dict[str, Any], makers: dict[str, Any], pipe: Pipe) -> None:
    node = Node(setup, pipe, "_standby")
    heirs = {name: make(node, setup["parts"][name]) for name, make in makers.items()}
    heard = beat = time.monotonic()
    is_ready = False
    while not pipe.ended:
        node.spin(HEARTBEAT / 2)
        now = time.monotonic()
        for liabilities in pipe.arrived():
            if liabilities == "dismissed":
                node.leave()
                return
            heard, node.expired = now, False
            for name, liability in liabilities.items():
                heirs[name].inherit(liability)
        if not node.expired and now - heard > LEASE:
            node.expired = True
            for heir in heirs.values():
                heir.halt()
        for heir in heirs.values():
            heir.step(now)
        if now - beat >= HEARTBEAT and pipe.flush():
            beat, is_ready = now, is_ready or not any(heir.lacking() for heir in heirs.values())
            pipe.send(is_ready)
    node.close(list(heirs.values()))
    node.leave()
