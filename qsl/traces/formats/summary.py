"""What a log contains, for people to read."""

from dataclasses import dataclass

import numpy as np

from qsl.core.channels import Column, Reduced, Reports
from qsl.errors import Error
from qsl.traces.columns import numbered_arrays
from qsl.traces.formats.text.records import JsonLines
from qsl.traces.series import Array, Integers, Series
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
    """A table is read whole. A bag's messages are counted but not decoded, so its signals have no ranges."""
    trace = log.read([]) if isinstance(log, JsonLines) else log.whole()
    times = trace.microseconds
    bag = getattr(trace, "bag", None)
    signals = []
    if isinstance(log, JsonLines):
        signals = _sparse_columns(log, trace)
    elif bag is None:
        signals = [_column(trace, name) for name in trace]
    else:
        pace = {topic.name: _pace(trace, trace.series(Reports(topic.name))) for topic in bag.topics}
        for name, [(topic, field), *_] in bag.sources.items():
            value = None if field is None else topic.fields[field].value
            kind = "array" if name in trace.names.arrays else "text" if value and value.is_text else "number"
            title = f"{topic.name} ({topic.stream.type})"
            problem = topic.problem or (value and value.problem) or None
            signals.append(
                SignalSummary(
                    name, "unreadable" if problem else kind, *pace[topic.name], title, problem=problem
                )
            )
    return Summary(
        log.name,
        len(trace),
        None if times is None else int(times[0]) / 1e6,
        None if times is None else int(times[-1] - times[0]) / 1e6,
        getattr(log, "time_column", None),
        tuple(signals),
        trace.notes,
    )


def _pace(trace: Trace, series: Series) -> tuple[int, float | None]:
    return _pace_of(trace, range(len(series)) if series.sampled is None else np.flatnonzero(series.sampled))


def _pace_of(trace: Trace, rows: range | Integers) -> tuple[int, float | None]:
    times = trace.microseconds
    if times is None or not len(rows) or times[rows[-1]] == times[rows[0]]:
        return len(rows), None
    return len(rows), (len(rows) - 1) * 1e6 / int(times[rows[-1]] - times[rows[0]])


def _column(trace: Trace, name: str) -> SignalSummary:
    is_array = name in trace.names.arrays
    try:
        series = trace.series(Reduced(name, "length") if is_array else Column(name))
    except Error as error:
        return SignalSummary(name, "unreadable", problem=str(error))
    return _described(name, is_array, series, *_pace(trace, series))


def _sparse_columns(log: JsonLines, trace: Trace) -> list[SignalSummary]:
    """No column is given a cell for every row, as there may be as many columns as rows."""
    if trace.why_untimed:
        raise Error(trace.why_untimed)
    found, rows_of = {}, {}
    for name, rows, stored in log.samples():
        rows_of[name] = rows
        if isinstance(stored, Error):
            found[name] = SignalSummary(name, "unreadable", problem=str(stored))
        else:
            series = Series(stored.lengths) if isinstance(stored, Array) else stored
            found[name] = _described(name, isinstance(stored, Array), series, *_pace_of(trace, rows))
    for name, members in numbered_arrays(key for key in log.columns if key not in log.names.arrays).items():
        rows = np.unique(np.concatenate([rows_of[member] for member in members]))
        found[name] = SignalSummary(name, "array", *_pace_of(trace, rows), length=len(members))
    return [found[name] for name in log.names.all]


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
