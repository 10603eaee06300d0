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
    os.environ["ACL_TESTS_ISOLATED"] = "1"
    sys.exit(pytest.main(sys.argv[1:]))
