import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from qsl import Error
from runtime.process.workers import Workers
from tests.runtime.cluster import cluster  # noqa: F401


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def troubled(job):
    if job == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if job == "mistake":
        raise Error("a user's mistake")
    return 10 // job


def first_ends_last(folder, job):
    if job == 0:
        wait_for((folder / "5").exists)
    (folder / str(job)).touch()
    return job, os.getpid()


def stalls_once(folder, job):
    """The first worker to take job 3 says who it is, and then waits to be killed."""
    if job == 3 and not (folder / "stalled").exists():
        (folder / "pid").write_text(str(os.getpid()))
        (folder / "pid").rename(folder / "stalled")
        time.sleep(200)
    return job * job


def test_one_job_or_one_process_starts_nothing():
    for workers, jobs in ((Workers(), [1]), (Workers(1), [1, 2])):
        with workers.map(lambda job: os.getpid(), jobs) as outcomes:
            assert set(outcomes) == {os.getpid()}


def test_outcomes_keep_the_order_of_the_jobs_and_no_process_is_left(tmp_path):
    ended = []
    with Workers(2).map(partial(first_ends_last, tmp_path), range(6), lambda: ended.append(1)) as outcomes:
        jobs, processes = zip(*outcomes, strict=True)
    assert jobs == tuple(range(6)) and len(ended) == 6 and len(set(processes) - {os.getpid()}) == 2
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_failure_or_a_death_costs_only_its_own_job():
    with Workers(2).map(troubled, [1, "dies", 2, "mistake", 0, "dies", "dies", 5]) as outcomes:
        one, died, two, mistake, fault, _, _, five = outcomes
    assert (one, two, five) == (10, 5, 2)
    assert str(died).startswith("dies: its worker process died (killed)")
    assert str(mistake) == "a user's mistake"
    assert str(fault).startswith("0: internal fault") and "ZeroDivisionError" in str(fault)


def test_work_does_not_run_far_ahead_of_its_reader():
    ended = []
    with Workers(2).map(abs, range(10**9), lambda: ended.append(1)) as outcomes:
        assert [next(outcomes) for _ in range(3)] == [0, 1, 2]
    assert len(ended) < 200


def test_ctrl_c_leaves_no_process(tmp_path):
    script = """
import os, pathlib, signal, time
from runtime.process.workers import Workers
signal.signal(signal.SIGINT, signal.default_int_handler)
def work(job):
    pathlib.Path(str(os.getpid())).touch()
    time.sleep(200)
try:
    with Workers(2).map(work, range(9)) as outcomes:
        list(outcomes)
except KeyboardInterrupt:
    pass
"""
    if sys.platform != "linux":
        pytest.skip("the script's function reaches a worker only by a fork")
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, start_new_session=True, stderr=subprocess.PIPE
    ) as parent:
        wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=100)[1] == b""
    with pytest.raises(ProcessLookupError):
        os.killpg(parent.pid, 0)


def test_a_scheduler_that_is_not_there_is_an_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("runtime.process.workers.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        for given, message in (
            (address, "no Dask scheduler answered"),
            ("nonsense://127.0.0.1:x", "tcp://HOST:PORT"),
        ):
            with pytest.raises(Error, match=message), Workers(cluster=given).map(abs, [1]):
                pass


def test_commands_give_the_same_on_a_cluster(cluster, cli, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    for number in range(4):
        Path(f"logs/{number}.csv").write_text(f"t,x\n0,0\n1,{number}\n" + "2,3,4\n" * (number == 1))
    Path("limit.qsl").write_text("const limit = 1")
    Path("spec.qsl").write_text('use "limit.qsl" formula high = eventually(@top x > limit) collect x at top')

    def run(*arguments):
        result, page = cli("qsl", *arguments, "spec.qsl", "logs"), Path("report.html")
        return result.exit_code, result.output, page.exists() and page.read_text()

    for command in ("check", "find", "collect", "report"):
        here = run(command, "-j", 1)
        assert run(command, "--cluster", cluster.address) == here
        assert here[0] == 2 and "logs/1.csv:4" in here[1]


def test_a_cluster_finishes_when_a_worker_is_killed_midway(cluster, tmp_path):  # noqa: F811
    with Workers(cluster=cluster.address).map(partial(stalls_once, tmp_path), range(20)) as outcomes:
        first = next(outcomes)
        wait_for((tmp_path / "stalled").exists)
        (victim,) = (each for each in cluster.workers if each.pid == int((tmp_path / "stalled").read_text()))
        victim.kill()
        assert [first, *outcomes] == [job * job for job in range(20)]
