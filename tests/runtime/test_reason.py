import json
import subprocess
import sys

import pytest
from matplotlib.image import imread

SPEC = """\
object table = box(x: 0, y: 0, z: 0.4, size: (1, 1, 0.8))
formula laid = on(can, table)
formula muddled = laid
    and can.size_x > 0.1
    and above(table, can)
formula stays = always(laid)
"""


@pytest.fixture
def spec(tmp_path):
    path = tmp_path / "kitchen.qsl"
    path.write_text(SPEC)
    return path


def test_a_file_gets_a_scene_or_a_conflict_for_each_formula(cli, spec):
    result = cli("qsl", "reason", spec)
    assert result.exit_code == 1
    assert result.stdout.startswith("laid: consistent\n  can.x = ")
    assert result.stdout.endswith(
        "muddled: inconsistent: no scene satisfies it\n"
        f"  {spec}:2:16: on(can, table)\n"
        f"  {spec}:5:9: above(table, can)\n"
    )
    assert "skipped stays" in result.stderr


def test_json_has_every_answer(cli):
    questions = ["--possible", "allen(a, c)", "--follows", "a.lo < c.lo", "--consequences"]
    result = cli("qsl", "reason", "-e", "allen{o}(a, b) and allen{o}(b, c)", *questions, "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["consistent"], answer["conflict"]) == (0, True, [])
    assert answer["witness"]["a.lo"] < answer["witness"]["b.lo"] < answer["witness"]["a.hi"]
    assert answer["possible"] == [{"question": "allen(a, c)", "relations": ["b", "m", "o"], "undecided": []}]
    assert answer["follows"] == [{"fact": "a.lo < c.lo", "follows": True, "counterexample": None}]
    assert answer["consequences"] == ["allen{b|m|o}(a, c)"]


def test_a_fact_that_does_not_follow_fails_with_a_counterexample(cli, spec):
    result = cli("qsl", "reason", spec, "-f", "laid", "--follows", "can.x > 0")
    assert result.exit_code == 1
    assert "does not follow: can.x > 0\n  can.x = " in result.stdout


def test_undecided_is_no_success(cli):
    result = cli("qsl", "reason", "-e", "x * x == 2")
    assert (result.exit_code, result.stdout.startswith("x * x == 2: undecided: ")) == (1, True)


def test_a_picture_shows_each_object(cli, spec, tmp_path):
    text = "laid and starvars8{v1}(robot, can) and allen{o}(reach, grasp) and speed > 1"
    for name in ("scene.png", "scene.svg"):
        assert cli("qsl", "reason", spec, "-e", text, "--picture", tmp_path / name).exit_code == 0
    assert imread(tmp_path / "scene.png").std() > 0
    drawing = (tmp_path / "scene.svg").read_text()
    assert all(f"<!-- {name} -->" in drawing for name in ("can", "table", "robot", "grasp", "speed"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a .qsl file, or a formula with -e"),
        (["missing.qsl"], "cannot read missing.qsl"),
        (["SPEC", "-f", "stays"], "kitchen.qsl:6:17: reasoning is about one scene"),
        (["SPEC", "--picture", "scene.png"], "choose it with -f"),
        (["-e", "x > 0", "--picture", "scene.xyz"], "cannot draw scene.xyz"),
        (["-e", "x > 0", "--possible", "x"], "expected a calculus and its objects"),
        (["-e", "x > 0", "--follows", "x >"], "<formula>:1:"),
        (["-e", "x > 0", "--time-limit", "nan"], "positive number of seconds"),
    ],
)
def test_bad_input_is_explained(cli, spec, arguments, message):
    result = cli("qsl", "reason", *(spec if each == "SPEC" else each for each in arguments))
    assert result.exit_code == 2
    assert message in result.stderr


def test_check_says_when_a_part_can_never_hold(cli, tmp_path):
    (trace := tmp_path / "run.csv").write_text("speed,estop\n1,0\n2,0\n")
    result = cli("qsl", "check", "-e", "always(speed > 2 and speed < 1 implies estop)", trace)
    assert "`speed > 2 and speed < 1` at <formula>:1:8 can never hold" in result.stdout


def test_polynomial_constraints_are_decided(cli):
    result = cli("qsl", "reason", "-e", "x*x + y*y < 1 and x*y > 0.6")
    assert result.exit_code == 1
    assert ": inconsistent: no scene satisfies it\n" in result.stdout


def test_check_does_not_load_z3_even_for_that_note(tmp_path):
    (trace := tmp_path / "run.csv").write_text("speed,estop\n1,0\n2,0\n")
    formula = "always(speed > 2 and speed < 1 implies estop)"
    script = "from runtime.commands.qsl import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "check", "-e", formula, trace]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "can never hold" in result.stdout
    assert "qsl.reasoner.elimination" in imported
    assert "z3" not in imported
