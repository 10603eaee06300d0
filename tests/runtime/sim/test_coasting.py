"""What happens after a program's end: momentum counts against it, and a plant's own dynamics do not."""

import json
import shlex
from pathlib import Path

import pytest

from runtime.testing.suite import Suite

PLANTS = Path(__file__).with_name("plants.py")


def until(action, test):
    return f"(initiate {action} (termination-conditions (success {test})))"


def during(seconds, action):
    return f"(race (wait {seconds}) {action})"


def verdict(plant, program, formula, clauses=""):
    text = f"""; robot: {PLANTS}:{plant}
    (define-control-program main {program})
    (define-test t (seeds 1) (holds {json.dumps(formula)}) {clauses})"""
    Path("t.acl").write_text(text)
    suite = Suite("t.acl")
    return suite.run(suite.tests[0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


RUSH = until("(push 1)", "(> x 4)")
THERE_AND_BACK = until("(push 0.5)", "(> x 2)") + until("(push -1)", "(< x 1)")
BRAKE = until("(push -1)", "(< v 1)")
WARM = during(20, "(heat (clamp (- 20.25 temp) 0 1))")
BALANCE = during(2, "(torque (- (* -40 angle) (* 3 spin)))")


@pytest.mark.parametrize(
    ("plant", "program", "formula", "clauses"),
    [
        ("Cart", RUSH, "always(gap > 0)", ""),
        ("Cart", RUSH, "always(x < 5)", "(settings (noise 0.05))"),
        ("Cart", during(0.2, "(push 1)"), "always(gap > 0)", "(settings (drag 0))"),
        ("Cart", RUSH, "always(crashed == 0) and eventually(x > 3)", ""),
        ("Cart", RUSH, "not eventually(crashed == 1)", ""),
        ("Cart", RUSH, "always(v > 0.1 implies crashed == 0)", ""),
        ("Cart", RUSH, 'always(activity == "idle" implies crashed == 0)', ""),
        ("Cart", RUSH, "eventually(always(0 < gap < 1.5))", ""),
        ("Cart", THERE_AND_BACK, "eventually(x > 2) and always(x > -0.5)", ""),
        ("Cart", BRAKE, "always(gap > 0)", "(settings (v 3) (drag 0))"),  # it would crash with no program
        ("Cart", BRAKE, "always(crashed == 0)", "(settings (v 3) (drag 0))"),
        ("Cart", during(0.5, "(push 0)"), "always(gap > 0)", "(settings (v 3) (drag 0))"),
        ("Rangefinder", BRAKE, "always(range > 0)", "(settings (v 3) (drag 0) (noise 0.1))"),
        ("Rangefinder", BRAKE, "always(range > 0)", "(settings (v 3) (drag 0) (rounding 0.25))"),
        ("Rangefinder", BRAKE, "always(crashed == 0)", "(settings (v 3) (drag 0) (every 3))"),
        ("Cart", THERE_AND_BACK + until("(push 1)", "(> x 1.5)"), "eventually(always(1 < x < 2))", ""),
        ("Cart", RUSH + until("(push -0.5)", "(< x 4)"), "eventually(always(3.5 < x < 4.5))", ""),
        ("Pipe", during(1.5, "(pump 1)"), "always(level < 1)", ""),
        ("Cart", "(push 1)", "always(gap > 0)", '(fault "cancel at 3")'),
        ("Heater", until("(heat 1)", "(> temp 20)"), "always(temp < 21)", "(settings (lag 2))"),
        ("Heater", WARM, "always[10s, inf](temp > 19)", "(coast 5)"),
    ],
)
def test_what_the_program_set_in_motion_fails_it(plant, program, formula, clauses):
    found = verdict(plant, program, formula, clauses)
    assert found.outcome == "failed" and "in the coast" in found.explanation, found.explanation
    assert " --coast " in found.explanation


@pytest.mark.parametrize(
    ("plant", "program", "formula", "clauses"),
    [
        ("Cart", until("(push 1)", "(> x 1)"), "always(gap > 0) and eventually(always(x > 0.9))", ""),
        ("Cart", during(4, "(push (* 3 (- 0.6 v)))"), "always[2s, inf](v > 0.4)", ""),
        ("Cart", during(1, "(push 0.1)"), "always(now() < 2 and gap > 0)", ""),
        ("Cart", RUSH, "always(gap > 0)", "(coast 0)"),
        ("Cart", "(push 1)", "always(gap > 0)", "(limit 3)"),
        ("Heater", WARM, "always[10s, inf](19 < temp < 21)", ""),
        ("Heater", WARM, "always(abs(temp - 20) < 1)", "(settings (temp 20) (noise 0.1))"),
        ("Heater", WARM, "always(once(temp > 19.5) implies temp > 19)", ""),
        ("Heater", WARM, "always(temp < 15 implies running.main == 1)", ""),
        ("Heater", until("(heat 1)", "(> temp 20)"), "eventually(always(temp > 19))", "(settings (lag 2))"),
        ("Pendulum", BALANCE, "always(fallen == 0)", ""),
        ("Pendulum", during(0.1, "(torque 1)") + BALANCE, "always(fallen == 0)", "(settings (angle 0))"),
        ("Brittle", BALANCE, "always(abs(angle) < 0.2)", ""),
        ("Rover", during(15, "(drive 1)"), "always(battery > 20)", ""),
        ("Pendulum", BALANCE, "always(-0.2 < angle and angle < 0.2)", ""),
        ("Pendulum", during(0.5, "(torque (* -60 angle))"), "always(abs(angle) < 0.2)", ""),
        (
            "Tank",
            during(10, "(pump (clamp (* 5 (- 1.06 level)) 0 1))"),
            "eventually(always(level > 0.9))",
            "",
        ),
        ("Tank", during(10, "(pump (* 5 (- 1.06 level)))"), "always(level > 0.9)", "(settings (level 1.5))"),
    ],
)
def test_what_the_plant_does_by_itself_does_not(plant, program, formula, clauses):
    found = verdict(plant, program, formula, clauses)
    assert found.outcome == "held", found.explanation


@pytest.mark.parametrize("seconds", [20, 20.7, 21.4, 22.1, 22.8, 23.5])
def test_a_thermostat_may_end_at_any_phase(seconds):
    program = during(seconds, "(heat (if (< temp 20) 1 0))")
    found = verdict("Heater", program, "always[12s, inf](temp > 18.5)", "(settings (lag 1))")
    assert found.outcome == "held", found.explanation


def test_a_crash_of_the_simulator_in_the_coast_is_an_error_if_the_program_caused_it():
    found = verdict("Pipe", during(1.5, "(pump 4)"), "always(level < 9)")
    assert found.outcome == "error" and "it has burst" in found.explanation


def test_the_coast_rescues_nothing():
    found = verdict("Cart", RUSH, "eventually(x > 4.5)")
    assert found.outcome == "failed" and "coast" not in found.explanation


def falsify(cli, plant, program, spec, *options):
    Path("p.acl").write_text(f"(define-control-program (main (force 1)) {program})")
    Path("s.qsl").write_text(spec)
    robot = f"{PLANTS}:{plant}"
    result = cli(
        "acl", "falsify", "p.acl", "s.qsl", "--robot", robot, "-o", "out", "-j", 1, "--json", *options
    )
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize("formula", ["always(gap > 0)", "eventually(gap < 1)"])
def test_a_violation_is_recorded_and_repeated_with_just_the_coast_that_it_needs(cli, formula):
    program = until("(push force)", "(> x 3)")
    status, found = falsify(cli, "Cart", program, f"parameter force in [0.1, 1]\nformula f = {formula}")
    assert status == 1 and ("--coast" in found["command"]) == formula.startswith("always")
    cli(*shlex.split(found["command"]), "--record", "again.csv")
    for recording in (found["recording"], "again.csv"):
        assert cli("qsl", "check", "s.qsl", recording).exit_code == 1
    assert cli("acl", "replay", "again.csv").exit_code == 0


def test_a_search_says_what_it_did_not_count(cli):
    spec = "formula warm = always[10s, inf](temp > 19)"
    status, summary = falsify(cli, "Heater", WARM, spec, "--runs", 3)
    assert (status, summary["fails_uncontrolled"]) == (0, {"warm": 3})
    assert summary["closest"][0]["margin"] == pytest.approx(1, abs=0.01)
    assert falsify(cli, "Heater", WARM, spec, "--coast", 2)[0] == 1


def test_the_pioneer_coasts_into_a_wall():
    Path("room.toml").write_text("[robot]\nx = 1.5")
    Path("t.acl").write_text(f"""; robot: sim:pioneer:room.toml
    (define-control-program (main gap) {until("(move 400)", "(< sonar-3 gap)")})
    (define-test near (run (main 400)) (seeds 0) (holds "always(robot.blocked == 0)"))
    (define-test far (run (main 900)) (seeds 0) (holds "always(robot.blocked == 0 and robot.x < 2.7)"))""")
    suite = Suite("t.acl")
    near, far = map(suite.run, suite.tests)
    assert "in the coast" in near.explanation and far.outcome == "held"
