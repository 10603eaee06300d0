import json
import shlex
import shutil
from pathlib import Path

import pytest
from scipy.stats import binomtest

from runtime.trials.falsifying.shrinking import plainer
from tests.runtime.cluster import cluster  # noqa: F401

SIMULATOR = """
import math, os, random
from acl import Action, Robot
from runtime.drivers import Driver, ImpossibleScene, Observation, Setting

class Cart(Driver):
    robot = Robot(["ahead", "unread"], {"move": Action("drive", ["speed"])})
    period, simulated = 0.25, True
    settings = {"grip": Setting(2.0, 0.1, 5), "a": Setting(0.5), "b": Setting(0.5), "c": Setting(0.5)}

    def open(self):
        self.gap, self.speed, given = 4.0, 0.0, self.options.settings
        self.truth = {"luck": random.Random(self.options.seed).random()}
        self.truth["miss"] = math.dist([given[name] for name in "abc"], [0.23, 0.81, 0.37])
        self.truth["hit"] = float(self.truth["miss"] < 0.04)
        self.truth["shaky"] = 1.0 if given["a"] < 0.7 else math.nan
        print("opened")
        with open("opened", "a") as file:
            file.write(".")
        if given["a"] > 0.7 and self.argument:
            exec(self.argument.replace("_", " "))

    def read(self, now):
        return Observation(now, {"ahead": self.gap}, truth={"gap": self.gap, **self.truth})

    def write(self, commands):
        wanted, most = commands["drive"].arguments[0] if commands else 0.0, self.options.settings["grip"] / 4
        self.speed += max(-most, min(most, wanted - self.speed))
        self.gap -= self.speed / 4
"""
PARK = """(define-control-program (park (top-speed 1))
  (initiate (move top-speed) (termination-conditions (success (< ahead 1.5)) (lost (> ahead 900))))
  (wait 2))"""
BLINK = "(define-control-program blink (wait 0.25))"
CUBE = "".join(f"parameter {name} in [0, 1]\n" for name in "abc")
PARKING = "parameter top_speed in [0.5, 2.5]\nparameter grip in [1.2, 3]\nformula clear = always(gap > 0)\n"


@pytest.fixture
def falsify(bench, cli):
    Path("cart.py").write_text(SIMULATOR)

    def run(program, spec, *options, robot="cart.py:Cart", workers=("-j", 1)):
        Path("p.acl").write_text(program)
        Path("s.qsl").write_text(spec)
        Path("opened").write_text("")
        result = cli(
            "acl", "falsify", "p.acl", "s.qsl", "--robot", robot, "-o", "out", "--json", *workers, *options
        )
        summary = json.loads(result.stdout or "{}")
        return summary | {
            "status": result.exit_code,
            "opened": len(Path("opened").read_text()),
            "said": result.stderr,
        }

    return run


def test_a_violation_is_shrunk_saved_repeated_and_run_first_until_it_is_mended(falsify, cli):
    found = falsify(PARK, PARKING)
    assert (found["status"], found["found"], found["formula"], found["seed"]) == (1, True, "clear", 0)
    assert found["confirmed"] and all(round(value, 1) == value for value in found["parameters"].values())
    assert "gap" in Path(found["report"]).read_text()
    cli(*shlex.split(found["command"]), "--record", "again.csv")
    for recording in (found["recording"], "again.csv"):
        assert found["explanation"] in cli("qsl", "check", "s.qsl", recording).output

    again = falsify(PARK, PARKING, "--seed", 5)
    assert (again["runs"], again["recording"]) == (1, found["recording"])
    assert "outside its range" in falsify(PARK, PARKING.replace("2.5]", "0.6]"), "--runs", 2)["said"]
    mended = falsify(PARK.replace("1.5", "3.6"), PARKING, "--runs", 10)
    assert (mended["status"], mended["found"], mended["runs"], mended["recording"]) == (0, False, 11, None)
    assert mended["unreached_outcomes"] == ["lost"]
    assert [branch.split(": ")[1] for branch in mended["unreached_branches"]] == ["the ending lost"]


def test_a_violation_of_version_1_still_runs_first(falsify):
    shutil.copytree(Path(__file__).parent / "falsify-version1", "out")
    found = falsify(PARK, PARKING)
    assert (found["runs"], found["parameters"], found["faults"]) == (
        1,
        {"top_speed": 1, "grip": 2},
        ["stuck ahead for 5"],
    )


@pytest.mark.parametrize(
    "formula",
    [
        "always(miss > 0.02 and gap < 4.000001)",  # a small constant margin
        "always(miss < 0.03 implies luck > 0.7)",  # a rare premise, and a seed
        "always(hit == 0)",  # no margin at all
        "always(abs(a - 0.3) > 0.002 or abs(1000 * b - 700) > 2)",  # parameters as signals, in other units
    ],
)
def test_it_finds_what_uniform_sampling_would_need_thousands_of_runs_for(falsify, formula):
    assert falsify(BLINK, f"{CUBE}formula f = {formula}", "--runs", 200)["found"]


def test_a_metric_is_about_the_whole_run(falsify):
    assert falsify(PARK, "metric least = min_over(gap)\nformula f = least > 0", "--runs", 2)["status"] == 0


def test_an_integer_parameter_is_searched_and_shrunk_in_whole_numbers(falsify):
    program = "(define-control-program (blink n) (repeat n (wait 0.25)))"
    spec = "parameter n in [1, 40]\nformula f = always(abs(n - 17.3) > 0.9 and n == round(n))"
    assert falsify(program, spec, "--integer", "n")["parameters"]["n"] in (17, 18)


def test_with_no_parameter_it_varies_the_seed(falsify):
    found = falsify(BLINK, "formula f = always(luck > 0.1)")
    assert found["found"] and found["parameters"] == {} and found["seed"] > 0


def test_faults_are_shrunk_to_one_and_judged_on_the_truth(falsify):
    found = falsify(
        PARK, "formula clear = always(ahead > 0)", "--fault", "all", "--most-faults", 3, "--limit", 10
    )
    (fault,) = found["faults"]
    assert fault.split()[1] == "ahead"
    shutil.rmtree("out")
    options = ("--fault", "bias ahead by 0.5 for 1", "--runs", 20)
    assert falsify(PARK, "formula sane = always(ahead <= 4)", *options)["status"] == 0


def test_the_bound_rests_on_the_random_runs_that_tested_the_formula(falsify):
    spec = f"{CUBE}formula f = always(miss < 9)\nformula idle = always(miss > 9 implies gap < 0)"
    summary = falsify(BLINK, spec, "--runs", 40)
    bound = summary["bounds"]["f"]
    expected = binomtest(0, bound["runs"], alternative="less").proportion_ci().high
    assert (bound["runs"], bound["chance"], summary["bounds"]["idle"]) == (9, pytest.approx(expected), None)
    assert summary["inconclusive"]["did not test idle"]["runs"] == 40
    assert summary["status"] == 2 and "no run tested idle: the premise" in summary["said"]
    assert {call["formula"]: call["premise"] for call in summary["closest"]} == {"f": False, "idle": True}


@pytest.mark.parametrize(
    ("trouble", "signal", "what", "status"),
    [
        (":1/0", "gap", "crashed", 2),
        (":raise_SystemExit(0)", "gap", "crashed", 2),
        (":os.kill(os.getpid(),9)", "gap", "crashed", 2),
        ("", "shaky", "left f unknown", 2),
        (":raise_ImpossibleScene('full')", "gap", "had an impossible scene", 0),
    ],
)
def test_a_run_with_no_verdict_is_no_pass(falsify, trouble, signal, what, status):
    spec = f"{CUBE}formula f = always({signal} > 0)"
    summary = falsify(BLINK, spec, "--runs", 12, robot=f"cart.py:Cart{trouble}", workers=("-j", 2))
    assert (summary["found"], summary["status"], list(summary["inconclusive"])) == (False, status, [what])
    assert (summary["bounds"]["f"]["unjudged"] > 0) == bool(status)


def test_neither_the_time_limit_nor_the_first_tick_decides(falsify):
    cut = falsify(
        PARK, "formula f = always(gap < 3.6 implies eventually[0, 5s](gap < 2))", "--limit", 1, "--runs", 2
    )
    assert (cut["found"], cut["bounds"], cut["status"]) == (False, {"f": None}, 2)
    assert falsify(PARK, "formula f = gap > 3", "--runs", 2)["bounds"] == {"f": None}


def test_it_resumes_only_the_same_unfinished_search(falsify):
    spec = f"{CUBE}formula f = always(miss > -1)"
    whole = falsify(BLINK, spec, "--runs", 10)
    journal = Path("out/falsify.journal")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:8])[:-9])
    resumed = falsify(BLINK, spec, "--runs", 10)
    assert (resumed["opened"], resumed["closest"]) == (whole["opened"] - 6, whole["closest"])
    assert falsify(BLINK, spec, "--runs", 10)["opened"] == whole["opened"]
    assert falsify(BLINK, spec, "--runs", 13)["opened"] == 1 + 3
    Path("cart.py").write_text(SIMULATOR + "# edited")
    assert falsify(BLINK, spec, "--runs", 14)["opened"] == 14


def test_the_result_is_the_same_on_any_workers(falsify, cluster):  # noqa: F811
    results = []
    for workers in (("-j", 1), ("-j", 3), ("--cluster", cluster.address)):
        found = falsify(BLINK, "parameter a in [0, 1]\nformula f = always(miss > 0.337)", workers=workers)
        results.append((found["runs"], found["parameters"], found["seed"]))
        shutil.rmtree("out")
    assert results[0] == results[1] == results[2] and found["runs"] > 6  # so some runs were guided


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (PARKING, ("--robot", "pioneer:nowhere"), "is a real robot"),
        (PARKING.replace("grip", "grips"), (), "did you mean grip?"),
        (PARKING.replace("1.2", "0"), (), "grip must be from 0.1 to 5"),
        (PARKING.replace("gap", "gaps"), (), "did you mean gap?"),
        (PARKING, ("--arg", "top-speed=1"), "cannot be fixed too"),
        (PARKING, ("--fault", "fail"), "nothing to act on"),
        (PARKING, ("--fault", "stuck behind"), "no sensor behind"),
        (CUBE, (), "no formula"),
        (PARKING, ("--integer", "grip"), "with whole numbers"),
        (PARKING, ("--integer", "grips"), "did you mean grip?"),
    ],
)
def test_mistakes(falsify, spec, options, message):
    summary = falsify(PARK, spec, *options)
    assert summary["status"] == 2
    assert message in summary["said"]


def test_plainer_values_start_from_the_default_and_stay_in_range():
    assert plainer(1.8734, 1.25, 3, default=2.5) == [
        2.5,
        2,
        1.25,
        1.5,
        1.9,
        1.8,
        1.85,
        1.87,
        1.88,
        1.875,
        1.873,
        1.874,
        1.8735,
    ]
    assert plainer(-300, -1000, 1000) == [0, -1000, -500]
