"""Autopilots' logs: the values of their own libraries, and the rules of evidence."""

import struct
from collections import defaultdict
from random import Random

import numpy as np
import pytest
from pymavlink import DFReader
from pyulog import ULog

import qsl
from qsl.core.channels import Column
from qsl.traces import find_logs, summarize
from tests.qsl.traces.flights import EPOCH, write_dataflash, write_tlog, write_ulog

VEHICLE, STATION = (1, 1), (255, 190)
BEAT = {"type": 2, "autopilot": 3}


def holds(text, log):
    return qsl.formula(text).check(log).holds


def read(log, name):
    """A signal's times and samples."""
    log = log if hasattr(log, "names") else qsl.open_log(log)
    trace = log.read([Column(name)])
    return trace.time, trace[name]


def steady(topic, start=10.0, end=20.0, value=0.1, hertz=20):
    return [(topic, start + count / hertz, value) for count in range(round((end - start) * hertz))]


def in_turn(*topics):
    return sorted((message for topic in topics for message in topic), key=lambda message: message[1])


def as_ulog(folder, messages):
    return write_ulog(folder / "a.ulg", dict.fromkeys(["ATTITUDE", "AHRS2"], "float roll"), messages)


def as_dataflash(folder, messages, is_text=False):
    names = {"ATTITUDE": "ATT", "AHRS2": "AHRS"}
    records = [(names[topic], round(time * 1e6), value) for topic, time, value in messages]
    formats = dict.fromkeys(names.values(), ("Qf", "TimeUS,Roll"))
    return write_dataflash(folder / ("a.log" if is_text else "a.BIN"), formats, records, is_text)


def as_text(folder, messages):
    return as_dataflash(folder, messages, is_text=True)


def as_tlog(folder, messages):
    return write_tlog(
        folder / "a.tlog", [(time, VEHICLE, topic, {"roll": value}) for topic, time, value in messages]
    )


class Kind:
    def __init__(self, write, folder):
        self.write = lambda messages: write(folder, messages)
        self.short = write in (as_dataflash, as_text)

    def spelled(self, text):
        return text.replace("ATTITUDE", "ATT").replace("AHRS2", "AHRS") if self.short else text

    def holds(self, text, log):
        return holds(self.spelled(text), log)


@pytest.fixture(params=[as_ulog, as_dataflash, as_text, as_tlog])
def kind(request, tmp_path):
    return Kind(request.param, tmp_path)


def test_a_topic_that_dies_is_unknown_for_the_rest_of_the_log(kind):
    path = kind.write(in_turn(steady("ATTITUDE", end=13), steady("AHRS2")))
    assert kind.holds("always(AHRS2.roll == 0.1)", path) is True
    assert kind.holds("always(ATTITUDE.roll == 0.1)", path) is None
    assert kind.holds("always(age(ATTITUDE) < 1s)", path) is False
    assert kind.holds("always(age(AHRS2) < 100ms)", path) is True
    assert kind.holds("eventually(count(received(ATTITUDE), 20s) == 60 and AHRS2.roll > 0)", path) is True
    assert kind.holds("eventually(count(received(ATTITUDE), 20s) > 60 and AHRS2.roll > 0)", path) is False


def test_a_late_topic_and_a_hole_are_unknown(kind):
    path = kind.write(
        in_turn(steady("ATTITUDE", start=15), steady("AHRS2", end=12), steady("AHRS2", start=16))
    )
    assert kind.holds("always(ATTITUDE.roll < 1)", path) is None
    assert kind.holds("always(AHRS2.roll < 1)", path) is None


@pytest.mark.parametrize("restart", [3.0, 10.0, 12.0, 4e7])
def test_a_clock_that_was_set_is_an_error_and_can_be_split(kind, restart):
    runs = [
        in_turn(steady("ATTITUDE", t, t + 10, x), steady("AHRS2", t, t + 10))
        for t, x in [(10, 0), (restart, 5)]
    ]
    path = kind.write(runs[0] + runs[1])
    with pytest.raises(
        qsl.Error, match=r"message 200 of A\w+: time (runs backwards|leaps).*--split-by resets"
    ):
        kind.holds("always(ATTITUDE.roll < 1)", path)
    logs = qsl.open_logs(path, split_by="resets")
    assert [kind.holds("always(ATTITUDE.roll < 1)", log) for log in logs] == [True, False]
    assert [len(log.whole()) for log in logs] == [200, 200]


def test_a_truncated_log_says_so(kind):
    path = kind.write(steady("ATTITUDE"))
    assert not qsl.read_trace(path).notes
    whole = path.read_bytes()
    for cut in (1, 3, 12):
        path.write_bytes(whole[:-cut])
        trace = qsl.read_trace(path)
        assert len(trace) == 199 and "truncated" in trace.notes[0]


def test_a_log_is_known_by_its_content_and_found_in_a_folder(kind, tmp_path):
    path = kind.write(steady("ATTITUDE"))
    (tmp_path / "firmware.bin").write_bytes(bytes(range(200)))
    (tmp_path / "build.log").write_text("all done\n")
    assert list(find_logs([str(tmp_path)])) == [str(path)]
    assert kind.holds("always(ATTITUDE.roll == 0.1)", path.rename(tmp_path / "a.csv")) is True


def test_damage_is_an_error_or_a_result_and_never_a_crash(kind):
    path, random = kind.write(in_turn(steady("ATTITUDE", end=11), steady("AHRS2", end=11))), Random(0)
    whole, outcomes = path.read_bytes(), set()
    for _ in range(60):
        at = random.randrange(len(whole))
        path.write_bytes(whole[:at] + random.choice([b"", random.randbytes(3) + whole[at + 2 :]]))
        try:
            outcomes.add(bool(qsl.read_trace(path)[kind.spelled("ATTITUDE.roll")].size))
        except qsl.Error:
            outcomes.add(False)
    assert True in outcomes


def test_a_slice_of_a_flight_has_only_the_rows_that_a_formula_reads(tmp_path):
    trace = qsl.read_trace(as_ulog(tmp_path, in_turn(steady("ATTITUDE", hertz=2), steady("AHRS2", 10.01))))
    assert holds("always(weak_next(received(ATTITUDE)) or ATTITUDE.roll > 1)", trace[:100]) is True


def test_ulog_instances_arrays_text_and_parameters(tmp_path):
    formats = {"accel": "float[3] xyz", "status": "char[8] name;uint64_t big"}
    messages = [
        ("accel", 10.0, 1, 2, 3),
        (("accel", 1), 10.0, 4, 5, 6),
        ("status", 10.0, b"ok\0junk", 2**60 + 1),
        ("status", 900.0, b"late", 0),
        *[("accel", 10 + count / 10, 1, 2, 3) for count in range(1, 31)],
        (":set", "LIMIT", 2),
        (":say", 13.0, 3, "lost"),
        *[("accel", 10 + count / 10, 1, 2, 3) for count in range(31, 60)],
    ]
    path = write_ulog(tmp_path / "a.ulg", formats, messages, parameters={"LIMIT": 5, "GAIN": 12.6})
    assert holds('accel.xyz[2] == 3 and max(accel_1.xyz) == 6 and status.name == "ok"', path) is True
    assert holds("always(parameters.GAIN == 12.6)", path) is True
    assert [each.tolist() for each in read(path, "parameters.LIMIT")] == [[10, 13], [5, 2]]
    assert holds('eventually(logged_messages.level == "ERROR" and logged_messages.message == "lost")', path)
    with pytest.raises(qsl.Error, match="too large"):
        holds("status.big > 0", path)


@pytest.mark.parametrize("stamp", [0, 0.5, 1200, EPOCH])
@pytest.mark.parametrize("count", [1, 3, 50])
def test_wrong_stamps_neither_stretch_the_log_nor_hide_a_message(tmp_path, stamp, count):
    messages = steady("ATTITUDE", hertz=100)
    for number in reversed(range(count)):
        messages.insert(500 + 8 * number, ("AHRS2", stamp, number))
    log = qsl.open_log(as_ulog(tmp_path, messages))
    times, values = read(log, "AHRS2.roll")
    assert log.whole().extent == (10**7, 19_990_000)
    assert values.tolist() == list(range(count))
    assert times == pytest.approx(14.99 + 0.08 * values)
    assert holds("always(ATTITUDE.roll < 1)", log) is True
    assert "place in the file" in log.read([Column("AHRS2.roll")]).notes[0]


@pytest.mark.parametrize("at", [0, 100, 200])
def test_one_stamp_from_the_future(tmp_path, at):
    messages = steady("ATTITUDE")
    messages.insert(at, ("AHRS2", 1200, 1))
    assert qsl.read_trace(as_ulog(tmp_path, messages)).extent == (10**7, 19_950_000)


def test_a_first_sample_from_before_the_log_is_its_state_at_the_start(tmp_path):
    path = as_ulog(tmp_path, [("AHRS2", 1.5, 7), *steady("ATTITUDE")])
    assert holds("always(AHRS2.roll == 7 and ATTITUDE.roll < 1)", path) is True
    assert qsl.read_trace(path).time[0] == 10


def test_slow_topics_and_a_long_pause_keep_their_stamps(tmp_path):
    stamps = [10, 15, 20, 25, 300, 305, 900]
    assert (
        read(as_ulog(tmp_path, [("AHRS2", time, 0) for time in stamps]), "AHRS2.roll")[0].tolist() == stamps
    )


@pytest.mark.parametrize("is_text", [False, True])
def test_dataflash_units_instances_text_and_parameters(tmp_path, is_text):
    formats = {
        "GPS": ("QBIHLc", "TimeUS,I#,GMS,GWk,Lat,Alt"),
        "MSG": ("QZ", "TimeUS,Message"),
        "PARM": ("QNf", "TimeUS,Name,Value"),
    }
    messages = [
        ("PARM", 10**6, "ANGLE_MAX", 4500),
        ("GPS", 10**6, 0, 5000, 2000, -35.3632621, -7.6),
        ("GPS", 10**6, 1, 5000, 2000, 12.5, 3.07),
        ("MSG", 2 * 10**6, "EKF, lane 1"),
        ("PARM", 3 * 10**6, "ANGLE_MAX", 3000),
    ]
    path = write_dataflash(tmp_path / "a", formats, messages, is_text)
    assert holds("GPS.Lat == -35.3632621 and GPS.Alt == -7.6 and GPS_1.Alt == 3.07", path) is True
    assert holds('eventually(MSG.Message == "EKF, lane 1")', path) is True
    times, values = read(path, "parameters.ANGLE_MAX")
    start = 315_964_800 + 2000 * 7 * 86_400 + 5 - 18  # from GPS time, with its leap seconds
    assert (times.tolist(), values.tolist()) == ([start, start + 2], [4500, 3000])


def test_an_old_dataflash_log_is_timed_in_milliseconds(tmp_path):
    messages = [("ATT", 1000 + 100 * count, count) for count in range(20)]
    times, _ = read(write_dataflash(tmp_path / "a", {"ATT": ("Ic", "TimeMS,Roll")}, messages), "ATT.Roll")
    assert times == pytest.approx(1 + np.arange(20) / 10)


@pytest.mark.parametrize("version", [1, 2])
def test_telemetry_keeps_senders_and_instances_apart(tmp_path, version):
    messages = [
        (0.0, STATION, "HEARTBEAT", {"type": 6, "autopilot": 8}),
        (0.0, VEHICLE, "HEARTBEAT", BEAT | {"custom_mode": 5}),
        (0.1, (2, 1), "HEARTBEAT", BEAT | {"custom_mode": 9}),
        (0.1, (2, 1), "ATTITUDE", {"roll": 3}),
        (0.2, VEHICLE, "BATTERY_STATUS", {"id": 0, "voltages": [4100] * 10}),
        (0.2, VEHICLE, "BATTERY_STATUS", {"id": 1, "voltages": [3000] * 10}),
        (0.3, VEHICLE, "NAMED_VALUE_FLOAT", {"name": b"depth", "value": 2.5}),
        (0.3, (51, 68), "RADIO_STATUS", {"rssi": 200}),
        (0.4, VEHICLE, "STATUSTEXT", {"text": b"Armed"}),
        (0.5, VEHICLE, "PARAM_VALUE", {"param_id": b"GAIN", "param_value": 0.1, "param_type": 9}),
    ]
    log = qsl.open_log(write_tlog(tmp_path / "a.tlog", messages, version))
    for fact in [
        "HEARTBEAT.custom_mode == 5 and HEARTBEAT_255_190.type == 6 and HEARTBEAT_2_1.custom_mode == 9",
        "ATTITUDE_2_1.roll == 3 and RADIO_STATUS.rssi == 200 and NAMED_VALUE_FLOAT_depth.value == 2.5",
        "min(BATTERY_STATUS.voltages) == 4100 and BATTERY_STATUS_1.voltages[9] == 3000",
        'STATUSTEXT.text == "Armed" and parameters.GAIN == 0.1',
    ]:
        assert holds(f"always({fact})", log) is True
    assert "several vehicles" in log.notes[0] and log.whole().time[0] == EPOCH


def test_px4_sends_whole_parameters_as_bytes(tmp_path):
    (value,) = struct.unpack("<f", struct.pack("<i", 6))
    setting = {"param_id": b"CELLS", "param_value": value, "param_type": 6}
    messages = [(0, VEHICLE, "HEARTBEAT", BEAT | {"autopilot": 12}), (0, VEHICLE, "PARAM_VALUE", setting)]
    assert holds("parameters.CELLS == 6", write_tlog(tmp_path / "a.tlog", messages)) is True


def test_a_packet_with_a_wrong_checksum_is_unknown(tmp_path):
    path = as_tlog(tmp_path, steady("ATTITUDE"))
    data = bytearray(path.read_bytes())
    data[len(data) // 2 - 1] ^= 1
    path.write_bytes(data)
    assert holds("always(ATTITUDE.roll < 1)", path) is None


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("damaged", "marker"), [(0, 0), (20, 0), (39, 0), (20, 0xFD), (20, 0xFE)])
def test_a_packet_with_a_broken_start_byte_is_still_read(tmp_path, version, damaged, marker):
    packets = [
        (step / 10, VEHICLE, "ATTITUDE", {"roll": 9 if step == damaged else 0.5}) for step in range(40)
    ]
    path = write_tlog(tmp_path / "a.tlog", packets, version)
    data = bytearray(path.read_bytes())
    data[len(data) // 40 * damaged + 8] = marker
    path.write_bytes(data)
    assert read(path, "ATTITUDE.roll")[1].tolist() == [fields["roll"] for *_, fields in packets]
    assert path.read_bytes() == data


def test_a_broken_length_hides_no_later_packet(tmp_path):
    path = as_tlog(tmp_path, steady("ATTITUDE", end=12))
    data = bytearray(path.read_bytes())
    data[len(data) // 2 + 9] = 201
    path.write_bytes(data)
    _, rolls = read(path, "ATTITUDE.roll")
    assert (len(rolls), np.flatnonzero(np.isnan(rolls)).tolist()) == (40, [20])


def test_the_real_ulog_has_the_values_of_pyulog(real_data):
    path = real_data / "logs/px4_short_flight.ulg"
    log, theirs = qsl.open_log(path), ULog(str(path))
    first, last = log.whole().extent
    assert (first, round(summarize(log).duration, 1)) == (theirs.start_timestamp, 6.5)
    for data in theirs.data_list:
        topic, stamps = data.name + f"_{data.multi_id}" * (data.multi_id > 0), data.data["timestamp"]
        trace = log.read([Column(f"{topic}.timestamp")])
        is_within = (first <= stamps) & (stamps <= last)
        assert (trace.microseconds[is_within] == stamps[is_within]).all()
        for field, values in data.data.items():
            if "_padding" not in field:
                np.testing.assert_array_equal(trace[f"{topic}.{field}"].astype(values.dtype), values)
    settings = log.read(Column(f"parameters.{name}") for name in theirs.initial_parameters)
    for name, value in theirs.initial_parameters.items():
        first = settings[f"parameters.{name}"][0]
        assert (np.float32(first) if isinstance(value, float) else first) == value
    assert list(read(log, "logged_messages.message")[1]) == [line.message for line in theirs.logged_messages]


def test_the_real_dataflash_log_has_the_values_of_pymavlink(real_data):
    path = real_data / "logs/ardupilot.BIN"
    log, theirs = qsl.open_log(path), defaultdict(list)
    with DFReader.DFReader_binary(str(path)) as reader:
        for message in iter(reader.recv_msg, None):
            theirs[message.get_type()].append(message)
    del theirs["FMT"]
    assert len(theirs) == 46
    for kind, messages in theirs.items():
        for field, letter in zip(messages[0].fmt.columns, messages[0].fmt.format, strict=True):
            times, values = read(log, f"{kind}.{field}")
            assert times == pytest.approx([message._timestamp for message in messages], abs=2e-6, rel=0)
            expected = [getattr(message, field) for message in messages]
            np.testing.assert_array_equal(values.astype(np.float32) if letter == "f" else values, expected)


def drone(path, lean=0.0, failsafe=0, sag=0.1, end=20):
    formats = {
        "vehicle_attitude": "float[4] q",
        "vehicle_attitude_setpoint": "float[4] q_d",
        "vehicle_land_detected": "uint8_t landed",
        "vehicle_status": "uint8_t failsafe;uint8_t failure_detector_status",
        "battery_status": "float voltage_v;uint8_t cell_count;float remaining",
    }
    messages = []
    for time in 10 + np.arange(100) / 10:
        is_up, is_late = 12 < time < 19, 15 < time < 17
        half = np.radians(lean * is_late) / 2
        messages += [
            ("vehicle_attitude_setpoint", time, 1, 0, 0, 0),
            ("vehicle_land_detected", time, int(not is_up)),
        ]
        messages += [
            ("vehicle_attitude", time, -np.cos(half), np.sin(half), 0, 0),
            ("vehicle_status", time, failsafe * int(is_late), 0),
            ("battery_status", time, 4 * (4.1 - sag * is_up), 4, 0.8),
        ] * int(time < end)
    return write_ulog(path, formats, messages, parameters={"BAT_LOW_THR": 0.15})


@pytest.mark.parametrize(
    ("fault", "failing"),
    [
        ({"lean": 14}, []),
        ({"lean": 16}, ["tracks_attitude"]),
        ({"failsafe": 1}, ["no_failsafe"]),
        ({"sag": 0.6}, ["small_sag"]),
        ({"sag": 0.9}, ["small_sag", "battery_lasts"]),
    ],
)
def test_the_drone_triage(programs, tmp_path, fault, failing):
    spec, path = qsl.load(programs / "cookbook/drone.qsl"), drone(tmp_path / "a.ulg", **fault)
    assert {name: spec[name].check(path).holds for name in spec} == {
        name: name not in failing for name in spec
    }


def test_the_triage_passes_no_flight_whose_topics_died(programs, tmp_path):
    spec, path = qsl.load(programs / "cookbook/drone.qsl"), drone(tmp_path / "a.ulg", end=13)
    assert {spec[name].check(path).holds for name in spec} == {None}


def test_the_triage_on_the_real_flight(programs, real_data):
    spec, log = (
        qsl.load(programs / "cookbook/drone.qsl"),
        qsl.open_log(real_data / "logs/px4_short_flight.ulg"),
    )
    assert None not in {spec[name].check(log).holds for name in spec}
