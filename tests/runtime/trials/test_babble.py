import json
import shutil
from pathlib import Path

import pytest

import qsl
from runtime.drivers import BUILT_IN, Setting
from runtime.trials.folder import TrialFolder
from tests.runtime.bench import until
from tests.runtime.carts import Cart
from tests.runtime.cluster import cluster  # noqa: F401


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def entries(folder):
    return TrialFolder(Path(folder)).entries()


@pytest.mark.parametrize("design", [[], ["--bootstrap"], ["--keep", "near"]])
def test_workers_and_pauses_change_nothing(babble, design):
    assert babble("-o", "a", "--trials", 45, "-j", 1, *design).exit_code == 0
    for total, workers in ((7, 1), (34, 2), (45, 2)):
        babble("-o", "b", "--trials", total, "-j", workers, *design)
    assert content("a") == content("b") and len(entries("b")) == 45


def test_a_grid_reaches_the_ends_of_its_ranges(babble):
    babble("-o", "a", "--grid", "top-speed=3", "--grid", "seconds=0.1", "-j", 1)
    expected = [(speed, seconds) for speed in (1, 4) for seconds in (0.1, 0.2, 0.3, 0.4, 0.5)]
    assert [tuple(entry.action.values()) for entry in entries("a")] == expected


def test_only_trials_that_satisfy_the_formula_are_kept(babble, cli):
    babble("-o", "all", "--trials", 30, "-j", 1)
    babble("-o", "some", "--trials", 30, "-j", 1, "--keep", "near")
    checked = cli(
        "qsl", "check", "roll.qsl", "-f", "near", "--json", "-j", 1, *Path("all").glob("trial-*.csv")
    )
    holding = {
        Path(line["trace"]).name for line in map(json.loads, checked.stdout.splitlines()) if line["holds"]
    }
    assert {path.name for path in Path("some").glob("trial-*.csv")} == holding and 10 < len(holding) < 30
    cli("acl", "fit", "roll.qsl", "all", "--filter", "near", "--tree-only", "-o", "later.json")
    cli("acl", "fit", "roll.qsl", "some", "--tree-only", "-o", "at-once.json")
    later, at_once = (json.loads(Path(name).read_text()) for name in ("later.json", "at-once.json"))
    assert (later["effects"], later["chance"]) == (at_once["effects"], at_once["chance"])


def test_bootstrapping_spreads_the_effects(babble):
    babble("-o", "a", "--trials", 70, "-j", 1, "--bootstrap")
    far = [entry.effects["travel"] > 1.6 for entry in entries("a")]
    assert sum(far[30:]) / 40 > 1.3 * sum(far[:30]) / 30


def test_a_killed_run_goes_on(babble, bench):
    process = bench.acl("babble", "roll.qsl", "roll.acl", "--robot", "cart", "-o", "a", "--trials", 50_000)
    until(Path("a/trial-00020.csv").exists, timeout=120)
    assert "another acl babble" in babble("-o", "a").stderr
    process.kill()
    process.wait()
    total = len(entries("a")) + 10
    babble("-o", "a", "--trials", total, "-j", 1)
    babble("-o", "b", "--trials", total, "-j", 1)
    assert content("a") == content("b")


@pytest.mark.parametrize("is_in_journal", [False, True])
def test_a_kill_between_any_two_writes_is_mended(babble, is_in_journal):
    babble("-o", "whole", "--trials", 5, "-j", 1)
    babble("-o", "cut", "--trials", 3, "-j", 1)
    Path("cut/trial-00003.csv").rename("cut/.pending/trial-00003.csv")
    if not is_in_journal:
        Path("cut/trials.journal").write_bytes(Path("cut/trials.journal").read_bytes()[:-9])
    babble("-o", "cut", "--trials", 5, "-j", 1)
    assert content("cut") == content("whole")


def test_other_settings_are_refused(babble):
    babble("-o", "a", "--trials", 3)
    before = content("a")
    assert "(seed, --keep, task file)" in babble("-o", "a", "--seed", 1, "--keep", "near").stderr
    assert "(choice of actions" in babble("-o", "a", "--bootstrap").stderr
    Path("roll.acl").write_text(Path("roll.acl").read_text().replace("wait seconds", "wait 1"))
    assert "(program)" in babble("-o", "a").stderr
    assert content("a") == before
    Path("a/trials.journal").unlink()
    assert "lacks trials" in babble("-o", "a").stderr


class Placed(Cart):
    settings = {"start": Setting(0.0)}  # noqa: RUF012

    def __init__(self, argument, options):
        self.start = options.settings["start"]
        super().__init__()

    def open(self):
        self.position, self.ticks = self.start, 0


@pytest.mark.parametrize("command", ["babble", "explore", "train"])
def test_a_simulator_s_settings_reach_the_trials(babble, cli, monkeypatch, command):
    monkeypatch.setitem(BUILT_IN, "placed", f"{__name__}:Placed")
    Path("behind.qsl").write_text("formula behind = always(position < -50)")
    given = {
        "babble": ["roll.qsl", "roll.acl", "--trials", 1, "-j", 1, "-o", "a"],
        "explore": ["--episodes", 1, "--duration", 1, 1, "--pause", 1, "-o", "a"],
        "train": ["behind.qsl", "--episodes", 12, "--limit", 1, "-o", "a.acl"],
    }[command]
    first, second = (
        cli("acl", command, *given, "--robot", "placed", "--set", f"start={x}") for x in (-99, 0)
    )
    assert first.exit_code == 0, first.output
    if command == "train":
        assert second.exit_code == 1 and "resumed" not in second.output
    else:
        assert qsl.read_trace(min(Path("a").glob("*.csv")))["position"][0] == -99
        assert ("(robot or --set)" in second.stderr) == (command == "babble")


def test_a_folder_of_version_1_is_read(cli, tmp_path):
    stored = TrialFolder(shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "trials"))
    assert stored.settings().robot == "sim:ball"
    assert [(entry.trial, entry.kept) for entry in stored.entries()] == [(1, True)]
    assert cli("qsl", "check", "-e", "always(vx > 0)", stored.recording(1)).exit_code == 0


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("roll.qsl", "= position", "= cart.x", "no signal cart.x"),  # a simulator's truth is not for learning
        ("roll.qsl", "seconds", "secs", "does not take the task's parameter secs"),
        ("roll.acl", "(roll seconds", "(roll other seconds", "the task has no parameter other"),
        ("roll.acl", "drive", "drove", "did you mean drive"),
    ],
)
def test_mistakes_show_before_anything_is_written(babble, file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    result = babble("-o", "a")
    assert result.exit_code == 2 and message in result.stderr and not Path("a").exists()


def test_the_limit_and_guards_end_only_a_simulated_trial(babble):
    Path("safe.qsl").write_text("formula slow = always(command.drive.speed < 3)")
    assert babble("-o", "a", "--trials", 20, "--guard", "safe.qsl", "--limit", 0.25).exit_code == 0
    for entry in entries("a"):
        is_stopped = entry.action["top_speed"] >= 3 or entry.action["seconds"] > 0.3
        assert entry.outcome == ("cancelled" if is_stopped else "success")


def test_a_real_robot_needs_a_guard_and_stops_at_it(babble, bench):
    real = ("--robot", bench.robot, "-o", "a", "--grid", "top_speed=1", "--grid", "seconds=1")
    Path("safe.qsl").write_text("formula slow = always(command.drive.speed < 2.5)")
    assert "needs --guard" in babble(*real).stderr
    assert "one trial at a time" in babble(*real, "--guard", "safe.qsl", "-j", 2).stderr
    assert Path("journal").read_text() == ""
    result = babble(*real, "--guard", "safe.qsl")
    assert result.exit_code == 1 and "stopped: trial 3 (top_speed = 3" in result.stderr
    speeds = [json.loads(line)[1] for line in Path("journal").read_text().splitlines()]
    assert max(speeds) == 2 and speeds[-1] == 0
    assert "trial 4" in babble(*real, "--guard", "safe.qsl").stderr


def test_a_cluster_gives_the_same_trials(cli, programs, cluster, tmp_path, monkeypatch):  # noqa: F811
    pytest.importorskip("pybullet")
    monkeypatch.chdir(shutil.copytree(programs / "throwing", tmp_path / "here"))
    Path("safe.qsl").write_text("formula low = always(ball.z < 1.4)")
    common = ("acl", "babble", "ball.qsl", "ball.acl", "--robot", "sim:ball:noisy", "--guard", "safe.qsl")
    assert cli(*common, "--trials", 20, "-o", "a", "--cluster", cluster.address).exit_code == 0
    cli(*common, "--trials", 20, "-o", "b", "-j", 1)
    assert content("a") == content("b")
