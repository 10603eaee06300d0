import json
import re
from pathlib import Path

import gymnasium
import pytest

import acl
import benchmarks.experiments.training
from runtime.drivers import BUILT_IN, create
from runtime.sim.gym import GymRobot
from tests.runtime.sliders import ROBOT, Slider

STAYS = "formula there = eventually(always(abs(place - mark) < 0.1))"


class RealSlider(GymRobot):
    simulated = False


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(BUILT_IN, "real", f"{__name__}:RealSlider")
    monkeypatch.setattr(Slider, "has_ended", False)

    def run(*more, task=STAYS, options="", episodes=20, robot="gym", output="out.acl"):
        Path("task.qsl").write_text(task)
        Path("slider.toml").write_text(ROBOT.format(options=options))
        given = ["--robot", f"{robot}:slider.toml", "--episodes", episodes, "--limit", 3, "-o", output]
        return cli("acl", "train", "task.qsl", *given, *more)

    return run


@pytest.mark.parametrize(
    ("name", "episodes", "limit"), [("fetch-reach", 20, 2), ("fetch-pick-and-place", 30, 2)]
)
def test_a_trained_program_satisfies_the_environments_own_rule(
    cli, programs, tmp_path, name, episodes, limit
):
    path, output = programs / "gym" / name, tmp_path / "out.acl"
    robot = f"gym:{path}.toml"
    given = ["--robot", robot, "--episodes", episodes, "--limit", limit, "-o", output]
    result = cli("acl", "train", f"{path}.qsl", *given)
    assert result.exit_code == 0, result.output
    assert len(output.read_text().splitlines()) < 50

    # Gymnasium is stepped directly, so that neither the driver nor the runner has a say.
    environment = gymnasium.make("FetchReach-v4" if name == "fetch-reach" else "FetchPickAndPlace-v4")
    for seed in range(4):
        run = acl.load(output).start("main", create(robot).robot)
        seen, _ = environment.reset(seed=seed)
        for step in range(50):
            points = {
                "hand": seen["observation"][:3],
                "block": seen["achieved_goal"],
                "target": seen["desired_goal"],
            }
            readings = {
                f"{point}.{axis}": float(at[index])
                for point, at in points.items()
                for index, axis in enumerate("xyz")
            }
            commands = run.tick(step * 0.04, readings)
            grip = commands["grip"].arguments if "grip" in commands else (0,)
            seen, _, _, _, info = environment.step([*commands["move"].arguments, *grip])
        assert info["is_success"]


def test_the_test_is_within_the_budget_and_on_scenes_of_its_own(train):
    result = train()
    assert result.exit_code == 0
    assert "from 16 episodes" in result.output
    assert "4 of 4 episodes that it did not learn from: 100% (95% interval 51% to 100%)" in result.output
    scenes = [int(file.name.split("-")[0]) for file in Path("out.episodes").iterdir()]
    assert len(scenes) == 20
    assert len({scene for scene in scenes if scene >= 1_000_000}) == 4


def test_json_is_all_that_goes_to_standard_output(train):
    summary = json.loads(train("--json").stdout)
    assert summary.pop("design").startswith("linear feedback")
    assert summary == {"learned_from": 16, "successes": 4, "tests": 4, "passed": True}


def test_it_resumes_and_writes_the_same_program(train):
    train()
    program, steps = Path("out.acl").read_text(), Slider.steps
    for file in sorted(Path("out.episodes").glob("10??-*"))[:3]:
        file.unlink()
    assert "resumed: 13 episodes" in train().output
    assert Slider.steps - steps == (3 + 4) * 30  # a simulator's test is always run afresh
    assert Path("out.acl").read_text() == program


def test_an_edited_environment_starts_afresh(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    code = (
        "import gymnasium\nfrom tests.runtime.sliders import Slider\n"
        "class Own(Slider):\n    pass\ngymnasium.register('Own-v0', Own)\n"
    )
    Path("task.qsl").write_text("formula there = eventually(observation_0 > 1)")
    given = ["--robot", "gym:own_slider:Own-v0", "--episodes", 10, "--limit", 2, "-o", "out.acl"]
    resumed = []
    for text in (code, code, f"{code}Own.mass = 2\n"):
        Path("own_slider.py").write_text(text)
        resumed.append("resumed" in cli("acl", "train", "task.qsl", *given).output)
    assert resumed == [False, True, False]


@pytest.mark.parametrize(
    ("plant", "entries", "within", "episodes", "design"),
    [
        ("Puck", (4, 6, 5, 7), 0.07, 25, "pushing"),
        ("Claw", (0, 3, 1, 4), 0.03, 75, "holding it from"),
        ("UprightArm", (4, 6, 5, 7), 0.04, 25, "computed torque"),
    ],
)
def test_speed_sensors_long_tools_and_gravity_are_allowed_for(
    cli, tmp_path, plant, entries, within, episodes, design
):
    gap = "hypot(observation_{} - observation_{}, observation_{} - observation_{})".format(*entries)
    (tmp_path / "task.qsl").write_text(f"formula there = eventually(always({gap} < {within}))")
    robot = f"gym:benchmarks.experiments.training.environments:{plant}-v0"
    given = ["--robot", robot, "--episodes", episodes, "--limit", 8, "-o", tmp_path / "out.acl"]
    result = cli("acl", "train", tmp_path / "task.qsl", *given)
    assert result.exit_code == 0, result.output
    assert design in result.output.partition("wrote")[2]


@pytest.mark.parametrize(
    ("machine", "goal", "limit", "design"),
    [
        ("vehicles.py:Tracked", "distance(point(x, y), point(goal_x, goal_y)) < 0.3", 20, "turning towards"),
        (
            "vehicles.py:Wheeled",
            "hypot(x - goal_x, y - goal_y) < 0.1 and abs(wrap(yaw - goal_yaw)) < 0.1",
            20,
            "turning",
        ),
        ("vehicles.py:Car", "hypot(x - goal_x, y - goal_y) < 0.3", 20, "steering towards"),
        ("machines.py:ServoArm", "hypot(hypot(x - goal_x, y - goal_y), z - goal_z) < 0.02", 4, "setpoints"),
        ("vehicles.py:Hoist", "abs(x - goal_x) < 0.05", 15, "a little way at a time"),
    ],
)
def test_wheels_steering_servos_and_limits_on_the_way_are_allowed_for(
    cli, tmp_path, machine, goal, limit, design
):
    kept = " and always(abs(swing) < 0.2)" if "Hoist" in machine else ""
    (tmp_path / "task.qsl").write_text(f"formula there = eventually(always({goal})){kept}")
    robot = Path(benchmarks.experiments.training.__file__).parent / machine
    given = ["--robot", robot, "--episodes", 30, "--limit", limit, "-o", tmp_path / "out.acl"]
    result = cli("acl", "train", tmp_path / "task.qsl", *given)
    assert result.exit_code == 0, result.output
    assert design in result.output.partition("wrote")[2]


def test_a_changed_task_reuses_no_verdict(train):
    train(episodes=10)
    result = train(task="formula there = eventually(always(place > 100))", episodes=10)
    assert result.exit_code == 1
    assert "resumed" not in result.output
    assert "0 of 2" in result.output


def test_the_environments_own_verdict_changes_nothing(train):
    train(options="verdict = true", episodes=12, output="yes.acl")
    train(options="verdict = false", episodes=12, output="no.acl")
    assert Path("yes.acl").read_text() == Path("no.acl").read_text()


def test_an_episode_that_a_guard_stops_has_failed(train):
    Path("guard.qsl").write_text("formula short = always(place < 0.7)")
    result = train("--guard", "guard.qsl")
    assert result.exit_code == 1
    assert "0 of 4" in result.output


def test_a_real_robot_needs_a_guard_and_halts_when_it_trips(train):
    assert "needs --guard" in train(robot="real").output
    Path("guard.qsl").write_text("formula still = always(abs(place) < 0.0001)")
    steps = Slider.steps
    result = train("--guard", "guard.qsl", robot="real")
    assert result.exit_code != 0
    assert "stopped" in result.output
    assert Slider.steps - steps < 5
    assert not Path("out.acl").exists()


def test_resuming_does_not_repeat_what_tripped_a_real_robots_guard(train):
    Path("guard.qsl").write_text("formula still = always(abs(place) < 0.0001)")
    for kept in (1, 2):
        assert "is violated" in train("--guard", "guard.qsl", robot="real").output
        assert len(list(Path("out.episodes").iterdir())) == kept


@pytest.mark.parametrize(("ends", "must_stay"), [("at the mark", False), ("once", True)])
def test_only_a_robot_that_always_ends_at_the_goal_need_not_stay(train, ends, must_stay):
    assert train(options=f'ends = "{ends}"', episodes=30).exit_code == 0
    assert ("(success (and (>= elapsed 3) (there)))" in Path("out.acl").read_text()) == must_stay


def test_a_goal_may_wrap_an_angle(train):
    assert train(task=STAYS.replace("place - mark", "wrap(place - mark)"), episodes=10).exit_code == 0


def test_a_bound_is_kept_from_a_distance(train):
    assert train(task="formula clear = always(place > -1)").exit_code == 0
    run = acl.load("out.acl").start("main", create("gym:slider.toml").robot)
    (speed,) = run.tick(0, {"place": -0.5, "mark": 1.5})["slide"].arguments
    assert speed < 0  # which raises the place


def test_successes_that_began_at_the_goal_are_named(train):
    result = train(task="formula there = eventually(abs(place) < 0.5)", episodes=10)
    assert "2 of those began at the goal" in result.output


def test_a_real_robot_that_is_left_at_the_goal_is_not_tested(train, monkeypatch):
    monkeypatch.setattr("runtime.control.loop.Pace", lambda period: None)
    Path("guard.qsl").write_text("formula near = always(abs(place) < 100)")
    result = train("--guard", "guard.qsl", robot="real", options="max_episode_steps = 9999")
    assert result.exit_code == 1
    assert "is untested, since all 4 episodes of its test began at the goal" in result.output


@pytest.mark.parametrize("method", ["reset", "step"])
def test_a_broken_environment_is_an_error_and_not_a_poor_rate(train, method):
    result = train(options=f'breaks = "{method}"')
    assert result.exit_code not in (0, 1)
    assert "the rail is bent" in result.output


def test_a_foreign_file_is_kept(train):
    Path("out.acl").write_text("; mine")
    assert "--overwrite" in train().output
    assert Path("out.acl").read_text() == "; mine"


def test_a_formula_of_another_shape_is_refused_with_its_place(train):
    result = train(task="formula again = always(eventually(place > 1))")
    assert re.search(r"task.qsl:1.*cannot train for this part of again", result.output, re.DOTALL)
