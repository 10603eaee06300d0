import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pexpect
import pytest

from tests.qsl.traces.bags import write_bag

LOW = ("-e", "always(x < 5)")


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs/day[2]/empty").mkdir(parents=True)
    Path("logs/a.csv").write_text("t,x\n0,1\n1,2\n")
    Path("logs/b.csv").write_text("t,x\n0,1\n1,9\n")
    Path("logs/day[2]/c.csv").write_text("t,x\n0,1\n1,nan\n")
    Path("logs/notes.md").write_text("not a log")
    write_bag(Path("logs/run"), "sqlite", [("/x", "std_msgs/Float64", 0, {"data": 1.0})])


def checked(cli, *arguments):
    result = cli("qsl", "check", "--json", *LOW, *arguments)
    return [json.loads(line)["trace"] for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["logs"], ["a.csv", "b.csv", "day[2]/c.csv", "run"]),
        (["logs/*.csv"], ["a.csv", "b.csv"]),
        (["logs/**/*.csv"], ["a.csv", "b.csv", "day[2]/c.csv"]),
        (["logs/day[2]"], ["day[2]/c.csv"]),
        (["logs/run/**"], ["run"]),
        (["logs/b.csv", "logs/?.csv", "./logs/a.csv"], ["b.csv", "a.csv"]),
    ],
)
def test_folders_and_globs_name_each_log_once_in_order(cli, arguments, expected):
    assert checked(cli, *arguments, "-j", 1) == [f"logs/{name}" for name in expected]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("logs/day[2]/empty", "there are no logs in logs/day[2]/empty"),
        ("logs/*.bag", "nothing matches logs/*.bag"),
    ],
)
def test_finding_nothing_is_an_error(cli, argument, message):
    result = cli("qsl", "check", *LOW, argument, "logs/a.csv")
    assert (
        result.exit_code == 2 and message in result.stderr and "a.csv: always(x < 5) holds" in result.stdout
    )


def test_a_table_kept_in_a_bags_folder_can_be_named_too(cli):
    Path("logs/run/extra.csv").write_text("t,x\n0,1\n")
    assert checked(cli, "logs/run", "logs/run/extra.csv", "-j", 1) == ["logs/run", "logs/run/extra.csv"]


def test_a_bad_file_is_reported_in_its_place_on_any_number_of_cores(cli):
    Path("logs/ab.bag").write_bytes(b"\0" * 100)
    alone, shared = (cli("qsl", "check", *LOW, "logs", "-j", jobs) for jobs in (1, 3))
    assert (alone.exit_code, alone.output) == (shared.exit_code, shared.output)
    assert shared.exit_code == 2 and "ab.bag" in shared.output.splitlines()[2]
    assert shared.output.endswith("2 held, 1 failed, 1 unknown, 1 in error\n")


def test_a_terminal_shows_progress_and_every_verdict():
    output, status = pexpect.run(
        "qsl check -e 'always(x < 5)' logs/a.csv logs/b.csv -j 2",
        env=os.environ | {"TERM": "xterm"},
        withexitstatus=True,
        timeout=200,
    )
    assert status == 1 and all(
        part in output for part in (b"checking", b"2/2", b"holds", b"1 held, 1 failed")
    )


def test_one_log_loads_nothing_that_many_logs_or_reports_need():
    script = """
import sys
from runtime.commands.qsl import main
try:
    main(["check", "-e", "x > 0", "logs/a.csv"])
finally:
    print({"rich", "jinja2", "distributed", "xml.etree", "multiprocessing.popen_fork"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("x = 1\nset()\n")


@pytest.mark.parametrize("command", ["check", "report"])
def test_junit(cli, command):
    Path("spec.qsl").write_text("formula low = always(x < 5) formula idle = always(x < 0 implies x > 7)")
    arguments = ("spec.qsl", "logs/**/*.csv", "gone.csv", "--strict", "--junit", "out/qsl.xml", "-j", 1)
    assert cli("qsl", command, *arguments).exit_code == 2
    root = ElementTree.parse("out/qsl.xml").getroot()
    assert root.attrib == {"name": "qsl", "tests": "7", "failures": "5", "errors": "1"}
    assert [(suite.get("name"), [case[0].get("type") for case in suite]) for suite in root] == [
        ("logs/a.csv", [None, "failed"]),
        ("logs/b.csv", ["failed", "failed"]),
        ("logs/day[2]/c.csv", ["unknown", "unknown"]),
        ("gone.csv", ["error"]),
    ]
    failure = root[1][0].find("failure")
    assert failure.get("message") == "low fails: at 1 s (row 1): `x < 5` is false" and "x = 9" in failure.text


@pytest.mark.parametrize("option", ["-o", "--junit"])
def test_only_an_earlier_report_is_replaced(cli, option):
    before = Path("logs/a.csv").read_text()
    result = cli("qsl", "report", *LOW, option, "logs/a.csv", "logs/b.csv")
    assert result.exit_code == 2 and "is not an earlier" in result.stderr
    assert Path("logs/a.csv").read_text() == before
    assert cli("qsl", "report", *LOW, option, "out", "logs/b.csv").exit_code == 1
    assert cli("qsl", "report", *LOW, option, "out", "logs/a.csv").exit_code == 0
    assert "b.csv" not in Path("out").read_text()


def test_names_stay_text(cli):
    Path("odd").mkdir()
    name = '<script>\x1b\x01&".csv'
    Path("odd", name).write_text("t,<script>,=1+1,p.x,p.y\n0,1,</svg><img>\x07,0,0\n1,9,=2+2,1,1\n")
    Path("spec.qsl").write_text("""
        object `<b>` = point(p)
        formula `<script>alert(1)</script>` = always(`<script>` < 5 or `=1+1` == "]]><u>")
        formula `=3+3` = eventually(@m `<script>` > 5) collect `=1+1` at m
    """)
    assert cli("qsl", "report", "spec.qsl", "odd", "--junit", "out.xml").exit_code == 1
    page = Path("report.html").read_text(encoding="utf-8")
    assert page.count("<script") == 1 and "&lt;script&gt;\\x1b\\x01" in page and "&lt;b&gt;" in page
    assert not any(text in page for text in ("<img", "<u>", "\x1b", "\x01", "\x07"))
    cases = list(ElementTree.parse("out.xml").iter("testcase"))
    assert [case.get("name") for case in cases] == ["<script>alert(1)</script>", "=3+3"]
    assert cases[0].get("classname").startswith("odd/<script>\\x1b\\x01")
    assert "\x01" not in cli("qsl", "check", "spec.qsl", "odd").output
    header, row = csv.reader(io.StringIO(cli("qsl", "collect", "spec.qsl", "odd").stdout))
    assert header[1][0] != "=" and row[1] == "'=2+2"


def test_a_table_written_among_the_logs_is_not_read_as_one(cli):
    Path("spec.qsl").write_text("formula f = eventually(@m x > 0) collect x at m")
    for _ in range(2):
        assert cli("qsl", "collect", "spec.qsl", "logs/*.csv", "-o", "logs/table.csv", "-j", 1).exit_code == 0
        assert Path("logs/table.csv").read_text() == "trace,x\nlogs/a.csv,1.0\nlogs/b.csv,1.0\n"
