"""A driver in a file, its settings, the time limit and injected faults."""

import json
import math
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import acl
from runtime.control.faults import unfaulted
from runtime.control.jobs import Job, Script
from runtime.control.setup import Setup
from runtime.drivers import ImpossibleScene, Options, create, portable
from runtime.drivers.faults import Fault

COUNTER = '''
from acl import Action, Result, Robot, Skill
from runtime.drivers import Driver, Observation, Setting


class Counter(Driver):
    """Its sensor counts ticks, and a goal takes two of them."""

    robot = Robot(["n"], {"move": Action("wheels")}, skills={"go": Skill("arm", outcomes=["blocked"])})
    period, simulated = 1.0, True
    settings = {"step": Setting(1, 0, 10)}

    def open(self):
        self.ticks, self.began, self.results = 0, {}, {}

    def read(self, now):
        n = self.ticks * self.options.settings["step"]
        return Observation(self.ticks, {"n": n}, results=self.results)

    def write(self, commands):
        wanted = [each.goal for each in commands.values() if each.goal]
        self.began = dict.fromkeys(wanted, self.ticks) | self.began
        self.ticks += 1
        for goal, began in self.began.items():
            if goal not in wanted or self.ticks - began == 2:
                self.results.setdefault(goal, Result("success" if goal in wanted else "cancelled"))


class Real(Counter):
    simulated = False
'''
ROBOT = "counter.py:Counter"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("counter.py").write_text(COUNTER)
    Path("go.acl").write_text("(define-control-program main (unwind-protect (move) (wait 2)))")


def run(form, *faults):
    ticks = []
    with Setup(ROBOT, faults=tuple(map(Fault.parse, faults)), limit=20).loop() as loop:
        loop.sinks.append(ticks.append)
        return loop.run(Job(Script(), form=form)), ticks


@pytest.mark.parametrize(
    ("faults", "seen"),
    [
        (["dropout n at 2 for 2"], [0, 1, None, None, 4, 5]),
        (["stuck n at 2 for 3"], [0, 1, 2, 2, 2, 5]),
        (["lag n by 2 at 1 for 4"], [0, 0, 0, 1, 2, 5]),
        (["lag n by 0.5"], [0, 0, 1, 2, 3, 4]),
        (["bias n by -10 at 4"], [0, 1, 2, 3, -6, -5]),
        (["stuck n at 1", "bias n by 10 at 3", "dropout n at 5"], [0, 1, 1, 11, 11, None]),
    ],
)
def test_a_program_sees_the_fault_and_a_requirement_does_not(faults, seen):
    _, ticks = run("(wait 5)", *faults)
    assert [tick.readings.get("n") for tick in ticks] == seen
    assert [unfaulted(tick).readings["n"] for tick in ticks] == list(range(6))


@pytest.mark.parametrize(
    ("faults", "outcome", "time"),
    [
        ([], "success", 2),
        (["fail go"], "failure", 1),
        (["fail go with blocked at 1"], "blocked", 2),
        (["fail go at 2"], "success", 2),
        (["late go by 3"], "success", 5),
        (["late go by 3 at 3"], "success", 2),
        (["fail go", "late go by 3"], "failure", 3),
        (["cancel at 1"], "cancelled", 2),
        (["cancel at 1", "late go by 3"], "cancelled", 5),
    ],
)
def test_a_skill_fails_or_answers_late(faults, outcome, time):
    report, _ = run("(go)", *faults)
    assert (report.outcome, report.time) == (outcome, time)


@given(st.floats(0, 1e9), st.floats(1e-9, math.inf), st.floats(0, 1e9))
def test_a_fault_is_stored_as_its_words(at, duration, amount):
    for fault in (
        Fault("bias", "at", at, duration, -amount),
        Fault("late", "go", at, duration, amount),
        Fault("fail", "go", at, duration, outcome="blocked"),
        Fault("cancel", at=at),
    ):
        assert Fault.parse(str(fault)) == fault


def test_the_limit_cancels_with_cleanups(cli):
    result = cli("acl", "run", "go.acl", "--robot", ROBOT, "--limit", 3, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["outcome"], report["time"]) == (1, "cancelled", 5)
    assert report["actions"] == [{"name": "move", "start": 0, "end": 3}]


def test_a_setup_gives_the_command_that_repeats_it(cli):
    setup = Setup(
        ROBOT, 3, settings={"step": 0.1}, faults=(Fault("lag", "n", 1, 2, 1),), limit=4, record="a.csv"
    )
    with setup.loop() as loop:
        loop.run(Job(Script.load("go.acl")))
    cli("acl", "run", "go.acl", *setup.command_line(), "--record", "b.csv")
    first, second = (Path(name).read_text().splitlines()[2:] for name in ("a.csv", "b.csv"))
    assert first == second and len(first) == 6
    assert cli("acl", "replay", "b.csv").exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fault", "stuk n"], "did you mean stuck"),
        (["--fault", "stuck m"], "has no sensor m"),
        (["--fault", "lag n"], "expected lag SENSOR by SECONDS"),
        (["--fault", "stuck n at 1 at 2"], "expected stuck"),
        (["--fault", "stuck n at nan"], "a fault begins at 0 s or later"),
        (["--fault", "cancel"], "expected cancel at"),
        (["--fault", "fail go with success"], "can fail with failure, blocked"),
        (["--fault", "stuck n", "--robot", "counter.py:Real"], "only into a simulated robot"),
        (["--set", "stp=1"], "did you mean step"),
        (["--set", "step=11"], "must be from 0 to 10"),
        (["--robot", "counter.py:Countr"], "did you mean Counter"),
        (["--robot", "counter.py"], "as in counter.py:Counter"),
        (["--robot", "counter.py:Robot"], "no subclass"),
        (["--robot", "absent.py:Counter"], "cannot read absent.py"),
        (["--robot", "broken.py:Counter"], "broken.py:2: ZeroDivisionError"),
    ],
)
def test_mistakes_are_named(cli, options, message):
    Path("broken.py").write_text("\n1 / 0")
    result = cli("acl", "run", "go.acl", "--robot", ROBOT, "--limit", 1, *options)
    assert result.exit_code == 2 and message in result.stderr


def test_a_worker_needs_no_file_and_notices_an_edit():
    before = portable(ROBOT)
    Path("counter.py").write_text(COUNTER.replace("1.0, True", "2.0, True"))
    sent = pickle.dumps([before, portable(ROBOT)])
    Path("counter.py").unlink()
    received = pickle.loads(sent)
    assert [create(each).period for each in received] == [1, 2]
    assert len(set(received)) == 2


def test_a_setting_changes_one_number_of_a_seeds_scene():
    drawn, chosen = (
        create("sim:pioneer:patrol", Options(4, settings=settings)).scene
        for settings in ({}, {"kerb_x": 0.9, "friction": 1.5})
    )
    changed = [(a, b) for a, b in zip(drawn.things, chosen.things, strict=True) if a != b]
    assert [(b.name, b.pose.x, b.pose.y - a.pose.y) for a, b in changed] == [("kerb", 0.9, 0)]
    assert (chosen.friction, chosen.battery_level) == (1.5, drawn.battery_level)
    with pytest.raises(ImpossibleScene, match="inside kerb"):
        create("sim:pioneer:patrol", Options(settings={"kerb_x": 0, "kerb_y": 0}))
    with pytest.raises(acl.Error, match=r"friction must be from 0\.2"):
        create("sim:pioneer", Options(settings={"friction": 0}))
