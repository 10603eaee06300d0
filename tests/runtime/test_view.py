"""`acl view`, in a real browser."""

import http.client
import math
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import qsl
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.recording import Header, Recorder
from runtime.view.objects import scene_of
from tests.browser import browser
from tests.runtime.bench import until
from tests.runtime.carts import Cart

SHUTTLE = """; 🤖 </script><img src=x onerror=alert(1)>
(define-variable laps 0)
(define (beyond) (> position 99))
(define-control-program (leg speed) (race (drive speed) (wait 5)))
(define-control-program main
  (with-interrupt ((or (< wall-range 1) (beyond)) (log "<b>near</b>") (wait 1))
    (repeat
      (for-each ((speed) (2 -2)) (leg speed))
      (increment! laps))))
"""
LIT = "#source .running:not(.outer)"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as page:
        yield page


def show(page, cli, *arguments):
    done = cli("acl", "view", *arguments, "-o", "run.html")
    assert done.exit_code == 0, done.stderr
    page.open(Path("run.html").absolute().as_uri())
    page.value("ready")
    return done


def test_a_long_run_in_a_browser(bench, cli, page):
    Path("shuttle.acl").write_text(SHUTTLE)
    noise = {tick: {"wall-range": 5 + math.sin(tick**2)} for tick in range(6_000)}
    cart = Cart(changes=noise | {5_025: {"wall-range": 0.5}})
    with Recorder("run.csv", Header.of(cart)) as recorder:
        loop = Loop(cart, sinks=[recorder])
        loop.start(Job(Script.load("shuttle.acl")))
        loop.idle(6_000)
    show(page, cli, "run.csv", "-e", "always(wall_range > 1)", "-e", "always(position < 99)")
    assert len(re.search(r'id="data">(.*?)<', Path("run.html").read_text())[1]) < 9 * 6_000
    assert page.value("document.querySelectorAll('*').length") < 1000

    # It opens on the one bad tick, where the interrupt has the first leg of lap 51 suspended.
    assert (page.texts(".readout"), page.texts(LIT)) == (["502.500 s"], ["(wait 1)"])
    assert page.texts("#source .suspended:not(.outer)") == ["(drive speed)", "(wait 5)"]
    assert {"interrupted, wall-range = 0.5", "pass 51", "pass 1 of 2, speed = 2"} <= {
        *page.texts("#source .values")
    }
    assert (page.texts("#variables div"), page.texts("#left > .badge")) == (
        ["laps = 50"],
        ["always(position < 99) holds"],
    )
    assert "×position" in page.texts(".label")  # which only a function reads
    assert "502.50 s <b>near</b>" in page.texts("#messages div")
    assert SHUTTLE.splitlines()[0] in page.texts("#source .code-line")
    # One tick in 6,000 is still drawn, at the bottom of its plot.
    bottom = "document.querySelector('.plot canvas').getContext('2d').getImageData(40, 45, 999, 1).data"
    assert page.value(f"{bottom}.some((value, index) => index % 4 == 3 && value > 200)")

    page.drag(".ruler canvas", 0.25, 0.5, shift=True)
    assert page.value("[time.from, time.to]") == pytest.approx([150, 300], abs=2)
    page.drag(".plot canvas", 0.9, 0.5)
    cursor = page.value("time.cursor")
    assert cursor == pytest.approx(225, abs=2)
    assert (page.texts(LIT), page.texts("#variables div")) == (
        ["(drive speed)", "(wait 5)"],
        [f"laps = {cursor // 10:.0f}"],
    )
    page.value("time.moveTo(222)")
    page.press(".")
    assert (page.texts(".readout"), "pass 2 of 2, speed = -2" in page.texts(".values")) == (
        ["225.000 s"],
        True,
    )
    assert (page.complaints, len(page.heard("Network.requestWillBeSent")), page.texts("img, b")) == (
        [],
        1,
        [],
    )
    page.value("((why) => (why.open = true) && openFigures(why))(document.querySelector('#left details'))")
    assert page.texts(".figures .plot .value") == ["0.5"] and not page.complaints


def test_a_guard_and_an_injected_fault_are_shown(bench, cli, page):
    Path("near.qsl").write_text("formula near = always(position < 2)")
    options = ["--guard", "near.qsl", "--fault", "bias position by -1", "--record", "run.mcap"]
    cli("acl", "run", "cart.acl", "tidy", "--robot", "cart", *options)
    show(page, cli, "run.mcap", "-e", "always(position < 2.55)")
    assert {"near", "always(position < 2.55)", "tidy", "drive", "×actual.position"} <= {*page.texts(".label")}
    assert ("the guard near" in page.texts("#ending")[0], page.texts(".readout")) == (True, ["2.600 s"])
    assert (page.texts(LIT), page.complaints) == (["(drive 1)"], [])


def test_nothing_is_lit_once_a_run_replays_differently(bench, cli, page):
    cli("acl", "run", "cart.acl", "main", "--robot", "cart", "--record", "run.csv")
    Path("run.csv").write_text(Path("run.csv").read_text().replace("(>= position goal)", "(>= position 0.3)"))
    assert "no forms are lit from 0.2 s" in show(page, cli, "run.csv").stderr
    assert page.texts(LIT)
    page.value("time.moveTo(0.3)")
    assert page.texts(LIT) == []


@pytest.mark.parametrize(
    ("formula", "drawn", "left_out"),
    [
        ("inside(odometry, lane)", ["odometry", "lane"], ["robot"]),
        ("inside(robot, lane)", ["lane"], ["odometry"]),
    ],
)
def test_true_and_sensed_poses_never_share_axes(formula, drawn, left_out):
    trace = qsl.Trace({"robot.x": [0, 1], "robot.y": [0, 0], "mm": [0, 1000]}, time=[0, 1])
    objects = "object odometry = point(x: mm, y: 0) object lane = box(x: 0, y: 0, size: 9)"
    spec = qsl.parse(f"{objects} formula f = always({formula})")
    scene = scene_of([spec["f"]], trace, ["robot.x", "robot.y"])
    assert ([body["name"] for body in scene.bodies], scene.left_out) == (drawn, left_out)
    assert scene.shows_truth == ("robot" not in left_out)


def test_an_error_takes_one_line_of_the_heading(bench, cli):
    Path("blind.acl").write_text("(define-control-program main (log position))")
    cli("acl", "run", "blind.acl", "--robot", "cart", "--fault", "dropout position", "--record", "r.csv")
    cli("acl", "view", "r.csv", "-o", "r.html")
    assert "position is missing</span>" in Path("r.html").read_text()


def test_what_cannot_be_drawn_is_refused(bench, cli):
    Path("other.csv").write_text("time,x\n0,1\n")
    assert "is not a recording that acl made" in cli("acl", "view", "other.csv").stderr
    assert "cannot read absent.csv" in cli("acl", "view", "absent.csv").stderr
    cli("acl", "run", "cart.acl", "main", "--robot", "cart", "--record", "run.csv")
    assert "is not an earlier view" in cli("acl", "view", "run.csv", "-o", "other.csv").stderr
    assert "one of the files to read" in cli("acl", "view", "run.csv", "-o", "run.csv", "--overwrite").stderr


def test_the_daemons_run_is_shown_live_to_whoever_has_the_token(bench, page):
    bench.serve()
    controller = bench.driving("tidy")
    viewer = bench.acl("view", "--connect", stdout=subprocess.PIPE)
    address = urlsplit(viewer.stdout.readline().strip())
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address.geturl())

    def status(target, method="GET", **headers):
        connection = http.client.HTTPConnection(address.netloc)
        connection.request(method, target, headers=headers)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    good = f"/chapters?{address.query}&after=0"
    assert (status(good), status(good, Host="localhost:9000"), status(good, "POST")) == (200, 200, 501)
    refused = [
        status("/"),
        status("/chapters?after=0&token=%C3%A9"),
        status(good, Host=f"evil.test:{address.port}"),
    ]
    assert {*refused, status(good, Origin="http://evil.test"), status(good, Origin="null")} == {403}

    page.open(address.geturl())
    until(lambda: page.texts(LIT) == ["(drive 1)"] and "tidy" in page.texts(".label"))
    controller.cancel()
    controller.wait()
    controller.start("forever", {"speed": 3})
    until(lambda: page.texts(LIT) == ["(drive speed)"] and "speed = 3" in page.texts(".values"))
    page.press("Home")
    page.press("ArrowRight")
    assert (page.texts(LIT), page.complaints) == (["(drive 1)"], [])
    viewer.send_signal(signal.SIGINT)
    assert (viewer.wait(), bench.speeds()[-1]) == (0, 3)
    until(lambda: "No longer live" in page.texts("#ending")[0])
