"""Bags for tests, written by rosbags and by mcap rather than by anything of ours."""

from functools import cache

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

KINDS = ("ros1", "sqlite", "mcap")
EPOCH = 1_700_000_000
CUSTOM = {
    "demo/msg/Point": "uint8 tag\nfloat64 x\nint16 y",
    "demo/msg/Part": "string name\nPoint[] points\nfloat32[] gains\nbool on",
    "demo/msg/Nothing": "",
    "demo/msg/All": (
        "int8 small\nPoint[] points\nuint16 count\nfloat64[] values\nstring label\nPart[] parts\n"
        "Nothing nothing\nint64 big\nstring[] words\nPoint[2] pair\nint32[3] triple\nfloat32 last"
    ),
}


@cache
def store(is_ros1):
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    definitions = dict(CUSTOM)
    if is_ros1:
        definitions["tf2_msgs/msg/TFMessage"] = "geometry_msgs/TransformStamped[] transforms"
    for name, text in definitions.items():
        types.register(get_types_from_msg(text, name))
    return types


def build(types, name, fields):
    """A message from nested dicts; what is left out is zero. A time may be given in seconds."""
    if not isinstance(fields, dict):
        fields = dict(zip(("sec", "nanosec"), divmod(round(fields * 1e6) * 1000, 10**9), strict=True))
    return types.types[name](
        *(_value(types, kind, fields.get(label)) for label, kind in types.fielddefs[name][1])
    )


def _value(types, description, given):
    kind, detail = description
    if kind == Nodetype.NAME:
        return build(types, detail, given or {})
    if kind == Nodetype.BASE:
        return given if given is not None else "" if detail[0] == "string" else 0
    element, length = detail
    items = given if given is not None else [None] * (length if kind == Nodetype.ARRAY else 0)
    values = [_value(types, element, item) for item in items]
    is_numeric = element[0] == Nodetype.BASE and element[1][0] != "string"
    return np.array(values, element[1][0]) if is_numeric else values


def write_bag(path, kind, messages, compression=None, chunk_size=2000, little_endian=True, **mcap_options):
    """Write (topic, type, seconds since EPOCH, fields) and return the path.

    The kinds are ros1 and mcap, which are files, and sqlite and mcap-folder, which are folders.
    """
    types = store(kind == "ros1")
    records = []
    for topic, name, seconds, fields in messages:
        name = name if "/msg/" in name else name.replace("/", "/msg/")
        message = build(types, name, fields)
        if kind == "ros1":
            data = types.serialize_ros1(message, name)
        else:
            data = types.serialize_cdr(message, name, little_endian=little_endian)
        records.append((topic, name, EPOCH * 10**9 + round(seconds * 1e9), bytes(data)))
    topics = {topic: name for topic, name, _, _ in records}
    if kind == "mcap":
        _write_mcap(path, types, topics, records, compression, chunk_size, mcap_options)
        return path
    if kind == "ros1":
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = chunk_size
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin.SQLITE3 if kind == "sqlite" else rosbag2.StoragePlugin.MCAP
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        connections = {
            topic: writer.add_connection(topic, name, typestore=types) for topic, name in topics.items()
        }
        for topic, _, time, data in records:
            writer.write(connections[topic], time, data)
    return path


def _write_mcap(path, types, topics, records, compression, chunk_size, options):
    metadata = options.pop("metadata", {})
    with path.open("wb") as file:
        writer = McapWriter(file, chunk_size, CompressionType[(compression or "none").upper()], **options)
        writer.start("ros2")
        channels = {}
        for topic, name in topics.items():
            schema = writer.register_schema(name, "ros2msg", types.generate_msgdef(name, 2)[0].encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema, metadata)
        for topic, _, time, data in records:
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
