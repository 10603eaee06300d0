import pytest

from runtime.process.workers import Workers
from runtime.trials.runner import ProgramTrial, Runner

SOURCES = (("roll.acl", "(define-control-program (roll seconds) (race (drive 1) (wait seconds)))"),)

pytestmark = pytest.mark.usefixtures("babble")  # for its simulated cart


def roll(number, seconds):
    return ProgramTrial(number, SOURCES, "roll", {"seconds": seconds}, limit=1)


@pytest.mark.parametrize("processes", [1, 2])
def test_a_trial_gives_its_outcome_and_its_recording(processes):
    short, long, after = Runner("cart").run([[roll(1, 0.5), roll(2, 9), roll(3, 0.5)]], Workers(processes))
    assert [each.report.outcome for each in (short, long, after)] == ["success", "cancelled", "success"]
    assert "limit of 1 s" in long.report.reason and 1 <= long.report.time < 1.3
    assert short.trace()["position"][-1] == after.trace()["position"][-1] == pytest.approx(0.5, abs=0.11)


def test_a_round_may_depend_on_the_results_before_it():
    results = []
    rounds = ([roll(number, 0.2 + sum(each.report.time for each in results))] for number in (1, 2))
    for result in Runner("cart").run(rounds, Workers(1)):
        results.append(result)
    assert [each.report.time for each in results] == pytest.approx([0.2, 0.4])


@pytest.mark.parametrize("option", ["--limit", "--pause"])
def test_seconds_are_a_number(cli, option):
    assert "must be a number" in cli("acl", "explore", "--robot", "cart", "-o", "a", option, "nan").stderr
