"""Each real driver's far end, in a process of its own. All keep the bench's journal and obey its trouble."""

import gc
import multiprocessing
import os
import shutil
import socket
import subprocess
import tomllib
import tty
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from acl import Command
from runtime.commands.acl import main as acl_main
from runtime.commands.acl import run  # noqa: F401 (for the forks)
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers.pioneer.controller import Controller
from tests.runtime.bench import ROOT, until
from tests.runtime.drivers.isolation import ros_python
from tests.runtime.drivers.peers import pioneer
from tests.runtime.drivers.peers.notes import note, trouble

EXAMPLES = ROOT / "programs" / "robots"
PEERS = Path(__file__).parent / "peers"
STAND_INS = PEERS / "stand_ins"
# A ROS domain for each test, because they run side by side and a watchdog process can outlive its test.
DOMAINS = count(1 + 30 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")))


@dataclass
class Rig:
    robot: str  # for --robot
    actuator: str
    command: Command
    speed: float  # what the far end notes for that command
    port: int | None = None  # a descriptor of our end of its pseudo-terminal

    @property
    def moving(self):
        return {self.actuator: self.command}

    @property
    def form(self):
        return f"({self.command.action} {' '.join(map(str, self.command.arguments))})"

    def drive(self, driver, bench):
        """A loop whose program has the robot moving."""
        loop = Loop(driver)
        loop.start(Job(Script(), form=self.form))
        until(lambda: loop.tick() and bench.speeds()[-1:] == [self.speed])
        return loop


class Rigs(ExitStack):
    def __init__(self, bench, built, monkeypatch):
        super().__init__()
        self.folder = bench.folder
        self._bench, self._built, self._monkeypatch = bench, built, monkeypatch

    def pioneer(self, firmware="psos", controller=None, body=None, baud=None, prompt=True):
        line, port = self._terminal()
        controller, body = controller or Controller(firmware), body or pioneer.Body()
        self.fork(pioneer.play, line, self.folder, controller, body, baud, prompt)
        os.close(line)
        return Rig(f"pioneer:{os.ttyname(port)}", "drive", Command("move", (200,)), 200, port)

    def pioneer_on_tcp(self):
        def serve():
            connection, _ = listener.accept()
            pioneer.play(connection.fileno(), self.folder, Controller("arcos"), pioneer.Body())

        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.fork(serve)
            url = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        return Rig(f"pioneer:{url}", "drive", Command("move", (200,)), 200)

    def serial(self, watchdog=2, edit=lambda text: text):
        """By default its watchdog is slow, because the machine may be busy."""
        line, port = self._terminal()
        self._start(self._built("board"), stdin=line, stdout=line)
        os.close(line)
        shutil.copy(EXAMPLES / "rover" / "library.acl", self.folder)
        text = (EXAMPLES / "rover" / "robot.toml").read_text().replace("/dev/ttyACM0", os.ttyname(port))
        (self.folder / "rover.toml").write_text(edit(f"rate = 10\nwatchdog = {watchdog}\n{text}"))
        return Rig("serial:rover.toml", "wheels", Command("drive", (0.5, 0)), 127, port)

    def ros2(self, edit=lambda text: text, distro="jazzy", **environment):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        environment |= {"ROS_DOMAIN_ID": str(next(DOMAINS))}
        for name, value in environment.items():
            self._monkeypatch.setenv(name, value)
        self._bench.environment |= environment
        self.ros_robot = self.ros_node(distro)
        text = (EXAMPLES / "turtlebot" / "robot.toml").read_text()
        command = f"env PYTHONPATH={STAND_INS} {ros_python(distro)}"
        (self.folder / "base.toml").write_text(edit(f'rate = 10\npython = "{command}"\n{text}'))
        return Rig("ros2:base.toml", "drive", Command("move", (0.2,)), 0.2)

    def ros_node(self, distro="jazzy", *arguments):
        environment = os.environ | {"PYTHONPATH": str(STAND_INS)}
        return self._start(ros_python(distro), PEERS / "ros_robot.py", *arguments, env=environment)

    def udp_cart(self):
        """With the example laid out as installing it would."""

        def serve():
            while trouble(self.folder) != "unplugged":
                speed, sender = cart.recvfrom(64)
                note(self.folder / "journal", float(speed))
                if trouble(self.folder) != "silent":
                    cart.sendto(b"2.5", sender)

        example = EXAMPLES / "udp-cart"
        shutil.copy(example / "udp_cart.py", self.folder)
        groups = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"]
        ((group, points),) = groups.items()
        package = self.folder / "udp_cart-1.dist-info"
        package.mkdir()
        (package / "METADATA").write_text("Name: udp-cart\nVersion: 1\n")
        (package / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, points.items())]))
        with socket.socket(type=socket.SOCK_DGRAM) as cart:
            cart.bind(("127.0.0.1", 0))
            self.fork(serve)
            return Rig(f"udp-cart:127.0.0.1:{cart.getsockname()[1]}", "wheels", Command("drive", (0.5,)), 0.5)

    def _terminal(self):
        line, port = os.openpty()
        tty.setraw(port)
        self.callback(os.close, port)
        return line, port

    def fork(self, function, *arguments):
        def main():
            gc.freeze()  # a collection of all that the tests have made would be a long silence
            function(*arguments)

        process = multiprocessing.get_context("fork").Process(target=main, daemon=True)
        process.start()
        self.callback(process.join)
        self.callback(process.kill)
        return process

    def acl(self, *arguments):
        """The command in a process group of its own. A fork spares it the imports."""

        def main():
            os.setpgrp()
            acl_main(list(arguments))

        return self.fork(main)

    def _start(self, *command, **options):
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder, **options))
        self.callback(process.kill)
        return process
