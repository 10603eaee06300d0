"""The simulator beside a real Pioneer 1.

Each figure is measured in the same way on a simulated run and on a real trial (UCI data set 135, Schmill and
Cohen), and both must lie in the same range. The simulated half needs no data.
"""

import csv

import numpy as np
import pytest

from runtime.drivers.pioneer.description import derive
from tests.runtime.sim.running import drive, onsets

LEAD_IN = 10
# The trials that each simulated run repeats: the speed reached, the ticks driven, and a wall if there is one.
TRIALS = {
    "T161": (-120, 20, "[[box]]\nx = 0.9\nlength = 0.3\nwidth = 0.6"),
    "T148": (-240, 35, "[[box]]\nx = 0.73\nlength = 0.3\nwidth = 0.6"),
    "T79": (250, 26, "[[box]]\nx = 0.85\nlength = 0.3\nwidth = 2"),
}


@pytest.fixture(params=["simulated", "real"])
def trial(request, world):
    def simulated(name):
        speed, ticks, things = TRIALS[name]
        room = "[room]\nlength = 20\nwidth = 20\n"
        return drive(world(room + things), (LEAD_IN, {}), (ticks, {"move": speed}), (15, {}))

    def real(name):
        with (request.getfixturevalue("real_data") / "pioneer1" / f"{name}.csv").open() as file:
            rows = list(csv.DictReader(file))
        return {key.lower(): np.array([float(row[key]) for row in rows]) for key in list(rows[0])[2:]}

    return {"simulated": simulated, "real": real}[request.param]


@pytest.mark.parametrize("name", TRIALS)
def test_it_starts_one_or_two_ticks_after_the_command(trial, name):
    assert np.flatnonzero(trial(name)["trans-vel"])[0] - LEAD_IN in (1, 2)


@pytest.mark.parametrize("name", ["T148", "T79"])
def test_acceleration(trial, name):
    speed = abs(trial(name)["trans-vel"])
    first = np.flatnonzero(speed)[0]
    assert np.polyfit(np.arange(4) / 10, speed[first : first + 4], 1)[0] == pytest.approx(650, rel=0.15)


@pytest.mark.parametrize(("name", "millimetres"), [("T161", 33), ("T148", 118)])
def test_coasting_distance(trial, name, millimetres):
    released = LEAD_IN + TRIALS[name][1]
    assert -trial(name)["trans-vel"][released + 1 :].sum() / 10 == pytest.approx(millimetres, rel=0.12)


@pytest.mark.parametrize(("name", "least", "most"), [("T161", 3, 7), ("T148", 14, 24)])
def test_wheel_speeds_waver(trial, name, least, most):
    log, cruise = trial(name), slice(LEAD_IN + 6, LEAD_IN + TRIALS[name][1])
    assert least < np.std([log["l-wheel-vel"][cruise], log["r-wheel-vel"][cruise]]) < most


def test_speeds_and_headings_are_quantised(trial):
    log = trial("T148")
    for name, step in (("l-wheel-vel", 2.5332), ("r-wheel-vel", 2.5332), ("heading", 360 / 1024)):
        assert len(set(log[name])) > 2
        assert abs(log[name] - np.round(log[name] / step) * step).max() < 0.051


def test_a_sonar_refreshes_every_third_row(trial):
    changes = np.flatnonzero(np.diff(trial("T148")["sonar-3"][LEAD_IN + 5 : LEAD_IN + 35]))
    assert np.median(np.diff(changes)) == 3


def test_sonars_read_whole_millimetres_from_a_floor_up_to_no_echo(trial):
    log = trial("T79")
    ranges = np.array([log[f"sonar-{index}"] for index in range(7)])
    assert (ranges == ranges.round()).all()
    assert ranges.min() == pytest.approx(195, abs=2)
    assert ranges.max() == 5201


def test_neighbouring_sonars_agree_about_a_wall_ahead(trial):
    log = trial("T79")
    assert np.ptp([log[f"sonar-{index}"][0] for index in (2, 3, 4)]) < 20


def test_in_a_crash_the_wheels_keep_turning_and_only_the_bumper_fires(trial):
    log = trial("T79")
    (crash,) = onsets(log["grip-bumper"])
    assert crash == pytest.approx(30, abs=2)
    assert log["trans-vel"][crash + 2 : crash + 4].mean() == pytest.approx(120, abs=15)
    assert not log["stall-a"].any() and not log["stall-b"].any()


def test_an_object_breaks_both_beams_as_its_distance_reaches_zero(world):
    log = drive(world("[[object]]\nx = 0.5\n[noise]\ndropouts = 0"), (25, {"move": 250}))
    (front,), (rear,) = onsets(log["grip-front-beam"]), onsets(log["grip-rear-beam"])
    assert rear - front == 2
    assert log["distance-to-object"][rear] < 10
    assert log["vis-a-dist"][-1] == log["distance-to-object"][-1] == 0
    assert not log["bump"].any()


def test_so_does_a_real_object(real_data):
    with (real_data / "pioneer1" / "T195.csv").open() as file:
        rows = [{key.lower(): float(row[key]) for key in list(row)[2:]} for row in csv.DictReader(file)]
    # The object of this trial was on channel C.
    rows = [derive(row | {"vis-a-dist": row["vis-c-dist"]}) for row in rows]
    (front,), (rear,) = (onsets([row[name] for row in rows]) for name in ("grip-front-beam", "gripper-beam"))
    assert rear - front == 2
    assert rows[rear]["distance-to-object"] < 10
    assert rows[rear + 1]["distance-to-object"] == 0
    assert rows[0]["vis-a-x"] is None and rows[0]["vis-c-x"] == 9


def faults(logs, channels):
    """The share of steady blobs lost for one row, and of empty rows that have a speck on channel A."""
    lost, specks = [], []
    for log in logs:
        for channel in channels:
            seen = (log[f"vis-{channel}-width"] >= 10) & (log[f"vis-{channel}-dist"] < 10000)
            lost += list(log[f"vis-{channel}-dist"][1:-1][seen[:-2] & seen[2:]] == 10000)
        width = log["vis-a-width"]
        specks += list(width[(width < 10) & (log["vis-a-height"] <= 2)] > 0)
    return np.mean(lost), np.mean(specks)


def test_vision_has_dropouts_and_false_blobs(request, trial, world):
    if "real" in request.node.callspec.id:
        logs = [trial(name) for name in ("T79", "T148", "T161", "T195")]
    else:
        logs = [drive(world('[[object]]\nx = 0.8\ncolour = "blue"'), (1500, {}))]
    assert faults(logs, "abc") == pytest.approx((0.03, 0.05), abs=0.013)
