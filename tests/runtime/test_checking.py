"""qsl check, qsl find and qsl collect."""

import json
import pickle
from pathlib import Path

import pytest

from qsl.traces.formats.text.delimited import Delimited
from runtime.commands.checking import Selection, ask_file
from runtime.commands.logs import Reading

SPEC = """
const limit = 5
formula low = always(z < limit)
formula landing = z > 0 until @hit z <= 0
    collect x, label at hit
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.qsl").write_text(SPEC)
    Path("a.csv").write_text("time,x,z,label\n0,0,2,up\n0.5,1,1,up\n1,2.5,0,=1+1\n1.5,3,1,up\n")
    Path("b.csv").write_text("time,x,z,label\n0,0,2,up\n0.5,1,inf,up\n")
    Path("runs.csv").write_text("run,time,x,z,label\n1,0,0,1,a\n1,1,4,0,b\n2,0,0,9,c\n2,1,7,0,d\n")


def lines(result):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in result.stdout.splitlines()]


def test_json_has_a_line_for_each_trace_and_formula(cli):
    result = cli("qsl", "check", "spec.qsl", "a.csv", "b.csv", "--json")
    found = lines(result)
    assert result.exit_code == 1
    assert [line["holds"] for line in found] == [True, True, False, False]
    assert result.stdout.splitlines()[1].startswith(
        '{"trace": "a.csv", "formula": "landing", "holds": true, "first": 0, '
        '"marks": {"hit": {"row": 2, "time": 1.0}}, '
    )
    assert (
        found[2]["violations"][0].items() >= {"start": 1, "part": "z < limit", "values": {"z": "inf"}}.items()
    )


def test_text_explains_and_counts(cli):
    result = cli("qsl", "check", "spec.qsl", "-f", "low", "a.csv", "b.csv")
    assert result.stdout == (
        "a.csv: low holds\n  closest call at 0 s (row 0): z = 2\n"
        "b.csv: low fails\n  at 0.5 s (row 1): `z < limit` is false\n    z = inf\n"
        "1 held, 1 failed\n"
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["spec.qsl", "a.csv"], 0, "2 held"),
        (["spec.qsl", "-e", "low and x < limit", "a.csv"], 0, "low and x < limit holds"),
        (["-e", "always(z / x < 9 or sqrt(-z) > 0)", "a.csv"], 1, "is unknown"),
        (["-e", "always(x > 9 implies z > 0)", "a.csv"], 0, "never held"),
        (["-e", "always(x > 9 implies z > 0)", "a.csv", "--strict"], 1, "fails --strict"),
        (["-e", "always[0, 9s](x < 9)", "a.csv", "--strict"], 1, "ran past"),
        (["-e", "always(x > 0 implies z >= 0)", "a.csv", "--strict"], 0, "holds"),
        (["spec.qsl", "-f", "lwo", "a.csv"], 2, "did you mean low"),
        (["-e", "always(x > 1", "a.csv"], 2, "<formula>:1:"),
        (["-e", "(" * 100_000, "a.csv"], 2, "<formula>:1:"),
        (["-e", "lable == 1", "a.csv"], 2, "did you mean label"),
        (["spec.qsl"], 2, "at least one log"),
        (["a.csv"], 2, "give a .qsl file first"),
        (["none.qsl", "a.csv"], 2, "cannot read none.qsl"),
    ],
)
def test_exit_status(cli, arguments, status, words):
    result = cli("qsl", "check", *arguments)
    assert result.exit_code == status and words in result.output and len(result.output) < 1000


def test_a_file_with_no_formula_is_not_a_pass(cli):
    Path("spec.qsl").write_text("const limit = 5")
    assert cli("qsl", "check", "spec.qsl", "a.csv").exit_code == 2


@pytest.mark.parametrize("command", ["check", "find", "collect"])
@pytest.mark.parametrize(
    "content", ["", "time,x,z,label\n", "time,x,z,label\n0,1,2,a\n1,2,3,a,b,c\n2,1,2,a\n"]
)
def test_a_bad_file_is_reported_once_and_the_rest_go_on(cli, command, content):
    Path("bad.csv").write_text(content)
    result = cli("qsl", command, "spec.qsl", "bad.csv", "missing.csv", "a.csv")
    assert result.exit_code == 2 and "a.csv" in result.stdout
    assert (
        result.stderr.count("error: ") == 2 and "bad.csv" in result.stderr and "missing.csv" in result.stderr
    )


def test_split_by(cli):
    found = lines(cli("qsl", "check", "spec.qsl", "-f", "low", "runs.csv", "--split-by", "run", "--json"))
    assert [(line["trace"], line["holds"]) for line in found] == [
        ("runs.csv[run=1]", True),
        ("runs.csv[run=2]", False),
    ]


def test_a_file_is_read_once_and_its_verdicts_are_plain_data(monkeypatch):
    fetches, fetch = [], Delimited.fetch
    monkeypatch.setattr(Delimited, "fetch", lambda *arguments: fetches.append(1) or fetch(*arguments))
    selection = Selection("spec.qsl", ("low", "landing"), ("y > 0",))
    findings = ask_file(
        lambda formula, log: formula.check(log).summary(), selection.load(), Reading(), "", "a.csv"
    )
    low, landing, error = (finding.answer for finding in pickle.loads(pickle.dumps(findings)))
    assert len(fetches) == 1
    assert (
        low["holds"] and landing["collected"] == {"x": 2.5, "label": "=1+1"} and "no signal y" in str(error)
    )


def test_find(cli):
    result = cli("qsl", "find", "-e", "z > 0", "a.csv")
    assert result.exit_code == 0
    assert (
        result.stdout == "a.csv: z > 0 holds 2 times\n  from 0 s to 0.5 s (rows 0 to 1)\n  at 1.5 s (row 3)\n"
    )
    (line,) = lines(cli("qsl", "find", "-e", "sqrt(z - 1) < 1", "a.csv", "--json"))
    assert line["intervals"][0] == {"start": 1, "end": 1, "start_time": 0.5, "end_time": 0.5}
    assert [gap["start"] for gap in line["unknown"]] == [2]
    assert cli("qsl", "find", "-e", "z > 9", "a.csv").exit_code == 1


def test_collect_keeps_text_as_text_and_only_traces_that_hold(cli):
    Path("=2+2.csv").write_text(Path("a.csv").read_text())
    result = cli("qsl", "collect", "spec.qsl", "=2+2.csv", "b.csv")
    assert (result.exit_code, result.stdout) == (0, "trace,x,label\n'=2+2.csv,2.5,'=1+1\n")
    assert "collected 1 of 2" in result.stderr
    assert cli("qsl", "collect", "spec.qsl", "b.csv").exit_code == 1


def test_collect_without_a_clause_gives_the_marks(cli):
    result = cli("qsl", "collect", "-e", "eventually(@hit z <= 0)", "a.csv")
    assert result.stdout == "trace,hit.row,hit.time\na.csv,2,1.0\n"


def test_a_forgotten_always_is_noted(cli):
    note = "false at 1 s (row 2); for every row, write always"
    assert note in cli("qsl", "check", "-e", "z > 0", "a.csv").stdout
    for command, text in ("check", "z >= 0"), ("check", "eventually(z > 1)"), ("find", "z > 0"):
        assert "note" not in cli("qsl", command, "-e", text, "a.csv").stdout


def test_collect_makes_its_folder_and_refuses_before_any_work(cli):
    assert cli("qsl", "collect", "spec.qsl", "a.csv", "-o", "new/out.csv").exit_code == 0
    assert Path("new/out.csv").read_text().startswith("trace,x,label")
    for output, cause in ("b.csv", "not an earlier table"), ("b.csv/out.csv", "cannot make the folder b.csv"):
        errors = cli("qsl", "collect", "spec.qsl", "absent.csv", "-o", output).stderr
        assert cause in errors and "absent" not in errors


@pytest.mark.parametrize("files", [("a.csv", "spec.qsl"), ("spec.qsl", "spec.qsl", "a.csv")])
def test_a_spec_is_never_read_as_a_log(cli, files):
    result = cli("qsl", "check", *files)
    assert result.exit_code == 2 and "spec.qsl is not a log" in result.stderr


def test_a_pose_that_the_log_lacks_is_answered_with_what_it_has(cli):
    result = cli("qsl", "check", "-e", "distance(pose(odom.pose.pose), point(0, 0)) < 1", "a.csv")
    assert "has no signal odom.pose.pose; it has time, x, z, label" in result.stderr


def test_collect_replaces_only_its_own_table(cli):
    for _ in range(2):
        assert (
            cli("qsl", "collect", "spec.qsl", "runs.csv", "--split-by", "run", "-o", "out.csv").exit_code == 0
        )
    assert Path("out.csv").read_text() == "trace,x,label\nruns.csv[run=1],4.0,b\nruns.csv[run=2],7.0,d\n"
    recording = Path("b.csv").read_text()
    assert cli("qsl", "collect", "spec.qsl", "a.csv", "-o", "b.csv").exit_code == 2
    assert Path("b.csv").read_text() == recording


@pytest.mark.parametrize(
    ("text", "file", "first"),
    [("grip_bumper == 1", "pioneer1/T195.csv", 25), ("s15 < 0.5", "logs/scitos_wall_following.csv", 1317)],
)
def test_real_logs(cli, real_data, text, file, first):
    assert lines(cli("qsl", "check", "-e", text, real_data / file, "--json"))[0]["first"] == first
