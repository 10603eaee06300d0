"""Slips in a simulator of one file give a true verdict or a clear error."""

from pathlib import Path

import pytest

SIMULATOR = """
from acl import Robot
from runtime.drivers import Driver, Observation

class Clock(Driver):
    robot, period, simulated = Robot(["x"], {}), 0.1, True

    def open(self):
        self.state = {"ticks": 0}

    def read(self, now):
        return READ

    def write(self, commands):
        self.state["ticks"] += 1
"""
PROGRAM = """; robot: clock.py:Clock
(define-control-program main (wait 1))
(define-test waits (seeds 0) (holds "always(ticks != 3)"))
"""


@pytest.mark.parametrize(
    ("read", "status", "message"),
    [
        ("Observation(now, {}, truth=self.state)", 1, "ticks = 3"),
        ("Observation(now, {}, truth=self.state | {'goal': None})", 1, "ticks = 3"),
        ("Observation(now, {}, truth={'place': [1, 2]})", 2, "place must be one number or text, not [1, 2]"),
        ("Observation(now, {'x': [1, 2]})", 2, "x must be one number or text"),
        ("{'x': 1}", 2, "must return an Observation"),
        ("Observation(0, {})", 2, "time stands still at 0 s"),
    ],
)
def test_a_slip(cli, tmp_path, monkeypatch, read, status, message):
    monkeypatch.chdir(tmp_path)
    Path("clock.py").write_text(SIMULATOR.replace("READ", read))
    Path("p.acl").write_text(PROGRAM)
    result = cli("acl", "test", "p.acl")
    assert result.exit_code == status and message in result.output and "Traceback" not in result.output


@pytest.mark.parametrize("command", ["run", "repl"])
@pytest.mark.parametrize("method", ["__init__", "open", "write", "close"])
def test_an_exception_is_an_error_that_names_its_line(cli, bench, command, method):
    source = SIMULATOR.replace("READ", "Observation(now, {})")
    source += f"    def {method}(self, *_): __import__('json').loads('')\n"
    Path("clock.py").write_text(source)
    Path("p.acl").write_text(PROGRAM)
    result = cli("acl", command, "p.acl", "--robot", "clock.py:Clock", stdin="(main)")
    place = f"clock.py:{len(source.splitlines())}: JSONDecodeError"
    assert (result.exit_code, place in result.stderr) == (2, True), result.output
