"""The Pioneer's library and examples, judged by the simulator's true state."""

import math
import re

import numpy as np
import pytest

import acl
import qsl
from runtime.drivers import create
from tests.runtime.sim.running import onsets, run, true_speed

WAYPOINTS = ((2, 0), (2, 2), (0, 2), (0, 0))


@pytest.fixture(scope="module")
def pioneer(programs):
    return programs / "pioneer"


@pytest.fixture(scope="module")
def examples(pioneer):
    return pioneer / "examples"


def distance(log, x, y):
    return np.hypot(log["robot.x"] - x, log["robot.y"] - y)


def turned(log):
    """Degrees since the start."""
    return np.degrees(np.unwrap(log["robot.heading"]) - log["robot.heading"][0])


@pytest.mark.parametrize(
    ("name", "metres", "degrees"),
    [("move+100", 0.3, 0), ("move-100", -0.3, 0), ("turn+30", 0, 90), ("turn-30", 0, -90)],
)
def test_steady_motions(world, name, metres, degrees):
    outcome, log = run(f"(with-timeout 3 {name})", world())
    assert outcome == "timeout"
    assert log["robot.x"][-1] == pytest.approx(metres, abs=0.02)
    assert turned(log)[-1] == pytest.approx(degrees, abs=4)


def test_turn_to_goes_the_shorter_way_and_back_off_reverses(world):
    outcome, log = run("(sequence (turn-to 270) (back-off 300))", world())
    assert outcome == "success"
    assert turned(log)[-1] == pytest.approx(-90, abs=2.5)
    assert log["robot.y"][-1] == pytest.approx(0.33, abs=0.02)


@pytest.mark.parametrize("bearing", [-25, 5, 100, -60])
def test_foveate_faces_the_object(world, bearing):
    outcome, log = run("(foveate)", world(f"[[object]]\ndistance = 1.5\nbearing = {bearing}"))
    assert outcome == "success"
    assert math.degrees(log["robot.heading"][-1]) == pytest.approx(bearing, abs=1.5)


def test_foveate_is_not_fooled_by_specks_and_gives_up_after_a_full_turn(world):
    outcome, log = run("(foveate)", world("[noise]\nfalse_blobs = 0.5"))
    assert outcome == "failure"
    assert 360 < turned(log)[-1] < 450


def test_gripper_down_fails_on_top_of_something(world):
    scene = world('robot.gripper = "up"\n[[box]]\nx = 0.32\nlength = 0.04\nheight = 0.06')
    assert run("(sequence (race (wait 0.8) move+100) gripper-down)", scene)[0] == "failure"


def test_grasp_lifts_the_object_on_19_of_20_seeds(pioneer):
    runs = [run(pioneer / "grasp.acl", seed=seed) for seed in range(20)]
    assert sum(outcome == "success" and log["object.z"][-1] > 0.1 for outcome, log in runs) >= 19


def test_the_grasp_specification_tells_a_good_run_from_a_bad_one(pioneer, world):
    spec = qsl.load(pioneer / "grasp.qsl")

    def broken(log):
        return {name for name, formula in spec.items() if not formula.check(log).holds}

    assert broken(run(pioneer / "grasp.acl")[1]) == set()
    scene = world("[[object]]\nx = 0.3\n[[box]]\nx = 1")
    assert broken(run("(with-timeout 5 (move 200))", scene)[1]) == {"lifts", "never_bumps", "lifts_in_time"}
    hasty = "(sequence (race (wait 1.2) move+100) (race gripper-up (move -50)))"
    assert broken(run(hasty, scene)[1]) == {"stops_to_lift"}


def test_stop(examples, world):
    outcome, log = run(examples / "stop.acl", world("[room]\nlength = 3"))
    assert outcome == "success"
    assert 0.45 < 1.5 - 0.13 - log["robot.x"][-1] < 0.6
    assert run(examples / "stop.acl", world("[[box]]\nx = 0.8\nheight = 0.1"))[0] == "bumped"


def test_square(examples, world):
    outcome, log = run(examples / "square.acl", world(), side=600)
    assert outcome == "success"
    assert all(distance(log, x, y).min() < 0.04 for x, y in ((0.6, 0), (0.6, 0.6), (0, 0.6)))
    assert distance(log, 0, 0)[-1] < 0.04
    assert turned(log)[-1] == pytest.approx(360, abs=2)


def test_wander_avoids_walls_and_recovers_from_a_bump(examples, world):
    scene = world("[room]\nlength = 3\nwidth = 3\n[[box]]\nx = 0.7\nheight = 0.1")
    outcome, log = run(examples / "wander.acl", scene, seconds=30)
    assert outcome == "success"
    assert len(onsets(log["robot.blocked"])) == 1
    assert true_speed(log).sum() / 10 > 4000
    assert max(abs(log["robot.x"]).max(), abs(log["robot.y"]).max()) < 1.5 - 0.26


def test_fetch_moves_the_object_and_puts_it_down(examples):
    outcome, log = run(examples / "fetch.acl", seed=1)
    assert outcome == "success"
    carried = np.flatnonzero(log["object.lifted"])
    assert abs(turned(log)[carried[-1]] - turned(log)[carried[0]]) == pytest.approx(180, abs=3)
    assert log["object.z"][-1] == pytest.approx(0.05, abs=0.002) and not log["object.held"][-1]


def test_fetch_puts_it_down_when_cancelled(examples):
    with create("sim:pioneer") as driver:
        fetch = acl.load(examples / "fetch.acl").start("main", driver.robot)
        while fetch.outcome is None:
            seen = driver.read(0)
            if seen.truth["object.lifted"]:
                fetch.cancel()
            driver.write(fetch.tick(seen.time, seen.readings))
    assert fetch.outcome == "cancelled"
    assert seen.truth["object.z"] < 0.052 and not seen.truth["object.held"]


@pytest.mark.parametrize(("seed", "gap"), [(0, 500), (1, 400)])
def test_the_wall_follower_settles_and_turns_the_corner(examples, seed, gap):
    outcome, log = run(examples / "follow-wall.acl", "walls", seed, gap=gap, seconds=50)
    assert outcome == "success"
    first, second = (1000 * (wall - 0.1 - log[f"robot.{axis}"]) for wall, axis in ((2.5, "y"), (4, "x")))
    assert abs(first[0] - gap) > 100
    assert abs(first[150:300] - gap).max() < 30
    assert abs(second[-60:] - gap).max() < 30


def test_the_patrol(examples):
    outcome, log = run(examples / "patrol.acl", "patrol")
    assert outcome == "success"
    (bump,), (docked,) = onsets(log["robot.blocked"]), onsets(distance(log, 1, 1) < 0.2)
    # The first is reached only once, so neither interruption started the round again.
    (first,) = onsets(distance(log, *WAYPOINTS[0]) < 0.15)
    second, third, home = (first + onsets(distance(log, *point)[first:] < 0.35)[0] for point in WAYPOINTS[1:])
    assert first < bump < second < third < home
    assert log["robot.y"][bump] - log["robot.y"][bump : bump + 50].min() > 0.25
    assert first < docked < home
    assert log["battery-level"][:docked].min() == 11.9 and log["battery-level"][docked:].max() > 12.9
    assert log["object.lifted"][-1]


def test_the_patrol_reaches_its_dock_from_behind_the_kerb(examples):
    """acl falsify found this run, in which it scraped along the kerb, lost its place and went flat."""
    outcome, log = run(examples / "patrol.acl", "patrol", 125603, {"battery_drain": 0.985})
    assert outcome == "success" and len(onsets(log["robot.blocked"])) > 1


def test_the_patrol_tries_three_times_for_an_object_out_of_reach(examples, world):
    outcome, log = run(
        examples / "patrol.acl", world("room.length = 30\n[[object]]\nx = -12\nwidth = 0.5\nheight = 0.5")
    )
    assert outcome == "timeout"
    # The tries follow one another with no tick between, so their number shows in the time that they take.
    assert np.sum(log["activity"] == "grasp") == 3 * 300


def test_the_guard_stops_the_patrol_from_pushing(examples, world):
    outcome, log = run(
        examples / "patrol.acl", world("[[object]]\nx = -1.5\n[[box]]\nx = -0.8\nheight = 0.04")
    )
    assert outcome == "unsafe"
    assert len(log.time) - 11 - onsets(log["robot.blocked"])[-1] == pytest.approx(20, abs=2)


def test_the_guard_stops_the_patrol_on_a_failing_battery(examples, world):
    outcome, log = run(examples / "patrol.acl", world("[battery]\nlevel = 11.6\ndrain = 10"))
    assert outcome == "unsafe"
    assert log["battery-level"][-11] == 10.9 and true_speed(log)[-1] < 1


def test_programs_are_formatted_and_the_patrol_is_short(pioneer, examples):
    for path in pioneer.rglob("*.acl"):
        assert acl.reformat(path.read_text()) == path.read_text(), path
    assert len((examples / "patrol.acl").read_text().splitlines()) < 30


def test_the_tutorial_shows_each_example_as_it_is(examples, programs):
    tutorial = (programs.parent / "docs" / "acl-tutorial.md").read_text()
    shown = re.findall(r"^```(?:acl|qsl)\n(.*?)^```$", tutorial, re.MULTILINE | re.DOTALL)
    assert [path.name for path in examples.iterdir() if path.read_text() not in shown] == ["follow-wall.acl"]
    assert "`follow-wall.acl`" in tutorial
