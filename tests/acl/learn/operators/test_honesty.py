"""Plans say `success` only at the goal, on slides whose true position the tests can see."""

import math
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest

import acl
from acl import learn
from acl.learn.operators.segments import Piece
from runtime import drivers
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Driver, Observation, Options
from runtime.drivers.pioneer.description import PIONEER
from tests.acl.learn.operators.test_logs import DISTANCE, SAMPLE, approaches, learned

KINDS = {
    "plain": {},
    "fast and bouncy": {"gain": 4, "period": 0.02, "lag": 0.05, "bounce": 0.8, "half": 0.5},
    "heavy": {"lag": 1.5, "half": 8},
    "noisy": {"noise": 0.01},
    "sagging": {"sag": 0.004},
    "coarse": {"quantum": 0.02, "gain": 0.2, "half": 1},
}


class Slide(Driver):
    robot = acl.Robot(["x"], {"push": acl.Action("motor", ["speed"], {"speed": (-1, 1)})}, name="slide")
    simulated = True
    period, gain, lag, half = 0.1, 1, 0.3, 4
    bounce = noise = sag = quantum = 0

    def __init__(self, argument, options):
        vars(self).update(KINDS[argument or "plain"])
        self.random = Random(options.seed)
        self.x = self.random.uniform(-0.6, 0.6) * self.half
        self.wall, self.time, self.speed, self.pushed = self.half, 0.0, 0.0, 0.0

    def read(self, now):
        x = self.x + self.random.gauss(0, self.noise)
        return Observation(self.time, {"x": round(x / self.quantum) * self.quantum if self.quantum else x})

    def write(self, commands):
        wanted = self.gain * commands["motor"].arguments[0] if commands else 0
        self.time += self.period
        self.speed += (wanted - self.speed) * self.period / self.lag
        self.x += (self.speed - self.sag) * self.period
        if not -self.half <= self.x <= self.wall:
            self.x, self.speed = min(max(self.x, -self.half), self.wall), -self.bounce * self.speed
            self.pushed += self.period * bool(wanted)


@pytest.fixture(scope="module")
def explored(crane, cli, tmp_path_factory):
    """A kind's model from default settings, and what exploring said."""
    found = {}

    def explore(kind):
        if kind not in found:
            folder = tmp_path_factory.mktemp("slide")
            said = cli("acl", "explore", "--robot", f"slide:{kind}", "--episodes", 14, "-o", folder / "logs")
            assert cli("acl", "learn", folder / "logs", "-o", folder / "model.json").exit_code == 0
            found[kind] = learn.read_model(folder / "model.json", learn.Operators), said.stderr
        return found[kind]

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(drivers.BUILT_IN, "slide", f"{__name__}:Slide")
        yield explore


def run(program, kind, seed=0, **state):
    slide = Slide(kind, Options(seed))
    vars(slide).update(state)
    return Loop(slide).run(Job(Script(acl.parse(program)))).outcome, slide


def resting_place(slide):
    return slide.x + slide.speed * (slide.lag - slide.period)


@pytest.mark.parametrize("kind", KINDS)
def test_success_means_at_the_goal_within_the_user_s_tolerance(explored, kind):
    model, _ = explored(kind)
    random, outcomes = Random(kind), []
    for seed in range(100, 110):
        goal = random.uniform(-0.5, 0.5) * Slide(kind, Options()).half
        outcome, slide = run(learn.plan_program(model, f"(= x {goal})", tolerance={"x": 0.05}), kind, seed)
        outcomes.append(outcome)
        if outcome == "success":
            assert abs(resting_place(slide) - goal) <= 0.05 + max(slide.noise, slide.quantum / 2)
    assert outcomes.count("success") >= 9


def test_it_makes_a_move_shorter_than_its_coast(explored):
    program = learn.plan_program(explored("heavy")[0], "(< (abs (- x 0.15)) 0.04)")
    outcome, slide = run(program, "heavy", x=0.0)
    assert (outcome, resting_place(slide)) == ("success", pytest.approx(0.15, abs=0.04))


def test_passing_through_the_goal_is_no_success(explored):
    """The load is far heavier than any that it learned with."""
    program = learn.plan_program(explored("plain")[0], "(<= 0.95 x 1.05)")
    for start in np.linspace(-1, 0.9, 12):
        outcome, slide = run(program, "plain", x=start, lag=2)
        assert outcome != "success" or abs(resting_place(slide) - 1) <= 0.05


def test_a_tolerance_that_the_data_cannot_support_gets_no_plan(cli):
    result = cli("acl", "plan", SAMPLE, "--goal", "(= heading 90)", "--tolerance", "heading=0.5")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "within 0.5 of its goal" in result.stderr and "that far between two readings" in result.stderr
    for goal, tolerance in (("(< heading 90)", "heading=5"), ("(= heading 90)", "heading=0")):
        assert cli("acl", "plan", SAMPLE, "--goal", goal, "--tolerance", tolerance).exit_code == 2


def test_the_default_tolerance_is_told(cli, tmp_path):
    result = cli("acl", "plan", SAMPLE, "--goal", "(= heading 90)", "-o", tmp_path / "plan.acl")
    assert result.stderr == "success means that heading is within 4.5 of 90.\n"


def test_two_rebounds_do_not_widen_the_tolerance():
    model = learned(approaches())
    (operator,) = model.operators
    rebound = replace(operator.ramps[0], deactivation=(Piece(0, 0.5, 300, 0), Piece(0.5, 2, 0, 150)), stops=2)
    with pytest.raises(learn.UnreachableError, match="sprang back"):
        learn.plan_program(
            replace(model, operators=(replace(operator, ramps=(rebound,)),)), f"(= {DISTANCE} 900)"
        )


@pytest.mark.parametrize("kind", ["plain", "noisy", "fast and bouncy"])
def test_a_step_that_meets_a_wall_stops(explored, kind):
    outcome, slide = run(learn.plan_program(explored(kind)[0], "(= x 0.45)"), kind, x=-0.3, wall=0.1)
    assert outcome == "stalled"
    assert slide.pushed < 2


def test_a_step_that_goes_the_wrong_way_stops(explored):
    outcome, slide = run(learn.plan_program(explored("plain")[0], "(= x 3)"), "plain", x=0.0, gain=-1)
    assert (outcome, slide.time < 2) == ("stalled", True)


def test_a_search_that_cannot_turn_stops():
    program = learn.plan_program(learn.read_model(SAMPLE, learn.Operators), f"(known {DISTANCE})")
    running = acl.parse(program).prepare(None, PIONEER).start()
    for tick in range(30):
        running.tick(tick / 10, {DISTANCE: 10000, "heading": 10, "bump": 0})
    assert running.outcome == "stalled"


def test_exploring_finds_its_own_durations(explored):
    def times(kind):
        words = explored(kind)[1].split()
        return float(words[words.index("to") + 1]), float(words[words.index("lasts") + 1])

    assert times("plain") == (7, 1.5)
    assert times("fast and bouncy")[0] < 1  # it crosses its whole range in a second
    assert times("heavy")[1] > 3 * KINDS["heavy"]["lag"]


def log_of(values, seconds=120):
    """Three seconds in each six are `wave`."""
    time = np.arange(10 * seconds) / 10
    return {"time": time, "activity": np.where((time + 5) % 6 < 3, "wave", "idle"), "z": values(time)}


NOISE = np.random.default_rng(0).normal(size=1200)


@pytest.mark.parametrize(
    "values",
    [
        lambda time: 500 - 0.93 * time + 0.004 * NOISE,
        lambda time: 500 - 0.93 * time + 0.2 * NOISE,
        lambda time: np.round(500 + 2 * time),
        lambda time: 500 * np.exp(-time / 100),
        lambda time: (time % 2.3 < 1) * 1.0,
        lambda time: np.maximum(0, 3 - time % 6),
    ],
    ids=["sag", "noisy sag", "counter", "leak", "blinker", "sinks to the floor"],
)
def test_change_that_also_happens_at_rest_is_no_effect(values):
    assert learned([log_of(values)]).operators[0].effects == ()


def test_a_sag_is_no_part_of_a_coast():
    logs = [log | {DISTANCE: log[DISTANCE] - 5 * log["time"]} for log in approaches()]
    (ramp,) = learned(logs).operators[0].ramps
    assert (ramp.coast, ramp.settles) == pytest.approx((-40.15, 0.5), abs=0.1)


@pytest.mark.parametrize(
    ("stray", "visits", "sentinels"), [(3809, 1, ()), (97, 1, ()), (3809, 5, (3809,)), (9999, 1, (9999,))]
)
def test_a_value_means_no_reading_only_with_evidence(stray, visits, sentinels):
    logs = approaches()[:5]
    for log in logs[:visits]:
        log[DISTANCE][20:23] = stray
    assert learned(logs).sensor(DISTANCE).sentinels == sentinels


def test_version_2_opens():
    model = learn.read_model(Path(__file__).with_name("move-v2.json"), learn.Operators)
    assert math.isclose(model.operators[0].ramps[0].lull, 0.3)
    assert "40.15" in learn.plan_program(model, f"(= {DISTANCE} 0)")
