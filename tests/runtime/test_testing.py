"""`acl test`: above all, that a wrong or empty test does not pass."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from runtime.testing.suite import Suite
from tests.runtime.test_injection import COUNTER

PROGRAM = """; robot: counter.py:Counter
(define-control-program (main (far 3))
  (initiate (move) (termination-conditions (success (>= n far))))
  (retry 2 (go))
  (log "at" n)
  (finish success n))
"""
NEAR = "(at 0 (given (n 5)))"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("counter.py").write_text(COUNTER)


def judge(clauses, program=PROGRAM):
    Path("t.acl").write_text(f"{program}(define-test t {clauses})")
    suite = Suite("t.acl")
    return suite.run(suite.tests[0]), suite.coverage()


@pytest.mark.parametrize(
    "clauses",
    [
        "(at 0 (given (n 0))) (at 7.5 (expect (move)))",
        f'{NEAR} (at 4 (answer go success) (expect (finish success 5) (log "at ...")))',
        f"{NEAR} (answers go blocked success) (goals (go) (go)) (outcome success _)",
        f"{NEAR} (answers go blocked) (outcome blocked)",
        '(outcome error "n is missing")',
        '(robot "counter.py:Real") (at 0 (given (n 0)) (expect (move)))',
        '(run (main 6)) (seeds 1 2) (settings (step 2)) (outcome success 10) (holds "always(n <= 10)")',
        '(seeds 0) (fault "bias n by 100") (outcome success 102) (holds "always(n <= 2)")',
        '(seeds 0) (fault "fail go at 3 for 1") (goals (go) (go))',
        '(seeds 0) (fault "cancel at 1") (outcome cancelled)',
        '(seeds 0) (settings (step 0)) (limit 5) (holds "always(n == 0)")',
    ],
)
def test_a_true_test_passes(clauses):
    verdict, _ = judge(clauses)
    assert verdict.outcome == "held", verdict.explanation


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("(at 0 (given (n 0)) (expect))", "at 0 s, expected nothing, but got (move)"),
        (f"{NEAR} (at 1 (answer go success) (expect (finish success)))", 'but got (log "at 5") (finish'),
        (f"{NEAR} (answers go success) (at 9 (expect))", "never reached"),
        (f"{NEAR} (answers go success) (outcome success 6)", "but got (finish success 5)"),
        (f"{NEAR} (answers go success blocked) (outcome success)", "only 1 of its 2 answers"),
        (f"{NEAR} (answers go blocked) (goals (go))", "but got (go) (go)"),
        (f"{NEAR} (outcome success)", "still waits for an answer to go"),
        ("(at 0 (given (n 0))) (outcome success)", "had not ended by itself after 60 s"),
        ("(at 0 (answer go success) (expect))", "no goal to answer"),
        ("(goals)", "ended in an error"),
        ("(seeds 0) (limit 1) (outcome cancelled)", "had not ended by itself"),
        ('(seeds 3) (holds "always(n < 4)")', "acl run t.acl main --robot counter.py:Counter --seed 3"),
        ('(seeds 0 to 1) (holds "always(n > 50 implies n < 0)")', "proves nothing"),
        ('(seeds 0 1) (fault "stuck n at 50") (outcome success)', '"stuck n at 50" never began'),
        ('(seeds 0) (fault "fail go for 1") (outcome success)', '"fail go for 1" met no goal'),
        ('(seeds 0) (fault "late go by 1 for 1") (outcome success)', "met no goal"),
    ],
)
def test_a_false_test_fails(clauses, message):
    verdict, _ = judge(clauses)
    assert verdict.outcome == "failed" and message in verdict.explanation, verdict.explanation


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        (NEAR, "checks nothing"),
        ("(seeds 1)", "checks nothing"),
        ("(outcom success)", "did you mean outcome"),
        ("(outcome success) (outcome failure)", "only one outcome"),
        ("(at 0 (given (m 1)) (expect))", "no sensor m"),
        ("(at 0 (expect (mov)))", "did you mean move"),
        ("(at 1 (expect)) (at 0 (expect))", "in the order of their times"),
        ("(at 0) (at 1e12 (expect))", "more than 1,000,000 ticks"),
        ("(seeds 5 to 1) (outcome success)", "expected (seeds"),
        ("(seeds 1) (at 0 (expect))", "at belongs in a scripted test"),
        ('(fault "stuck n") (outcome success)', "belongs in a test with seeds"),
        ('(robot "counter.py:Real") (seeds 1) (outcome success)', "is a real robot"),
        ('(seeds 1) (holds "n < 1")', "only the first tick"),
        (r'(seeds 1) (holds "always(result.go != \"bloked\")")', "did you mean blocked"),
        (rf'{NEAR} (holds "always(activity != \"mane\")")', 'defines the activity "mane"'),
        ("(run (main 1 2)) (outcome success)", "too many arguments"),
    ],
)
def test_a_mistake_is_an_error(clauses, message):
    verdict, _ = judge(clauses)
    assert verdict.outcome == "error" and message in verdict.explanation, verdict.explanation


def test_a_search_refuses_a_misspelt_outcome_too(cli):
    Path("p.acl").write_text(PROGRAM)
    Path("p.qsl").write_text('formula free = always(result.go != "bloked")')
    done = cli(
        "acl", "falsify", "p.acl", "p.qsl", "--robot", "counter.py:Counter", "--jobs", "1", "-o", "out"
    )
    assert (done.exit_code, "did you mean blocked" in done.stderr) == (2, True)


def test_a_formula_sees_an_outcome_however_the_driver_capitalises_it():
    Path("counter.py").write_text(
        f"{COUNTER}\nimport acl\nResult = lambda outcome, *rest: acl.Result(outcome.upper(), *rest)"
    )
    verdict, _ = judge(r'(seeds 1) (holds "always(result.go != \"success\")")')
    assert verdict.outcome == "failed", verdict.explanation


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("Counter.write = lambda *_: 1 / 0", "ZeroDivisionError"),
        ("Counter.open = lambda _: sys.exit(0)", "the driver called sys.exit(0)"),
        ("sys.exit(0)", "SystemExit"),
    ],
)
def test_a_simulator_that_crashes_is_the_error_of_its_test(addition, message):
    Path("counter.py").write_text(f"{COUNTER}\nimport sys\n{addition}")
    verdict, _ = judge("(seeds 0) (outcome success)")
    assert verdict.outcome == "error" and message in verdict.explanation, verdict.explanation


def test_coverage_names_each_branch_that_was_not_taken():
    program = """; robot: counter.py:Counter
    (define-control-program main
      (conditional ((= n 1) (log 1)) ((= n 2) (log 2)))
      (fallback (with-timeout 9 (go)) (wait 1) (wait 2))
      (with-interrupt ((= n 7) (wait 1)) (on-missing blind (while (= n 7) (wait 1))))
      (state-machine (a (check (= n 2)) (failure b)) (b (wait 1)))
      (terminate-on (hot (> n 9)) (done :success)))
    (define-control-program unused (wait 1))
    """
    verdict, coverage = judge("(at 0 (given (n 2))) (answers go blocked) (outcome done)", program)
    assert verdict.outcome == "held", verdict.explanation
    assert {(branch.line, branch.what) for branch in coverage.reached} == {
        (2, "the program main"),
        (3, "clause 2 is chosen"),
        (4, "go answers blocked"),
        (4, "choice 2 of the fallback"),
        (6, "the state a"),
        (6, "no clause is chosen"),
        (7, "the ending done"),
    }
    assert [branch.line for branch in coverage.missed] == [3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 7, 8]


def test_the_command_and_pytest_run_the_same_files(cli, pytester):
    Path("deep").mkdir()
    Path("deep/counter.py").write_text(COUNTER)
    tests = "(define-test good (seeds 1) (outcome success)) (define-test bad (seeds 1) (outcome blocked))"
    Path("deep/go.acl").write_text(PROGRAM + tests)
    Path("loads.acl").write_text('(load "deep/go.acl")')
    result = cli("acl", "test", "--junit", "out.xml")
    assert result.exit_code == 1 and result.stdout.endswith("1 passed, 1 failed\n")
    cases = ElementTree.parse("out.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == {"good": "system-out", "bad": "failure"}
    pytester.runpytest("-p", "runtime.testing.plugin").assert_outcomes(passed=1, failed=1)
    assert cli("acl", "test", "-k", "good").exit_code == 0
    assert "no define-test" in cli("acl", "test", "loads.acl").stderr
    Path("test-slip.acl").write_text("(defin-test a)")
    assert cli("acl", "test", "-k", "good").exit_code == 2
