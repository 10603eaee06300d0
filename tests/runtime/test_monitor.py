"""`qsl monitor` on standard input."""

import json
import re
import select
import signal
import subprocess

import pytest

import qsl
from qsl.monitor import streams

SPEC = """
formula slow = always(speed < 2)
formula starts = eventually(mode == "run")
formula stops = always(mode == "stop" implies eventually[0, 1s](speed == 0))
"""
TABLE = "time,speed,mode\n0,0,idle\n0.5,1.5,run\n1,2.5,\n1.5,0,stop\n"
VERDICTS = """\
starts holds at 0.5 s (row 1): mode = "run"
slow fails at 1.0 s (row 2): speed = 2.5
stops holds at the end, 1.5 s (row 3)
"""


@pytest.fixture
def spec(tmp_path):
    path = tmp_path / "spec.qsl"
    path.write_text(SPEC)
    return path


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.rstrip(),
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t").replace("\n", "\n\n"),
        "Drive log\nrobot,7\n\n" + TABLE,
        "# a comment\n" + TABLE.replace("time,speed", "Time (s),speed"),
        "time,speed,mode\nms,,\n0,0,idle\n500,1.5,run\n1000,2.5,\n1500,0,stop\n",
        '{"t": 0, "speed": 0, "mode": "idle"}\n{"t": 0.5, "speed": 1.5, "mode": "run"}\n\n'
        '{"t": 1, "speed": 2.5, "mode": null}\n{"t": 1.5, "speed": 0, "mode": "stop"}\n',
    ],
)
def test_verdicts_in_the_order_that_they_are_settled(cli, spec, text):
    result = cli("qsl", "monitor", spec, stdin=text.encode())
    assert (result.stdout, result.stderr, result.exit_code) == (VERDICTS, "", 1)


def test_json(cli):
    text = "t,x,y\n0,inf,nan\n1,1,1\n"
    result = cli("qsl", "monitor", "-e", "x > 0 or y > 0", "-e", "always(y > 0)", "--json", stdin=text)
    first, second = (json.loads(line, parse_constant=pytest.fail) for line in result.stdout.splitlines())
    assert first == {
        "formula": "x > 0 or y > 0",
        "holds": True,
        "settled": True,
        "row": 0,
        "time": 0.0,
        "line": 2,
        "values": {"x": "inf", "y": None},
        "unknown": None,
    }
    assert (second["holds"], second["settled"]) == (None, False)
    assert (second["unknown"]["signal"], second["unknown"]["row"]) == ("y", 0)
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("options", "text", "printed"),
    [
        (["-e", "eventually(x > 1)"], "x\n1\n2\n", "holds at row 1: x = 2"),
        (["-e", "eventually[1s, 1s](x)", "--rate", "2"], "x\n0\n0\n1\n", "holds at 1.0 s (row 2)"),
        (["-e", "next(x)", "--time", "clock[ms]"], "clock,x\n0,0\n20,1\n", "holds at 0.02 s"),
        (["-e", "x"], "stamp,x\n1700000000123456789,1\n", "holds at 1700000000.123457 s"),
        (["-e", "x"], "time,x\n2023-11-14T22:13:20.5Z,true\n", "holds at 1700000000.5 s"),
        (["-e", 'next(m == "1")'], "t,m\n0,none\n1,1\n", 'm = "1"'),
        (["-e", "next(not known(x))"], "t,x\n0,1\n1,N/A\n", "x = unknown"),
        (["-e", "not known(x)"], '{"x": "NaN"}\n', "x = unknown"),
        (["-e", "min(r) == 2"], "t,r[0],r[1]\n0,3,2\n", "min(r) = 2"),
        (["-e", "min(valid(scan.r)) == 2"], '{"scan": {"r": [3, null, 2]}}\n', "(scan.r)) = 2"),
        (["-e", "x or y", "--signal", "x", "--signal", "y"], '{"x": 1}\n', "holds at row 0"),
    ],
)
def test_times_and_cells(cli, options, text, printed):
    result = cli("qsl", "monitor", *options, stdin=text)
    assert printed in result.stdout
    assert result.exit_code == 0


HOLE = "t,x\n" + "".join(f"{row / 10 + 30 * (row > 9)},{9 * (row == 0)}\n" for row in range(20))


@pytest.mark.parametrize(
    ("options", "printed"),
    [
        (["--from", "100ms"], "x fell silent, and is unknown after 1.9 s"),
        (["--from", "100ms", "--to", "1.9s"], "holds at 31.0 s"),
        (["--from", "100ms", "--stale", "never"], "holds at the end"),
        (["--from", "31s"], "holds at the end"),
        (["--stale", "1min"], "fails at 0.0 s"),
        (["--to", "-1s"], "cannot count back"),
        (["--from", "1h"], "has ended before `from`"),
    ],
)
def test_a_hole_is_unknown_and_cheap_to_settle(cli, options, printed):
    assert printed in cli("qsl", "monitor", "-e", "always(x < 5)", *options, stdin=HOLE).output


def table(cell):
    return "t,x,y\n" + "".join(f"{row / 10},{cell(row)},{row % 7}\n" for row in range(60))


@pytest.mark.parametrize(
    "formula",
    [
        "always(x < 5)",
        "always(y == 3 implies eventually[0, 200ms](x < 5))",
        "always(y > 9 or eventually(x < 5)) and always(x < 5)",
    ],
)
@pytest.mark.parametrize(
    "text",
    [
        table(lambda row: "" if 25 < row < 50 else 1),
        table(lambda row: "" if row > 20 else 1),
        table(lambda row: "" if row < 20 else 1),
        table(lambda row: "nan" if 9 < row < 20 else 1),
    ],
    ids=["hole", "dead", "late", "nan"],
)
def test_an_unknown_has_the_checkers_share_and_remedies_that_settle_it(cli, tmp_path, formula, text):
    def verdict(*options):
        return json.loads(cli("qsl", "monitor", "-e", formula, "--json", *options, stdin=text).stdout)

    (tmp_path / "log.csv").write_text(text)
    live, offline = (
        verdict()["unknown"],
        qsl.formula(formula).check(qsl.open_log(tmp_path / "log.csv")).unknown,
    )
    assert (live["signal"], live["start_time"], live["end_time"]) == (
        "x",
        offline.start_time,
        offline.end_time,
    )
    assert (live["held"], live["remedies"]) == (pytest.approx(offline.held), offline.remedies)
    for option in re.findall(r"`(--\w+) (\S+)`", " ".join(live["remedies"])):
        assert verdict(*option)["holds"] is not None


def test_control_characters_never_reach_the_terminal(cli):
    result = cli("qsl", "monitor", "-e", 'm == "a"', stdin='{"m": "\\u009b2J"}\n')
    assert 'm = "\\x9b2J"' in result.stdout


def test_a_late_signal_is_waited_for_aloud(cli):
    result = cli("qsl", "monitor", "-e", "always(x < 5 and y < 5)", stdin='{"x": 1}\n{"y": 1}\n')
    assert "is waiting, as so far the stream has no signal y" in result.stderr
    assert "is unknown at the end, row 1: y was first unknown on row 0" in result.stdout
    assert "write `default y = VALUE`" in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "stdin is empty"),
        ("t,speed\n", "stdin has no rows"),
        ("t,sped\n0,1\n", "did you mean sped"),
        ('{"t": 0, "sped": 1}\n', "did you mean sped"),
        ("t,speed\n0,1\n1,fast\n", "stdin:3: row 1: speed is the text 'fast'"),
        ("t,speed\n0,1\n1,1,1\n", "stdin:3: this row has 3 cells"),
        ("t,speed\n2,1\n\n1,1\n", "stdin:4: row 1: time runs backwards"),
        ("t,speed\n0,1\n,1\n", "stdin:3: the row has no t"),
        ("t,speed\n0,1\nsoon,1\n", "stdin:3: 'soon' is neither"),
        ("t;speed\n0;1\n1;1,250\n", "stdin:3: in column speed, 1,250 could be"),
        ("t,speed,speed\n0,1,9\n", "2 columns are called speed"),
        ("speed\n1\n", "--rate"),
        (b"t,speed\n0,1\n1,\xff\n", "stdin:3: this is not UTF-8"),
        ('{"t": 0, "speed": 1}\n{"t": 1, "spe\n', "stdin:2:"),
        ('{"t": 0, "speed": 1}\n[1]\n', "stdin:2: each line must be one JSON object"),
        ('{"t": 0, "speed": 1}\n{"speed": 1}\n', "stdin:2: the row has no t"),
        ('{"t": 0, "speed": 1}\n{"t": [1]}\n', "stdin:2: '[1]' is neither"),
        pytest.param('{"a":' * 5000 + "\n", "stdin:1: the nesting is too deep", id="deep"),
        pytest.param(
            "t,speed\n0,1\n" + "1" * (streams.LONGEST_LINE + 1), "stdin:3: this line is longer", id="long"
        ),
    ],
)
def test_bad_input_gives_no_verdict(cli, text, message):
    result = cli("qsl", "monitor", "-e", "always[0, 9s](speed < 2)", stdin=text)
    assert message in result.stderr
    assert (result.stdout, result.exit_code) == ("", 2)


def test_a_log_is_not_an_argument(cli):
    assert "standard input" in cli("qsl", "monitor", "-e", "x", "run.csv").stderr
    assert cli("qsl", "monitor").exit_code == 2


@pytest.mark.parametrize(
    ("log", "options", "row"),
    [
        ("scitos_wall_following.csv", ["-e", "always(S15 >= 0.5)", "--rate", "9"], 1317),
        ("freiburg1_xyz-groundtruth.txt", ["-e", "always(tz <= 1.7616)"], 2999),
    ],
)
def test_real_logs(cli, real_data, log, options, row):
    result = cli("qsl", "monitor", *options, "--json", stdin=(real_data / "logs" / log).read_bytes())
    verdict = json.loads(result.stdout)
    assert (verdict["row"], verdict["holds"]) == (row, not verdict["settled"])


@pytest.fixture
def live(spec):
    """Starts the command on a pipe that stays open, and sends it the table."""
    started = []

    def start(*options):
        command = ["qsl", "monitor", spec, *options]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, bufsize=0, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def next_line(process):
    assert select.select([process.stdout], [], [], 120)[0], "the verdict was not printed at once"
    return process.stdout.readline().decode()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_verdicts_come_at_once_and_an_interruption_ends_the_input(live, ending):
    process = live()
    process.stdin.write(b"time,speed,mode\n0,0,run\n")
    assert next_line(process).startswith("starts holds at 0.0 s")
    process.stdin.write(b"1,3,stop\n2,")
    assert next_line(process).startswith("slow fails at 1.0 s")
    process.send_signal(ending)
    assert next_line(process) == "stops fails at the end, 1.0 s (row 1)\n"
    assert process.wait(120) == 1
    assert process.stderr.read() == b""


def test_exit_early(live):
    process = live("--exit-early")
    process.stdin.write(b"time,speed,mode\n0,3,idle\n")
    assert process.wait(120) == 1
    assert process.stdout.read().decode() == "slow fails at 0.0 s (row 0): speed = 3\n"
