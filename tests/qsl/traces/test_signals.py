import json

from tests.qsl.traces.bags import write_bag


def test_a_table(cli, tmp_path):
    (tmp_path / "a.csv").write_text("t,TRANS-VEL,mode,=1+1,bad\n0,1,a,inf,1\n0.5,,b,2,x\n1,3,a,NaN,2\n")
    result = cli("qsl", "signals", tmp_path / "a.csv")
    assert result.exit_code == 0
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0].endswith("a.csv: 3 rows over 1 s, timed by t")
    assert lines[2:5] == [
        "trans_vel 1 to 3; 2 samples at 1 Hz",
        'mode text: "a", "b"',
        "`=1+1` 2 to inf; 1 unknown",
    ]
    assert "a.csv:3" in lines[5]
    listing = json.loads(cli("qsl", "signals", tmp_path / "a.csv", "--json").stdout)
    assert (listing["rows"], listing["signals"][3]["high"]) == (3, "inf")


def test_a_bag(cli, tmp_path):
    messages = [("/scan", "sensor_msgs/LaserScan", step / 5, {"ranges": [1]}) for step in range(6)]
    output = cli("qsl", "signals", write_bag(tmp_path / "a.mcap", "mcap", messages)).stdout
    assert "/scan (sensor_msgs/msg/LaserScan): 6 messages at 5 Hz" in output
    assert "scan.ranges array" in " ".join(output.split())


def test_signals_are_listed_even_when_time_is_wrong(cli, tmp_path):
    (tmp_path / "a.csv").write_text("run,t\na,0\na,1\nb,0\n")
    result = cli("qsl", "signals", tmp_path / "missing.csv", tmp_path / "a.csv")
    assert result.exit_code == 2
    assert "no such file" in result.stderr
    assert "--split-by" in result.stderr
    assert '"a", "b"' in result.stdout
    assert cli("qsl", "signals", tmp_path / "a.csv", "--split-by", "run").stdout.count("[run=") == 2
