"""`serial:ROBOT.toml`, against the sketch itself, compiled for the host."""

import subprocess
import threading
import time
from itertools import pairwise

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import DriverError, create
from runtime.drivers.board import codec
from runtime.drivers.board.codec import Decoder, Greeting, Report

START = 2**32 - 301  # the test board's clock, which soon wraps
HELLO = codec.hello(0.05, 0.5)


def wait(milliseconds):
    return b"\x8a" * (milliseconds // 10)


def drive(at, power):
    return codec.command((START + at) % 2**32, {"drive": (power / 255 + 1e-4, 0)})


@pytest.fixture(scope="session")
def board(built):
    def run(*script):
        """The powers that the motor goes through, and the board's messages."""
        done = subprocess.run(
            [built("board"), "stepped"], input=b"".join(script), capture_output=True, check=True
        )
        powers = [int(line[6:]) for line in done.stdout.split(b"\n") if line.startswith(b"power ")]
        changes = [power for before, power in pairwise([0, *powers]) if power != before]
        return changes, [codec.parse(text) for text in Decoder().feed(done.stdout)]

    return run


def test_the_checksum_is_crc_16_ccitt_false():
    assert codec.line("123456789") == b"$123456789*29B1\n"


def test_the_sketch_greets_reports_and_obeys(board):
    powers, messages = board(HELLO, drive(0, 100), wait(50), drive(50, 200), codec.command(0, {}))
    assert powers == [100, 200, 0]
    assert messages[0].state == "new"
    assert messages[1:] == [
        Greeting(1, {"drive": 2, "honk": 0}),
        Report(START + 50, "ok", {"bump": "0", "battery": "10.00"}),
    ]


def test_nothing_moves_before_hello_or_with_another_version(board):
    assert board(drive(0, 100))[0] == board(codec.line("H 2 50 500"), drive(0, 100))[0] == []


def test_the_watchdog_halts_until_the_next_hello(board):
    assert board(HELLO, drive(0, 100), wait(500))[0] == [100]
    powers, messages = board(HELLO, drive(0, 100), wait(510), drive(510, 200), wait(50))
    assert (powers, messages[-1].state) == ([100, 0], "halted")
    assert board(HELLO, drive(0, 100), wait(510), HELLO, drive(510, 200))[0] == [100, 0, 200]


def test_a_command_that_was_held_up_is_not_obeyed(board):
    powers, messages = board(HELLO, wait(600), drive(0, 100), wait(50))
    assert (powers, messages[-1].state) == ([], "late")
    assert board(HELLO, wait(400), drive(0, 100), wait(110))[0] == [100, 0]
    assert board(HELLO, wait(600), drive(600, 100))[0] == [100]


@pytest.mark.parametrize(
    "text", ["fly=1", "drive=1", "drive=1,0,0", "drive=nan,0", "drive", "drive=1,0 x", ""]
)
def test_a_command_that_makes_no_sense_halts_the_board(board, text):
    powers, messages = board(HELLO, drive(0, 100), codec.line(f"C {START} {text}"), drive(0, 200), wait(50))
    assert (powers, messages[-1].state) == ([100, 0], "halted")


def damaged(line, random):
    line, position = bytearray(line), random.randrange(len(line) - 1)
    match random.randrange(3):
        case 0:
            line[position] ^= 1 << random.choice([0, 1, 2, 3, 4, 6])  # the case of a hex digit is free
        case 1:
            del line[position]
        case 2:
            line = line[:position] + b"x" * random.randrange(300)
    return bytes(line)


@settings(max_examples=60)
@given(st.lists(st.booleans(), max_size=30), st.randoms())
def test_both_ends_take_exactly_the_undamaged_lines(board, sound, random):
    lines = [drive(0, power) for power in range(1, len(sound) + 1)]
    stream = b"".join(
        line if is_sound else damaged(line, random) for line, is_sound in zip(lines, sound, strict=True)
    )
    expected = [power for power, is_sound in enumerate(sound, 1) if is_sound]
    assert board(HELLO, stream)[0] == expected
    decoder, ends = Decoder(), [0, *sorted(random.randrange(len(stream) + 1) for _ in range(9)), len(stream)]
    texts = [text for start, end in pairwise(ends) for text in decoder.feed(stream[start:end])]
    assert [codec.line(text) for text in texts] == [lines[power - 1] for power in expected]


@given(st.binary(max_size=99), st.text("RI 019=,.-newokx", max_size=30))
def test_no_bytes_break_the_decoder(noise, text):
    assert Decoder().feed(noise * 100 + codec.line(text).replace(b"\n", b"\r\n"))[-1] == text
    assert isinstance(codec.parse(text), Report | Greeting | None)


def test_a_board_that_gets_the_protocol_wrong_is_quoted(rigs, bench, monkeypatch):
    monkeypatch.setattr("runtime.drivers.board.driver._BOOTING", 0)
    monkeypatch.setattr("runtime.drivers.wire.Wire.receive", lambda _: b"$R 1 new*0000\r\n")
    with pytest.raises(DriverError) as error:
        create(rigs.serial().robot).__enter__()
    assert str(error.value).endswith(r"115200 baud; it last sent '$R 1 new*0000\r\n'")


@given(st.floats(-1e17, 1e17) | st.floats(-1, 1) | st.integers(-(2**53), 2**53), st.integers(6, 9))
def test_a_setpoint_keeps_its_whole_part_and_fits_the_room_kept_for_it(value, digits):
    def spelt(number):
        return Decoder().feed(codec.command(0, {"a": [number]}, digits))[0].partition("=")[2]

    assume(not 0 < abs(value) < 1e-99)
    assert float(spelt(value)) == pytest.approx(value, rel=5.1 * 10**-digits, abs=0)
    assert len(spelt(value)) <= len(spelt(codec.widest(0, value, digits)))
    if isinstance(value, int):
        assert spelt(value) == str(value)


def test_a_press_between_two_ticks_is_seen_for_one(rigs, bench, monkeypatch):
    def tick(*states):
        lines = [codec.line(f"R 1 ok bump={state} battery={7 + state}") for state in states]
        monkeypatch.setattr("runtime.drivers.wire.Wire.receive", lambda _: b"".join(lines))
        return tuple(map(driver.read(0).readings.get, ("bump", "battery")))

    with create(rigs.serial().robot) as driver:
        ticks = [tick(0), tick(1, 0), tick(0), tick(1), tick(1, 0, 1), tick(1), tick(0, 1, 0), tick(0)]
    assert ticks == [(0, 7), (1, 7), (0, 7), (1, 8), (0, 8), (1, 8), (0, 7), (0, 7)]


def test_what_is_not_a_number_is_missing():
    assert [codec.number(text) for text in ("nan", "inf", "ovf", "", "-1.5")] == [None] * 4 + [-1.5]


def test_the_library_drives_to_a_wall_after_a_board_has_booted(rigs, bench):
    bench.cause("booting")
    rig = rigs.serial()
    threading.Timer(0.5, bench.cause, [""]).start()
    with create(rig.robot) as driver:
        loop = Loop(driver, sinks=[lambda tick: tick.time > 0.2 and bench.cause("bumped")])
        assert loop.run(Job(Script(), "drive-to-wall")).outcome == "success"
    assert loop.latest.readings == {"bump": 1, "battery": 10}
    bench.await_speed(0)
    assert set(bench.speeds()) == {0, 102}


@pytest.mark.parametrize(
    ("trouble", "message"), [("reset", "has restarted"), ("deaf", "stopped taking commands")]
)
def test_a_board_that_restarts_or_stops_reading_is_an_error_and_stays_at_rest(rigs, bench, trouble, message):
    rig = rigs.serial(watchdog=1)
    with create(rig.robot) as driver, pytest.raises(DriverError, match=message):
        loop = rig.drive(driver, bench)
        bench.cause(trouble)
        for _ in range(30):
            loop.tick()
    assert bench.speeds()[-1] == 0
    mended = time.monotonic()
    bench.cause("")  # the deaf board now reads all the commands that were waiting
    with create(rig.robot):
        assert not any(bench.speeds(mended))


def test_a_board_that_stops_reading_at_rest_is_an_error_too(rigs, bench):
    with (
        create(rigs.serial(watchdog=0.4).robot) as driver,
        pytest.raises(DriverError, match="stopped taking"),
    ):
        bench.cause("deaf")
        Loop(driver).idle(30)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "actions.honk",
            "actions.honks",
            "has the action honks, which the board does not; did you mean honk?",
        ),
        (", turn = [-0.5, 0.5]", "", "drive has 1 parameters in rover.toml and 2 on the board"),
        (
            "battery =",
            "batery =",
            "has the sensor batery, which the board does not report; did you mean battery?",
        ),
    ],
)
def test_a_file_that_disagrees_with_the_board_is_refused(rigs, monkeypatch, old, new, message):
    monkeypatch.setattr("runtime.drivers.board.driver._ANSWER", 1)
    with pytest.raises(DriverError) as error:
        create(rigs.serial(edit=lambda text: text.replace(old, new)).robot).__enter__()
    assert message in str(error.value)
