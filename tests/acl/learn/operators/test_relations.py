"""Goals that relate sensors, from the command line, on machines whose true state the tests can see."""

import math
from random import Random

import numpy as np
import pytest

import acl
from acl import learn
from runtime import drivers
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Driver, Observation, Options
from tests.acl.learn.operators.test_logs import DISTANCE, SAMPLE

NEAR = "(< (hypot (- pen.x mark.x) (- pen.y mark.y)) 0.06)"


class Plotter(Driver):
    """Each belt moves the pen along a diagonal. The `short` kind ends its own episodes."""

    robot = acl.Robot(
        ["pen.x", "pen.y", "mark.x", "mark.y"],
        {"belts": acl.Action("belts", ["a", "b"], {"a": (-1, 1), "b": (-1, 1)})},
        name="plotter",
    )
    simulated = True
    period, lag, wall, drift = 0.05, 0.15, math.inf, 0.0
    ran_out = "the episode is over"

    def __init__(self, argument, options):
        random = Random(options.seed)
        self.longest_episode = 4 if argument == "short" else math.inf
        self.pen, self.mark = (np.array([random.uniform(-1, 1) for _ in "xy"]) for _ in range(2))
        self.time, self.speed, self.pushed, self.strongest = 0.0, np.zeros(2), 0.0, 0.0

    def read(self, now):
        readings = dict(zip(self.robot.sensors, [*self.pen.tolist(), *self.mark.tolist()], strict=True))
        return Observation(self.time, readings) if self.time <= self.longest_episode else None

    def write(self, commands):
        a, b = commands["belts"].arguments if commands else (0, 0)
        self.strongest = max(self.strongest, abs(a), abs(b))
        self.time += self.period
        self.speed += (np.array([a + b, 2 * (a - b)]) - self.speed) * self.period / self.lag
        self.pen += self.speed * self.period
        self.mark[0] += self.drift * self.period
        if self.pen[0] > self.wall:
            self.pen[0], self.speed[0] = self.wall, 0
            self.pushed += self.period * bool(commands)


@pytest.fixture(scope="module")
def plan(cli, tmp_path_factory):
    """Explored with default settings, in episodes that are shorter than those would take."""
    folder = tmp_path_factory.mktemp("plotter")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(drivers.BUILT_IN, "plotter", f"{__name__}:Plotter")
        explored = cli("acl", "explore", "--robot", "plotter:short", "--episodes", 16, "-o", folder / "logs")
    assert explored.exit_code == 0
    assert cli("acl", "learn", folder / "logs", "-o", folder / "model.json").exit_code == 0
    return lambda goal, *options: cli("acl", "plan", folder / "model.json", "--goal", goal, *options)


def run(planned, seed=0, **state):
    assert planned.exit_code == 0, planned.stderr
    plotter = Plotter("", Options(seed))
    vars(plotter).update(state)
    return Loop(plotter).run(Job(Script(acl.parse(planned.stdout)))).outcome, plotter


def test_a_servo_steers_coupled_axes_to_a_sensed_place(plan):
    planned = plan(NEAR)
    for seed in range(100, 106):
        outcome, plotter = run(planned, seed)
        assert outcome == "success"
        assert math.dist(plotter.pen, plotter.mark) < 0.06
        assert plotter.strongest <= 0.25  # the most that exploring tried


@pytest.mark.parametrize(
    ("goal", "options", "holds"),
    [
        (
            "(= pen.x (+ mark.x 0.3))",
            ["--tolerance", "pen.x=0.02"],
            lambda x, mx, my: abs(x - mx - 0.3) <= 0.02,
        ),
        ("(< (abs (- mark.y (* 2 pen.x))) 0.05)", [], lambda x, mx, my: abs(my - 2 * x) < 0.05),
        ("(> (- mark.x 0.5) pen.x)", [], lambda x, mx, my: mx - 0.5 > x),
        ("(<= mark.x pen.x (+ mark.x 0.1))", [], lambda x, mx, my: mx <= x <= mx + 0.1),
    ],
)
def test_success_means_that_the_relation_holds(plan, goal, options, holds):
    planned = plan(goal, *options)
    for seed in range(100, 104):
        outcome, plotter = run(planned, seed)
        assert outcome == "success"
        assert holds(plotter.pen[0], *plotter.mark)


def test_one_axis_at_a_wall_stops_the_servo_while_the_other_still_moves(plan):
    outcome, plotter = run(plan(NEAR), pen=np.array([0.0, -4]), mark=np.array([1.0, 1]), wall=0.2)
    assert (outcome, plotter.pushed < 2) == ("stalled", True)


@pytest.mark.parametrize("drift", [0.02, 0.1, 0.5])
def test_a_mark_that_gets_away_is_no_success(plan, drift):
    outcome, plotter = run(plan(NEAR), drift=drift)
    assert outcome != "success" or math.dist(plotter.pen, plotter.mark) < 0.06


@pytest.mark.parametrize(
    ("goal", "status", "message"),
    [
        ("(< (abs (- pen.x mark.x)) 0.001)", 1, "that far between two readings"),
        ("(= mark.x mark.y)", 1, "to move mark.x-minus-mark.y steadily"),
        ("(= (* pen.x pen.y) 1)", 2, "cannot plan for this"),
        ("(= pen.x pen.x)", 2, "cannot plan for this"),
        ("(= (/ pen.x 0) 1)", 2, "cannot plan for this"),
        ("(and (> pen.x (+ mark.x 1)) (> mark.x pen.x))", 2, "contradicts"),
    ],
)
def test_what_cannot_be_planned_says_why(plan, goal, status, message):
    planned = plan(goal)
    assert (planned.exit_code, planned.stdout) == (status, "")
    assert message in planned.stderr


def test_named_activities_reach_a_relation_too():
    """The robot has to find the object first, and a reading that means none is no distance."""
    model = learn.read_model(SAMPLE, learn.Operators)
    program = learn.plan_program(model, f"(< (abs (- {DISTANCE} (* 0.25 sonar-0))) 40)")
    with drivers.create("sim:pioneer", Options(3)) as driver:
        loop = Loop(driver)
        assert loop.run(Job(Script(acl.parse(program)))).outcome == "success"
        readings = driver.read(0).readings
    assert abs(readings[DISTANCE] - readings["sonar-0"] / 4) < 40
