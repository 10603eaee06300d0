"""`acl learn` finds the logs that `qsl check` finds."""

import gzip

import pytest

from qsl.traces import open_logs
from runtime.trials.experiences import Sources
from tests.acl.learn.operators.test_logs import approaches, write


def compress(path, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))


def test_compressed_logs_in_subfolders(cli, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    for index, log in enumerate(approaches()[:3]):
        compress(write(plain / f"{index}.csv", log), tmp_path / "gz" / f"day{index}")
    (tmp_path / "gz" / "._0.csv").write_bytes(b"\0\5")
    assert cli("qsl", "check", "-e", "time == 0", tmp_path / "gz").exit_code == 0
    learned = cli("acl", "learn", tmp_path / "gz")
    assert (learned.stdout, learned.exit_code) == (cli("acl", "learn", plain).stdout, 0)


@pytest.mark.parametrize("command", [("acl", "learn"), ("qsl", "check", "-e", "true")])
def test_a_folder_without_logs(cli, tmp_path, command):
    result = cli(*command, tmp_path)
    assert f"there are no logs in {tmp_path}" in result.stdout + result.stderr
    assert result.exit_code == 2


def test_a_compressed_recording_keeps_its_true_state_from_the_learner(cli, tmp_path):
    (program := tmp_path / "rest.acl").write_text("(define-control-program rest (wait 0.5))")
    plain = tmp_path / "run.csv"
    assert cli("acl", "run", program, "--robot", "sim:pioneer", "--record", plain).exit_code == 0
    compress(plain, tmp_path)
    sources = Sources([plain, tmp_path / "run.csv.gz"], open_logs)
    (trace, sensors), (_, from_compressed) = sources.traces(lambda: None)
    assert from_compressed == sensors
    assert set(sensors) < set(trace)
