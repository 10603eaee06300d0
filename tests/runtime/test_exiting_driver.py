"""A simulator that calls sys.exit(0) must not pass for a success."""

from pathlib import Path

import pytest

QUITTER = """
import sys
from acl import Robot
from runtime.drivers import Driver, Observation

class Quitter(Driver):
    robot, period, simulated = Robot(["x"], {}), 0.1, True

    def open(self):
        pass

    def read(self, now):
        return sys.exit(0) if now else Observation(now, {"x": 0.0})

    def write(self, commands):
        pass
"""
PROGRAM = """; robot: quitter.py:Quitter
(define-control-program main (wait 1))
(define-test waits (seeds 0) (outcome success))
"""


@pytest.mark.parametrize(
    "command",
    [
        "run p.acl --robot quitter.py:Quitter",
        "test p.acl",
        "falsify p.acl s.qsl --robot quitter.py:Quitter -o out --runs 2 -j 1",
    ],
)
def test_it_is_an_error(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("quitter.py").write_text(QUITTER)
    Path("p.acl").write_text(PROGRAM)
    Path("s.qsl").write_text("formula f = always(x < 1)")
    result = cli("acl", *command.split())
    assert result.exit_code == 2 and "sys.exit(0)" in result.output
