"""`acl learn` finds the logs that `qsl check` finds."""

import gzip

import pytest
import zstandard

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


@pytest.mark.parametrize(
    ("name", "copy", "pack"),
    [
        ("run.csv", "run.csv.gz", gzip.compress),
        ("run.mcap", "run.mcap.zst", zstandard.compress),
        ("run.mcap", "run.old", bytes),
        ("run.mcap", "bag/bag_0.mcap", bytes),
        ("run.mcap", "bag/bag_0.mcap.zstd", zstandard.compress),
    ],
)
def test_a_copy_of_a_recording_keeps_its_true_state_from_the_learner(cli, tmp_path, name, copy, pack):
    (program := tmp_path / "rest.acl").write_text("(define-control-program rest (wait 0.5))")
    plain = tmp_path / name
    assert cli("acl", "run", program, "--robot", "sim:pioneer", "--record", plain).exit_code == 0
    (tmp_path / copy).parent.mkdir(exist_ok=True)
    (tmp_path / copy).write_bytes(pack(plain.read_bytes()))
    sources = Sources([plain, tmp_path / copy.partition("/")[0]], open_logs)
    (trace, sensors), (_, from_copy) = sources.traces(lambda: None)
    assert from_copy == sensors
    assert set(sensors) < set(trace)
