"""A bag's topics: their fields, and the values read from them so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np

from qsl.core.channels import Reduced
from qsl.errors import Error
from qsl.traces import arrays
from qsl.traces.formats.bags import signal_names
from qsl.traces.formats.bags.decoding import MisfitError, TooLargeError, decode, is_big_endian
from qsl.traces.formats.bags.definitions import Message, Primitive, UndecodableError, leaves, message_of
from qsl.traces.formats.bags.storage import (
    DECOMPRESSION_ERRORS,
    ZSTD_MAGIC,
    Storage,
    Stream,
    decompress,
    placed,
)
from qsl.traces.series import Array, Integers, Series, Stored, concatenated, text_series

# A field by its path, or an array's reduction, which is taken while decoding so that scans need not be kept.
Want: TypeAlias = str | Reduced

_BATCH_BYTES = 1 << 21


@dataclass(eq=False)
class Topic:
    """Values are in the order in which they were read, which need not be that of `times`."""

    stream: Stream
    message: Message | None
    problem: str = ""  # why there is no message
    fields: dict[str, tuple[Primitive, bool]] = field(default_factory=dict)
    times: Integers | None = None
    order: Integers | None = None
    values: dict[Want, Stored] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.stream.topic

    @property
    def logged(self) -> Integers:
        assert self.times is not None
        return self.times

    def signals(self) -> dict[str, str | None]:
        """The path behind each name. None stands for the topic itself, which is 1 at each message."""
        if own := {name: path for path, name in self.stream.signals if path in self.fields}:
            return {**own, **{name: name for name in self.stream.zeros}}
        prefix = self.name.strip("/").replace("/", ".")
        names: dict[str, str | None] = {f"{prefix}.{path}".rstrip("."): path for path in self.fields}
        if list(self.fields) == ["data"]:  # std_msgs: `estop` will do for `estop.data`
            return {prefix: "data", **names}
        return names or {prefix: None}


def topic_of(stream: Stream, folder: Path) -> Topic:
    try:
        message = message_of(stream, folder)
    except UndecodableError as problem:
        return Topic(stream, None, str(problem))
    fields = {leaf.path: (leaf, repeated) for leaf, repeated in leaves(message)}
    fields |= {name: (Primitive(name, "f8"), False) for name in stream.zeros}
    return Topic(stream, message, fields=fields)


def load(
    storages: Iterable[Storage],
    topics: Mapping[Stream, Topic],
    wants: Mapping[Topic, Collection[Want]],
    owner: str,
) -> None:
    """Read, in one pass, the times of these topics and the values that they do not have yet."""
    loaders = {}
    for topic, wanted in wants.items():
        missing = [want for want in wanted if want not in topic.values]
        if missing or topic.times is None:
            loaders[topic] = _Loader(topic, missing, owner)
    for number, storage in enumerate(storages):
        chosen = {
            key: loaders[topics[stream]]
            for key, stream in storage.streams.items()
            if topics[stream] in loaders
        }
        if chosen:
            for batch in storage.read(chosen, [key for key, loader in chosen.items() if loader.wants]):
                chosen[batch.stream].add(batch.times, placed(batch.order, number), batch.payloads)
    for loader in loaders.values():
        loader.finish()


def _path(want: Want) -> str:
    return want if isinstance(want, str) else want.array


def _with_unknown(series: Series, word: str) -> Series:
    if series.labels is None or word not in series.labels:
        return series
    known = text_series([*(None if label == word else label for label in series.labels), None])
    return replace(known, values=known.values[series.values])


class _Loader:
    def __init__(self, topic: Topic, wants: list[Want], owner: str) -> None:
        self._topic, self.wants, self._owner = topic, wants, owner
        self._times, self._order = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        self._payloads: list[bytes] = []
        self._size = 0
        self._pieces: dict[Want, list[Stored]] = defaultdict(list)

    def add(self, times: Integers, order: Integers, payloads: list[bytes]) -> None:
        self._times.append(times)
        self._order.append(order)
        self._payloads += payloads
        self._size += sum(map(len, payloads))
        if self._size > _BATCH_BYTES:
            self._decode()

    def finish(self) -> None:
        self._decode()
        topic, times = self._topic, np.concatenate(self._times)
        if topic.times is not None and len(topic.times) != len(times):
            raise Error(f"{self._owner} changed while it was being read")
        topic.times, topic.order = times, np.concatenate(self._order)
        for want in self.wants:
            whole = concatenated(self._pieces.pop(want, []) or [self._empty(want)])
            if topic.stream.signals and isinstance(whole, Series):
                whole = _with_unknown(whole, signal_names.UNKNOWN)
            topic.values[want] = whole

    def _empty(self, want: Want) -> Stored:
        leaf, repeated = self._topic.fields[_path(want).removesuffix("@")]
        if isinstance(want, Reduced):
            return Series(np.empty(0))
        series = text_series([]) if leaf.dtype == "string" else Series(np.empty(0))
        return Array.of(series, []) if repeated else series

    def _decode(self) -> None:
        payloads, self._payloads, self._size = self._payloads, [], 0
        stream, message = self._topic.stream, self._topic.message
        if not payloads or message is None:
            return
        is_cdr = stream.encoding == "cdr"
        try:
            if is_cdr and payloads[0].startswith(ZSTD_MAGIC):  # rosbag2's compression of each message
                payloads = [decompress(payload, "zstd") for payload in payloads]
            for _, run in groupby(payloads, is_big_endian) if is_cdr else [(False, payloads)]:
                alike = list(run)
                decoded = decode(alike, message, is_cdr, set(map(_path, self.wants)))
                decoded |= dict.fromkeys(stream.zeros, Series(np.zeros(len(alike))))
                for want in self.wants:
                    piece = decoded[_path(want)]
                    if isinstance(want, Reduced) and isinstance(piece, Array):
                        piece = arrays.reduce(piece, want)
                    self._pieces[want].append(piece)
        except TooLargeError as error:
            raise Error(f"cannot read {stream.topic} of {self._owner}: {error}") from None
        except (MisfitError, *DECOMPRESSION_ERRORS):
            raise Error(
                f"{self._owner}: a message on {stream.topic} is damaged, "
                f"or does not fit the definition of {stream.type}"
            ) from None
