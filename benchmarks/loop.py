"""How late the control loop wakes at 100 Hz, and whether the daemon's memory grows over a simulated day.

`python -m benchmarks.loop RATE` simulates only the day, at RATE Hz. A Pioneer's 10 Hz takes minutes.
"""

import math
import resource
import socket
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import acl
from benchmarks.measure import duration, table
from runtime.control.jobs import Job, Script
from runtime.control.pace import Pace
from runtime.control.setup import Setup
from runtime.daemon import Client
from runtime.daemon.private import private_daemon
from runtime.drivers import BUILT_IN, Driver, Observation
from runtime.process.link import Child

SECONDS = 5
DAY_RATE = 2

PROGRAM = """
(define-control-program (main seconds)
  (race (wait seconds)
        (repeat
          (with-interrupt ((> sonar-0 0.99) (race (wait 0.5) (drive -1)))
            (initiate (drive (* 2 sonar-1))
              (termination-conditions (success (> elapsed 2))))))))
"""
GUARDS = "\n".join(
    f"formula bounded{n} = always(abs(sonar_{n}) <= 1)\n"
    f"formula answers{n} = always(sonar_{n} > 0.9 implies eventually[0, 10s](sonar_{n} < 0.9))"
    for n in range(5)
)


class Waves(Driver):
    """`waves:SENSORS` at 100 Hz, at no cost of its own."""

    period = 0.01

    def __init__(self, argument, options):
        sensors = [f"sonar-{number}" for number in range(int(argument))]
        self.robot = acl.Robot(sensors, {"drive": acl.Action("wheels", ["speed"])})

    def read(self, now):
        return Observation(
            now, {name: math.sin(now + phase) for phase, name in enumerate(self.robot.sensors)}
        )

    def write(self, commands):
        pass


class SimulatedWaves(Waves):
    """`simulated-waves:RATE`, with five sensors."""

    simulated = True

    def __init__(self, argument, options):
        super().__init__("5", options)
        self.period = 1 / float(argument)


def empty_loop():
    pace = Pace(Waves.period)
    while pace.wait() < SECONDS:
        pass
    return pace.lateness.to_json(), pace.overruns


def plain_run(script):
    with Setup("waves:30").loop() as loop:
        loop.run(Job(script, arguments={"seconds": SECONDS}))
    return loop.pace.lateness.to_json(), loop.pace.overruns


def watch(path, _link):
    with suppress(acl.Error), Client(path) as client:
        for _ in client.watch():
            pass


def flood(path, link):
    while not link.ended:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            connection.sendall(b'{"request": "status"}\nnonsense\n' * 5000)
        link.wait(0.1)
        link.receive()


def served(setup, script, *, troubled):
    large = "".join(f"(define-control-program p{number} (drive (* 2 sonar-1)))\n" for number in range(2000))
    with ExitStack() as stack:
        path = stack.enter_context(private_daemon(setup))
        for other in [watch] * 5 + [flood] * troubled:
            stack.callback(Child(partial(other, path)).finish, timeout=0)
        client = stack.enter_context(Client(path))
        client.start(arguments={"seconds": SECONDS}, script=script, detached=True)
        while troubled and client.running:
            client.load(Script(steps=({"large.acl": f"{large};{time.monotonic()}"},)))
        assert client.wait().outcome == "success", client.report
        status = client.status()
        assert status["watchers"] == 5
        return status["lateness"], status["overruns"]


def lateness(folder, script):
    setup = Setup("waves:30", guards=(str(folder / "guards.qsl"),))
    results = {
        "empty loop": empty_loop(),
        "acl run": plain_run(script),
        "daemon: MCAP, 10 guards, 5 watchers": served(
            replace(setup, record=str(folder / "calm.mcap")), script, troubled=False
        ),
        "the same, flooded and loading 2,000 programs over and over": served(
            replace(setup, record=str(folder / "troubled.mcap")), script, troubled=True
        ),
    }
    limit = results["empty loop"][0]["median"]
    table(
        f"Wake-up lateness at 100 Hz, {SECONDS} s each, 30 sensors",
        ["Loop", "Median", "99th percentile", "Worst", "Overruns", "Median / empty loop's"],
        [
            [name, *map(duration, late.values()), overruns, f"{late['median'] / limit:.2f}"]
            for name, (late, overruns) in results.items()
        ],
    )


def megabytes(process):
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def day(folder, script, rate):
    guards = (str(folder / "guards.qsl"),)
    setup = Setup(f"simulated-waves:{rate}", guards=guards, record=str(folder / "day.mcap"), rotate=2_000_000)
    rows = []
    with private_daemon(setup) as path, Client(path) as client:
        client.start(arguments={"seconds": 25 * 3600}, script=script, paused=True)
        processes, hours = client.status()["processes"], 0
        for until in (2, 8, 16, 24):
            client.step(round((until - hours) * 3600 * rate))
            hours = until
            assert client.running, client.report
            rows.append([hours, client.status()["ticks"], *map(megabytes, processes.values())])
    first = sum(rows[0][2:])
    table(
        f"The daemon's resident memory over a simulated day at {rate:g} Hz: MCAP, 10 guards",
        ["Hours", "Ticks", *(f"{name.title()} (MB)" for name in processes), "Total / first"],
        [[*row[:2], *(f"{size:.1f}" for size in row[2:]), f"{sum(row[2:]) / first:.3f}"] for row in rows],
    )


def main():
    BUILT_IN.update({"waves": f"{__name__}:Waves", "simulated-waves": f"{__name__}:SimulatedWaves"})
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "guards.qsl").write_text(GUARDS)
        (folder / "main.acl").write_text(PROGRAM)
        script = Script.load(folder / "main.acl")
        if not sys.argv[1:]:
            lateness(folder, script)
        day(folder, script, float(sys.argv[1]) if sys.argv[1:] else DAY_RATE)


if __name__ == "__main__":
    main()
