"""Learning and planning from logs that other software wrote."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import acl
from acl import learn
from qsl import Trace
from runtime.drivers.pioneer.description import PIONEER

SAMPLE = Path(__file__).with_name("pioneer-v1.json")
DISTANCE = "distance-to-object"


def approach(seconds, start, activity="move+100", rest=20):
    """The paper's move: 100 mm a second, then 80.3 a second for half a second after deactivation."""
    time = np.arange(10 + round(10 * seconds) + rest) / 10
    stop = start - 100 * seconds
    distance = np.interp(time, [1, 1 + seconds, 1.5 + seconds], [start, stop, stop - 40.15])
    running = (time > 0.95) & (time < 0.95 + seconds)
    return {"time": time, "activity": np.where(running, activity, "idle"), DISTANCE: distance}


def approaches(**options):
    return [approach(2 + index % 5, 2000 + 37 * index, **options) for index in range(12)]


def learned(logs, **options):
    traces = [(Trace(log, log["time"]), None) for log in logs]
    return learn.learn_operators(learn.cut_experiences(traces), **options)


def write(path, log):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(log), *zip(*log.values(), strict=True)])
    return path


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("start", [[], ["--start", "distance-to-object=1500"]])
def test_the_paper_s_worked_example(cli, tmp_path, count, start):
    for index, log in enumerate(approaches()[:count]):
        write(tmp_path / f"{index}.csv", log)
    assert cli("acl", "learn", tmp_path, "-o", tmp_path / "model.json").exit_code == 0
    program = cli("acl", "plan", tmp_path / "model.json", "--goal", f"(= {DISTANCE} 0)", *start).stdout
    assert "(initiate (move+100)" in program
    assert "(success (<= distance-to-object 40.15))" in program
    assert "-80.3 a second for 0.5 s" in program
    assert acl.reformat(program) == program
    acl.parse(program).check(PIONEER)


def test_a_prototype_keeps_the_stop_sharp_though_durations_differ():
    ((outcome,),) = (group.outcomes for group in learned(approaches()).operators[0].groups)
    (prototype,) = outcome.prototypes
    intervals = (prototype.preactivation, prototype.activation, prototype.deactivation)
    assert [[round(piece.slope, 6) for piece in pieces] for pieces in intervals] == [[0], [-100], [-80.3, 0]]


@pytest.mark.parametrize("absent", [10000, -1, 0, np.nan])
def test_no_line_is_fitted_through_dropouts_or_false_readings(absent):
    logs = approaches()
    for index, log in enumerate(logs):
        log[DISTANCE][[5, 14 + index, -19 + index % 4]] = absent
        if index % 4 == 0:
            log[DISTANCE][25:] = absent
            log[DISTANCE][-5] = 300 + 7 * index
    model = learned(logs)
    (ramp,) = model.operators[0].ramps
    assert model.sensor(DISTANCE).sentinels == (() if np.isnan(absent) else (absent,))
    assert (ramp.rate, ramp.coast) == pytest.approx((-100, -40.15), abs=0.5)


def test_one_long_log_with_uneven_time_clocks_and_other_spellings():
    logs = approaches(activity=" Move+100")
    log = {name: np.concatenate([one[name] for one in logs]) for name in logs[0]}
    rows = np.arange(len(log["time"]))
    log |= {"time": 1.7e9 + rows / 10 + np.random.default_rng(0).uniform(0, 0.01, len(rows)), "seq": rows}
    log["activity"] = [label.upper() if label == "idle" else label for label in log["activity"]]
    model = learned([log | {"note": ["fine"] * len(rows)}])
    assert [sensor.name for sensor in model.sensors] == [DISTANCE]
    assert [(one.activity, len(one.experiences)) for one in model.operators] == [("move+100", 12)]


@pytest.mark.parametrize("spread", [0, 37])
def test_putting_the_robot_back_between_trials_is_no_part_of_its_coast(spread):
    logs = [approach(3 + index % 2, 2000 + spread * index) for index in range(8)]
    log = {name: np.concatenate([one[name] for one in logs]) for name in logs[0]}
    model = learned([log | {"time": np.arange(len(log["time"])) / 10}])
    assert "(success (<= distance-to-object 40.15))" in learn.plan_program(model, f"(= {DISTANCE} 0)")
    assert model.sensor(DISTANCE).sentinels == ()


def test_constant_integer_and_empty_columns_do_no_harm():
    logs = approaches()
    for log in logs:
        rows = len(log["time"])
        log |= {"volts": [12] * rows, "spare": [np.nan] * rows, DISTANCE: log[DISTANCE].round().astype(int)}
    (operator,) = learned(logs).operators
    assert [group.sensors for group in operator.groups] == [(DISTANCE,)]
    assert operator.ramps[0].coast == pytest.approx(-40, abs=0.5)


def test_collisions_too_rare_to_be_an_outcome_still_stop_a_plan():
    logs = [approach(3 + index % 4, 2000 + 37 * index) for index in range(100)]
    for index, log in enumerate(logs):
        log["bump"] = (log["time"] > 2) * float(index < 3)
        log[DISTANCE] = np.where(log["bump"], log[DISTANCE][20], log[DISTANCE])
    model = learned(logs)
    assert len(model.operators[0].outcomes) == 1
    assert "(bump-high" in learn.plan_program(model, f"(= {DISTANCE} 300)")


def test_a_stop_that_was_never_seen_is_not_guessed():
    with pytest.raises(learn.UnreachableError):
        learn.plan_program(learned(approaches(rest=0)), f"(= {DISTANCE} 0)")


def test_groups_can_be_given():
    logs = [log | {"bump": np.zeros(len(log["time"]))} for log in approaches()]
    (operator,) = learned(logs, groups=[["BUMP", "distance_to_object"]]).operators
    assert [group.sensors for group in operator.groups] == [(DISTANCE, "bump")]
    with pytest.raises(acl.Error, match="did you mean bump"):
        learned(logs, groups=[["bomp"]])


@pytest.mark.parametrize(
    "activity", ["go) (move 400", "(move (* 4 100))", 'load "x.acl"', "repeat", "a\n(move 1)"]
)
def test_an_activity_s_name_never_becomes_code(activity):
    with pytest.raises(learn.UnreachableError, match="does not say how to call"):
        learn.plan_program(learned(approaches(activity=activity)), f"(= {DISTANCE} 0)")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.pop("activity"), "has no activity column"),
        (lambda log: log.pop("time"), "give --rate"),
        (lambda log: log.pop(DISTANCE), "no column of numbers"),
        (lambda log: log["activity"].fill("idle"), "nothing to learn from"),
        (lambda log: log[DISTANCE].fill(np.nan), "no sensor ever has a reading"),
    ],
)
def test_a_log_that_cannot_be_learned_from(cli, tmp_path, change, message):
    change(log := approach(3, 1000))
    result = cli("acl", "learn", write(tmp_path / "log.csv", log))
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--goal", "(= haeding 3)"], "--goal:1:4: the model has no signal haeding; did you mean heading?"),
        (["--goal", "(or (= heading 3))"], "cannot plan for this"),
        (["--goal", "(= heading 3"], "never closed"),
        (["--goal", "(and (< odom-x 3) (> odom-x 4))"], "contradicts"),
        (["--goal", "(= heading 3)", "--start", "heading"], "is not SENSOR=NUMBER"),
        (["--goal", "(= heading 3)", "--name", "a b"], "cannot be the name"),
        (["--goal", "(= heading 3)", "--name", "turn+30"], "needs another --name"),
    ],
)
def test_a_bad_request_for_a_plan(cli, options, message):
    result = cli("acl", "plan", SAMPLE, *options)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(version=3), "has version 3, but this release reads up to 2"),
        (lambda data: data.update(kind="recipe"), "its kind is 'recipe'"),
        (lambda data: data["sensors"][1].update(low="x"), "model.sensors[1].low is missing or damaged"),
        (lambda data: data["sensors"].clear(), "damaged"),
        (lambda data: data.update(tick=0), "damaged"),
    ],
)
def test_a_model_file_that_cannot_be_used(cli, tmp_path, change, message):
    change(data := json.loads(SAMPLE.read_text()))
    (tmp_path / "model.json").write_text(json.dumps(data))
    result = cli("acl", "plan", tmp_path / "model.json", "--goal", "(= heading 3)")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_model_survives_its_file(tmp_path):
    model = learned(approaches())
    learn.write_model(tmp_path / "model.json", model)
    assert learn.read_model(tmp_path / "model.json", learn.Operators) == model


def test_the_real_trials_are_learned_from(real_data):
    """They have no activity column: a command is taken to run from just before the wheels turn."""
    logs = []
    for trial, on, off in (("T148", 10, 47), ("T161", 10, 30), ("T195", 1, 31), ("T79", 10, 33)):
        with (real_data / "pioneer1" / f"{trial}.csv").open() as file:
            rows = list(csv.DictReader(file))
        log = {name.lower(): [float(row[name]) for row in rows] for name in list(rows[0])[2:]}
        logs.append(log | {"activity": [trial if on <= row < off else "idle" for row in range(len(rows))]})
    model = learned(logs)
    sonars = [sensor for sensor in model.sensors if sensor.name.startswith("sonar") and sensor.sentinels]
    assert {sensor.sentinels for sensor in sonars} == {(5201,)}
    assert len(sonars) == 5
    assert 10000 in model.sensor("vis-a-dist").sentinels
    reverse = replace(model, operators=model.operators[1:2])
    assert "changes sonar-3 by 1" in learn.summarize(reverse)
