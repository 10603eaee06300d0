"""The statement or option that would settle an unknown verdict, ready to be copied."""

from __future__ import annotations

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.core.channels import Ragged, Transform
from qsl.core.gaps import giving_a_default, judging_only, path_of, trusting_longer, written
from qsl.traces import Trace, fold
from qsl.traces.holding import reports


def for_silence(evaluation: Evaluation, root: core.Formula) -> str:
    """Limits long enough for every silence of the signals that the formula reads."""
    trace, signals = evaluation.trace, core.signals(root)
    waits: dict[str, int] = {}
    silent = [signal for signal in signals if len(trace.silences(signal).starts)]
    for signal in silent:
        path = _topic(trace, signal) if signal.stale_after == "steady" else path_of(signal.channel)
        waits[path] = max(waits.get(path, 0), _longest_wait(trace, signal))
    if any(signal.stale_after != "steady" for signal in silent):  # its own statement outranks the option
        return trusting_longer(waits, None)
    return trusting_longer(waits, max(_longest_wait(trace, signal) for signal in signals))


def for_late_start(evaluation: Evaluation, signal: core.Signal) -> str:
    if evaluation.log_samples(signal).any() or isinstance(signal.channel, Transform | Ragged):
        return giving_a_default(signal.channel)
    default = f"`default {written(path_of(signal.channel))} = VALUE`"
    never = f"`not eventually(received({written(_topic(evaluation.trace, signal))}))`"
    return f"to give it a value until it reports, write {default}; to ask that it never does, {never}"


def leaving_out(evaluation: Evaluation, first: int, last: int) -> str | None:
    """The option that judges the longer part of the log beside these rows."""
    timeline = evaluation.timeline
    if not timeline.is_timed or (first == 0 and last == timeline.rows - 1):
        return None
    times = timeline.times
    is_after = bool(first == 0 or times[-1] - times[last] > times[first] - times[0])
    time = max(times[last + 1], times[last] + 1) if is_after else min(times[first - 1], times[first] - 1)
    if not times[0] <= time <= times[-1]:  # all the rows on that side share the gap's time
        return None
    return judging_only(int(time) - evaluation.trace.extent[0], is_after)


def _longest_wait(trace: Trace, signal: core.Signal) -> int:
    assert trace.microseconds is not None
    sources = reports(trace.series(signal.channel), trace.microseconds)
    return max((int(np.diff(times, append=trace.extent[1]).max(initial=0)) for times in sources), default=0)


def _topic(trace: Trace, signal: core.Signal) -> str:
    """In a bag, one line for a topic covers all of its fields."""
    path = path_of(signal.channel)
    topics = (topic.strip("/").replace("/", ".") for topic in trace.names.topics)
    around = [topic for topic in topics if fold(path).startswith(f"{fold(topic)}.")]
    return max(around, key=len, default=path)
