"""The simulated robot's physics and sensors, against its true state."""

import math
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from qsl.traces.names import fold
from runtime.drivers import DriverError, Options, create
from runtime.drivers.pioneer.description import PIONEER
from tests.runtime.sim.running import drive, onsets, true_speed

QUIET = "[noise]\nwheels = 0\nsonar = 0\nvision = 0\ndropouts = 0\nfalse_blobs = 0\n"
PICK_UP = ((12, {"move": 100}), (30, {"grip": 1}))
ABOUT = (20, {"move": 150, "turn": 20})


def test_it_reports_every_sensor_and_no_truth_shares_a_name():
    with create("sim:pioneer:patrol") as driver:
        seen = driver.read(0)
    assert set(seen.readings) == set(PIONEER.sensors)
    names = [*seen.readings, *seen.truth]
    assert len({fold(name) for name in names}) == len(names)
    assert {"robot.heading", "object.size_z", "object.lifted", "kerb.x", "dock.size_x"} <= set(seen.truth)


def test_a_seed_gives_one_run_and_another_seed_another():
    first, again, other = (drive("", ABOUT, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert first["object.x"][0] != other["object.x"][0]
    assert (first["l-wheel-vel"] != other["l-wheel-vel"]).any()


def test_opening_again_starts_again_and_simulators_do_not_disturb_each_other():
    driver = create("sim:pioneer")
    with driver:
        start = driver.read(0)
        drive("", ABOUT)
        driver.write({})
        assert driver.read(0).time == 0.1
    driver.close()
    with pytest.raises(DriverError, match="not open"):
        driver.read(0)
    with driver:
        assert driver.read(0) == start


def test_odometry_follows_the_truth(world):
    log = drive(world("[robot]\nx = 1\ny = -1\nheading = 100"), (40, {"move": 200, "turn": 30}), (10, {}))
    assert abs(log["odom-x"] - 1000 * log["robot.x"]).max() < 15
    assert abs(log["odom-y"] - 1000 * log["robot.y"]).max() < 15
    assert log["heading"][-1] == pytest.approx(math.degrees(log["robot.heading"][-1]) % 360, abs=1.5)
    assert log["heading"][-1] == pytest.approx(100 + 4 * 30, abs=5)
    assert log["rot-vel"][10:40].mean() == pytest.approx(30, abs=1)
    assert true_speed(log)[10:40].mean() == pytest.approx(200, abs=5)
    assert true_speed(log)[-1] < 1


def test_speed_is_limited(world):
    assert true_speed(drive(world(QUIET), (20, {"move": 9000})))[-1] == pytest.approx(400, abs=3)


def test_sonars_measure_to_the_walls_from_where_they_sit(world):
    log = drive(world(QUIET + "[room]\nlength = 4\nwidth = 3\n[robot]\ny = 0.5"), (1, {}))
    assert [log[f"sonar-{index}"][0] for index in (0, 3, 6)] == [900, 1870, 1900]


def test_a_glancing_wall_gives_no_echo(world):
    text = QUIET + "[room]\nlength = 30\nwidth = 2\n[robot]\nheading = 10"
    assert drive(world(text), (1, {}))["sonar-3"][0] == 5201


def test_a_wall_stops_the_robot_and_fools_its_odometry(world):
    log = drive(world("[[box]]\nx = 0.7\nwidth = 2"), (30, {"move": 250}))
    assert log["robot.x"][-1] == pytest.approx(0.5 - 0.26, abs=0.003)
    assert log["odom-x"][-1] > 350
    assert onsets(log["bump"]) == onsets(log["grip-bumper"]) == onsets(log["robot.blocked"])


def test_the_wheels_stall_on_a_floor_that_grips(world):
    log = drive(world("[room]\nfriction = 1.5\n[[box]]\nx = 0.6\nwidth = 2"), (20, {"move": 250}), (15, {}))
    assert log["stall-a"][19] == log["stall-b"][19] == 1
    assert not log["stall-a"][:8].any() and log["stall-a"][-1] == 0


def test_reversing_into_a_wall_is_a_bump_but_not_the_grippers(world):
    log = drive(world("[[box]]\nx = -0.6"), (20, {"move": -200}))
    assert log["bump"][-1] == 1 and not log["grip-bumper"].any()


def test_an_object_is_pushed_along_the_floor(world):
    log = drive(world("[[object]]\nx = 0.4\nheading = 20"), (40, {"move": 200}))
    assert log["object.x"][0] == 0.4
    assert log["object.x"][-1] - log["robot.x"][-1] == pytest.approx(0.21, abs=0.015)
    assert abs(log["object.z"] - 0.05).max() < 0.002
    assert log["object.touched"][-1] and not log["object.held"].any() and not log["robot.blocked"].any()


def test_the_paddles_centre_lift_carry_and_put_down_an_object(world):
    carry = (50, {"move": 300, "turn": 100}), (150, {"move": 100, "turn": -30}), (15, {})
    log = drive(world("[[object]]\nx = 0.32\ny = 0.04"), *PICK_UP, *carry, (35, {"grip": -1}))
    bottom = log["object.z"] - log["object.size_z"] / 2
    assert log["object.y"][41] == pytest.approx(0, abs=0.005)
    assert bottom[41:257].min() > 0.05
    for name in ("object.held", "object.lifted", "gripper-beam", "grip-position"):
        assert log[name][41:257].all()
    assert bottom[-1] == pytest.approx(0, abs=0.002)
    assert log["grip-position"][-1] == log["object.held"][-1] == log["bump"].max() == 0


def test_friction_cannot_lift_a_heavy_object(world):
    log = drive(world("[[object]]\nx = 0.21\nmass = 3"), (35, {"grip": 1}))
    assert log["object.held"].any() and not log["object.lifted"].any()


def test_the_gripper_holds_where_it_is_left_and_does_not_break_its_own_beams(world):
    log = drive(world(), (10, {"grip": 1}), (10, {}), (20, {"grip": 1}))
    assert log["grip-position"][12] == log["grip-position"][20] == 0.4
    assert log["grip-position"][-1] == 1
    assert not log["grip-front-beam"].any() and not log["grip-rear-beam"].any()


def test_each_colour_has_its_channel_and_right_is_positive(world):
    things = """
        [[object]]\nx = 1\ny = -0.2
        [[object]]\nx = 2\ny = 0.3
        [[object]]\nx = 0.7\ny = 0.2\ncolour = "green"
        [[object]]\nx = -1\ncolour = "blue"
    """
    log = {name: values[0] for name, values in drive(world(QUIET + things), (1, {})).items()}
    assert log["vis-a-x"] == pytest.approx(192 * 0.2 / 0.975, abs=1)
    assert log["distance-to-object"] == pytest.approx(1000 - 35 - 170, abs=15)
    assert log["vis-b-x"] < 0 and log["vis-b-width"] > log["vis-a-width"]
    assert (log["vis-c-dist"], log["vis-c-width"]) == (10000, 0) and math.isnan(log["vis-c-x"])


def test_a_box_hides_an_object(world):
    log = drive(world(QUIET + "[[object]]\nx = 2\n[[box]]\nx = 1"), (1, {}))
    assert log["distance-to-object"][0] == 10000 and math.isnan(log["vis-a-x"][0])


def test_the_battery_drains_and_a_dock_charges_it(world):
    text = "[battery]\nlevel = 12\ndrain = 6\n[[dock]]\nx = 1\nsize = 0.4\ncharge = 30"
    log = drive(world(text), (50, {"move": 200}), (40, {}))
    (docked,) = onsets(log["charging"])
    assert log["robot.x"][docked] == pytest.approx(0.81, abs=0.015)
    assert log["battery-level"][docked] == pytest.approx(12 - docked / 100, abs=0.1)
    assert log["battery-level"][-1] == 13


def test_a_flat_battery_stops_the_robot(world):
    log = drive(world("[battery]\nlevel = 10.5\ndrain = 30"), (30, {"move": 200}))
    assert true_speed(log)[8] > 150 and true_speed(log)[-1] < 1


def test_exploring_meets_all_five_outcomes():
    found = set()
    for seed in range(14):
        log = drive("explore", (50, {"move": 100}), seed=seed)
        offset = complex(log["object.x"][-1] - log["robot.x"][-1], log["object.y"][-1] - log["robot.y"][-1])
        offset *= np.exp(-1j * log["robot.heading"][-1])
        if log["robot.blocked"].any():
            found.add("blocked")
        elif log["object.touched"].any():
            found.add("pushing")
        else:
            found.add("free" if abs(offset) > 0.5 else "left" if offset.imag > 0 else "right")
    assert found == {"free", "blocked", "pushing", "left", "right"}


SESSION = """
import sys
from runtime.drivers import Options, create
driver = create("sim:pioneer", Options(gui={gui}))
print("pybullet" in sys.modules)
with driver:
    driver.write(dict())
    print(driver.read(0).time)
"""


def test_only_opening_imports_pybullet_and_it_prints_nothing():
    done = subprocess.run([sys.executable, "-c", SESSION.format(gui=False)], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n0.1\n", "")


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_nor_does_its_window():
    command = ["xvfb-run", "-a", "-s", "-screen 0 640x480x24", sys.executable, "-c", SESSION.format(gui=True)]
    done = subprocess.run(command, capture_output=True, text=True)
    if "cannot open an OpenGL window" in done.stdout + done.stderr:
        pytest.skip("Xvfb has no OpenGL here")
    assert (done.stdout, done.stderr) == ("False\n0.1\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="DISPLAY is X11's")
@pytest.mark.parametrize(("display", "message"), [("", "DISPLAY is not set"), ("nonsense", "cannot open")])
def test_a_window_needs_a_display(monkeypatch, display, message):
    monkeypatch.setitem(os.environ, "DISPLAY", display)
    with pytest.raises(DriverError, match=message):
        create("sim:pioneer", Options(gui=True)).open()
