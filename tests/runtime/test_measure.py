"""qsl measure."""

import json
from pathlib import Path

import polars as pl
import pytest

from tests.runtime.cluster import cluster  # noqa: F401 - a fixture

SPEC = "const k = 1 metric top = k * max_over(x) metric area = integral(y) formula low = always(x < 10)"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.qsl").write_text(SPEC)
    for folder, level in ("old", 5), ("new", 20):
        Path(folder).mkdir()
        for run in range(5):
            Path(folder, f"{run}.csv").write_text(f"time,x,y\n0,0,{run}\n1,{level + run / 10},1\n2,0,1\n")
    Path("gap.csv").write_text("time,x,y\n0,5.2,2\n1,nan,1\n2,0,1\n")


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_row_for_each_log_in_every_form(cli):
    arguments = ("qsl", "measure", "spec.qsl", "old/1.csv", "gap.csv")
    result = cli(*arguments, "-o", "table.csv")
    assert (result.exit_code, result.stdout.split("\n")[2].split()) == (
        0,
        ["gap.csv", "5.2", "(covers", "50%)", "3"],
    )
    assert "x is unknown at 1 s" in result.stderr
    first, second = lines(cli(*arguments, "--json", "-o", "table.parquet", "-j", "2"))
    assert (first["metrics"], second["coverage"]) == ({"top": 5.1, "area": 2}, {"top": 0.5, "area": 1})
    expected = [("old/1.csv", 5.1, 2, 1, 1), ("gap.csv", 5.2, 3, 0.5, 1)]
    assert pl.read_csv("table.csv").rows() == pl.read_parquet("table.parquet").rows() == expected
    assert cli(*arguments, "-o", "old/0.csv").exit_code == 2


def test_choosing_metrics_and_constants(cli):
    result = cli(
        "qsl", "measure", "spec.qsl", "old/0.csv", "-f", "top", "-e", "top + 1", "-D", "k=2", "--json"
    )
    assert lines(result)[0]["metrics"] == {"top": 10, "top + 1": 11}


def test_a_bad_log_does_not_stop_the_others(cli):
    Path("short.csv").write_text("time,x\n0,1\n")
    result = cli("qsl", "measure", "spec.qsl", "absent.csv", "short.csv", "--json")
    assert (result.exit_code, [line["metrics"] for line in lines(result)]) == (2, [{"top": 1, "area": None}])


def test_the_baseline_takes_a_shells_glob(cli):
    result = cli(
        "qsl", "measure", "spec.qsl", "new", "--baseline", *map(str, Path("old").iterdir()), "--json"
    )
    top, area, low = lines(result)[10:]
    assert (top["verdict"], area["verdict"], low["verdict"]) == ("higher", "within scatter", "lower")
    assert (result.exit_code, top["baseline"]["runs"], top["change"]) == (1, 5, pytest.approx(15))


def test_the_gate_passes_like_runs_but_not_missing_data(cli):
    assert cli("qsl", "measure", "spec.qsl", "old/2.csv", "--baseline", "old").exit_code == 0
    result = cli("qsl", "measure", "spec.qsl", "gap.csv", "--baseline", "old")
    assert result.exit_code == 1
    assert "1 new with missing data" in result.stdout


def test_on_a_cluster(cli, cluster):  # noqa: F811
    arguments = ("qsl", "measure", "spec.qsl", "new", "--baseline", "old", "--json")
    assert lines(cli(*arguments, "--cluster", cluster.address)) == lines(cli(*arguments, "-j", "1"))


@pytest.mark.parametrize("logs", [("new", "--baseline", "old", "./new"), ("old", "new", "--baseline", "old")])
def test_a_log_on_both_sides_counts_on_one(cli, logs):
    result = cli("qsl", "measure", "spec.qsl", "-f", "top", "--json", *logs)
    top = lines(result)[-1]
    assert (top["baseline"]["mean"], top["new"]["mean"]) == pytest.approx((5.2, 20.2))
    assert "5 logs on both sides" in result.stderr
