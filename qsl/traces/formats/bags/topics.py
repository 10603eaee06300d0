"""A bag's topics: their fields, and the values read from them so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from qsl.core.channels import Reduced
from qsl.errors import Error
from qsl.traces import arrays
from qsl.traces.formats.bags import signal_names
from qsl.traces.formats.bags.messages.definitions import message_of
from qsl.traces.formats.bags.messages.fields import (
    Decoder,
    FieldError,
    Leaf,
    Lengths,
    MisfitError,
    Part,
    Position,
    Primitive,
    UndecodableError,
    path_of,
)
from qsl.traces.formats.bags.messages.json import JsonDecoder, Survey
from qsl.traces.formats.bags.messages.ros import RosDecoder
from qsl.traces.formats.bags.storage import (
    DECOMPRESSION_ERRORS,
    ZSTD_MAGIC,
    Storage,
    Stream,
    decompress,
    placed,
)
from qsl.traces.series import Array, Integers, Series, Stored, concatenated, gaps, text_series

# An array's reduction is taken while decoding, so that scans and images need not be kept.
Want: TypeAlias = Part | Reduced

_BATCH_BYTES = 1 << 21


@dataclass(eq=False)
class Topic:
    """Values are in the order in which they were read, which need not be that of `times`."""

    stream: Stream
    decoder: Decoder | None = None
    problem: str = ""  # why there is no decoder
    fields: dict[str, Leaf] = field(default_factory=dict)
    empty_lists: Collection[str] = ()  # the fields whose entries no message and no schema shows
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

    def nested_wants(self, path: str) -> list[Want]:
        return [path, *(Lengths(path, level) for level in range(len(self.fields[path].lists)))]

    def decode_with(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.fields = {**decoder.leaves, **{name: Leaf(Primitive(name, "f8")) for name in self.stream.zeros}}

    def survey(self, storages: Sequence[Storage], most: int | None = None) -> None:
        """Find a JSON topic's fields in its first messages, or in all."""
        try:
            survey = Survey(self.stream.definition)
            with suppress(Error, *DECOMPRESSION_ERRORS):  # reading a field reports damage
                survey.add(islice(self._payloads(storages), most))
            decoder = JsonDecoder(survey.shape, is_complete=most is None)
            self.decode_with(decoder)
            self.empty_lists = decoder.empty_lists
        except UndecodableError as problem:
            self.problem = str(problem)

    def _payloads(self, storages: Sequence[Storage]) -> Iterator[bytes]:
        for storage in storages:
            keys = [key for key, stream in storage.streams.items() if stream == self.stream]
            for batch in storage.read(keys, keys) if keys else ():
                yield from _unpacked(batch.payloads)


def topic_of(stream: Stream, folder: Path) -> Topic:
    topic = Topic(stream)
    try:
        topic.decode_with(_decoder(stream, folder))
    except UndecodableError as problem:
        topic.problem = str(problem)
    return topic


def _decoder(stream: Stream, folder: Path) -> Decoder:
    match stream.encoding:
        case "ros1" | "cdr":
            return RosDecoder(message_of(stream, folder), stream.encoding == "cdr")
        case "json":
            return JsonDecoder(Survey(stream.definition).shape)
        case "protobuf":
            from qsl.traces.formats.bags.messages.protobuf import ProtobufDecoder

            return ProtobufDecoder(stream.type, stream.definition)
    raise UndecodableError(
        f"its messages are {stream.encoding or 'of no known encoding'}, not ROS 1, CDR, Protobuf or JSON"
    )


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


def _part(want: Want) -> Part:
    return want.array if isinstance(want, Reduced) else want


def _taken(want: Want, stored: Stored) -> Stored:
    if isinstance(stored, Array) and isinstance(want, Reduced):
        return arrays.reduce(stored, want)
    return stored


def _unpacked(payloads: list[bytes]) -> list[bytes]:
    """rosbag2 can compress each message by itself."""
    if payloads and payloads[0].startswith(ZSTD_MAGIC):
        return [decompress(payload, "zstd") for payload in payloads]
    return payloads


def end_to_end(pieces: Sequence[Stored]) -> Stored:
    """`concatenated`, for pieces that may lack samples."""
    whole = concatenated(pieces)
    if all(piece.sampled is None for piece in pieces):
        return whole
    masks = [np.ones(len(piece), bool) if piece.sampled is None else piece.sampled for piece in pieces]
    return replace(whole, sampled=gaps(np.concatenate(masks)))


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
            whole = end_to_end(self._pieces.pop(want, []) or [self._empty(want)])
            if topic.stream.signals and isinstance(whole, Series):
                whole = _with_unknown(whole, signal_names.UNKNOWN)
            topic.values[want] = whole

    def _empty(self, want: Want) -> Stored:
        if isinstance(want, Lengths):
            return Series(np.empty(0, np.int64))
        leaf = self._topic.fields[path_of(_part(want))]
        series = text_series([]) if leaf.value.is_text else Series(np.empty(0))
        return _taken(want, Array.of(series, []) if leaf.lists and not isinstance(want, Position) else series)

    def _decode(self) -> None:
        payloads, self._payloads, self._size = self._payloads, [], 0
        stream, decoder = self._topic.stream, self._topic.decoder
        if not payloads or decoder is None:
            return
        try:
            payloads = payloads if stream.encoding == "ros1" else _unpacked(payloads)
            decoded = decoder.decode(payloads, set(map(_part, self.wants)).difference(stream.zeros))
        except FieldError as error:
            raise Error(f"cannot read {stream.topic} of {self._owner}: {error}") from None
        except (MisfitError, *DECOMPRESSION_ERRORS):
            raise Error(
                f"{self._owner}: a message on {stream.topic} is damaged, "
                f"or does not fit the definition of {stream.type or 'its type'}"
            ) from None
        for name in stream.zeros:
            decoded[name] = Series(np.zeros(len(payloads)))
        for want in self.wants:
            self._pieces[want].append(_taken(want, decoded[_part(want)]))
