"""A robot that goes on with a cancelled goal, as a default rclpy action server does."""

from pathlib import Path

import pytest

from runtime.control import loop
from runtime.daemon import client
from tests.runtime.bench import until

CRANE = """
from pathlib import Path
from acl import Result, Robot, Skill
from runtime.drivers import Driver, Observation

class Crane(Driver):
    robot, period, goal = Robot(sensors=["x"], skills={"hoist": Skill("winch")}), 0.05, None

    def read(self, now):
        has_stopped = self.argument == "obedient" and self.goal is None and Path("hoisting").exists()
        return Observation(now, {"x": 0}, results={1: Result("cancelled")} if has_stopped else {})

    def write(self, commands):
        self.goal = commands["winch"].goal if commands else None
        if commands:
            Path("hoisting").touch()
"""
WARNING = "may still be moving: it has not stopped hoist"


@pytest.fixture(autouse=True)
def crane(bench, monkeypatch):
    Path("crane.py").write_text(CRANE)
    Path("lift.acl").write_text("(define-control-program main hoist)")
    for module in (loop, client):
        monkeypatch.setattr(module, "STOPPING", 0.2)


@pytest.mark.parametrize(("manner", "status"), [("deaf", 2), ("obedient", 1)])
def test_a_run_that_is_aborted_says_whether_its_goal_goes_on(cli, manner, status):
    Path("brief.qsl").write_text("formula brief = always(now() < 0.2)")
    done = cli("acl", "run", "lift.acl", "--robot", f"crane.py:Crane:{manner}", "--guard", "brief.qsl")
    assert (done.exit_code, WARNING in done.stderr) == (status, manner == "deaf")
    assert "the guard brief" in done.stderr


def test_so_do_the_daemon_and_its_clients(bench, cli):
    daemon = bench.serve(robot="crane.py:Crane")
    run = bench.acl("run", "lift.acl", "--connect", "--cleanup-limit", "60")
    until(Path("hoisting").exists)
    for command in ("pause", "stop", "stop"):
        done = cli("acl", command)
        assert (done.exit_code, done.stdout, WARNING in done.stderr) == (2, "", True)
    assert WARNING in run.communicate()[1]
    daemon.terminate()
    assert (WARNING in daemon.stderr.read(), daemon.wait()) == (True, 2)


def test_so_does_the_repl_which_takes_a_cleanup_limit(cli):
    options = ["--robot", "crane.py:Crane", "--cleanup-limit", "0.1"]
    done = cli("acl", "repl", *options, stdin="(with-timeout 0.1 hoist)")
    assert "no answer within the limit of 0.1 s" in done.stderr
    assert (done.exit_code, done.stderr.count(WARNING)) == (2, 2)  # after the form, and on leaving
