import fcntl
import os
import shutil
import subprocess

import pytest

from runtime.drivers.pioneer import handshake
from tests.runtime.drivers.isolation import ISOLATED
from tests.runtime.drivers.rigs import EXAMPLES, PEERS, Rigs

collect_ignore_glob = [] if ISOLATED else ["test_ros2*_isolated.py"]

FLAGS = {
    "board": ["-std=c++11", "-Wall", "-Wextra", "-Werror", f"-I{PEERS}", f"-I{EXAMPLES / 'rover'}"],
}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """built(name) compiles peers/NAME.cpp, once for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def build(name):
        if not shutil.which("g++"):
            pytest.skip("g++ is not installed")
        program = folder / name
        with (folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                subprocess.run(["g++", "-o", program, PEERS / f"{name}.cpp", *FLAGS[name]], check=True)
        return program

    return build


@pytest.fixture
def rigs(bench, built, monkeypatch):
    monkeypatch.setattr(handshake, "_SETTLING", 0.02)  # the commands that tests start wait in full
    with Rigs(bench, built, monkeypatch) as rigs:
        yield rigs
