import signal
import subprocess
from pathlib import Path

import pexpect
import pytest


@pytest.fixture
def piped(cli, bench):
    return lambda text, *options: cli("acl", "repl", "cart.acl", "--robot", "cart", *options, stdin=text)


def answers(result):
    return [line for line in result.stdout.splitlines()[1:] if " s  " not in line]


def test_expressions_forms_and_definitions(piped):
    Path("more.acl").write_text("(define far 1.5)")
    result = piped(
        """; a comment
        (+ position 1) "text" (> 2 1)
        (define far 0.5)
        (main
           far)
        (> position 0.55)
        (define far (+ nonsense 1))
        far
        (load "more.acl") (main far) (finish done) (main 99)
        (< position 2)
        (wait"""
    )
    assert answers(result) == [
        *("1", "text", "true", "defined far", "success after 0.30 s", "true", "0.5", "defined far"),
        *("success after 0.50 s", "done after 0.00 s", "left out the 1 that followed", "true"),
    ]
    assert result.exit_code == 2
    assert "unknown sensor or name nonsense" in result.stderr
    assert "never closed" in result.stderr


def test_pausing_stepping_and_resetting_the_simulator(piped, cli):
    result = piped(
        ":pause\n(main 1)\n:step 3\n:sensors pos\n:tree\n:step\nposition\n:resume\n"
        ":pause\ntidy\n:step\n:reset\nposition\n:tree\n:quit\n(finish unreached)\n",
        *("--record", "run.csv"),
    )
    assert answers(result) == [
        *(
            "position  0.4",
            "<repl>  [0.2 s]",
            "  (main 1)  [0.2 s]  goal = 1",
            "    (drive 2)  [0.2 s]  speed = 2",
        ),
        *("0.6", "success after 0.50 s"),
        *("cancelled after 0.10 s: :stop", "0", "nothing is running"),
    ]
    assert result.exit_code == 0
    assert cli("acl", "replay", "run.csv").output.count("the same commands") == 2


def test_verdicts_on_the_session_so_far(piped):
    Path("spec.qsl").write_text(
        "formula short = always(position < 0.5)\nformula moved = eventually(cart.x > 9)"
    )
    result = piped(
        '(load "spec.qsl")\n:check short\nmain\n:check short or false\n:check spec.qsl\n'
        ":reset\n:check short\n:check postion > 1\n:chek\n"
    )
    assert [line.partition(" (")[0] for line in answers(result)[1:]] == [
        *("holds so far", "success after 0.50 s", "fails, settled at 0.40 s"),
        *("short: fails, settled at 0.40 s", "moved: fails so far", "holds so far"),
    ]
    assert "did you mean position?" in result.stderr
    assert "did you mean :check?" in result.stderr


def test_a_robot_that_cannot_be_opened_is_an_error(cli, bench):
    bench.cause("unplugged")
    result = cli("acl", "repl", "--robot", bench.robot, stdin="")
    assert (result.exit_code, result.stderr) == (2, "error: the cart is unplugged\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_piped_input_goes_no_further_after_a_signal(bench, number):
    Path("input").write_text("(drive 1)\n(drive 2)\n")
    with Path("input").open() as lines:
        repl = bench.acl("repl", "--robot", bench.robot, stdin=lines)
    bench.await_speed(1)
    repl.send_signal(number)
    repl.communicate()
    assert (bench.speeds()[-1], 2 in bench.speeds(), repl.returncode == 0) == (0, False, False)


def test_a_connected_repl_shares_the_daemon_s_definitions(bench, cli):
    bench.serve()
    assert cli("acl", "repl", "--connect", stdin="(define top 3)").output == "defined top\n"
    repl = bench.acl("repl", "--connect", stdin=subprocess.PIPE)
    repl.stdin.write("(drive top)\n(drive 2)\n")
    repl.stdin.flush()
    bench.await_speed(3)
    cli("acl", "stop")
    assert "acl stop" in repl.communicate()[0]
    assert (repl.returncode, 2 in bench.speeds()) == (1, False)


def test_on_a_terminal(bench):
    def start():
        environment = bench.environment | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        arguments = ["repl", "cart.acl", "--robot", bench.robot]
        repl = pexpect.spawn("acl", arguments, env=environment, encoding="utf-8", timeout=60)
        repl.expect_exact("acl>")
        return repl

    with start() as repl:
        repl.send("(+ 40\r")
        repl.expect_exact("...")
        repl.send("1002)\r")
        repl.expect_exact("1042")

        repl.send("(with-ti\t")
        repl.expect(r"\x1b\[0;32;1mwith-timeout")  # completed, and coloured as a form
        repl.send(" 0.1 (wait-until (< wall-r\t")
        repl.expect("ange")
        repl.send(" 0)))\r")
        repl.expect_exact("timeout after")

        repl.send("slow-to-tidy\r")
        repl.expect_exact("unwind-protect")  # the live tree
        repl.send("(* 111 3)\r")
        repl.expect_exact("333")
        repl.send(":pause\r")
        repl.expect_exact("paused>")
        assert bench.speeds()[-1] == 0
        repl.send(":resume\r")
        bench.await_speed(1)
        repl.sendintr()
        bench.await_speed(-1)
        repl.sendintr()
        repl.expect_exact("cancelled after")
        repl.expect_exact("acl>")
        assert bench.speeds()[-1] == 0

        repl.send("(drive (+ 1 2))\r")
        repl.expect_exact("robot: (drive 3)")
        repl.sendeof()
        repl.expect(pexpect.EOF)
        assert (repl.wait(), bench.speeds()[-1]) == (0, 0)

    with start() as repl:
        repl.send("\x1b[A")  # the history of the session before
        repl.expect("drive")
        repl.send("\r")
        bench.await_speed(3)
    bench.await_speed(0)


@pytest.mark.parametrize(
    ("typed", "stops"),
    [(":quit\ny\n", True), (":quit\n", True), (":quit\nNo\n(drive 2)\n", False), ("", False)],
)
def test_leaving_tells_of_a_detached_run_and_quit_asks(bench, cli, typed, stops):
    bench.serve()
    bench.driving(detached=True).close()
    result = cli("acl", "repl", "--connect", stdin=typed)
    assert ("forever is still running" in result.output, "Stop it?" in result.output) == (True, bool(typed))
    assert (result.exit_code, bench.client().status()["program"]) == (0, None if stops else "forever")


def test_ctrl_d_asks_about_a_detached_run(bench):
    bench.serve()
    bench.driving(detached=True).close()
    environment = bench.environment | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn("acl", ["repl", "--connect"], env=environment, encoding="utf-8", timeout=60) as repl:
        repl.expect_exact("running>")
        repl.sendeof()
        repl.expect("forever is still running(.|\n)*stop\\?")
        assert bench.speeds()[-1] == 1
        repl.send("\r")
        repl.expect_exact("stopped forever")
        repl.expect(pexpect.EOF)
    assert bench.speeds()[-1] == 0
