"""`pioneer:PORT` against an emulated controller."""

import os
import signal
import termios
import time
from pathlib import Path

import pytest

from acl import Command, Error
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import DriverError, create
from runtime.drivers.pioneer import handshake
from runtime.drivers.pioneer.codec import Identity, Op, Status, command
from runtime.drivers.pioneer.controller import Controller, Phase
from runtime.drivers.pioneer.grippers import PioneerTwoGripper, TwoCommand, TwoPort
from runtime.drivers.pioneer.models import FIRMWARES, MODELS
from runtime.drivers.pioneer.round_trip import RoundTrip
from runtime.drivers.pioneer.senses import Senses
from tests.runtime.bench import until
from tests.runtime.drivers.peers.notes import notes
from tests.runtime.drivers.peers.pioneer import Body
from tests.runtime.drivers.test_pioneer_codec import opened

HALT = ["0b3b0000", "153b0000"]


def run(driver, form):
    loop = Loop(driver)
    return loop.run(Job(Script(), form=form)).outcome, loop.latest.readings


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_each_firmware_moves_turns_and_grips_on_a_noisy_line(rigs, bench, firmware):
    rig = rigs.pioneer(firmware)
    with create(rig.robot) as driver:
        bench.cause("noise")
        far = "(initiate (move 400) (termination-conditions (success (> odom-x 100))))"
        outcome, readings = run(driver, f"(with-timeout 20 (parallel {far} (gripper-up)))")
        assert (outcome, readings["grip-position"], readings["gripper-beam"]) == ("success", 1, 1)
        assert [readings[f"sonar-{index}"] for index in (0, 1, 5, 6)] == [1000, 1100, 1500, 1600]
        assert (readings["battery-level"], "ring-15" in readings) == (12.5, firmware != "psos")
        right = "(initiate (turn -60) (termination-conditions (success (held-for 0.2 (< rot-vel -50)))))"
        outcome, readings = run(driver, f"(with-timeout 20 (parallel {right} (gripper-down)))")
        assert (outcome, readings["grip-position"], 270 < readings["heading"] < 360) == ("success", 0, True)
    packets = until(lambda: (all_sent := notes(bench.folder / "packets"))[-1] == "02" and all_sent)
    assert packets[-3:] == [*HALT, "02"]
    if firmware == "psos":
        assert not {int(packet[:2], 16) for packet in packets} & {Op.STOP, Op.ENABLE, Op.SONAR, Op.GRIPPER}


@pytest.mark.parametrize("baud", [termios.B9600, termios.B38400])
def test_a_controller_that_its_watchdog_holds_is_not_set_going_by_connecting(rigs, bench, baud):
    controller = opened("p2os")
    controller.receive(command(Op.VEL, 300) + command(Op.RVEL, 50))
    for _ in range(30):
        controller.tick(Body().readings)
    with create(rigs.pioneer(controller=controller, baud=baud).robot) as driver:
        Loop(driver).idle(2)
    assert notes(bench.folder / "packets")[:2] == HALT
    assert not any(notes(bench.folder / "motion"))


@pytest.mark.parametrize("phase", [Phase.SYNC2, Phase.SYNCED])
def test_a_handshake_that_another_client_left_unfinished(rigs, phase):
    controller = Controller("psos")
    controller.phase = phase
    with create(rigs.pioneer(controller=controller, prompt=False).robot) as driver:
        assert driver.read(0).readings["sonar-3"] == 1300


def test_a_motion_does_not_resume_after_a_long_gap(rigs, bench):
    rig = rigs.pioneer()
    with create(rig.robot) as driver:
        rig.drive(driver, bench)
        time.sleep(0.6)
        resumed = time.monotonic()
        driver.write(rig.moving)
        until(lambda: len(notes(bench.folder / "packets", resumed)) > 2)
        assert notes(bench.folder / "packets", resumed)[:2] == HALT
        until(lambda: notes(bench.folder / "motion", resumed + 0.3)[-1:] == [{}])
        stopped = time.monotonic()
        with pytest.raises(DriverError, match="will not resume"):
            driver.write(rig.moving)
    until(lambda: len(notes(bench.folder / "motion", stopped)) > 2)
    assert not any(notes(bench.folder / "motion", stopped))


def test_an_unknown_model_is_refused_and_a_known_one_has_any_case(rigs):
    unknown, known = Controller("arcos"), Controller("arcos")
    unknown.identity, known.identity = Identity("", "Pioneer", "seekur"), Identity("", "Pioneer", "P3DX-SH")
    with pytest.raises(DriverError, match="is a 'seekur', whose units are not known"):
        create(rigs.pioneer(controller=unknown).robot).__enter__()
    with create(rigs.pioneer(controller=known).robot) as driver:
        assert driver.read(0).readings["ring-0"] == 1000


def test_a_gripper_that_runs_the_other_way_is_a_setting(rigs):
    robot = rigs.pioneer(body=Body(gripper_wiring=-1)).robot
    with create(robot) as driver, pytest.raises(DriverError, match=f"use --robot {robot},gripper-up=0"):
        run(driver, "(gripper-up)")
    with create(f"{robot},gripper-up=0") as driver:
        assert run(driver, "(gripper-up)")[0] == "success"


def test_the_gripper_stops_at_the_end_of_its_travel_and_speeds_are_limited(rigs, bench):
    with create(rigs.pioneer().robot) as driver:
        driver.write({"gripper": Command("grip", (-1,)), "drive": Command("move", (1e9,))})
        assert until(lambda: [each for each in notes(bench.folder / "motion") if each])[0] == {"move": 400}


def test_motors_that_were_switched_off_stay_off(rigs, bench):
    rig = rigs.pioneer("arcos")
    with create(rig.robot) as driver, pytest.raises(DriverError, match=r"motors .* are off"):
        loop = rig.drive(driver, bench)
        pressed = time.monotonic()
        bench.cause("stop button")
        for _ in range(10):
            loop.tick()
    assert not [packet for packet in notes(bench.folder / "packets", pressed) if packet.startswith("04")]


def test_a_pressed_stop_button_counts_even_if_the_motors_are_said_to_be_on():
    senses = Senses(MODELS["p3dx"], PioneerTwoGripper())
    for flags, has_power in ((0b000111, True), (0b100111, False)):
        senses.take(Status(flags=flags), 0)
        assert senses.has_power == has_power


@pytest.mark.parametrize("index", range(8))
def test_the_seven_sonars_miss_no_echo_at_the_front_of_a_later_model(index):
    senses = Senses(MODELS["p3dx"], PioneerTwoGripper())
    senses.take(Status(sonars=tuple((each, 300 if each == index else 5000) for each in range(16))), 0)
    readings, _ = senses.readings(0)
    assert min(readings[f"sonar-{number}"] for number in range(7)) == readings[f"ring-{index}"] == 300


def test_the_wheels_and_the_gripper_are_stopped_for_a_process_that_was_killed(rigs, bench):
    def doomed():
        os.setpgrp()
        driver = create(rig.robot).__enter__()
        driver.write(rig.moving | {"gripper": Command("grip", (1,))})
        os.killpg(0, signal.SIGKILL)

    rig = rigs.pioneer()
    rigs.fork(doomed)
    gripper_on, gripper_off = "1e3b0303", "1e3b0002"
    until(lambda: notes(bench.folder / "packets")[-7:] == [gripper_on, *[*HALT, gripper_off] * 2])


def watchdog_of(process):
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return next(int(each) for each in children if "acl-watchdog" in Path(f"/proc/{each}/cmdline").read_text())


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_watchdog_outlasts_sigterm_and_stops_the_gripper_of_a_dead_or_frozen_process(rigs, bench, fate):
    def doomed():
        driver = create(rig.robot).__enter__()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            os.kill(watchdog_of(os.getpid()), number)
        driver.write(rig.moving | {"gripper": Command("grip", (1,))})
        os.kill(os.getpid(), fate)

    rig = rigs.pioneer()
    rigs.fork(doomed)
    until(lambda: notes(bench.folder / "packets")[-7:] == ["1e3b0303", *[*HALT, "1e3b0002"] * 2])


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_death_of_the_watchdog_stops_the_robot(rigs, bench, fate):
    rig = rigs.pioneer()
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        os.kill(watchdog_of(os.getpid()), fate)
        with pytest.raises(DriverError, match=r"watchdog process .* has died"):
            for _ in range(20):
                loop.tick()
        bench.await_speed(0)


@pytest.mark.parametrize(
    ("state", "inputs", "position", "up", "down"),
    [
        (0x21, 0x30, 0, "CLOSE", "OPEN"),
        (0x22, 0x31, 0.5, "LIFT", "OPEN"),
        (0x12, 0x01, 1, "LIFT", "LOWER"),
        (0x32, 0x03, 0.5, "LIFT", "LOWER"),  # the lift is unknown
        (0x31, 0x32, 0.5, "CLOSE", "LOWER"),
        (0x23, 0x31, 0.5, "CLOSE", "OPEN"),  # the paddles are
        (0x13, 0x31, 0.5, "CLOSE", "LOWER"),
        (0x23, 0x01, 0.5, "LIFT", "OPEN"),  # but both press on an object
        (0x33, 0x00, 0.5, "CLOSE", "LOWER"),
        (0x00, 0x33, 0.5, "CLOSE", "LOWER"),
    ],
)
def test_a_later_gripper_takes_no_unknown_position_for_an_end(state, inputs, position, up, down):
    gripper, status = PioneerTwoGripper(), Status(gripper=state, digital_in=inputs)
    assert gripper.position(status) == position
    assert [gripper.drive(way, status) for way in (1, -1)] == [
        command(Op.GRIPPER, TwoCommand[name]) for name in (up, down)
    ]


@pytest.mark.parametrize(
    ("port", "why"), [(TwoPort.GENERAL_IO, "general I/O port"), (TwoPort.NONE, "has no gripper")]
)
def test_a_gripper_that_is_not_on_the_user_port_is_neither_read_nor_driven(rigs, bench, port, why):
    controller = Controller("p2os")
    controller.gripper_port = port
    with create(rigs.pioneer(controller=controller).robot) as driver:
        outcome, readings = run(driver, "(with-timeout 0.2 (move 100))")
        assert (outcome, [name for name in readings if "grip" in name]) == ("timeout", [])
        with pytest.raises(DriverError, match=why):
            run(driver, "(grip 1)")
    assert not any("grip" in each for each in notes(bench.folder / "motion"))


def test_firmware_that_does_not_tell_the_port_has_its_gripper_on_the_user_port(rigs):
    controller = Controller("p2os")
    controller.gripper_port = None
    with create(rigs.pioneer(controller=controller).robot) as driver:
        assert run(driver, "(gripper-up)")[0] == "success"


def test_a_bump_between_two_ticks_is_seen_for_one():
    senses = Senses(MODELS["p3dx"], PioneerTwoGripper())
    for bumpers in (0, 4, 0):
        senses.take(Status(right_stall=bumpers), 0)
    assert [senses.readings(0)[0]["bump"] for _ in range(2)] == [1, 0]


def test_a_controller_that_stops_reading_is_an_error(rigs, bench):
    rig = rigs.pioneer()
    with create(rig.robot) as driver, pytest.raises(DriverError, match="has stopped taking commands"):
        bench.cause("deaf")
        Loop(driver).idle(2)
        run(driver, f"(with-timeout 10 {rig.form})")


def test_a_later_model_that_stops_reading_is_an_error_even_while_it_moves(rigs, bench):
    rig = rigs.pioneer("arcos")
    with create(rig.robot) as driver, pytest.raises(DriverError, match="or gets them over"):
        loop = rig.drive(driver, bench)
        bench.cause("deaf")
        for _ in range(20):
            loop.tick()


@pytest.mark.parametrize(("growth", "most", "is_noticed"), [(9, 5, False), (9, 12, True), (0.02, 30, True)])
def test_a_delay_is_noticed_however_slowly_it_grows_and_a_lost_packet_is_not(growth, most, is_noticed):
    trip, arrivals, late = RoundTrip(), set(), []
    for tick in range(600):
        if tick in arrivals:
            trip.answered()
        late.append(trip.is_too_long)
        if trip.question() and tick % 7:
            arrivals.add(tick + 1 + round(min(growth * tick, most)))
    assert any(late) == is_noticed


@pytest.mark.parametrize("growth", [0.1, 0.6, 1, 5])
@pytest.mark.parametrize("start", range(4))
def test_old_answers_do_not_hide_a_growing_backlog(growth, start):
    trip, sent, asked = RoundTrip(), {}, set()  # `sent` is by the tick of arrival
    for tick in range(600):
        if tick in sent:
            assert tick - sent[tick] <= 20
            if sent[tick] in asked:
                trip.answered()
        if trip.is_too_long:
            break
        sent[tick + 1 + int(growth * max(0, tick - start))] = tick
        if trip.question():
            asked.add(tick)


def test_a_port_with_no_pioneer_on_it(monkeypatch):
    monkeypatch.setattr(handshake, "_SETTLING", 0)
    monkeypatch.setattr(handshake, "_ANSWER", 0.01)
    with pytest.raises(DriverError, match="no Pioneer answers on loop://"):
        create("pioneer:loop://").__enter__()


def test_over_tcp_for_one_program_at_a_time(rigs, bench):
    rig = rigs.pioneer_on_tcp()
    with create(rig.robot) as driver:
        with pytest.raises(DriverError, match="another program is using it"):
            create(rig.robot).__enter__()
        rig.drive(driver, bench)
    bench.await_speed(0)


def test_programs_that_need_vision_are_refused_with_no_robot_attached(cli, programs):
    refused = cli("acl", "check", programs / "pioneer" / "grasp.acl", "--robot", "pioneer:/dev/none")
    assert refused.exit_code == 2
    assert "vision packets is not documented" in refused.output
    with pytest.raises(Error, match="ring-0 to ring-15"):
        Job(Script(), form="(log sonar-7)").start(create("pioneer:/dev/none").robot)
    wander = programs / "pioneer" / "examples" / "wander.acl"
    assert cli("acl", "check", wander, "--robot", "pioneer:/dev/none").exit_code == 0
    assert "there is no such port" in cli("acl", "run", wander, "--robot", "pioneer:/dev/none").output
    assert "not a serial port" in cli("acl", "run", wander, "--robot", "pioneer:/dev/null").output
    assert "write --robot pioneer:PORT" in cli("acl", "check", wander, "--robot", "pioneer").output


def test_acl_emulate_puts_the_simulator_on_a_port(bench):
    pytest.importorskip("pybullet")
    emulator = bench.acl("emulate", "--firmware", "p2os", "--link", "port")
    port = emulator.stdout.readline().strip()
    assert os.path.realpath("port") == port
    with create(f"pioneer:{port}") as driver:
        assert run(driver, "(back-off 50)")[0] == "success"
    emulator.terminate()
    assert (emulator.wait(), os.path.lexists("port")) == (0, False)
