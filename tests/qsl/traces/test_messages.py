"""Definitions that ROS allows, and messages in Protobuf and JSON."""

import json
import struct
import tracemalloc

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2
from mcap.writer import Writer
from mcap_protobuf.writer import Writer as ProtobufWriter

import qsl
from qsl import Error
from qsl.core.channels import Entry, Ragged, Reduced, Reports
from qsl.traces import open_log
from tests.qsl.traces.bags import write_bag
from tests.qsl.traces.reading import samples

BAR = "\n" + "=" * 80 + "\n"


def opened(tmp_path, definition, payloads, name="demo/msg/S", encoding="cdr", **options):
    """A bag with one topic, /s."""
    with (tmp_path / "run.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel(
            "/s", encoding, writer.register_schema(name, "", definition.encode())
        )
        for step, payload in enumerate(payloads):
            data = json.dumps(payload).encode() if encoding == "json" else payload
            writer.add_message(channel, step * 10**8, data, 0)
        writer.finish()
    return open_log(tmp_path / "run.mcap", **options)


def cdr(layout, *values):
    return [b"\0\1\0\0" + struct.pack(f"<{layout}", *values)]


def nested(log, path):
    channel = Ragged(f"s.{path}")
    array = log.read([channel]).series(channel).array
    return array.entries.plain().tolist(), [level.tolist() for level in array.levels]


IDL = f"""{BAR}IDL: demo/msg/S
#include "demo/msg/P.idl"
module demo {{ module msg {{
  typedef demo::msg::P demo__msg__P; typedef demo__msg__P demo__msg__P__2[2];
  module S_Constants {{ const short Two = (1 << 2) - 0x2; const string WORD = "a;" "//b"; }};
  enum Gear {{ LOW, HIGH }};
  @verbatim (language="comment", text="a ) and a \\" }};" "\\n") /* struct X {{ */
  struct S {{
    demo__msg__P__2 pair; @default (value=-1.5e-3) unsigned long long a, b[S_Constants::Two];
    sequence<sequence<octet, 4>> rows; Gear gear; string<8> word;
  }};
}}; }};{BAR}IDL: demo/msg/P
module demo {{ module msg {{ struct P {{ float x; }}; }}; }};"""
ACTION = "float64 target\n---\nbool ok\n---\nfloat64 left"
WIDE = np.frombuffer("é😀".encode("utf-16-le"), "<u2").tolist()
LEGAL = {
    "line endings": ("S", "\ufeff# a\r\nuint8\tx # b\r\n", cdr("B", 7), {"x": 7}),
    "constants": ("S", "uint8 Ok = 1\nstring s=a#b\nbool T=True\nuint8 x 3", cdr("B", 7), {"x": 7}),
    "defaults": ("S", 'string<=5[<=2] w ["a#", "="]\nint8 from -1', cdr("Ib", 0, 7), {"from": 7}),
    "wide": ("S", "wstring w\nuint8 x", cdr("4IB", 3, *WIDE, 7), {"w": "é😀", "x": 7}),
    "empty": ("S", f"E[2] e\nuint8 x{BAR}MSG: demo/E\nuint8 ONLY=1", cdr("3B", 0, 0, 7), {"x": 7}),
    "own header": ("S", f"Header h{BAR}MSG: demo/Header\nuint8 x", cdr("B", 7), {"h.x": 7}),
    "own time": (
        "S",
        f"builtin_interfaces/Time t{BAR}MSG: builtin_interfaces/Time\nuint8 x",
        cdr("B", 7),
        {"t.x": 7},
    ),
    "idl": (
        "S",
        IDL,
        cdr("2f3Q2IB3x2I2s", 1, 2, 3, 4, 5, 1, 1, 9, 1, 2, b"w"),
        {"a": 3, "gear": 1, "word": "w"},
    ),
    "spare bytes": ("S", "float64[] a\nfloat64[] b\nuint8 x", cdr("2IB11x", 0, 0, 7), {"x": 7}),
    "feedback": ("action/Go_FeedbackMessage", ACTION, cdr("16xd", 7), {"feedback.left": 7}),
    "action event": (
        "action/Go_GetResult_Event",
        f"{BAR}ACTION: demo/action/Go\n{ACTION}",
        cdr("B31xq2Ib?", 2, 7, 0, 1, 4, True),
        {"info.sequence_number": 7},
    ),
    "service": ("srv/Add_Event", "---\nint32 sum", cdr("B31xq2Ii", 2, 1, 0, 1, 7), {"info.event_type": 2}),
}


@pytest.mark.parametrize(("name", "definition", "payloads", "expected"), LEGAL.values(), ids=LEGAL)
def test_legal_definitions(tmp_path, name, definition, payloads, expected):
    log = opened(tmp_path, definition, payloads, f"demo/{name}")
    assert {path: samples(log, f"s.{path}")[0] for path in expected} == expected


def test_constants_and_lists_within_lists(tmp_path):
    log = opened(tmp_path, IDL, LEGAL["idl"][2] * 2)
    assert log.topics[0].fields["a"].value.constants == {"Two": 2, "WORD": "a;//b"}
    assert log.topics[0].fields["gear"].value.constants == {"LOW": 0, "HIGH": 1}
    assert nested(log, "rows") == ([9, 9], [[0, 1, 2], [0, 1, 2]])


def test_a_field_that_cannot_be_decoded_hides_only_what_it_must(tmp_path):
    log = opened(tmp_path, "uint8 before\nSecret[] middle\nuint8 after", cdr("B3xIB", 7, 0, 8))
    assert samples(log, "s.before") == [7]
    for name in ("s.middle.x", "s.after"):
        with pytest.raises(Error, match="does not define demo/msg/Secret"):
            qsl.formula(f"{name} > 0").check(log)
    log = opened(
        tmp_path, "module demo { struct S { long double a; octet b; }; };", cdr("16xB", 7), "demo::S"
    )
    assert samples(log, "s.b") == [7]


@pytest.mark.parametrize("definition", ["bool data", "uint8 x\nuint8[] data", "not a definition !", "@"])
def test_age_and_received_touch_no_payload(tmp_path, definition):
    log = opened(tmp_path, definition, [b"damaged"] * 5)
    assert qsl.formula("always(age(s) < 1s) and eventually(received(s))").check(log).holds
    with pytest.raises(Error):
        qsl.formula("eventually(s)").check(log)


def test_padded_records(tmp_path):
    def sized(data):
        return struct.pack("<I", len(data)) + data

    def record(kind, data, padding=b"\1\xff\xff"):
        return struct.pack("<BQ", kind, len(data + padding)) + data + padding

    inner = record(3, b"\1\0" + sized(b"std_msgs/msg/UInt8") + sized(b"ros2msg") + sized(b"uint8 data"))
    inner += record(4, b"\1\0\1\0" + sized(b"/s") + sized(b"cdr") + sized(b""))
    index = record(7, b"\1\0" + sized(struct.pack("<2Q", 5, len(inner))))
    inner += record(5, struct.pack("<HIQQ", 1, 0, 5, 5) + cdr("B", 7)[0], b"")
    chunk = record(6, struct.pack("<3QIIQ", 5, 5, len(inner), 0, 0, len(inner)) + inner)
    magic = b"\x89MCAP0\r\n"
    (tmp_path / "run.mcap").write_bytes(magic + chunk + index + record(2, bytes(20), b"") + magic)
    assert samples(open_log(tmp_path / "run.mcap"), "s") == [7]


def test_an_entry_of_an_image_keeps_no_image(tmp_path):
    log = opened(tmp_path, "uint8[] data", cdr("I100000s", 100_000, bytes(range(100))) * 400)
    tracemalloc.start()
    try:
        assert samples(log, Entry("s.data", 5)) == [5] * 400
        assert samples(log, Entry("s.data", -99_999)) == [1] * 400
        assert tracemalloc.get_traced_memory()[1] < 30e6  # as floats, the images take 320 MB
    finally:
        tracemalloc.stop()
    with pytest.raises(Error, match="at most 100000 entries"):
        samples(log, Entry("s.data", 100_000))


PROTO = """
name: "track.proto" package: "demo" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
enum_type { name: "Mode" value { name: "IDLE" number: 0 } value { name: "DRIVE" number: 3 } }
message_type { name: "Part"
  field { name: "label" number: 1 type: TYPE_STRING }
  field { name: "gains" number: 2 type: TYPE_FLOAT label: LABEL_REPEATED } }
message_type { name: "Track" oneof_decl { name: "choice" }
  nested_type { name: "LimitsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_DOUBLE } }
  field { name: "timestamp" number: 1 type_name: ".google.protobuf.Timestamp" type: TYPE_MESSAGE }
  field { name: "speed" number: 2 type: TYPE_FLOAT }
  field { name: "mode" number: 3 type_name: ".demo.Mode" type: TYPE_ENUM }
  field { name: "parts" number: 4 type_name: ".demo.Part" type: TYPE_MESSAGE label: LABEL_REPEATED }
  field { name: "data" number: 5 type: TYPE_BYTES }
  field { name: "range" number: 6 type: TYPE_DOUBLE oneof_index: 0 }
  field { name: "next" number: 7 type_name: ".demo.Track" type: TYPE_MESSAGE }
  field { name: "id" number: 8 type: TYPE_UINT64 }
  field { name: "limits" number: 9 type_name: ".demo.Track.LimitsEntry" type: TYPE_MESSAGE
          label: LABEL_REPEATED } }
"""
TRACKS = [
    {
        "timestamp": {"seconds": 5, "nanos": 500_000_000},
        "speed": 0.1,
        "mode": 3,
        "parts": [{"label": "a", "gains": [1, 2]}, {"label": "b", "gains": []}],
        "data": b"\1\2",
        "range": 4,
        "id": 2**60 + 1,
        "limits": {"b": 2, "a": 1},
    },
    {"timestamp": {"seconds": 5, "nanos": 0}, "speed": 0, "mode": 0, "parts": [{"label": "c", "gains": [3]}]},
]


def track_class():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(PROTO, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("demo.Track"))


def tracks(tmp_path, encoding, **options):
    if encoding == "json":
        plain = [{key: list(one) if key == "data" else one for key, one in track.items()} for track in TRACKS]
        return opened(tmp_path, "", plain, encoding="json", **options)
    with ProtobufWriter(str(tmp_path / "run.mcap")) as writer:
        for step, track in enumerate(TRACKS):
            writer.write_message("/s", track_class()(**track), step * 10**8, 0)
    return open_log(tmp_path / "run.mcap", **options)


@pytest.mark.parametrize("encoding", ["protobuf", "json"])
def test_signals_are_as_for_ros(tmp_path, encoding):
    log = tracks(tmp_path, encoding)
    found = [samples(log, f"s.{name}") for name in ("timestamp", "speed", "mode", "range")]
    assert found == [[5.5, 5], [0.1, 0], [3, 0], [4]]
    assert samples(log, Entry("s.parts.label", -1)) == ["b", "c"]
    assert samples(log, Entry("s.data", 1))[0] == 2
    assert samples(log, Reduced("s.parts.gains", "max")) == [2, 3]
    assert nested(log, "parts.gains") == ([1, 2, 3], [[0, 2, 3], [0, 2, 2, 3]])
    with pytest.raises(Error, match="too large"):
        samples(log, "s.id")
    assert samples(tracks(tmp_path, encoding, clock="header"), "s.speed") == [0, 0.1]


def test_protobuf_maps_enums_and_recursion(tmp_path):
    log = tracks(tmp_path, "protobuf")
    assert (nested(log, "limits.key"), nested(log, "limits.value")[0]) == ((["a", "b"], [[0, 2, 2]]), [1, 2])
    assert log.topics[0].fields["mode"].value.constants == {"IDLE": 0, "DRIVE": 3}
    with pytest.raises(Error, match="contains itself"):
        qsl.formula("s.next.speed > 0").check(log)


def test_json_keys_that_come_late_or_change_their_type(tmp_path):
    messages = [{"x": 1, "y": 1}] * 150 + [{"x": "NaN", "y": "high", "fault": {"code": 3}}]
    log = opened(tmp_path, '{"properties": {"never": {"type": "number"}}}', messages, encoding="json")
    assert qsl.formula("eventually(s.fault.code == 3)").check(log).holds
    assert (samples(log, "s.x")[-2:], samples(log, "s.never")) == ([1, None], [])
    assert len(samples(log, Reports("s"))) == 151
    with pytest.raises(Error, match='y should be a number, but one is "high"'):
        samples(log, "s.y")


def test_a_json_message_may_be_a_bare_value(tmp_path):
    assert samples(opened(tmp_path, "", [1.5, None, 2], encoding="json"), "s") == [1.5, 2]


def test_standard_constants(tmp_path):
    path = write_bag(tmp_path / "run.bag", "ros1", [("/s", "sensor_msgs/NavSatFix", 0, {})])
    assert open_log(path).topics[0].fields["status.status"].value.constants["STATUS_NO_FIX"] == -1


@pytest.mark.parametrize(
    "text", ["always(a == b)", "always(not (received(a) and received(b)))", "next(a == 1)"]
)
def test_messages_with_the_same_time_are_one_row_as_in_a_table(tmp_path, text):
    times = [0, 0.1, 0.1, 0.2]
    messages = [
        (topic, "std_msgs/Int32", time, {"data": step}) for topic in "ab" for step, time in enumerate(times)
    ]
    formula, table = qsl.formula(text), qsl.Trace({"a": range(4), "b": range(4)}, time=times)
    assert (
        formula.check(write_bag(tmp_path / "run.mcap", "mcap", messages)).holds is formula.check(table).holds
    )


def test_json_text_may_begin_with_the_word_nan(tmp_path):
    log = opened(tmp_path, "", [{"word": "NaN", "x": "NaN"}, {"word": "ok", "x": 1}], encoding="json")
    assert qsl.formula('s.word == "NaN" and not known(s.x) and next(s.x == 1)').check(log)


def test_stamps_that_restart_within_a_second_are_a_reset_but_a_late_one_is_not(tmp_path):
    def check(tenths):
        messages = [{"stamp": {"sec": 5, "nsec": tenth * 10**8}, "x": 1} for tenth in tenths]
        return qsl.formula("always(s.x == 1)").check(
            opened(tmp_path, "", messages, encoding="json", clock="header")
        )

    assert check([1, 2, 3, 4, 0, 5, 6, 7])
    with pytest.raises(Error, match="message 5 of /s"):
        check([0, 1, 2, 3, 4, 0, 1, 2, 3])


@pytest.mark.parametrize("second", [9, 2])
def test_objects_are_followed_by_their_uuids(tmp_path, second):
    """They differ only in the last byte, lie at odd offsets, and swap places."""
    definition = f"Track[] tracks{BAR}MSG: demo/Track\nuint8 x\nunique_identifier_msgs/UUID id"
    one, other = bytes(15) + b"\1", bytes(15) + b"\xff"
    payloads = cdr("IB16sB16s", 2, 1, one, 8, other) + cdr("IB16sB16s", 2, second, other, 2, one)
    formula = qsl.formula("all(p in s.tracks by p.id where p.x > 5: always(p.x > 5))")
    result = formula.check(opened(tmp_path, definition, payloads))
    assert result.holds is (second == 9)
    assert result.holds or other.hex() in result.explanation
