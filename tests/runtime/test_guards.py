"""A guard guards, or is refused before the robot moves."""

import pytest

import acl
import qsl
from runtime.control.jobs import Job
from runtime.control.loop import Loop
from runtime.guards import Guards
from runtime.recording import Defined
from tests.runtime.test_loop import CART, SCRIPT, Cart
from tests.runtime.trials.conftest import TASK


def guards(formula):
    return Guards([qsl.parse(f"formula safe = {formula}")], CART)


def run(formula, changes=None):
    cart = Cart(changes=changes)
    job = Job(SCRIPT, form="(with-timeout 1 (drive 1))")
    return Loop(cart, guards=guards(formula)).run(job), cart.written


BRIEF = [
    "position < 2",
    "historically(position < 2)",
    "always[0s, 0s](position < 2)",
    "next(position < 2)",
    "position > 1 implies eventually[0, 1s](position > 2)",
    "always(position < 9) and position < 2",
    "position < 2 or always(position < 9)",
]


@pytest.mark.parametrize("formula", BRIEF)
def test_what_is_judged_only_at_the_start_is_refused(formula):
    with pytest.raises(acl.Error, match="inside always"):
        guards(formula)
    with pytest.raises(acl.Error, match="inside always"):
        acl.parse("").start_form(f'(wait-until (violated "{formula}"))', CART)


@pytest.mark.parametrize("action", ["drvie", "Drive", ""])
def test_an_action_that_does_not_exist_is_refused(action):
    with pytest.raises(acl.Error, match=f'has no action "{action}"') as raised:
        guards(f'always(command.wheels != "{action}")')
    assert "drive" in str(raised.value)


def test_an_activity_must_be_defined():
    for activity in ("tidy", "drive", "idle", "tidy drive", "(drive 1)"):
        guards(f'always(activity == "{activity}" implies position < 1)').require(
            Defined.by(CART, SCRIPT.module)
        )
    with pytest.raises(acl.Error, match="did you mean tidy"):
        guards('always(activity == "tidyy" implies position < 1)').require(Defined.by(CART, SCRIPT.module))


@pytest.mark.parametrize(
    ("formula", "ticks"),
    [
        ("always(position <= at_last(position > 9, position))", 0),
        ("always[300ms, inf](position <= at_last(position > 9, position))", 3),
        ("always(position > 0.15 implies eventually[0, 9s](at_last(position > 9, position) > 1))", 2),
        ("always(at_last(rate(position, 200ms) > 9, position) < 5)", 2),
        ("always(known(wall_range) or position < 9) and always(wall_range > 0)", 4),
    ],
)
def test_a_guard_that_is_unknown_past_its_warm_up_stops_the_robot(formula, ticks):
    report, written = run(formula, {4: {"wall-range": None}})
    assert (report.outcome, written) == ("error", [1] * ticks + [0])
    assert "unknown past its warm-up" in report.reason


@pytest.mark.parametrize(
    "formula",
    [
        "always[0s, 0s](position < 1) and always(position < 9)",
        "always(rate(rate(position, 200ms), 2 steps) < 9)",
        "always(count(rate(position, 200ms) > 9, 300ms) < 1)",
        "always(not once(rate(position, 200ms) > 9))",
        "always(known(wall_range) implies rate(wall_range, 200ms) < 9)",
        "always(known(at_last(position > 9, position)) implies at_last(position > 9, position) < 1)",
        "always(position > 0.35 implies always[0, 1s](position - at_last(position > 0.35, position) < 9))",
    ],
)
def test_a_guard_may_warm_up_and_need_not_know_what_cannot_matter(formula):
    assert run(formula, {4: {"wall-range": None}})[0].outcome == "timeout"


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("drive", Job(SCRIPT, form="(parallel (initiate (drive 1)) (initiate (beep)))")),
        ("drive", Job(SCRIPT, form="(drive 1)", activity="(drive 1)")),
        ("Tidy", Job(SCRIPT, form="(tidy)")),
    ],
)
def test_an_activity_is_not_overlooked_for_its_company_arguments_or_case(name, job):
    cart = Cart(changes={5: {"position": 99}})
    report = Loop(cart, guards=guards(f'always(activity != "{name}" and position < 9)')).run(job)
    assert (report.outcome, cart.written) == ("error", [0])
    assert f"would overlook {name}" in report.reason


def test_the_daemon_holds_every_program_to_an_activity_guard(bench):
    (bench.folder / "safe.qsl").write_text(
        'formula safe = always(activity == "tidy" implies position < 0.25)'
    )
    bench.serve("--cancel-guard", "safe.qsl", robot="cart")
    client = bench.client()
    with pytest.raises(acl.Error, match='defines the activity "tidy"'):
        client.start(form="(drive 1)")
    client.load(bench.programs)
    client.start(form="(race (tidy) (wait 9))")
    assert (client.wait().outcome, client.report.time) == ("cancelled", 0.7)
    client.start("main")  # which cannot reach tidy
    assert client.wait().outcome == "success"


@pytest.mark.parametrize(
    "trials",
    [
        ["explore", "--load", "cart.acl", "--activity", "tidy", "--pause", "0.2", "--duration", "1", "2"],
        ["babble", "task.qsl", "try.acl", "attempt", "--trials", "2"],
    ],
)
@pytest.mark.parametrize(("name", "said"), [("tidy", "is violated"), ("tidyy", "did you mean tidy")])
def test_trials_on_a_real_robot_are_held_to_an_activity_guard(bench, cli, trials, name, said):
    (bench.folder / "safe.qsl").write_text(f'formula safe = always(activity != "{name}")')
    (bench.folder / "task.qsl").write_text(TASK)
    (bench.folder / "try.acl").write_text(
        '(load "cart.acl") (define-control-program (attempt seconds top-speed) (race (tidy) (wait seconds)))'
    )
    result = cli("acl", *trials, "--robot", bench.robot, "--guard", "safe.qsl", "-o", "out")
    assert (said in result.output, result.exit_code != 0, any(bench.speeds())) == (True, True, False), (
        result.output
    )
