"""Reading signals from MCAP files, against the mcap package with each encoding's own decoder.

Usage: python -m benchmarks.bags [SCALE], where 1 is 50,000 messages.
"""

import json
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from google.protobuf import type_pb2
from mcap.reader import make_reader
from mcap.writer import Writer
from mcap_protobuf.decoder import DecoderFactory
from mcap_protobuf.schema import build_file_descriptor_set

from benchmarks.measure import best_times, duration, table
from qsl.core.channels import Column, Entry, Reduced
from qsl.traces import open_log
from tests.qsl.traces.bags import build, store

MESSAGES = 50_000
IMAGE = "sensor_msgs/msg/Image"


def write(path, encoding, name, definition, payloads):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel("/s", encoding, writer.register_schema(name, encoding, definition))
        for step, payload in enumerate(payloads):
            writer.add_message(channel, step * 10**7, payload, 0)
        writer.finish()
    return path


def ours(path, channels):
    trace = open_log(path).read(channels)
    return [trace.series(channel).values.tolist() for channel in channels]


def theirs(path, parse, pick):
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        if parse:
            messages = (parse(message.data) for _, _, message in reader.iter_messages())
        else:
            messages = (message for *_, message in reader.iter_decoded_messages())
        return [list(column) for column in zip(*map(pick, messages), strict=True)]


def protobuf_job(folder, count):
    """The library's own Type message has a number, text and a list of messages."""
    payloads = (
        type_pb2.Type(name="a", syntax=1, fields=[{"name": "f", "number": step + n} for n in range(5)])
        for step in range(count)
    )
    definition = build_file_descriptor_set(type_pb2.Type).SerializeToString()
    path = write(
        folder / "protobuf.mcap",
        "protobuf",
        "google.protobuf.Type",
        definition,
        (message.SerializeToString() for message in payloads),
    )
    channels = [Column("s.syntax"), Reduced("s.fields.number", "max")]
    return path, channels, None, lambda one: (one.syntax, max(field.number for field in one.fields))


def json_job(folder, count):
    payloads = (
        json.dumps(
            {"frame": "map", "pose": {"x": step / 7, "y": 1.5}, "ranges": [step, 2.5, 3, 4, 5]}
        ).encode()
        for step in range(count)
    )
    path = write(folder / "json.mcap", "json", "Pose", b"", payloads)
    channels = [Column("s.pose.x"), Reduced("s.ranges", "max")]
    return path, channels, json.loads, lambda one: (one["pose"]["x"], max(one["ranges"]))


def image_job(folder, count):
    types = store(False)
    pixels = np.random.default_rng(0).integers(0, 256, 640 * 480)
    payload = bytes(types.serialize_cdr(build(types, IMAGE, {"data": pixels.tolist()}), IMAGE))
    definition = types.generate_msgdef(IMAGE, 2)[0].encode()
    path = write(folder / "images.mcap", "cdr", IMAGE, definition, [payload] * (count // 170))
    parse = partial(types.deserialize_cdr, typename=IMAGE)
    return path, [Entry("s.data", 5)], parse, lambda one: (one.data[5],)


def main(scale):
    rows = []
    jobs = {"Protobuf; mcap-protobuf": protobuf_job, "JSON; json": json_job, "One pixel; rosbags": image_job}
    with tempfile.TemporaryDirectory() as folder:
        for title, job in jobs.items():
            path, channels, parse, pick = job(Path(folder), int(scale * MESSAGES))
            assert ours(path, channels) == theirs(path, parse, pick)
            own, peer = best_times(
                partial(ours, path, channels), partial(theirs, path, parse, pick), rounds=3
            )
            tracemalloc.start()
            ours(path, channels)
            memory = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
            tracemalloc.stop()
            target = "none" if job is image_job else 1.3  # that row is there for its memory
            rows.append((title, duration(own), duration(peer), f"{own / peer:.2f}", target, memory))
    table("Reading MCAP", ["Messages; peer", "qsl", "Peer", "Ratio", "Target", "Memory"], rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
