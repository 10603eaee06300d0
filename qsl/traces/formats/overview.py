"""What a log of several parts contains. Each is summarised by itself, not on the rows of all."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from qsl.traces.formats import summary
from qsl.traces.formats.merged import Merged
from qsl.traces.formats.summary import SignalSummary, Summary
from qsl.traces.trace import Log

if TYPE_CHECKING:
    from qsl.traces.formats.drones.flight import Topic


def summarize(log: Log) -> Summary:
    """A table is read whole. Messages are counted but not decoded, so their signals have no ranges."""
    if not isinstance(log, Merged):
        return summary.summarize(log)
    from qsl.traces.formats.drones.flight import Flight, Topic

    if isinstance(log, Flight):
        log.check_clock()
    signals: dict[str, SignalSummary] = {}
    rows, notes = 0, list(log.notes)
    for part in log.parts:
        own = _topic(part.log) if isinstance(part.log, Topic) else summarize(part.log)
        rows += own.rows
        notes += own.notes
        for signal in own.signals:
            name = part.prefixed(signal.name)
            topic = signal.topic and (
                signal.topic if isinstance(log, Flight) else part.prefixed(signal.topic)
            )
            signal = replace(signal, name=name, topic=topic)
            signals[name] = _both(signals[name], signal) if name in signals else signal
    first, last = log.extent
    return Summary(
        log.name,
        rows,
        first / 1e6,
        (last - first) / 1e6,
        None,
        tuple(signals.values()),
        tuple(dict.fromkeys(notes)),
    )


def _both(first: SignalSummary, second: SignalSummary) -> SignalSummary:
    ends = [end for each in (first, second) for end in (each.low, each.high) if end is not None]
    return replace(
        first,
        samples=first.samples + second.samples,
        unknown=first.unknown + second.unknown,
        low=min(ends, default=None),
        high=max(ends, default=None),
        texts=tuple(dict.fromkeys(first.texts + second.texts)),
        length=first.length and max(first.length, second.length or 0),
    )


def _topic(topic: Topic) -> Summary:
    times = topic.times[topic.messages]
    span = int(times[-1] - times[0])
    rate = (len(times) - 1) * 1e6 / span if span else None
    signals = []
    for name in topic.names.all:
        kind = "array" if name in topic.names.arrays else "text" if name in topic.texts else "number"
        if "[" not in name:  # an entry is listed as its array
            signals.append(SignalSummary(name, kind, len(times), rate, topic.name))
    return Summary(topic.name, len(times), None, None, None, tuple(signals), topic.notes)
