import json
from pathlib import Path

import numpy as np
import pytest

import qsl
from acl.learn.forward.summaries import summary_rows

ROWS = [(t, a, 2 * t - a) for t, a in np.random.default_rng(0).integers(0, 50, (40, 2)).tolist()]
TABLE = "time,a,note,y\n" + "".join(f"{t},{a},fine,{y}\n" for t, a, y in ROWS)


def test_from_trials_to_a_program_that_reaches_the_goal(babble, cli):
    babble("-o", "trials", "--trials", 70, "-j", 1)
    fitted = cli(
        "acl", "fit", "roll.qsl", "trials", "--filter", "near", "--filter", "false", "-o", "m/m.json"
    )
    assert "false 0 - -" in " ".join(fitted.stdout.split())
    assert cli("acl", "plan", "m/m.json", "--goal", "travel=0.9", "-o", "p/q/plan.acl").exit_code == 0
    assert cli("acl", "run", "p/q/plan.acl", "--robot", "cart", "--record", "run.csv").exit_code == 0
    assert qsl.read_trace("run.csv")["position"][-1] == pytest.approx(0.9, abs=0.15)

    for options, is_written in (((), False), (("--despite-doubts",), True)):
        beyond = cli("acl", "plan", "m/m.json", "--goal", "9", "-o", "far.acl", *options)
        assert beyond.exit_code == 1 and "outside what the model has seen" in beyond.stderr
        assert Path("far.acl").exists() == is_written
    assert "; Doubt: travel = 9 is outside" in Path("far.acl").read_text()
    for options, message in (
        (("--goal", "travle=1"), "did you mean travel"),
        (("--goal", "(= travel 1)"), "a goal such as travel=1.5"),
        (("--goal", "1", "--tolerance", "travel=0"), "must be a number above 0"),
        (("--goal", "nan"), "one finite number"),
        (("--goal", "1", "--name", "roll"), "already defines roll"),
        (("--goal", "1", "--name", "a b"), "cannot be the name"),
        (("--goal", "1", "--samples", "0"), "from 1 to 5,000 samples"),
        (("--goal", "1", "-o", "roll.acl"), "not an earlier plan"),
    ):
        result = cli("acl", "plan", "m/m.json", *options)
        assert result.exit_code == 2 and message in result.stderr
    Path("roll.acl").write_text(Path("roll.acl").read_text().replace("wait seconds", "wait 1"))
    for goal in ("1", "travel=position"):
        stale = cli("acl", "plan", "m/m.json", "--goal", goal, "--samples", 1)
        assert stale.exit_code == 1 and "roll.acl has changed" in stale.stderr and not stale.stdout


def test_the_tutorial_shows_the_puck_files_as_they_are(programs):
    page = (programs.parent / "docs" / "puck-tutorial.md").read_text()
    for name in ("slide.acl", "slide.qsl"):
        assert f'title="{name}"\n{(programs / "puck" / name).read_text()}```' in page


@pytest.mark.parametrize(
    "text",
    [TABLE, "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n"), TABLE + "\n1,,gap,500\n2,3,gap,\n"],
    ids=["plain", "from a spreadsheet", "with gaps"],
)
def test_any_table(cli, tmp_path, text):
    (tmp_path / "t.csv").write_text(text, newline="")
    result = cli("acl", "fit", tmp_path / "t.csv", "--target", "Y", "--tree-only", "-o", tmp_path / "m.json")
    assert "+ 2 time - 1 a  (40 rows)" in result.stdout
    assert "(define main-time " in cli("acl", "plan", tmp_path / "m.json", "--goal", "y=20").stdout


def test_a_filter_on_a_table_tests_each_row(cli, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    result = cli(
        "acl", "fit", tmp_path / "t.csv", "--target", "y", "--filter", "a < 30", "--json", "--tree-only"
    )
    assert json.loads(result.stdout)["compared"][0]["rows"] == sum(a < 30 for _, a, _ in ROWS)


@pytest.mark.parametrize(("cell", "formula"), [("1", "mark == 1"), ("good", 'mark == "good"')])
def test_a_filter_does_not_read_an_empty_cell_as_the_one_above(cli, tmp_path, cell, formula):
    lines = [f"{a},{y},{cell if at % 4 == 1 else ''}\n" for at, (_, a, y) in enumerate(ROWS)]
    (tmp_path / "t.csv").write_text("a,y,mark\n" + "".join(lines))
    options = "--target", "y", "--input", "a", "--filter", formula, "--json", "--tree-only"
    assert json.loads(cli("acl", "fit", tmp_path / "t.csv", *options).stdout)["compared"][0]["rows"] == 10


def test_it_says_what_it_leaves_out_of_a_table(cli, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE + "1,,gap,500\n2,3,gap,NaN\n")
    notes = cli("acl", "fit", tmp_path / "t.csv", "--target", "y", "--tree-only").stderr
    assert "not used: note\n" in notes and "2 of 42 rows are left out for lack of a number in a, y" in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--target COLUMN"),
        (("--target", "note"), "does not hold one number a row"),
        (("--target", "z"), "no signal z"),
        (("--target", "y", "--input", "y"), "only one input or one target"),
        (("--target", "y", "--filter", "a < 0"), "only 0 of 40 examples pass a < 0"),
        (("--target", "y", "-o", "t.csv"), "must end in .json"),
    ],
)
def test_mistakes(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)
    result = cli("acl", "fit", "t.csv", *options)
    assert result.exit_code == 2 and message in result.stderr


SUMS = ",".join(str(sum(column)) for column in zip(*ROWS, strict=True))
HALF = ",".join(str(sum(column)) for column in zip(*ROWS[:20], strict=True))
MEANS = ",".join(f"{np.mean(column):.2f}" for column in zip(*ROWS, strict=True))
STALE = ",".join(str(sum(column)) for column in zip(*ROWS[:-4], strict=True))
LINES = [f"{'max' if t % 2 else 'min'},{t},{a},{y}\n" for t, a, y in ROWS]


@pytest.mark.parametrize(
    "lines",
    [
        LINES,
        [*LINES, f"Total,{SUMS}\n"],
        [*LINES, "\n", "TOTAL:,7,7,7\n", "Average,24,25,23\n", "Std dev,14,14,30\n"],
        [*LINES[:20], f"Subtotal,{HALF}\n", *LINES[20:], f"Grand total,{SUMS}\n"],
        [*LINES, f",{SUMS}\n"],
        [*LINES, f"合計,{SUMS}\n"],
        [f"All,{SUMS}\n", *LINES],
        [*LINES[:20], f",{HALF}\n", *LINES[20:], f",{SUMS}\n", f",{MEANS}\n"],
        [*LINES, f"Keskiarvo,{MEANS}\n"],
        [*LINES, f"Yhteensä,{STALE}\n"],
        [*LINES, f"Итого,{MEANS.rpartition(',')[0]},{SUMS.rpartition(',')[2]}\n"],
        [*LINES, f"Σ,{SUMS}\n", "Exported by Ann,,,\n"],
        ["Total,7,7,7\n", *LINES],
    ],
    ids=[
        *("categories", "total", "stale and more", "subtotal", "no label", "another language", "on top"),
        *(
            "bare subtotal and mean",
            "foreign mean",
            "foreign and stale",
            "means and a sum",
            "a note",
            "stale on top",
        ),
    ],
)
def test_a_spreadsheet_s_totals_are_no_examples(cli, tmp_path, lines):
    (tmp_path / "t.csv").write_text("mode,t,a,y\n" + "".join(lines), encoding="utf-8")
    result = cli("acl", "fit", tmp_path / "t.csv", "--target", "y", "--json", "--tree-only")
    assert json.loads(result.stdout)["examples"] == len(ROWS)
    assert ("of totals" in result.stderr) == (lines is not LINES)


def test_a_total_s_label_may_stand_in_a_column_of_numbers(cli, tmp_path):
    rows = [f"{t},{a},{y}\n" for t, a, y in ROWS]
    (tmp_path / "t.csv").write_text("t,a,y\n" + "".join(rows) + f"Total,{SUMS.partition(',')[2]}\n")
    result = cli("acl", "fit", tmp_path / "t.csv", "--target", "y", "--tree-only")
    assert "+ 2 t - 1 a  (40 rows)" in result.stdout


@pytest.mark.parametrize(
    "rows",
    [
        [(2**power, 3 * 2**power) for power in range(14)],
        [(10**power, 10**power / 7) for power in range(12)],
        [(a, 2 * a + 1) for a in (*range(1, 10), *range(1, 10), 5, 5)],
        np.random.default_rng(0).integers(-1, 2, (2000, 2)).tolist(),
    ],
    ids=["doubling", "decades", "centre points", "coded levels"],
)
def test_examples_that_happen_to_add_up_are_kept(rows):
    assert not summary_rows(np.array(rows, float), []).any()


def test_an_example_at_the_foot_may_equal_an_extreme():
    rows = np.array([*[(1, 1), (2, 2)] * 10, (2, 2), (32, 32)], float)
    assert not summary_rows(rows[:-1], [[*"a" * 20, "b"]]).any()
    assert np.flatnonzero(summary_rows(rows, [])).tolist() == [21]


def test_a_plan_takes_its_goal_from_a_sensor(babble, cli):
    babble("-o", "trials", "--trials", 30, "-j", 1)
    cli("acl", "fit", "roll.qsl", "trials", "-o", "m.json")
    for goal, outcome, end in (("(- 0.9 position)", "success", 0.9), ("wall-range", "out-of-reach", 0)):
        planned = cli("acl", "plan", "m.json", "--goal", f"travel={goal}", "--samples", 4, "-o", "plan.acl")
        assert planned.exit_code == 0
        ran = cli("acl", "run", "plan.acl", "--robot", "cart", "--record", f"{outcome}.csv")
        assert f"main: {outcome}" in ran.output
        assert qsl.read_trace(f"{outcome}.csv")["position"][-1] == pytest.approx(end, abs=0.15)
    fine = cli("acl", "plan", "m.json", "--goal", "travel=position", "--tolerance", "travel=0.005")
    assert fine.exit_code == 1 and "too far for 0.005" in fine.stderr
    for wrong in ("travel=1,5", "travel=1.5m", "travel=", "travel=(+ 1"):
        assert cli("acl", "plan", "m.json", "--goal", wrong).exit_code == 2
