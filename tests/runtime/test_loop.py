import math
from dataclasses import replace

import pytest

import acl
import runtime.control.loop
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import DriverError
from runtime.guards import Guards
from runtime.recording import Table
from tests.runtime.carts import CART, PROGRAMS, Cart

SCRIPT = Script().extended(PROGRAMS, CART)


def on_tick(loop, number, action):
    loop.sinks.append(lambda _: loop.ticks == number and action())


def test_a_run_between_idle_ticks_becomes_a_trace():
    cart = Cart()
    table = Table(cart)
    loop = Loop(cart, sinks=[table])
    loop.idle(2)
    report = loop.run(Job(SCRIPT, arguments={"goal": 0.5}, activity="approach"))
    loop.idle(1)
    trace = table.trace()
    assert report.to_json() == {
        "program": "main",
        "outcome": "success",
        "time": 0.3,
        "actions": [{"name": "drive", "start": 0.0, "end": 0.3}],
    }
    assert list(trace["activity"]) == ["idle"] * 2 + ["approach"] * 3 + ["idle"] * 2
    assert list(trace["command.drive.speed"]) == cart.written == [0, 0, 2, 2, 2, 0, 0]
    assert list(trace.time) == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert trace["cart.x"][-1] == pytest.approx(0.2)


def test_a_program_cannot_read_the_true_state():
    with pytest.raises(acl.Error, match=r"cart\.x"):
        Loop(Cart()).run(Job(SCRIPT, form="(wait-until (> cart.x 1))"))


@pytest.mark.parametrize("missing", [None, math.nan])
def test_a_missing_reading_is_an_error_that_rests_the_robot(missing):
    cart = Cart(changes={2: {"wall-range": missing}})
    report = Loop(cart).run(Job(SCRIPT, "careful"))
    assert (report.outcome, cart.written) == ("error", [1, 1, 0])
    assert "wall-range" in report.reason


def test_a_stale_reading_is_missing():
    class Lagging(Cart):
        def read(self, now):
            return replace(super().read(now), ages={"wall-range": 0.2 * self.ticks})

    cart = Lagging()
    assert Loop(cart).run(Job(SCRIPT, "careful")).outcome == "error"
    assert cart.written == [1, 1, 1, 0]


@pytest.mark.parametrize(("request_", "speeds"), [("cancel", [1, 1, -1, -1, -1, 0]), ("abort", [1, 1, 0])])
def test_cancel_runs_cleanups_and_abort_does_not(request_, speeds):
    loop = Loop(Cart())
    on_tick(loop, 2, lambda: loop.request(request_, "asked"))
    report = loop.run(Job(SCRIPT, "tidy"))
    assert (report.outcome, report.reason, loop.driver.written) == ("cancelled", "asked", speeds)


@pytest.mark.parametrize("failure", [DriverError("broken"), ZeroDivisionError("broken"), KeyboardInterrupt()])
@pytest.mark.parametrize("where", ["read", "write", "sink"])
def test_whatever_is_raised_the_robot_rests_and_the_run_ends(failure, where):
    cart, ticks = Cart(), []
    loop = Loop(cart, sinks=[ticks.append])

    def fail_once(*_):
        vars(cart).pop(where, None)
        raise failure

    on_tick(loop, 2, fail_once if where == "sink" else lambda: setattr(cart, where, fail_once))
    with pytest.raises(type(failure)):
        loop.run(Job(SCRIPT, "tidy"))
    assert cart.written == [1, 1, 0]
    assert (loop.report.outcome, loop.current) == ("error", None)
    assert ticks[-1].events[-1]["event"] == "end"


def test_a_real_robot_stays_stopped_after_the_loop_has_stalled(monkeypatch):
    cart = Cart()
    cart.simulated, cart.period = False, 0.001
    monkeypatch.setattr(runtime.control.loop, "time_with_sleep", lambda: 100.0 * (len(loop.sinks) > 2))
    loop = Loop(cart)
    on_tick(loop, 2, lambda: loop.sinks.append(id))
    report = loop.run(Job(SCRIPT, "forever"))
    assert (report.outcome, cart.written) == ("error", [1, 1, 0])
    assert "stalled" in report.reason


def test_a_stall_inside_the_drivers_write_counts(monkeypatch):
    cart = Cart()
    cart.simulated, cart.period = False, 0.001
    monkeypatch.setattr(runtime.control.loop, "time_with_sleep", lambda: 100.0 * (len(cart.written) > 1))
    report = Loop(cart).run(Job(SCRIPT, form="(with-timeout 0.5 (drive 1))"))
    assert (report.outcome, cart.written) == ("error", [1, 1, 0])


def test_a_reset_does_not_turn_time_back():
    ticks = []
    loop = Loop(Cart(), sinks=[ticks.append])
    loop.run(Job(SCRIPT))
    loop.reset()
    loop.idle(2)
    assert [(tick.time, tick.readings["position"]) for tick in ticks[-3:]] == [(0.5, 1), (0.6, 0), (0.7, 0)]


@pytest.fixture
def guarded(tmp_path):
    def run(formula, form="(with-timeout 0.5 (drive (+ 1 (* 10 elapsed))))", changes=None):
        path = tmp_path / "safety.qsl"
        path.write_text(f"formula safe = {formula}" if formula else "")
        cart = Cart(changes=changes)
        return Loop(cart, guards=Guards([path], CART)).run(Job(SCRIPT, form=form)), cart.written

    return run


@pytest.mark.parametrize(
    ("formula", "speeds"),
    [
        ("always(command.drive.speed < 3)", [1, 2, 0]),
        ("always(position < 0.5)", [1, 2, 3, 0]),
        ('always(command.wheels != "drive")', [0]),
        ("eventually[0, 200ms](position > 9)", [1, 2, 3, 0]),
        ("always(position > 0 implies next(position < 0.2))", [1, 2, 0]),
        ("always(position < 1.2)", [1, 2, 3, 4, 5, 0]),  # on the tick at which the program ends
    ],
)
def test_a_guard_aborts_before_the_commands_go_out(guarded, formula, speeds):
    report, written = guarded(formula)
    assert (report.outcome, written) == ("cancelled", speeds)
    assert "the guard safe" in report.reason
    assert "is violated" in report.reason


def test_a_guard_skips_cleanups(guarded):
    assert guarded("always(position < 0.15)", "tidy")[1] == [1, 1, 0]


@pytest.mark.parametrize(
    ("formula", "reading"),
    [
        ("always(wall_range > 0)", None),
        ("always(next(wall_range > 0))", None),
        ("always(wall_range > 0)", "far"),
        ("always(sqrt(wall_range) > 0)", -1),
        ("always(eventually[0, 1s](sqrt(wall_range) > 0))", -1),
        ("always(sqrt(wall_range) > 0 and rate(position, 100ms) < 99)", -1),
    ],
)
def test_a_guard_that_cannot_be_evaluated_stops_the_robot(guarded, formula, reading):
    report, written = guarded(formula, changes={2: {"wall-range": reading}})
    assert (report.outcome, written) == ("error", [1, 2, 0])
    assert "cannot be evaluated" in report.reason


@pytest.mark.parametrize(
    "formula",
    [
        "always(known(wall_range) implies wall_range > 0)",
        "always(age(wall_range) < 0.25)",
        "always(rate(position, 100ms) < 99)",
    ],
)
def test_a_guard_may_allow_for_gaps(guarded, formula):
    assert guarded(formula, changes={2: {"wall-range": None}})[0].outcome == "timeout"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("eventually(position > 1)", "never be violated"),
        ("eventually[0, 1s](rate(position, 100ms) > 1)", "still unknown when"),
        ("always(postion < 1)", "did you mean position"),
        ("always(cart.x < 1)", "no signal cart.x"),
        ("", "no formula"),
    ],
)
def test_a_useless_guard_is_refused(guarded, formula, message):
    with pytest.raises(acl.Error, match=message):
        guarded(formula)
