"""What has happened in a session, and QSL's verdicts on it."""

from __future__ import annotations

import threading
from collections.abc import Iterator

import acl
import qsl
from qsl import Formula
from runtime.recording import Header, Table, Tick

MOST_TICKS = 200_000  # past this, the older half is forgotten


class History:
    """A sink. It may be filled from one thread while another asks for verdicts."""

    def __init__(self, header: Header) -> None:
        self._table = Table(header)
        self._lock = threading.Lock()

    def __call__(self, tick: Tick) -> None:
        with self._lock:
            if any(event["event"] == "reset" for event in tick.events):
                self._table.forget(len(self._table))
            elif len(self._table) >= MOST_TICKS:
                self._table.forget(MOST_TICKS // 2)
            self._table(tick)

    def verdicts(self, text: str, module: acl.Module) -> Iterator[str]:
        with self._lock:
            trace = self._table.trace("the session")
        if text.lower().endswith(".qsl"):
            for name, formula in qsl.load(text).items():
                yield f"{name}: {_verdict(formula, trace)}"
        else:
            yield _verdict(_formula(text, module), trace)


def _formula(text: str, module: acl.Module) -> Formula:
    """A loaded formula by its name, or an expression that may use the latest file that was loaded."""
    named = module.definitions.get(text.casefold())
    if named and named.formula:
        return named.formula
    return module.specifications[-1].formula(text) if module.specifications else qsl.formula(text)


def _verdict(formula: Formula, trace: qsl.Trace) -> str:
    """By a monitor, which tells a settled verdict from one that later ticks may overturn."""
    assert trace.time is not None
    times = trace.time.tolist()
    span = f"{len(times)} ticks from {times[0]:.2f} s to {times[-1]:.2f} s"
    columns = {name: trace[name] for name in trace if name not in trace.names.arrays}
    monitor = formula.monitor(list(columns))
    for row, time in enumerate(times):
        samples = {
            name: float("nan") if column[row] is None else column[row] for name, column in columns.items()
        }
        if (settled := monitor.step(time, samples)) is not None:
            return f"{'holds' if settled else 'fails'}, settled at {time:.2f} s ({span})"
    verdict = {True: "holds so far", False: "fails so far", None: "unknown, for lack of readings"}
    return f"{verdict[monitor.finish()]} ({span})"
