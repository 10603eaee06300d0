"""The commands, end to end, on a machine that shares nothing with the Pioneer."""

import math

import numpy as np
import pytest

import acl
from acl import learn
from qsl.traces import read_trace
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options
from tests.acl.learn.operators.crane import BEAM, CRATE, LAG, Crane, wrapped

HOIST_TICK, SLEW_TICK = 0.5 * Crane.period, 0.4 * Crane.period


@pytest.fixture(scope="module")
def folder(crane, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crane")
    options = ["--episodes", 100, "--steps", 1, "--duration", 1.5, 3.5, "--pause", 1.2]
    assert cli("acl", "explore", "--robot", "crane", *options, "-o", folder / "logs").exit_code == 0
    learned = cli("acl", "learn", folder / "logs", "-o", folder / "crane.json", "--pieces")
    assert learned.exit_code == 0
    (folder / "summary.txt").write_text(learned.stdout)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return learn.read_model(folder / "crane.json", learn.Operators)


def operator(model, activity):
    return next(one for one in model.operators if one.activity == activity)


def run(script, seed, **state):
    crane = Crane("", Options(seed))
    vars(crane).update(state)
    loop = Loop(crane)
    report = loop.run(Job(Script(acl.parse(script)) if isinstance(script, str) else script))
    loop.idle(30)
    return report.outcome, crane


def test_sensors_are_understood_from_their_readings(model):
    assert [sensor.name for sensor in model.sensors] == Crane.robot.sensors  # and no truth or commands
    assert model.tick == Crane.period
    assert {one.name: one.sentinels for one in model.sensors if one.sentinels} == {"laser": (-1,)}
    assert {one.name: one.period for one in model.sensors if one.period} == {"jib": 2 * math.pi}
    assert model.sensor("latched").levels == (0, 1)
    assert not any("oil-temperature" in group.sensors for one in model.operators for group in one.groups)


def test_rates_and_coasts_are_the_machine_s(model):
    for activity, sensor, rate in [
        ("(hoist 0.5)", "Hook_Height", 0.5),
        ("(hoist 0.5)", "laser", 0.5),
        ("(slew -0.4)", "jib", -0.4),
    ]:
        (ramp,) = (ramp for ramp in operator(model, activity).ramps if ramp.sensor == sensor)
        assert ramp.rate == pytest.approx(rate, rel=0.2)
        assert ramp.coast == pytest.approx(rate * (LAG - Crane.period), rel=0.2)


def test_snagging_is_an_outcome_and_the_bearing_predicts_it(model):
    hoist = operator(model, "(hoist 0.5)")
    snagged = {
        index for index, one in enumerate(hoist.experiences) if read_trace(one.log)["snagged"].sum() > 10
    }
    group = next(group for group in hoist.groups if "amps" in group.sensors)
    outcome = max(group.outcomes, key=lambda outcome: len(snagged & {*outcome.members}))
    assert len(snagged) >= 3
    assert len(snagged ^ {*outcome.members}) <= 1
    (condition,) = outcome.prediction.conditions
    assert condition.sensor == "jib"
    assert condition.holds(BEAM, 2 * math.pi)
    assert not condition.holds(CRATE, 2 * math.pi)


def test_summary_and_plot(folder, model):
    summary = (folder / "summary.txt").read_text()
    assert "-1 means no reading: laser" in summary
    assert "ends with latched = 1" in summary
    assert "group jib" in summary
    learn.plot_operators(model, folder / "crane.svg")
    assert "(slew 0.4): jib" in (folder / "crane.svg").read_text()


def test_it_stops_within_a_tick_s_travel(model):
    heights, bearings = [], []
    for seed, goal in enumerate(np.linspace(-3.1, 3.1, 12)):
        outcome, crane = run(learn.plan_program(model, f"(= jib {goal})"), 1000 + seed)
        bearings.append(abs(wrapped(crane.jib - goal)))
        assert outcome == "success"
        height = (0.5, 2.6)[seed % 2]
        outcome, crane = run(learn.plan_program(model, f"(= hook_height {height})"), 1000 + seed, jib=0.0)
        heights.append(abs(crane.height - height))
        assert outcome == "success"
    assert np.median(bearings) < SLEW_TICK
    assert np.median(heights) < HOIST_TICK


def test_a_step_notices_another_outcome(model):
    outcome, crane = run(learn.plan_program(model, "(= hook_height 3)"), 1, jib=BEAM)
    assert (outcome, crane.height < 2) == ("amps-high", True)


def test_a_plan_chains_steps_and_becomes_one_step_of_the_next(folder, cli):
    first, second = folder / "plans" / "hook.acl", folder / "move.acl"
    goal = "(and (= hook_height 1.5) (= latched 1))"
    planned = cli("acl", "plan", folder / "crane.json", "--goal", goal, "--name", "hook", "-o", first)
    assert planned.exit_code == 0
    for seed in range(2000, 2010):
        outcome, crane = run(Script.load(first), seed)
        assert (outcome, crane.latched) == ("success", True)
        assert crane.height == pytest.approx(1.5, abs=0.05)

    explored = cli(
        "acl", "explore", "--robot", "crane", "--load", first, "--episodes", 8, "-o", folder / "hooks"
    )
    assert explored.exit_code == 0
    more = folder / "models" / "more.json"
    assert cli("acl", "learn", folder / "logs", folder / "hooks", "-o", more).exit_code == 0
    assert cli("acl", "plan", more, "--goal", "(= jib 0)", "--goal", goal, "-o", second).exit_code == 0
    assert second.read_text().count("(initiate (hook)") == 1
    assert "hoist" not in second.read_text()
    assert cli("acl", "check", second, "--robot", "crane").exit_code == 0
    assert cli("acl", "fmt", "--check", second).exit_code == 0
    outcome, crane = run(Script.load(second), 3000)
    assert (outcome, crane.latched) == ("success", True)
    assert (crane.height, crane.jib) == pytest.approx((1.5, 0), abs=0.05)


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        ("(= oil-temperature 40.5)", "no activity was seen to end with oil-temperature = 40.5"),
        ("(= hook_height 900)", "Hook_Height = 900 is out of reach"),
        ("(= laser -1)", "laser reads -1 only when it has no reading"),
        ("(and (= hook_height 1) (= laser 2.2))", "would undo"),
        ("(> jib 1)", "jib wraps round"),
    ],
)
def test_an_unreachable_goal_gets_a_reason_and_no_program(folder, cli, goal, reason):
    result = cli("acl", "plan", folder / "crane.json", "--goal", goal, "-o", folder / "none.acl")
    assert result.exit_code == 1
    assert reason in result.stderr
    assert not (folder / "none.acl").exists()


def test_exploring_again_adds_to_the_folder_and_is_repeatable(crane, cli, tmp_path):
    options = ["--robot", "crane", "--steps", 1, "--duration", 1, 2, "--pause", 0.5]
    for folder, count in (("once", 3), ("twice", 1), ("twice", 2)):
        cli("acl", "explore", *options, "--episodes", count, "-o", tmp_path / folder)
    once, twice = (
        [read_trace(path)["jib"].tobytes() for path in sorted((tmp_path / name).glob("*.csv"))]
        for name in ("once", "twice")
    )
    assert len({*once}) == 3
    assert once == twice


def test_a_real_robot_needs_a_guard_and_stops_at_it(crane, cli, tmp_path):
    options = ["--robot", "crane:real", "--activity", "hoist 2", "--pause", 0.1, "-o", tmp_path / "logs"]
    refused = cli("acl", "explore", *options)
    assert refused.exit_code == 2
    assert "needs --guard" in refused.stderr
    assert not (tmp_path / "logs").exists()

    (tmp_path / "guard.qsl").write_text("formula gentle = always(amps < 8)\n")
    stopped = cli("acl", "explore", *options, "--guard", tmp_path / "guard.qsl")
    assert stopped.exit_code == 1
    assert "gentle" in stopped.stderr
    (log,) = (tmp_path / "logs").glob("*.csv")
    assert list(read_trace(log)["command.winch"]).count("hoist") == 1


@pytest.mark.parametrize(
    ("activity", "message"),
    [("hoyst 1", "did you mean hoist"), ("(hoist 9)", "speed"), ("(hoist 1) (slew 1)", "is not an activity")],
)
def test_a_wrong_activity_is_refused_before_anything_runs(crane, cli, tmp_path, activity, message):
    result = cli("acl", "explore", "--robot", "crane", "--activity", activity, "-o", tmp_path / "logs")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "logs").exists()
