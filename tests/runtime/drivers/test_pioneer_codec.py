"""The Pioneer's protocol, against bytes that ARIA and AMRISim sent or decoded."""

from itertools import accumulate, pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.drivers.pioneer.codec import Decoder, Identity, Op, Status, argument_of, command, frame
from runtime.drivers.pioneer.controller import WATCHDOG_TICKS, Controller
from runtime.drivers.pioneer.grippers import PioneerOneGripper, PioneerTwoGripper
from runtime.drivers.pioneer.models import FIRMWARES, MODELS
from runtime.drivers.pioneer.senses import Senses
from tests.runtime.drivers.peers.pioneer import Body

COMMANDS = [
    (Op.SYNC0, None, "fafb03000000"),
    (Op.SYNC1, None, "fafb03010001"),
    (Op.SYNC2, None, "fafb03020002"),
    (Op.OPEN, 1, "fafb06013b0100023b"),
    (Op.ENABLE, 1, "fafb06043b0100053b"),
    (Op.VEL, 100, "fafb060b3b64006f3b"),
    (Op.VEL, -100, "fafb060b1b64006f1b"),
    (Op.RVEL, -30, "fafb06151b1e00331b"),
    (Op.HEAD, 90, "fafb060c3b5a00663b"),
    (Op.DHEAD, -45, "fafb060d1b2d003a1b"),
    (Op.SETV, 400, "fafb06063b9001963c"),
    (Op.STOP, None, "fafb031d001d"),
    (Op.E_STOP, None, "fafb03370037"),
    (Op.SONAR, 1, "fafb061c3b01001d3b"),
    (Op.DIGOUT, 0x0303, "fafb061e3b0303213e"),
    (Op.DIGOUT, 0x0200, "fafb061e3b00021e3d"),
    (Op.GRIPPER, 2, "fafb06213b0200233b"),
    (Op.VEL2, 0x05FB, "fafb06203bfb051b40"),
    (Op.VEL2, 0xFB05 - 0x10000, "fafb06201bfb041b1f"),
]
PIONEER_1 = "fafb21331b4de8030001270029007600010001000000020287160330750000003b00cf07"
PIONEER_3 = "fafb2632d204370200fc9cff64007d0100000003000002 02e80303881305 21000c007e0000 41010e32"
AMRISIM = (
    "fafb3b32971500000000640064008200000000 1f000007 00d94e01d94e02d94e03d94e04d94e05d94e06d94e"
    "000000ffff 820000000000000000 8100 bdbf"
)


def senses_of(subclass):
    model = MODELS[subclass]
    return Senses(model, PioneerOneGripper(1) if model.is_psos else PioneerTwoGripper())


def read(subclass, packet):
    (body,) = Decoder().feed(bytes.fromhex(packet))
    senses = senses_of(subclass)
    senses.take(Status.parse(body), 0)
    return senses.status, senses.readings(0)[0]


def fed_in_pieces(data, cuts):
    decoder, ends = Decoder(), [0, *sorted(cuts), len(data)]
    return [body for start, end in pairwise(ends) for body in decoder.feed(data[start:end])]


def opened(firmware):
    controller = Controller(firmware)
    controller.receive(b"WMS2\r" + b"".join(map(command, (0, 1, 2, Op.OPEN))) + command(Op.ENABLE, 1))
    return controller


@pytest.mark.parametrize(("op", "argument", "sent"), COMMANDS)
def test_commands_are_the_bytes_that_aria_sends(op, argument, sent):
    assert command(op, argument).hex() == sent
    (body,) = Decoder().feed(bytes.fromhex(sent))
    assert (body[0], argument_of(body)) == (op, argument)


def test_a_string_may_end_in_a_nul_that_its_length_leaves_out():
    order, from_aria = bytes(range(1, 8)), bytes.fromhex("fafb0d032b070102030405060700163b")
    ours, theirs = Decoder().feed(command(Op.POLLING, order) + from_aria)
    assert frame(ours + b"\0") == from_aria
    assert argument_of(ours) == argument_of(theirs) == order


def test_the_status_of_a_pioneer_1():
    status, readings = read("pion1m", PIONEER_1)
    assert [round(count * MODELS["pion1m"].distance, 2) for count in (status.x, status.y)] == [999.98, 50.66]
    assert frame(status.body()).hex() == PIONEER_1
    expected = {"heading": 90, "l-wheel-vel": 98.79, "r-wheel-vel": 103.86, "battery-level": 11.8}
    expected |= {"stall-a": 0, "stall-b": 1, "sonar-2": 1000, "sonar-3": 5201, "bump": 0}
    expected |= {"grip-position": 0, "grip-front-beam": 1, "gripper-beam": 1}
    assert expected.items() <= readings.items()
    assert "sonar-0" not in readings


def test_the_status_of_a_pioneer_3():
    status, readings = read("p3dx-sh", PIONEER_3)
    assert (status.x, status.y, status.flags & 1, status.gripper) == (1234, 567, 1, 0x21)
    expected = {"heading": 270, "l-wheel-vel": -100, "r-wheel-vel": 100, "rot-vel": 32.1, "stall-a": 1}
    expected |= {"ring-2": 1000, "ring-3": 5000, "sonar-2": 5000, "grip-position": 0, "grip-rear-beam": 1}
    assert expected.items() <= readings.items()
    assert readings["battery-level"] == 12.6  # the two-byte field, where there is one


def test_the_status_of_amrisim():
    status, readings = read("pion1x", AMRISIM)
    assert (status.x, status.left, status.right, readings["battery-level"]) == (5527, 100, 100, 13)
    assert [readings[f"sonar-{index}"] for index in range(7)] == [3500] * 7


def test_every_length_round_trips():
    random = Random(0)
    for count in range(3, 250):
        body = random.randbytes(count - 2)
        total = 0
        for high, low in zip(body[::2], body[1::2], strict=False):
            total = (total + 256 * high + low) % 65536
        total ^= body[-1] if len(body) % 2 else 0
        assert frame(body) == bytes([0xFA, 0xFB, count, *body, total // 256, total % 256])
        assert fed_in_pieces(frame(body), range(count + 3)) == [body]
    for body in (b"", bytes(248)):
        with pytest.raises(ValueError, match="does not fit"):
            frame(body)


@given(st.binary(max_size=300), st.binary(min_size=1, max_size=247))
def test_no_bytes_break_the_decoder_or_the_controller(noise, body):
    controller = opened("arcos")
    controller.receive(noise + frame(body))
    controller.tick(Body().readings)
    Identity.parse(body)
    if status := Status.parse(b"\x33" + body):
        senses = senses_of("p2dx")
        senses.take(status, 0)
        senses.readings(0)


def test_a_frame_within_a_frame_is_not_a_packet():
    outer = frame(Status(sonars=((0xFA, 0x03FB), (0, 0))).body())
    assert command(Op.PULSE) in outer
    assert fed_in_pieces(outer, range(len(outer))) == [outer[3:-2]]


@given(
    st.lists(st.tuples(st.integers(-790, 790), st.sampled_from(["", "", "flip", "drop", "noise"]))),
    st.randoms(),
)
def test_damage_loses_only_the_damaged_packets_and_odometry_stays_right(steps, random):
    """790 counts is the fastest that a Pioneer 1 goes in a packet, and the counter starts near its end."""
    steps = [(0, ""), *steps[:20], (0, "")]
    places = list(accumulate(step for step, _ in steps))
    stream, whole = b"", []
    for place, (_, damage) in zip(places, steps, strict=True):
        status = Status(x=(32700 + place) % 32768 | 0x8000, y=-place % 32768, battery=120)
        packet = bytearray(frame(status.body()))
        if damage == "flip":
            packet[random.randrange(len(packet))] ^= 1 << random.randrange(8)
        elif damage == "drop":
            del packet[random.randrange(len(packet) - 2)]
        else:
            whole.append(status.body())
        stream += (b"\xfa\xfb\xf9" + random.randbytes(4) if damage == "noise" else b"") + packet
    bodies = fed_in_pieces(stream, [random.randrange(len(stream)) for _ in range(9)])
    assert bodies == whole
    senses = senses_of("pion1m")
    for body in bodies:
        senses.take(Status.parse(body), 0)
    readings, _ = senses.readings(0)
    assert readings["odom-x"] == -readings["odom-y"] == round(places[-1] * 0.05066, 2)


def test_odometry_and_heading_go_on_across_many_wraps():
    senses = senses_of("pion1m")
    for step in range(1001):
        senses.take(Status(x=step * 700 % 32768, heading=(1000 - 10 * step) % 1024), 0)
        assert senses.readings(0)[0]["rot-vel"] == (-35.16 if step else 0)
    assert senses.readings(0)[0]["odom-x"] == 35462


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_the_emulated_watchdog_resumes_the_old_speed_on_any_packet(firmware):
    controller, body = opened(firmware), Body()
    controller.receive(command(Op.VEL, 100))
    moving = [bool(controller.tick(body.readings) and controller.commands) for _ in range(30)]
    assert moving == [True] * WATCHDOG_TICKS + [False] * 10
    assert controller.receive(command(Op.SYNC0)) == b""
    assert controller.commands["drive"].arguments == (100,)
    controller.receive(command(Op.STOP))
    assert bool(controller.commands) == (firmware == "psos")


@pytest.mark.parametrize("packet", [command(Op.VEL2, 0xFB05), bytes.fromhex("fafb06201bfb041b1f")])
def test_the_emulator_takes_both_forms_of_a_pair_of_bytes(packet):
    controller = opened("aros")
    controller.receive(packet)
    assert (controller.speed, round(controller.rate, 1)) == (0, 32.1)
