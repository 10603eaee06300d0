"""The ROS 2 driver against a plain rclpy node: the delay from a message to its command, and the time to stop.

It needs `.ci/install-ros`, and runs in a network namespace of its own.
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import duration, table
from tests.runtime.drivers import isolation

PEER = Path(__file__).parent / "peers" / "ros2.py"
ROBOT = """
python = "{python}"
rate = {rate}
sensors.level = {{ topic = "level", type = "std_msgs/Float64", field = "data", timeout = 2 }}
skills.work = {{ action = "work", type = "test_msgs/Fibonacci" }}

[actions.move]
topic = "cmd_vel"
type = "geometry_msgs/Twist"
parameters = {{ speed = [0, 1e6] }}
fields = {{ speed = "linear.x" }}
"""
PROGRAM = "(define-control-program main (parallel (move level) work))"
SAMPLES = 100
RATES = (20, 100)


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def controller(python, rate):
    """Ours at this rate, or with none the plain node."""
    if not rate:
        return running(python, PEER, "echo")
    Path("robot.toml").write_text(ROBOT.format(python=python, rate=rate))
    Path("follow.acl").write_text(PROGRAM)
    return running(Path(sys.executable).with_name("acl"), "run", "follow.acl", "--robot", "ros2:robot.toml")


def events(robot, *kinds):
    """The value of each event of these kinds that the robot prints, with its kind."""
    return ((kind, value) for kind, value in map(json.loads, robot.stdout) if kind in kinds)


@contextmanager
def driving(python, rate):
    # A new domain, since a node that was killed lingers in its own.
    os.environ["ROS_DOMAIN_ID"] = str(int(os.environ.get("ROS_DOMAIN_ID", "0")) + 1)
    with running(python, PEER, "robot") as robot, controller(python, rate) as process:
        delays = (value for _, value in events(robot, "delay"))
        for _ in range(3):
            next(delays)
        yield robot, process, delays
    isolation.end_what_is_left()


def median_and_95th(python, rate):
    with driving(python, rate) as (_, _, delays):
        samples = [next(delays) for _ in range(SAMPLES)]
    return statistics.median(samples), statistics.quantiles(samples, n=20)[-1]


def time_to_stop(python, depth, number):
    """`depth` counts down from `acl run` to the bridge and its standby."""
    with driving(python, RATES[0]) as (robot, process, _):
        victim = process.pid
        for _ in range(depth):
            children = Path(f"/proc/{victim}/task/{victim}/children").read_text().split()
            victim = next(
                int(each) for each in children if b"-i\0-q" in Path(f"/proc/{each}/cmdline").read_bytes()
            )
        began, times = time.monotonic(), {}
        os.kill(victim, number)
        for kind, moment in events(robot, "rest", "cancel"):
            if moment > began:
                times.setdefault(kind, moment - began)
            if len(times) == 2:
                break
        if number == signal.SIGSTOP:
            os.kill(victim, signal.SIGCONT)
    return max(times.values())


def main():
    rows = []
    for distro in isolation.DISTROS:
        python = isolation.ros_python(distro)
        plain = median_and_95th(python, None)
        rows.append([distro, "A plain rclpy node", *map(duration, plain), "", ""])
        for rate in RATES:
            ours, limit = median_and_95th(python, rate), plain[1] + 1 / rate + 0.005
            verdict = "yes" if ours[1] <= limit else "NO"
            rows.append([distro, f"ACL at {rate} Hz", *map(duration, ours), duration(limit), verdict])
    header = ["ROS", "Controller", "Median", "95th percentile", "The node's, a tick and 5 ms", "Within it"]
    table(f"From a sensor's message to its command, over {SAMPLES} messages", header, rows)

    python = isolation.ros_python("jazzy")
    rows = [
        [name, *(duration(time_to_stop(python, depth, each)) for each in (signal.SIGKILL, signal.SIGSTOP))]
        for depth, name in enumerate(["`acl run`", "The bridge", "Its standby"])
    ]
    table(
        "Until the base has a zero and the server a cancel; the limit is 500 ms",
        ["Process", "Killed", "Frozen"],
        rows,
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["isolated"]:
        isolation.settle_in()
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            main()
    elif obstacle := isolation.obstacle():
        print(f"ROS 2 is not measured: {obstacle}")
    else:
        sys.exit(subprocess.call([*isolation.UNSHARE, sys.executable, "-m", __spec__.name, "isolated"]))
