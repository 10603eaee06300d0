"""Which objects share a coordinate frame, and so may share a pair of axes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from qsl import core
from qsl.calculi import Body
from qsl.core.channels import Channel, Column, Transform
from qsl.core.gaps import path_of
from qsl.traces import Log, fold


class Framed(NamedTuple):
    frame: str | None  # None if the log shows no more than one
    inside: list[Body]
    outside: list[Body]


def in_one_frame(bodies: Sequence[Body], used: Collection[str], log: Log) -> Framed:
    """The frame of the first body whose name the formula has `used`, or else of the first that has one.

    A zone names no frame. Among several, it is known to be in this one only if the formula uses it there.
    """
    sources = [_sources(body, log) for body in bodies]
    distinct = set().union(*sources)
    named = {each: _frame(each, log) for each in distinct} if len(distinct) > 1 else {}
    if len(set(named.values()) - {""}) < 2:
        return Framed(None, list(bodies), [])
    frames = [" and ".join(sorted({named[each] for each in own} - {""})) for own in sources]
    of_formula = [frame for body, frame in zip(bodies, frames, strict=True) if frame and body.name in used]
    chosen = next(filter(None, [*of_formula, *frames]))
    framed = Framed(chosen, [], [])
    for body, frame in zip(bodies, frames, strict=True):
        is_used_there = not frame and body.name in used and set(of_formula) == {chosen}
        (framed.inside if frame == chosen or is_used_there else framed.outside).append(body)
    return framed


def _sources(body: Body, log: Log) -> set[str | Column]:
    """The frames of its position's signals, or the columns that give them."""
    found = (_source(signal.channel, log) for signal in core.signals(*body.position))
    return {source for source in found if source}


def _source(channel: Channel, log: Log) -> str | Column | None:
    if isinstance(channel, Transform):
        return channel.parent
    path = fold(path_of(channel))
    while path := path.rpartition(".")[0]:
        name = log.names.find(f"{path}.header.frame_id")
        if name and name not in log.names.arrays:
            return Column(name)
    return None


def _frame(source: str | Column, log: Log) -> str:
    """Empty if the messages name none, or several."""
    if isinstance(source, str):
        return source.lstrip("/")
    labels = {label.lstrip("/") for label in log.read([source]).series(source).labels or ()} - {""}
    return labels.pop() if len(labels) == 1 else ""
