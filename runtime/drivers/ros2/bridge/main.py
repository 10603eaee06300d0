"""The bridge's life: describe types, make the parts, and pass orders and reports until the pipe ends."""

import importlib
import math
import re
import signal
import time
import traceback
from typing import Any

from .node import SPIN, BasePart, Fault, Node, interface
from .pipe import HEARTBEAT, LEASE, Pipe
from .standby import Standby

_SPACING = 0.002  # seconds between reports, so that fast topics do not fill the pipe between two ticks


def main(output: int) -> None:
    # A terminal or a service manager signals every process. The end of the pipe says when to go.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    pipe = Pipe(0, output)
    pipe.send({"hello": True})
    if (question := pipe.next()) is None:
        return
    pipe.send({"layouts": layouts(question["types"])})
    pipe.flush(patience=10)
    if (setup := pipe.next()) is not None:
        Bridge(setup, pipe, Standby(setup, inherited=(0, output))).run()


def layouts(names: list[str]) -> dict[str, dict[str, str]]:
    found = {}
    for name in names:  # which grows
        try:
            fields = found[name] = interface(name).get_fields_and_field_types()
        except (ImportError, AttributeError):
            continue
        inner = {"/msg/".join(each) for kind in fields.values() for each in re.findall(r"(\w+)/(\w+)", kind)}
        names += inner.difference(names)
    return found


class Bridge:
    def __init__(self, setup: dict[str, Any], pipe: Pipe, standby: Standby) -> None:
        self._setup, self._pipe, self._standby = setup, pipe, standby
        self._node = node = Node(setup, pipe)
        node.tell_standby = lambda: standby.tell(node.liabilities)
        self._parts: dict[str, BasePart] = {}
        self._started = False
        self._sent = self._beat = self._reported = -math.inf

    def run(self) -> None:
        try:
            for name, settings in self._setup["parts"].items():
                self._parts[name] = importlib.import_module(f"{__package__}.{name}").Part(
                    self._node, settings
                )
            while not self._pipe.ended:
                self._node.spin(_SPACING if time.monotonic() - self._reported < _SPACING else SPIN)
                self._step()
        except Exception as error:
            traceback.print_exc()
            self._pipe.send({"fault": str(error) if isinstance(error, Fault) else repr(error)})
        self._node.close(list(self._parts.values()))
        self._standby.dismiss()
        self._node.leave()
        self._standby.wait()

    def _step(self) -> None:
        self._check_lease()  # first, in case it was this process that was frozen
        for order in self._pipe.arrived():
            self._sent = min(order["sent"], time.monotonic())
            self._started = self._started or order.get("started", False)
            self._check_lease()
            for name, part in self._parts.items():
                if name in order:
                    part.obey(order[name])
        now = time.monotonic()
        for part in self._parts.values():
            part.step(now)
        is_due = now - self._beat >= HEARTBEAT
        if is_due:
            self._beat = now
            self._standby.check(is_needed=any(self._node.liabilities.values()))
            self._node.tell_standby()
        # Meanwhile the parts keep their news. With no orders coming, probably nobody is reading.
        may_report = is_due or (not self._node.expired and now - self._reported >= _SPACING)
        if self._pipe.flush() and may_report:
            self._report(is_due)

    def _check_lease(self) -> None:
        was_expired, self._node.expired = self._node.expired, time.monotonic() - self._sent > LEASE
        if self._node.expired and not was_expired:
            for part in self._parts.values():
                part.halt()

    def _report(self, is_due: bool) -> None:
        report = {name: news for name, part in self._parts.items() if (news := part.report())}
        if is_due and not self._started:
            report["lacking"] = self._lacking()
            report["awaited"] = [each for part in self._parts.values() for each in part.awaited()]
        if report or is_due:
            self._reported = time.monotonic()
            self._pipe.send({"clock": self._reported, **report})

    def _lacking(self) -> list[str]:
        if self._node.nanoseconds() is None:
            return ["nothing has come on /clock, and sim_time is set"]
        return [each for part in self._parts.values() for each in part.lacking()] or self._standby.lacking()
