from pathlib import Path

import pytest

PLACED = "distance(cube, goal) < 0.03"


def stays(test):
    return f"eventually(always({test}))"


@pytest.fixture
def train(cli, tmp_path):
    def run(machine, formula, limit, episodes=30):
        (tmp_path / "task.qsl").write_text(f"formula task = {formula}")
        robot = f"{Path(__file__).with_name('variants.py')}:{machine}"
        given = ["--robot", robot, "--episodes", episodes, "--limit", limit, "-o", tmp_path / "out.acl"]
        return cli("acl", "train", tmp_path / "task.qsl", *given)

    return run


@pytest.mark.parametrize(
    ("machine", "formula", "limit", "design"),
    [
        ("PlacedPicker", stays(PLACED), 5, "carrying"),
        ("PlacedPicker", stays("distance(hand, goal) < 0.003"), 4, "setpoints"),
        ("BlinkingPicker", stays(PLACED), 6, "carrying"),
        ("Picker", stays(f"{PLACED} and held == 0 and distance(hand, cube) > 0.08"), 6, "carrying"),
        ("NoisyPicker", stays(PLACED), 5, "carrying"),
        ("Picker", f"eventually(held == 1 and {stays(PLACED)})", 10, "carrying"),
        ("Picker", stays("hypot(cube.x - 0.3, cube.y) < 0.03 and cube.z > 0.15"), 5, "carrying"),
        ("ServoCar", stays("hypot(x - goal_x, y - goal_y) < 0.3"), 20, "steering towards"),
        ("PulsedBase", stays("hypot(x - goal_x, y - goal_y) < 0.3"), 20, "turning towards"),
        ("Ball", stays("hypot(x, y) < 10"), 6, "brakes"),
        ("Valley", "eventually(x > 100)", 20, "pumping"),
        ("Remote", stays("hypot(hypot(hand.x, hand.y), hand.z) < 0.01"), 4, "feedback"),
        ("Pole", "always(abs(tilt) < 0.2 and abs(cart) < 1)", 6, "linear feedback"),
        ("Links", stays("distance(tip, goal) < 0.02"), 4, "Jacobian"),
    ],
)
def test_other_commands_and_poorer_sensors_are_allowed_for(train, machine, formula, limit, design):
    result = train(machine, formula, limit)
    assert result.exit_code == 0, result.output
    assert design in result.output.partition("wrote")[2]


def test_a_wrist_that_the_task_does_not_need_is_left_still(train, tmp_path):
    assert train("WristedPicker", stays(PLACED), 5).exit_code == 0
    assert "spin" not in (tmp_path / "out.acl").read_text()


@pytest.mark.filterwarnings("error")
def test_a_sensor_of_the_goal_that_never_reads_is_named(train):
    result = train("Unplugged", stays("hypot(x, y) < 10"), 1, episodes=10)
    assert result.exit_code == 1
    assert "the goal needs y, which has had no reading" in result.output
