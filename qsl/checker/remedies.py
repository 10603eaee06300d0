"""The statement or option that would settle an unknown verdict, ready to be copied."""

from __future__ import annotations

import re

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.core.channels import Entry, Nested, Ragged, Reduced, Transform
from qsl.traces import Trace, fold
from qsl.traces.holding import reports
from qsl.wording import in_seconds

_ROUNDED_TO = 100_000  # microseconds


def for_silence(evaluation: Evaluation, root: core.Formula) -> str:
    """Limits long enough for every silence of the signals that the formula reads."""
    trace, signals = evaluation.trace, core.signals(root)
    limits: dict[str, int] = {}
    silent = [signal for signal in signals if len(trace.silences(signal).starts)]
    for signal in silent:
        name = _topic(trace, signal) if signal.stale_after == "steady" else _written(_path(signal))
        limits[name] = max(limits.get(name, 0), _longest_wait(trace, signal))
    lines = " and ".join(f"`stale {name} after {_duration(limit)}`" for name, limit in limits.items())
    if any(signal.stale_after != "steady" for signal in silent):  # its own statement outranks the option
        return f"to trust the last value, write {lines}"
    longest = max(_longest_wait(trace, signal) for signal in signals)
    return f"to trust the last value, write {lines} or give `--stale {_duration(longest)}`"


def for_late_start(evaluation: Evaluation, signal: core.Signal) -> str:
    default = f"`default {_written(_path(signal))} = VALUE`"
    if evaluation.log_samples(signal).any() or isinstance(signal.channel, Transform):
        return f"to give it a value before that, write {default}"
    never = f"`not eventually(received({_topic(evaluation.trace, signal)}))`"
    return f"to give it a value until it reports, write {default}; to ask that it never does, {never}"


def leaving_out(evaluation: Evaluation, first: int, last: int) -> str | None:
    """The option that judges the longer part of the log beside these rows."""
    timeline = evaluation.timeline
    if not timeline.is_timed or (first == 0 and last == timeline.rows - 1):
        return None
    times = timeline.times
    if first == 0 or times[-1] - times[last] > times[first] - times[0]:
        option, side, time = "--from", "after", max(times[last + 1], times[last] + 1)
    else:
        option, side, time = "--to", "before", min(times[first - 1], times[first] - 1)
    if not times[0] <= time <= times[-1]:  # all the rows on that side share the gap's time
        return None
    offset = int(time) - evaluation.trace.extent[0]
    return f"to judge only the log {side} that, give `{option} {_duration(offset)}`"


def _longest_wait(trace: Trace, signal: core.Signal) -> int:
    assert trace.microseconds is not None
    sources = reports(trace.series(signal.channel), trace.microseconds)
    longest = max(
        (int(np.diff(times, append=trace.extent[1]).max(initial=0)) for times in sources), default=0
    )
    return -(-longest // _ROUNDED_TO) * _ROUNDED_TO


def _duration(microseconds: int) -> str:
    return in_seconds(microseconds / 1e6, "s")


def _path(signal: core.Signal) -> str:
    channel = signal.channel
    if isinstance(channel, Transform):
        return "tf"
    return channel.array if isinstance(channel, Entry | Nested | Ragged | Reduced) else str(channel)


def _topic(trace: Trace, signal: core.Signal) -> str:
    """In a bag, one line for a topic covers all of its fields."""
    path = _path(signal)
    topics = (topic.strip("/").replace("/", ".") for topic in trace.names.topics)
    around = [topic for topic in topics if fold(path).startswith(f"{fold(topic)}.")]
    return _written(max(around, key=len, default=path))


def _written(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*(\.\w+)*", name) else f"`{name}`"
