"""What the two drivers on serial ports share."""

import socket
import termios
import time

import pytest

from runtime.drivers import DriverError, create
from runtime.drivers.wire import Wire


@pytest.fixture(params=["pioneer", "serial"])
def rig(request, rigs):
    return getattr(rigs, request.param)()


def test_a_line_that_stops_taking_bytes_is_an_error_and_delivers_none_later(rig, bench):
    with create(rig.robot) as driver, pytest.raises(DriverError, match="has stopped taking commands"):
        loop = rig.drive(driver, bench)
        termios.tcflow(rig.port, termios.TCOOFF)
        for _ in range(10):
            loop.tick()
    freed = time.monotonic()
    termios.tcflow(rig.port, termios.TCOON)
    with create(rig.robot):
        bench.await_speed(0)
    assert not any(bench.speeds(freed))


def test_what_a_socket_could_not_send_is_discarded_and_the_robot_is_then_told_to_rest():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        wire = Wire(f"socket://127.0.0.1:{listener.getsockname()[1]}", 9600)
        peer, _ = listener.accept()
        with pytest.raises(DriverError, match="has stopped taking commands"):
            wire.send(bytes(8000))
            for _ in range(20):
                time.sleep(0.1)
                wire.send(b"stale")
        wire.send_if_killed(b"rest")
        wire.close()
        with peer, pytest.raises(ConnectionResetError):
            while data := peer.recv(4096):
                assert not any(data)
        listener.accept()[0].close()  # as a server does while its port is taken
        with listener.accept()[0] as later, later.makefile("rb") as stream:
            assert stream.read() == b"rest"
