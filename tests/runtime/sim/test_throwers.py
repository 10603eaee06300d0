import math

import numpy as np
import pytest

import acl
import qsl
from acl.learn.forward import Examiner
from runtime.drivers import create
from runtime.trials.babbling import TaskProgram
from runtime.trials.runner import Runner

pytest.importorskip("pybullet")


def throw(programs, task, robot, *actions):
    spec = qsl.load(programs / "throwing" / f"{task}.qsl")
    program = TaskProgram.of(spec, acl.load(programs / "throwing" / f"{task}.acl"), create(robot).robot)
    named = [dict(zip(spec.task.parameters, map(float, action), strict=True)) for action in actions]
    traces = [result.trace() for result in Runner(robot).simulate(program.trials(named, first=0))]
    examiner = Examiner(spec, list(spec))
    return traces, [examiner.examine(*pair) for pair in zip(named, traces, strict=True)]


def test_the_ball_flies_as_a_parabola_with_a_little_drag(programs):
    _, (found,) = throw(programs, "ball", "sim:ball", (1.05, 2, 1))
    in_a_vacuum = 2 * (1 + math.sqrt(1 + 2 * 9.81)) / 9.81
    assert 0.9 * in_a_vacuum < found.effects["range"] < in_a_vacuum


def test_the_ball_lands_where_the_reference_throws_do(programs, real_data):
    table = np.loadtxt(real_data / "throws" / "noise_free.csv", delimiter=",", skiprows=1)[::71]
    _, found = throw(programs, "ball", "sim:ball", *table[:, [0, 2, 1]])
    np.testing.assert_allclose([each.effects["range"] for each in found], table[:, 3], atol=1e-5)


def test_noise_scatters_the_landings(programs):
    _, found = throw(programs, "ball", "sim:ball:noisy", *[(1, 2, 1)] * 20)
    assert 0.05 < np.std([each.effects["range"] for each in found]) < 0.4


def test_the_pr2_throws_ahead_or_back_at_itself(programs):
    actions = (0, 0, -0.5, -0.5, 0.2), *[(-0.6, 0, -2.32, -2.09, 0.4)] * 5
    traces, (ahead, *back) = throw(programs, "pr2", "sim:pr2", *actions)
    assert "proper" in ahead.passes and ahead.effects["range"] > 0.9
    assert not any("radius" in each.passes for each in back)
    assert any(trace["jar.z"][-1] > 0.3 for trace in traces), "none stayed on the robot"
    for joint, limit in (("elbow", 3.3), ("wrist", 3.08)):
        assert 0.95 * limit < abs(np.diff(traces[2][joint])).max() / 0.02 < 1.02 * limit


def test_a_trial_does_not_depend_on_what_was_simulated_before(programs):
    action = (-0.6, -0.4, -2.3, -1.5, 0.5)
    (first,), _ = throw(programs, "pr2", "sim:pr2", action)
    with create("sim:pioneer"):
        pass
    (again,), _ = throw(programs, "pr2", "sim:pr2", action)
    assert first["jar.x"].tolist() == again["jar.x"].tolist()


def test_the_pr2_turns_to_the_bin_and_can_hit_it(programs):
    (trace,), _ = throw(programs, "pr2", "sim:pr2:0.7,0.65", (0, 0, -0.5, -0.2, 0.6))
    assert qsl.formula("eventually(always(inside(jar, bin)))").check(trace)


@pytest.mark.parametrize("robot", ["sim:ball:windy", "sim:pr2:1", "sim:pr2:0,0", "sim:pr2:nan,1"])
def test_bad_arguments_are_refused(robot):
    with pytest.raises(acl.Error, match=r"sim:ball:noisy|bin"):
        create(robot)
