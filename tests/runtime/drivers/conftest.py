import shutil
import subprocess
from functools import cache

import pytest

from tests.runtime.drivers.isolation import ISOLATED
from tests.runtime.drivers.rigs import EXAMPLES, PEERS, Rigs

collect_ignore = [] if ISOLATED else ["test_ros2_isolated.py"]

FLAGS = {
    "board": ["-std=c++11", "-Wall", "-Wextra", "-Werror", f"-I{PEERS}", f"-I{EXAMPLES / 'rover'}"],
    "ros_robot": ["-lfastrtps", "-lfastcdr"],
}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """built(name) compiles peers/NAME.cpp, once."""

    @cache
    def build(name):
        if not shutil.which("g++"):
            pytest.skip("g++ is not installed")
        program = tmp_path_factory.mktemp("built") / name
        subprocess.run(["g++", "-o", program, PEERS / f"{name}.cpp", *FLAGS[name]], check=True)
        return program

    return build


@pytest.fixture
def rigs(bench, built):
    with Rigs(bench, built) as rigs:
        yield rigs
