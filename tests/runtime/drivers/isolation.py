"""DDS discovery multicasts, so tests that make a participant run only in a network namespace of their own.

test_ros2.py starts this module under `unshare`, and it runs them there.
"""

import fcntl
import os
import socket
import struct
import sys

import pytest

ISOLATED = "ACL_TESTS_ISOLATED" in os.environ and [name for _, name in socket.if_nameindex()] == ["lo"]

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1

if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    for name in [name for name in os.environ if name.startswith(("ROS_", "CYCLONEDDS_", "PYTEST_XDIST_"))]:
        del os.environ[name]
    # The tests mostly wait, so several run at once. Hypothesis's plugin would cost each worker seconds.
    os.environ |= {"ACL_TESTS_ISOLATED": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    sys.exit(pytest.main(["-pxdist.plugin", "-ppytest_timeout", "--numprocesses=3", *sys.argv[1:]]))
