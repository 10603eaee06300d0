"""DDS discovery multicasts, so ROS runs only in a network namespace of its own.

test_ros2.py starts this module under `unshare`, and it runs the tests there.
"""

import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ISOLATED = "ACL_TESTS_ISOLATED" in os.environ and [name for _, name in socket.if_nameindex()] == ["lo"]
DISTROS = ("jazzy", "kilted")
UNSHARE = ["unshare", "-n", "-i"]

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def ros_python(distro):
    return Path(__file__).parents[3] / ".venv-ros" / distro / "bin" / "python3"


def obstacle():
    """Why ROS cannot be run here, if it cannot."""
    if not all(ros_python(distro).exists() for distro in DISTROS):
        return "ROS is not installed: run .ci/install-ros"
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return "`unshare -n -i` is refused, and DDS must not run on this machine's network"
    return None


def settle_in():
    """For the first process in the namespace."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    for name in [name for name in os.environ if name.startswith(("ROS_", "RMW_", "FAST", "PYTEST_XDIST_"))]:
        del os.environ[name]
    # Shared memory would reach outside the namespace.
    os.environ |= {
        "ACL_TESTS_ISOLATED": "1",
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
        "OPENBLAS_NUM_THREADS": "1",
    }


def end_what_is_left():
    """A bridge whose robot has gone tries to stop it for a minute. All in this namespace began here."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    namespace = Path("/proc/self/ns/net").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_bridge = (process / "cmdline").read_bytes().endswith(b"-i\0-q\0")
            if is_bridge and (process / "ns" / "net").readlink() == namespace:
                os.kill(int(process.name), signal.SIGKILL)


if __name__ == "__main__":
    import pytest

    settle_in()
    # The tests mostly wait, so several run at once. Hypothesis's plugin would cost each worker seconds.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    status = pytest.main(["-pxdist.plugin", "-ppytest_timeout", "--numprocesses=2", *sys.argv[1:]])
    end_what_is_left()
    sys.exit(status)
