"""The simulated Pioneer's skills and the missions that use them, judged by the true state."""

import math

import numpy as np
import pytest

from benchmarks.experiments.missions import attempt
from runtime.drivers import DriverError
from tests.runtime.sim.running import run, true_speed


@pytest.mark.parametrize("mission", ["navigate", "pick-and-place", "deliver"])
def test_a_mission_does_its_errand(mission):
    report, is_done = attempt(mission, seed=1)
    assert (report.outcome, is_done) == ("success", True)


def test_navigation_takes_the_recoveries_in_turn_and_then_gives_up(programs):
    outcome, log = run(programs / "pioneer/missions/navigate.acl", "office", x=9000)
    recoveries = log["variable.recovery"][log["running.recover"] > 0]
    assert outcome == "no-path"
    assert list(recoveries[np.r_[True, np.diff(recoveries) != 0]]) == [1, 2, 3, 4, 1, 2]


def test_a_stop_that_is_missed_is_counted_and_revisited(programs, tmp_path):
    mission = tmp_path / "deliver.acl"
    mission.write_text((programs / "pioneer/missions/deliver.acl").read_text())
    (tmp_path / "round.csv").write_text("room,x,y\nlab,1500,0\nhall,0,0\n")
    (tmp_path / "bag.toml").write_text("[[box]]\nx = 0.8\nlength = 0.1\nwidth = 0.2\nheight = 0.1\n")
    outcome, log = run(mission, tmp_path / "bag.toml")
    assert (outcome, np.nanmax(log["variable.misses"])) == ("success", 1)
    assert math.hypot(log["robot.x"][-1] - 1.5, log["robot.y"][-1]) < 0.3


def test_go_to_drives_round_the_furniture_on_its_map():
    outcome, log = run("(go-to 0 0)", "office", seed=2)
    assert (outcome, any(log["robot.blocked"])) == ("success", False)
    assert math.hypot(log["robot.x"][-1], log["robot.y"][-1]) < 0.15


def test_a_cancelled_goal_is_answered_once_the_wheels_have_stopped():
    outcome, log = run("(with-timeout 3 (go-to 2000 0))", "walls")
    (answered,) = np.flatnonzero(log["result.go-to"] == "cancelled")
    assert (outcome, answered > 31) == ("timeout", True)
    assert max(true_speed(log)[answered + 1 :]) < 5


def test_spin_turns_past_a_half_circle():
    outcome, log = run("(spin -270)")
    heading = np.degrees(np.unwrap(log["robot.heading"]))
    assert (outcome, heading[-1] - heading[0]) == ("success", pytest.approx(-270, abs=6))


def test_detect_reports_no_specks_and_refuses_other_colours():
    assert run('(retry 10 (detect "green"))')[0] == "missing"
    with pytest.raises(DriverError, match="red, green, blue, and not pink"):
        run('(detect "pink")')
