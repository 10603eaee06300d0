"""Goals and results through the loop, guards, recordings, replay and the daemon."""

import json
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acl
import qsl
from acl import Result, Skill
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.control.replay import replay
from runtime.drivers import DriverError, Observation, create
from runtime.guards import Guards
from runtime.recording import read_header, recorder
from tests.runtime.carts import CART, Cart

PROGRAMS = """
(define-variable trips 0)
(define-variable seen (list))
(define-control-program main
  (with-result (x) (look "cup") (push! seen (list "cup" x)) (trip x))
  (finish success trips))
(define-control-program (trip x) (go x) (increment! trips))
(define-control-program tidy
  (unwind-protect (sequence (trip 1) (with-timeout 1 (drive 5))) (trip 0) (look "x")))
(define-control-program rash (unwind-protect (drive 1) (with-timeout 0.3 (drive 9))))
(define-control-program slow
  (unwind-protect (unwind-protect (drive 1) (with-timeout 0.8 (drive 1))) (with-timeout 0.8 (drive 1))))
"""


class Courier(Cart):
    """It answers a goal after `takes` ticks and a cancel after `lag`, and then repeats every answer."""

    robot = replace(
        CART,
        skills={
            "go": Skill("wheels", ["x"], ["blocked"], resumable=True),
            "look": Skill("camera", ["kind"], results=["x"]),
        },
    )

    def __init__(self, takes=3, lag=2):
        super().__init__()
        self.takes, self.lag = takes, lag
        self.due, self.answers, self.wanted, self.begun = {}, {}, set(), Counter()

    def read(self, now):
        for goal, (tick, _, result) in list(self.due.items()):
            if tick <= self.ticks:
                self.answers[goal] = result
                del self.due[goal]
        return replace(super().read(now), results=dict(self.answers))

    def write(self, commands):
        goals = {each.goal: actuator for actuator, each in commands.items() if each.goal}
        for goal in (self.wanted - goals.keys()) & self.due.keys():
            self.due[goal] = (self.ticks + self.lag, self.due[goal][1], Result("cancelled"))
        busy = {actuator for goal, (_, actuator, _) in self.due.items() if goal not in goals}
        assert not busy & commands.keys(), "an actuator is commanded before its last goal has ended"
        for goal in goals.keys() - self.wanted:
            self.begun[goal] += 1
            values = {"x": goal} if goals[goal] == "camera" else {}
            self.due[goal] = (self.ticks + self.takes, goals[goal], Result("success", values))
        self.wanted = set(goals)
        super().write({actuator: each for actuator, each in commands.items() if not each.goal})


def job(program=None, **options):
    return Job(Script().extended(PROGRAMS, Courier.robot), program, **options)


def guards(aborting=(), cancelling=()):
    specs = [[qsl.parse(f"formula safe = {each}") for each in group] for group in (aborting, cancelling)]
    return Guards(specs[0], Courier.robot, cancelling=specs[1])


def record(path, what, **options):
    cart = Courier()
    with recorder(path, cart) as file:
        return Loop(cart, sinks=[file], **options).run(what), cart


@pytest.mark.parametrize("suffix", [".csv", ".mcap"])
def test_a_mission_is_recorded_checked_and_replayed(tmp_path, cli, suffix):
    path = tmp_path / f"run{suffix}"
    report, _ = record(path, job())
    assert (report.in_words(), [each.name for each in report.actions]) == (
        "main: success 1 after 0.60 s",
        ["look", "go"],
    )
    started = datetime.fromisoformat(read_header(path).started)
    assert abs((datetime.now(UTC) - started).total_seconds()) < 300
    for formula in (
        'command.look.kind == "cup" and goal.camera == 1 and running.look and not running.trip',
        'eventually(result.look == "success") and always(result.look == "success" implies running.trip)',
        "always(running.go implies command.go.x == 1 and goal.wheels == 2 and variable.seen == 1)",
        "eventually(variable.trips == 1) and always(not running.tidy)",
    ):
        assert cli("qsl", "check", "-e", formula, path).exit_code == 0, formula
    assert "the same commands on all 7 ticks" in cli("acl", "replay", path).output
    edited = tmp_path / "edited.acl"
    edited.write_text(PROGRAMS.replace('(look "cup")', '(look "mug")'))
    assert 'replayed: (look "mug")' in cli("acl", "replay", path, edited).output
    edited.write_text(PROGRAMS.replace("(increment! trips)", "(increment! trips 2)"))
    assert "replayed: ends with success 2" in cli("acl", "replay", path, edited).output
    with create(f"replay:{path}") as driver:
        assert Loop(driver).run(job()).in_words() == report.in_words()


def test_replay_finds_a_variable_that_was_tampered_with(tmp_path, cli):
    record(path := tmp_path / "run.csv", job())
    path.write_text(path.read_text().replace('[[""cup"",1.0]]', '[[""cup"",7.0]]'))
    result = cli("acl", "replay", path)
    assert (result.exit_code, "with seen = " in result.output) == (1, True)


@settings(max_examples=60)
@given(
    st.integers(1, 4),
    st.integers(1, 4),
    st.sampled_from(
        [None, "always(position < 0.7)", "always(goal.wheels < 2)", 'always(command.camera == "rest")']
    ),
    st.lists(
        st.sampled_from(["main", "tidy", "pause", "resume", "cancel", "abort", *[None] * 6]), max_size=50
    ),
)
def test_whatever_happens_no_goal_is_confused_and_it_all_replays(tmp_path_factory, takes, lag, guard, events):
    cart, path = Courier(takes, lag), tmp_path_factory.mktemp("any") / "run.csv"
    script = job().script
    with recorder(path, cart) as file:
        loop = Loop(cart, sinks=[file], guards=guards(cancelling=[guard] if guard else []))
        for event in ["tidy", *events, "abort", *[None] * 6]:
            if event in ("main", "tidy") and not loop.current:
                loop.start(Job(script, event))
            elif event in ("pause", "resume", "cancel", "abort"):
                loop.request(event)
            tick = loop.tick()
            assert not loop.report or loop.report.outcome != "error", loop.report.reason
            for _, x in tick.variables.get("seen", ()):  # `look` answers with its own number
                assert cart.answers[x].values == {"x": x}
    assert set(cart.begun.values()) <= {1}
    assert not cart.due
    assert not loop.goals.unanswered
    assert [each.difference for each in replay(path) if each.difference] == []


def test_a_run_waits_for_the_goal_that_an_abort_left_but_not_for_ever():
    cart = Courier(lag=1000)
    loop = Loop(cart)
    loop.start(job("tidy"))
    loop.tick()
    loop.request("abort")
    loop.tick()
    report = loop.run(job("rash", cleanup_limit=1))
    assert (report.outcome, any(cart.written)) == ("error", False)
    assert "an earlier go has ended" in report.reason
    assert loop.run(job(form='(look "cup")')).outcome == "success"


def test_a_second_loop_on_one_driver_goes_on_counting():
    cart = Courier()
    for _ in range(2):
        assert Loop(cart).run(job()).time == 0.6
    assert list(cart.begun) == [1, 2, 3, 4]


@pytest.mark.parametrize("answer", ["success", Result("success", {"x": None})])
def test_a_malformed_result_is_the_drivers_fault(answer):
    cart = Courier()
    cart.read = lambda now: Observation(now, {}, results={1: answer})
    with pytest.raises(DriverError, match="look"):
        Loop(cart).run(job())


def test_a_guard_that_cancels_lets_the_cleanups_run(tmp_path):
    guarded = guards(cancelling=["always(goal.wheels == 0 implies abs(command.drive.speed) < 3)"])
    report, cart = record(tmp_path / "run.csv", job("tidy"), guards=guarded)
    assert (report.outcome, any(cart.written)) == ("cancelled", False)
    assert [action.name for action in report.actions][-2:] == ["go", "look"]
    assert "the guard safe" in report.reason
    assert next(replay(tmp_path / "run.csv")).difference is None


@pytest.mark.parametrize(
    "guarded",
    [
        {"cancelling": ["always(position < 0.25)", "always(command.drive.speed < 3)"]},
        {"cancelling": ["always(position < 0.25)"], "aborting": ["always(command.drive.speed < 3)"]},
        {"cancelling": ["always(position > 0.25 implies command.drive.speed <= 0)"]},
        {"cancelling": ["always(once(abs(position - 0.3) < 0.01) implies command.drive.speed <= 0)"]},
    ],
)
def test_a_cleanup_cannot_send_what_a_guard_forbids(guarded):
    cart = Courier()
    cart.changes = {4: {"position": 1.0}}
    report = Loop(cart, guards=guards(**guarded)).run(job("rash"))
    assert (report.outcome, cart.written) == ("cancelled", [1, 1, 1, 0, 0])
    assert "; then the guard" in report.reason


def test_all_the_cleanups_after_a_guard_share_one_time_limit():
    report = Loop(Courier(), guards=guards(cancelling=["always(position < 0.25)"])).run(
        job("slow", cleanup_limit=1)
    )
    assert report.time <= 1.4
    assert report.reason.endswith("the cleanups took more than 1 s")


@pytest.mark.parametrize(
    ("formula", "time"),
    [
        ("always(not running.trip)", 0.3),
        ("always(variable.seen < 1)", 0.3),
        ('always(result.look != "success")', 0.3),
        ('always(command.look.kind != "cup")', 0),
        ('always(command.look.kind != "knife" and not running.rash)', None),
    ],
)
def test_guards_see_programs_variables_goals_and_results(formula, time):
    report = Loop(Courier(), guards=guards([formula])).run(job())
    assert (report.outcome, report.time) == (("success", 0.6) if time is None else ("cancelled", time))


@pytest.mark.parametrize("formula", ["not running.tripp", "variable.trip < 1", 'result.go != "blokked"'])
def test_a_guard_with_a_misspelt_name_is_refused(formula):
    cart = Courier()
    with pytest.raises(acl.Error, match="did you mean"):
        Loop(cart, guards=guards([f"always({formula})"])).run(job())
    assert not cart.written


def test_a_bound_on_a_primitive_is_refused_where_a_skill_would_get_past_it():
    cart, bound = Courier(), "abs(command.drive.speed) < 3"
    with pytest.raises(acl.Error, match="guard nothing while the skill go has wheels"):
        Loop(cart, guards=guards([f"always({bound})"])).run(job())
    assert not cart.written
    assert Loop(cart, guards=guards([f"always({bound})"])).run(job(form='(look "x")')).outcome == "success"
    for scope in ("goal.wheels == 0", "not running.go", 'command.wheels == "drive"'):
        assert Loop(cart, guards=guards([f"always({scope} implies {bound})"])).run(job()).outcome == "success"


def test_the_daemon_carries_goals_variables_and_tables(bench, cli):
    pytest.importorskip("pybullet")
    (bench.folder / "turns.csv").write_text("angle\n20\n-30\n")
    (bench.folder / "safe.qsl").write_text("formula calm = always(running.sweep implies variable.turns < 5)")
    (bench.folder / "sweep.acl").write_text(
        "(define-variable turns 0) (define-control-program other (spin 10))"
        '(define-control-program sweep (for-each ((a) (table "turns.csv")) (spin a) (increment! turns)))'
    )
    daemon = bench.serve("--record", "day.mcap", "--guard", "safe.qsl", "--seed", "7", robot="sim:pioneer")
    client = bench.client()
    with pytest.raises(acl.Error, match=r"has no signal running\.sweep"):
        client.start(form="(spin 10)")
    client.load("sweep.acl")
    (bench.folder / "turns.csv").unlink()
    client.start("other", paused=True)
    client.step(4)
    client.stop()
    client.start("sweep", paused=True)
    client.step(10)
    shown = " ".join(cli("acl", "status").output.split())
    assert (client.status()["running_programs"], client.running) == (["spin", "sweep"], "sweep")
    assert "goal 2 (spin 20) variable turns = 0" in shown
    client.resume()
    assert client.wait().outcome == "success"
    daemon.terminate()
    daemon.wait()
    assert read_header("day.mcap").seed == 7
    assert [
        json.loads(line)["same"] for line in cli("acl", "replay", "day.mcap", "--json").output.splitlines()
    ] == [
        True,
        True,
    ]
    assert (
        cli("qsl", "check", "-e", "eventually(running.sweep and variable.turns == 1)", "day.mcap").exit_code
        == 0
    )


def test_the_repl_shows_a_running_forms_variables(bench):
    typed = "(define-variable Count 1)\n:pause\n"
    typed += "(race (drive 1) (repeat (set! count 5)))\n:step 2\ncount\n:stop\ncount\n"
    lines = bench.acl("repl", "--robot", "cart", stdin=subprocess.PIPE).communicate(typed)[0].splitlines()
    assert [line for line in lines if line.isdigit()] == ["5", "1"]


def test_a_bound_on_steering_is_refused_where_a_skill_of_the_drive_steers():
    cart = Courier()
    skills = {**cart.robot.skills, "look": replace(cart.robot.skills["look"], moves=["wheels"])}
    cart.robot = acl.Robot.from_data(replace(cart.robot, skills=skills).to_data())
    bound = Guards([qsl.parse("formula slow = always(command.drive.speed < 3)")], cart.robot)
    with pytest.raises(acl.Error, match="guard nothing while the skill look"):
        Loop(cart, guards=bound).run(job(form='(look "x")'))
