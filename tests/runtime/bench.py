"""A folder in which real `acl` processes drive a wired cart."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from runtime.daemon import Client
from tests.runtime.carts import PROGRAMS
from tests.runtime.preloaded import Preloaded

ROOT = Path(__file__).parents[2]


def until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def stopped(process):
    os.kill(process, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process, signal.SIGCONT)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.robot = f"wired:{folder}"
        self.slow_robot = f"{self.robot}@2"  # for counting ticks, even on a busy machine
        self.socket = folder / "daemon.sock"
        self.programs = folder / "cart.acl"
        self.programs.write_text(PROGRAMS)
        (folder / "journal").touch()
        # The carts are found as a user's drivers would be.
        package = folder / "carts-1.dist-info"
        package.mkdir()
        (package / "METADATA").write_text("Name: carts\nVersion: 1\n")
        (package / "entry_points.txt").write_text(
            "[acl.drivers]\ncart = tests.runtime.carts:Cart\nwired = tests.runtime.carts:WiredCart\n"
        )
        self.environment = os.environ | {
            "PYTHONPATH": f"{folder}{os.pathsep}{ROOT}",
            "ACL_SOCKET": str(self.socket),
            "XDG_STATE_HOME": str(folder),
            "OPENBLAS_NUM_THREADS": "1",
        }
        self._processes = []
        self._clients = []

    def acl(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = subprocess.Popen(
            ["acl", *map(str, arguments)], cwd=self.folder, env=self.environment, process_group=0, **options
        )
        self._processes.append(process)
        return process

    def serve(self, *options, robot=None, silence=20, **more):
        """A daemon that is ready. It is patient with clients, because the machine may be busy."""
        timeout = ["--silence", silence] if silence else []
        arguments = ["serve", "--robot", robot or self.robot, *timeout, *options]
        if more:  # options of subprocess.Popen
            daemon = self.acl(*arguments, **more)
        else:
            daemon = Preloaded(list(map(str, arguments)), self.folder, self.environment)
            self._processes.append(daemon)
        first = daemon.stderr.readline()
        assert first.startswith("serving"), first + daemon.stderr.read()
        return daemon

    def client(self):
        self._clients.append(Client(self.socket))
        return self._clients[-1]

    def driving(self, program="forever", **options):
        """A client whose program has the cart moving."""
        client = self.client()
        client.load(self.programs)
        client.start(program, **options)
        self.await_speed(1)
        return client

    def speeds(self, since=0.0):
        lines = (self.folder / "journal").read_text().split("\n")[:-1]
        return [speed for moment, speed in map(json.loads, lines) if moment > since]

    def await_speed(self, speed):
        until(lambda: self.speeds()[-1:] == [speed])

    def ticks_until_rest(self):
        """How many more ticks, from now, tell the cart to move."""
        now = time.monotonic()
        self.await_speed(0)
        return sum(map(bool, self.speeds(now)))

    def cause(self, trouble):
        (self.folder / "trouble.new").write_text(trouble)
        (self.folder / "trouble.new").rename(self.folder / "trouble")

    def close(self):
        for client in self._clients:
            client.close()
        for process in self._processes:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            with process:
                pass
