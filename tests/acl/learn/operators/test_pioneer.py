"""Plans from a stored model of the simulated Pioneer, and the commands that make such a model."""

import math
from dataclasses import replace
from random import Random

import pytest

import acl
from acl import learn
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options, create
from runtime.drivers.pioneer.description import PIONEER
from runtime.trials.exploring import basic_activities
from tests.acl.learn.operators.test_logs import SAMPLE

LIFT = "(and (= grip-position 1) (= gripper-beam 1))"
GOALS = [LIFT, "(= distance-to-object 300)", "(>= sonar-3 900)", "(= heading 359)", "(= odom-y 500)"]


@pytest.fixture(scope="module")
def model():
    return learn.read_model(SAMPLE, learn.Operators)


def run(program, seed):
    with create("sim:pioneer", Options(seed=seed)) as driver:
        loop = Loop(driver)
        return loop.run(Job(Script(acl.parse(program)))), loop.latest


def test_the_basic_activities_are_the_paper_s():
    assert basic_activities(PIONEER) == (
        "move+100",
        "move-100",
        "turn+30",
        "turn-30",
        "gripper-up",
        "gripper-down",
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_turns_approaches_and_lifts(model, seed):
    report, last = run(learn.plan_program(model, LIFT), seed)
    assert (report.outcome, last.truth["object.lifted"]) == ("success", 1)
    assert [action.name for action in report.actions][-2:] == ["move", "grip"]


@pytest.mark.parametrize("goal", GOALS)
def test_every_step_has_a_timeout_and_no_missing_reading_is_an_error(model, goal):
    program = learn.plan_program(model, goal)
    assert acl.reformat(program) == program
    assert program.count("(initiate") == program.count("(timeout (> elapsed") > 0
    prepared, random = acl.parse(program).prepare(None, PIONEER), Random(goal)
    for _ in range(10):
        running, readings = prepared.start(), {}
        for tick in range(300):
            for sensor in random.sample(model.sensors, 8):
                readings[sensor.name] = random.choice([None, sensor.low, sensor.high, *sensor.sentinels, 0])
            running.tick(tick / 10, readings)
        assert running.outcome != "error", running.error


@pytest.mark.parametrize(("bumps", "outcome"), [([0, 0, 0, 1], "bump-high"), ([1, 1, 0, 0], None)])
def test_a_bump_met_only_going_forward_also_stops_reversing(model, bumps, outcome):
    operators = (
        replace(one, ramps=tuple(replace(ramp, signs=()) for ramp in one.ramps))
        if one.activity == "move-100"
        else one
        for one in model.operators
    )
    program = learn.plan_program(replace(model, operators=tuple(operators)), "(>= sonar-3 900)")
    running = acl.parse(program).prepare(None, PIONEER).start()
    for tick, bump in enumerate(bumps):
        running.tick(tick / 10, {"sonar-3": 400, "bump": bump})
    assert running.outcome == outcome


def test_a_known_start_needs_no_branches(model):
    start = {"vis-a-x": 80, "grip-position": 0, "gripper-beam": 0}
    steps = [
        line.split()[1]
        for line in learn.plan_program(model, LIFT, start=start).splitlines()
        if "(initiate" in line
    ]
    assert steps == ["(turn-30)", "(move+100)", "(gripper-up)"]
    assert "(turn+30)" in learn.plan_program(model, "(= heading 10)", start={"heading": 350})
    assert "(turn-30)" not in learn.plan_program(model, "(= heading 10)", start={"heading": 350})
    assert "initiate" not in learn.plan_program(model, "(= gripper-beam 1)", start={"gripper-beam": 1})
    for unseen in (10000, math.nan):
        assert "(turn" in learn.plan_program(model, GOALS[1], start={"distance-to-object": unseen})


def test_explore_learn_plan_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (
        "explore --robot sim:pioneer --activity move+100 --episodes 12 --seed 1 -o experiences/",
        "learn experiences/ -o operators.json",
    ):
        assert cli("acl", *command.split()).exit_code == 0
    model = learn.read_model("operators.json", learn.Operators)
    assert {sensor.name for sensor in model.sensors} <= {*PIONEER.sensors}
    (ramp,) = (ramp for ramp in model.operators[0].ramps if ramp.sensor == "sonar-3")
    assert ramp.rate == pytest.approx(-100, abs=15)
    assert cli("acl", "plan", "operators.json", "--goal", "(= sonar-3 700)", "-o", "wall.acl").exit_code == 0
    assert cli("acl", "run", "wall.acl", "--robot", "sim:pioneer").exit_code == 0


@pytest.mark.parametrize("recording", ["run.mcap", "run.csv"])
def test_the_waits_in_a_recorded_run_are_rests(cli, tmp_path, monkeypatch, recording):
    monkeypatch.chdir(tmp_path)
    turn = "(initiate (turn+30) (termination-conditions (success (> elapsed 3))))"
    (tmp_path / "turn.acl").write_text(f"(define-control-program main (wait 1) {turn} (wait 2))")
    assert cli("acl", "run", "turn.acl", "--robot", "sim:pioneer", "--record", recording).exit_code == 0
    assert cli("acl", "learn", recording, "-o", "turn.json").exit_code == 0
    (operator,) = learn.read_model("turn.json", learn.Operators).operators
    (ramp,) = (ramp for ramp in operator.ramps if ramp.sensor == "heading")
    assert (operator.activity, ramp.rate, ramp.coast) == (
        "turn+30",
        pytest.approx(30, abs=1),
        pytest.approx(7, abs=2),
    )


def test_sensors_that_flicker_at_rest_are_not_taken_for_a_long_coast(cli, tmp_path):
    """Here far echoes and the distance to the blob jump about, but the base stops within a second."""
    result = cli(
        "acl", "explore", "--robot", "sim:pioneer", "--episodes", 1, "--seed", 211, "-o", tmp_path / "logs"
    )
    assert "each rest lasts 1.5 s" in result.output
