"""Bad requests and bad clients, while the robot drives on."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import pytest

import acl
from runtime.control.jobs import Script
from runtime.daemon.protocol import LONGEST_REQUEST
from runtime.daemon.server import MOST_CLIENTS
from runtime.process.endpoint import connect, stop
from tests.runtime.bench import stopped, until

MALFORMED = [
    (b"hello", "one JSON object"),
    (b"\xff\xfe", "one JSON object"),
    (b"[1]", "one JSON object"),
    (b"[" * 100_000, "one JSON object"),
    (b'{"request": []}', "must be one of"),
    (b'{"request": "stpo"}', "did you mean stop?"),
    (b'{"request": "status", "id": {}}', "id must be"),
    (b'{"request": "start", "job": "x"}', "no field job"),
    (b'{"request": "load"}', "needs sources"),
    (b'{"request": "load", "sources": [{}]}', "sources must be"),
    (b'{"request": "start", "arguments": {"speed": []}}', "arguments must be"),
    (b'{"request": "start", "cleanup_limit": NaN}', "positive number"),
    (b'{"request": "step", "ticks": -1}', "ticks must be"),
]


def raw(bench):
    connection = connect(bench.socket)
    connection.settimeout(30)
    return connection


def last_words(bench, data):
    """What the daemon says last, before it hangs up on a client that sends this."""
    with raw(bench) as connection, connection.makefile("rb") as replies:
        with suppress(OSError):
            connection.sendall(data)
        lines = []
        with suppress(ConnectionResetError):
            while line := replies.readline():
                lines.append(line)
        return json.loads(lines[-1])


def test_bad_requests_are_refused_while_the_robot_drives_on(bench):
    bench.serve()
    client = bench.driving()
    with raw(bench) as connection, connection.makefile("rb") as replies:
        for request, message in MALFORMED:
            connection.sendall(request + b"\n")
            assert message in json.loads(replies.readline())["errors"][0]
    assert "too long" in last_words(bench, b"x" * (LONGEST_REQUEST + 1))["closed"]
    assert "too many requests" in last_words(bench, b'{"request": "status"}\n' * 20_000)["closed"]
    with pytest.raises(acl.Error, match="too long to send"):
        client.load(Script(steps=({"big.acl": " " * LONGEST_REQUEST},)))
    for text in ['(load "cart.acl")', "(" * 100_000, '(define x "\ud800") (oops)']:
        with pytest.raises(acl.Error, match=r"sent\.acl:1:"):  # the daemon reads no file for a client
            client.load(Script(steps=({"sent.acl": text},)))

    with ExitStack() as crowd:
        for _ in range(MOST_CLIENTS + 5):
            crowd.enter_context(raw(bench))
        speeds = bench.speeds()
        assert set(speeds[speeds.index(1) :]) == {1}
        assert bench.client().stop() == "forever"


def test_a_stop_waits_for_its_place_in_a_full_backlog(bench):
    daemon = bench.serve()
    with ExitStack() as crowd, stopped(daemon.pid), ThreadPoolExecutor(1) as other:
        with suppress(BlockingIOError):
            while True:
                connection = crowd.enter_context(socket.socket(socket.AF_UNIX))
                connection.setblocking(False)
                connection.connect(str(bench.socket))
        stopping = other.submit(stop, bench.socket, "test")
        wait([stopping], timeout=0.1)
        daemon.send_signal(signal.SIGCONT)
        assert stopping.result() is None


def test_a_client_cannot_pile_up_large_answers(bench):
    bench.serve()
    client = bench.client()
    client.load(Script(steps=({"big.acl": ";" + "x" * (LONGEST_REQUEST // 2)},)))
    client.start(form="(drive 1)")
    with raw(bench) as connection, connection.makefile("rb") as replies:
        connection.sendall(
            b'{"request": "hello"}\n' * 20 + b'{"request": "stop"}\n'
        )  # it never gets that far
        replies.read()
    assert client.status()["state"] == "running"


def test_a_watcher_that_stops_reading_is_dropped(bench):
    bench.serve(robot=f"{bench.robot}@100")
    client = bench.client()
    with raw(bench) as connection:
        connection.sendall(b'{"request": "watch"}\n')
        until(lambda: client.status()["watchers"] == 1)
        client.start(form=f'(race (drive 1) (repeat (log "{"x" * 200_000}")))')
        until(lambda: client.status()["watchers"] == 0)
    assert (client.status()["state"], bench.speeds()[-1]) == ("running", 1)


def test_a_stop_overtakes_a_large_load_and_forestalls_its_start(bench):
    bench.serve()
    client, other = bench.client(), bench.client()
    large = "(define-control-program p1 (drive 2));" + "x" * 200_000
    refusals = []

    def start():
        with pytest.raises(acl.Error) as refusal:
            client.start("p1", script=Script(steps=({"large.acl": large},)))
        refusals.append(str(refusal.value))

    starting = threading.Thread(target=start)
    with stopped(other.status()["processes"]["loader"]):
        starting.start()
        until(lambda: other.status()["controlled"])
        other.stop()
        starting.join()
    assert refusals == ["it was stopped before it started"]
    client.start(form="(wait 0.2)")
    assert (client.wait().outcome, any(bench.speeds())) == ("success", False)
