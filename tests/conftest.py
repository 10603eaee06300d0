import os
import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from runtime.commands.acl import main as acl_main
from runtime.commands.qsl import main as qsl_main

pytest_plugins = ["pytester", "tests.skips", "runtime.testing.plugin"]

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests that start the commands as processes find the ones installed beside this Python.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# A shell starts a background job with Ctrl-C ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_daemon_socket(tmp_path_factory):
    """No test may reach a daemon that is driving a real robot on this machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACL_SOCKET", str(tmp_path_factory.mktemp("daemon") / "sock"))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def programs():
    return ROOT / "programs"


@pytest.fixture(scope="session")
def cli():
    """cli("qsl", "check", ...) runs a command in this process; a traceback fails the test."""

    def run(name, *arguments, stdin=None):
        main = {"acl": acl_main, "qsl": qsl_main}[name]
        return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)

    return run
