"""What a log contains, for people to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from qsl.core.channels import Column, Reduced, Reports
from qsl.errors import Error
from qsl.traces.columns import numbered_arrays
from qsl.traces.formats.drones.flight import Flight, Topic
from qsl.traces.formats.merged import Merged
from qsl.traces.formats.table import TablePart
from qsl.traces.formats.text.records import JsonLines
from qsl.traces.formats.whole import Whole
from qsl.traces.series import Array, Integers, Series, Stored
from qsl.traces.trace import Log, Trace


@dataclass(frozen=True)
class SignalSummary:
    name: str
    kind: str  # number, text, array or unreadable
    samples: int = 0
    rate: float | None = None  # samples a second, on average
    topic: str | None = None  # with its type
    low: float | None = None
    high: float | None = None
    unknown: int = 0
    texts: tuple[str, ...] = ()
    length: int | None = None  # the most entries of an array
    problem: str | None = None


@dataclass(frozen=True)
class Summary:
    name: str
    rows: int
    start: float | None
    duration: float | None
    time_column: str | None
    signals: tuple[SignalSummary, ...]
    notes: tuple[str, ...]


def summarize(log: Log) -> Summary:
    """A table is read whole. Messages are counted but not decoded, so their signals have no ranges."""
    if isinstance(log, Merged):
        return _of_parts(log)
    if isinstance(log, Topic):
        return _of_topic(log)
    if isinstance(log, JsonLines):
        trace = log.read([])
        signals = _sparse_columns(trace, log.sparse.all)
    elif isinstance(log, TablePart) and isinstance(log.table, JsonLines):
        trace = log.read([])
        signals = _sparse_columns(trace, log.table.sparse.on(log.rows))
    else:
        trace = log.whole()
        signals = _signals(trace)
    times = trace.microseconds
    start, duration = (None, None) if times is None else _span(int(times[0]), int(times[-1]))
    return Summary(log.name, len(trace), start, duration, log.time_column, tuple(signals), trace.notes)


def _span(first: int, last: int) -> tuple[float, float]:
    return first / 1e6, (last - first) / 1e6


def _of_parts(log: Merged) -> Summary:
    """Each part is summarised by itself, not on the rows of all."""
    if isinstance(log, Flight):
        log.check_clock()
    signals: dict[str, SignalSummary] = {}
    rows, notes = 0, dict.fromkeys(log.notes)
    for part in log.parts:
        own = summarize(part.log)
        rows += own.rows
        notes |= dict.fromkeys(own.notes)
        for signal in own.signals:
            name, topic = part.prefixed(signal.name), signal.topic
            if topic and not isinstance(log, Flight):  # whose prefixes are its topics
                topic = part.prefixed(topic)
            signal = replace(signal, name=name, topic=topic)
            signals[name] = _both(signals[name], signal) if name in signals else signal
    return Summary(log.name, rows, *_span(*log.extent), None, tuple(signals.values()), tuple(notes))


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


def _of_topic(topic: Topic) -> Summary:
    pace = _pace(topic.times, topic.messages)
    signals = []
    for name in topic.names.all:
        kind = "array" if name in topic.names.arrays else "text" if name in topic.texts else "number"
        if "[" not in name:  # an entry is listed as its array
            signals.append(SignalSummary(name, kind, *pace, topic.name))
    return Summary(topic.name, len(topic.messages), None, None, None, tuple(signals), topic.notes)


def _signals(trace: Trace) -> Iterator[SignalSummary]:
    from qsl.traces.formats.bags.bag import Bag

    if not (isinstance(trace, Whole) and isinstance(bag := trace.log, Bag)):
        yield from (_column(trace, name) for name in trace)
        return
    messages = {topic.name: trace.series(Reports(topic.name)).sample_rows() for topic in bag.topics}
    for name, [(topic, field), *_] in bag.sources.items():
        value = None if field is None else topic.fields[field].value
        problem = topic.problem or (value and value.problem) or None
        kind = "array" if name in trace.names.arrays else "text" if value and value.is_text else "number"
        yield SignalSummary(
            name,
            "unreadable" if problem else kind,
            *_pace(trace.microseconds, messages[topic.name]),
            f"{topic.name} ({topic.stream.type})",
            problem=problem,
        )


def _pace(times: Integers | None, rows: Integers) -> tuple[int, float | None]:
    """The number of samples on these rows, and their rate."""
    if times is None or not len(rows) or times[rows[-1]] == times[rows[0]]:
        return len(rows), None
    return len(rows), (len(rows) - 1) * 1e6 / int(times[rows[-1]] - times[rows[0]])


def _column(trace: Trace, name: str) -> SignalSummary:
    is_array = name in trace.names.arrays
    try:
        series = trace.series(Reduced(name, "length") if is_array else Column(name))
    except Error as error:
        return SignalSummary(name, "unreadable", problem=str(error))
    return _described(name, is_array, series, *_pace(trace.microseconds, series.sample_rows()))


def _sparse_columns(
    trace: Trace, columns: Iterable[tuple[str, Integers, Stored | Error]]
) -> Iterator[SignalSummary]:
    """No column is given a cell for every row, as there may be as many columns as rows."""
    if trace.why_untimed:
        raise Error(trace.why_untimed)
    rows_of = {}
    for name, rows, stored in columns:
        if name not in trace.names.arrays:
            rows_of[name] = rows
        if isinstance(stored, Error):
            yield SignalSummary(name, "unreadable", problem=str(stored))
        else:
            series = Series(stored.lengths) if isinstance(stored, Array) else stored
            yield _described(name, isinstance(stored, Array), series, *_pace(trace.microseconds, rows))
    for name, entries in sorted(numbered_arrays(rows_of).items()):
        if name in trace.names.arrays:
            rows = np.unique(np.concatenate([rows_of[entry] for entry in entries]))
            yield SignalSummary(name, "array", *_pace(trace.microseconds, rows), length=len(entries))


def _described(name: str, is_array: bool, series: Series, samples: int, rate: float | None) -> SignalSummary:
    values = series.values if series.sampled is None else series.values[series.sampled]
    if is_array:
        return SignalSummary(name, "array", samples, rate, length=int(values.max(initial=0)))
    if series.labels is not None:
        texts = tuple(series.labels[code] for code in np.unique(values[values >= 0]).tolist())
        return SignalSummary(name, "text", samples, rate, unknown=int((values < 0).sum()), texts=texts)
    known = values[~np.isnan(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (None, None)
    return SignalSummary(name, "number", samples, rate, low=low, high=high, unknown=len(values) - len(known))
