import gymnasium
import pytest

from acl import Command
from qsl import Error
from runtime.drivers import Options, create
from tests.runtime.sliders import ROBOT


def test_a_tick_is_a_step_of_the_environment():
    environment = gymnasium.make("Pendulum-v1")
    expected, _ = environment.reset(seed=3)
    with create("gym:Pendulum-v1", Options(seed=3)) as driver:
        for step in range(200):
            assert list(driver.read(0).readings.values()) == pytest.approx(expected, abs=1e-4)
            torque = step % 3 - 1.0
            driver.write({"act": Command("act", (torque,))} if torque else {})
            expected, reward, *_ = environment.step([torque])
        assert driver.read(0).truth["environment.reward"] == pytest.approx(reward, abs=1e-3)
        assert driver.read(0).time == pytest.approx(10)
        driver.write({})
        assert driver.read(0) is None


def test_the_goals_of_a_goal_environment_are_points():
    sensors = create("gym:PointMaze_Open-v3").robot.sensors
    assert {"achieved-goal.x", "desired-goal.y", "observation-3"} <= set(sensors)


def test_a_module_may_register_the_environment():
    assert list(create("gym:tests.runtime.sliders:Slider-v0").robot.sensors) == [
        "observation-0",
        "observation-1",
    ]


def test_the_shipped_robot_files_open(programs):
    files = sorted((programs / "gym").glob("*.toml"))
    assert len(files) == 7
    for file in files:
        with create(f"gym:{file}") as driver:
            assert list(driver.read(0).readings) == list(driver.robot.sensors)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("Slider-v0", "CartPole-v1", "only continuous ones"),
        ("Slider-v0", "Slyder-v0", "cannot make the Gymnasium environment Slyder-v0"),
        ("observation[1]", "observation[2]", "entries 0 to 1 only"),
        ("observation[1]", "observations[1]", "observes no observations"),
        ("speed = 0", "speed = 1", "entries 0 to 0 only"),
        ("speed = 0", "speed = 0, other = 0", "already has a name"),
        ("mark =", "time =", "has a meaning already"),
    ],
)
def test_a_mistake_in_a_robot_file_is_named(tmp_path, right, wrong, message):
    file = tmp_path / "slider.toml"
    file.write_text(ROBOT.format(options="").replace(right, wrong))
    with pytest.raises(Error, match=message):
        create(f"gym:{file}")
