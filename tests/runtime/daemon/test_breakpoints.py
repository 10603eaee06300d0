"""Breakpoints, evaluation within a run, and `acl pause`, `resume` and `cancel`."""

from pathlib import Path

import pytest

import acl
from runtime.control.breakpoints import Breakpoint
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from tests.runtime.bench import until
from tests.runtime.test_skills import Courier

CREEP = "(define-control-program (creep speed) (with-timeout 1 (move speed)))\n"


def repl(cli, text):
    return cli("acl", "repl", "--robot", "sim:pioneer", stdin=CREEP + text)


def test_a_paused_run_is_evaluated_with_its_names_and_elapsed(cli):
    session = """:break creep (> elapsed 0.25)
(for-each ((room speed) (("a" 40) ("b" 80))) (race (creep (+ speed 1)) (wait 0.5)))
(list room speed elapsed)
:resume
(list room speed)
:tree
:unbreak 1
:resume
speed
"""
    done = repl(cli, session)
    lines = [line.strip() for line in done.stdout.splitlines()]
    assert [line for line in lines if line.startswith('("')] == ['("a" 41 0.3)', '("b" 81)']
    assert 'for-each  [0.8 s, pass 2 of 2]  room = "b", speed = 80' in lines
    assert "(move speed)  [0.3 s]  speed = 81" in lines
    assert (lines[-1], "speed" in done.stderr) == ("success after 1.00 s", True)


def test_a_skill_or_an_action_can_have_a_test_too(cli):
    session = """:break spin (> angle 15)
:break turn (> elapsed 0.25)
(sequence (spin 10) (spin 20) (parallel (wait 1) (sequence (wait 0.2) (race (wait 1) (turn 5)))))
angle
:resume
elapsed
"""
    done = repl(cli, session)
    assert [line for line in done.stdout.splitlines() if line[0].isdigit()] == ["20", "0.3"], done.output


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("crep", "did you mean creep"),
        ("(+ 1 2)", "expected a test"),
        ("creep (> sped 1)", "did you mean speed"),
    ],
)
def test_a_wrong_breakpoint_is_refused(cli, text, complaint):
    done = repl(cli, f":break {text}\n:break\n")
    assert (complaint in done.stderr, done.stdout.splitlines()[-1]) == (True, "there are no breakpoints")


def test_a_breakpoint_rests_a_real_robot_before_it_moves_and_replays(bench, cli):
    daemon = bench.serve("--record", "run.mcap", robot=f"{bench.robot}@50")
    client = bench.client()
    client.load(bench.programs)
    client.set_breakpoints(["forever"])
    client.start(form="(sequence (wait 0.1) (forever))")
    until(lambda: client.status()["paused_at"] == "the breakpoint forever")
    assert "only that may resume it" in cli("acl", "resume").stderr
    assert set(bench.speeds()) == {0}
    client.resume()
    assert bench.speeds()[-1] == 1
    client.close()
    other = bench.client()
    until(lambda: other.status()["state"] == "idle")
    assert other.status()["breakpoints"] == []
    daemon.terminate()
    daemon.wait()
    assert "the same commands" in cli("acl", "replay", "run.mcap").output


def test_guards_go_on_at_a_breakpoint(bench):
    Path("brief.qsl").write_text("formula brief = eventually[0, 500ms](position < -1e9)")
    bench.serve("--guard", "brief.qsl")
    client = bench.client()
    client.load(bench.programs)
    client.set_breakpoints(["forever"])
    client.start("forever")
    assert ("the guard brief" in client.wait().reason, set(bench.speeds())) == (True, {0})


def test_a_goal_is_not_sent_until_the_breakpoint_is_left():
    cart = Courier()
    loop = Loop(cart, realtime=True)
    loop.breakpoints = [Breakpoint("look", acl.parse(""), cart.robot)]
    loop.start(Job(Script(), form='(look "x")'))
    loop.idle(2)
    assert (loop.current.paused, any(cart.written)) == (True, False)
    loop.request("resume")
    while loop.current:
        loop.tick()
    assert loop.report.outcome == "success"


def test_another_terminal_pauses_resumes_and_cancels(bench, cli):
    bench.serve()
    controller = bench.driving("tidy")
    assert (cli("acl", "pause").output, bench.speeds()[-1]) == ("paused tidy\n", 0)
    assert (cli("acl", "resume").output, bench.speeds()[-1]) == ("resumed tidy\n", 1)
    assert cli("acl", "cancel").output == "cancelled tidy\n"
    assert (-1 in bench.speeds(), bench.speeds()[-1], controller.wait().reason) == (True, 0, "acl cancel")
    assert (cli("acl", "cancel").output, cli("acl", "pause").exit_code) == ("nothing was running\n", 2)

    controller.start("tidy")
    bench.await_speed(1)
    cli("acl", "pause")
    before = len(bench.speeds())
    assert "acl resume runs its cleanups" in cli("acl", "cancel").output
    assert set(bench.speeds()[before:]) <= {0}
    cli("acl", "resume")
    assert (controller.wait().outcome, -1 in bench.speeds()[before:]) == ("cancelled", True)
