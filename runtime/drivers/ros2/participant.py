"""ROS topics on Cyclone DDS. Only this module needs the `ros` extra."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication, BuiltinTopicDcpsSubscription
from cyclonedds.core import DDSException, Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from rosbags.interfaces import Nodetype

from runtime.drivers.driver import DriverError
from runtime.drivers.ros2.conventions import cyclone_configuration, dds_topic, dds_type, domain_id
from runtime.drivers.ros2.description import TWIST, Channel
from runtime.drivers.ros2.fields import Layouts

_PRIMITIVES = {"bool": bool, "string": str, "char": types.uint8}
_BACKLOG = 8  # messages a tick, for topics that several publishers share
_RELIABLE = Policy.Reliability.Reliable(max_blocking_time=0)
_READING = {
    "best-effort": [Policy.Reliability.BestEffort],
    "reliable": [_RELIABLE],
    "latched": [_RELIABLE, Policy.Durability.TransientLocal],
}


class Participant:
    def __init__(self, layouts: Layouts) -> None:
        self.domain = domain_id(os.environ)
        self._layouts = layouts
        self._classes: dict[str, Any] = {}
        self._readers: dict[Channel, Any] = {}
        self._writers: dict[Channel, Any] = {}
        try:
            self._domain = Domain(self.domain, cyclone_configuration(os.environ))
            self._participant = DomainParticipant(self.domain)
        except DDSException as error:
            raise DriverError(f"cannot join ROS domain {self.domain}: {error}") from None

    def subscribe(self, channel: Channel) -> None:
        qos = Qos(*_READING[channel.qos], Policy.History.KeepLast(_BACKLOG))
        self._readers[channel] = DataReader(self._participant, self._topic(channel), qos)

    def advertise(self, channel: Channel) -> None:
        """Reliable, which suits any subscriber. Only the newest command is kept to be sent again."""
        qos = Qos(_RELIABLE, Policy.History.KeepLast(1), Policy.Durability.Volatile)
        self._writers[channel] = DataWriter(self._participant, self._topic(channel), qos)

    def take(self, channel: Channel) -> list[Any]:
        """The messages that have come since the last call, oldest first."""
        try:
            return [each for each in self._readers[channel].take(_BACKLOG) if each.sample_info.valid_data]
        except (DDSException, UnicodeDecodeError) as error:
            raise DriverError(f"cannot read {channel.topic}: {error}") from None

    def publish(self, channel: Channel, axes: Mapping[str, float], frame: str, stamp: Any) -> None:
        """`stamp` is a simulator's time, or None for the system's."""
        vector = self._class("geometry_msgs/msg/Vector3")
        parts = (
            vector(*(axes.get(f"{part}.{axis}", 0.0) for axis in "xyz")) for part in ("linear", "angular")
        )
        message = self._class(TWIST)(*parts)
        if channel.type != TWIST:
            stamp = stamp or self._class("builtin_interfaces/msg/Time")(*divmod(time.time_ns(), 10**9))
            message = self._class(channel.type)(self._class("std_msgs/msg/Header")(stamp, frame), message)
        try:
            self._writers[channel].write(message)
        except DDSException as error:
            raise DriverError(f"cannot publish on {channel.topic}: {error}") from None

    def has_subscriber(self, channel: Channel) -> bool:
        """One of another participant: a sensor of ours may read the same topic."""
        ours = sum(reader.topic == channel.topic for reader in self._readers)
        return bool(self._writers[channel].get_publication_matched_status().current_count > ours)

    def has_publisher(self, channel: Channel) -> bool:
        return bool(self._readers[channel].get_subscription_matched_status().current_count)

    def is_delivered(self, channel: Channel) -> bool:
        """Whether every reliable subscriber has acknowledged the last message."""
        with suppress(AttributeError):  # which is how cyclonedds 11 reports a time-out
            return bool(self._writers[channel].wait_for_acks(0))
        return False

    def others(self, publishers: bool) -> dict[str, str]:
        """The types by topic, in ROS's spelling, that others in the domain publish or subscribe to."""
        kind = BuiltinTopicDcpsPublication if publishers else BuiltinTopicDcpsSubscription
        return {
            end.topic_name.removeprefix("rt"): end.type_name.replace("::dds_", "")
            .replace("::", "/")
            .removesuffix("_")
            for end in BuiltinDataReader(self._participant, kind).take(10_000)
            if end.sample_info.valid_data
            and end.topic_name.startswith("rt/")
            and end.participant_key != self._participant.guid
        }

    def close(self) -> None:
        # An exception in flight may still refer to the entities, and the domain cannot be joined twice.
        self._domain.__del__()

    def _topic(self, channel: Channel) -> Any:
        return Topic(self._participant, dds_topic(channel.topic), self._class(channel.type))

    def _class(self, message_type: str) -> Any:
        if message_type not in self._classes:
            fields = {name: self._member(*field) for name, field in self._layouts[message_type].items()}
            name = message_type.replace("/", "_")
            self._classes[message_type] = make_idl_struct(name, dds_type(message_type), fields)
        return self._classes[message_type]

    def _member(self, kind: Nodetype, detail: Any) -> Any:
        if kind == Nodetype.NAME:
            return self._class(detail)
        if kind == Nodetype.BASE:
            name, bound = detail
            return types.bounded_str[bound] if bound else _PRIMITIVES.get(name) or getattr(types, name)
        entry, length = self._member(*detail[0]), detail[1]
        if kind == Nodetype.ARRAY:
            return types.array[entry, length]
        return types.sequence[entry, length] if length else types.sequence[entry]
