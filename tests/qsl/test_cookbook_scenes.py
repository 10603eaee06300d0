"""The recipes for traffic, beside a script that uses Shapely; and those for vibration, latency and text."""

import math

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import affinity

import qsl
from tests.qsl.test_report import corners_of, drawn
from tests.qsl.traces.bags import EPOCH, write_bag

RECIPES = ("traffic", "vibration", "latency", "diagnostics", "errors")


def recipe(programs, name, old="", new=""):
    return qsl.parse((programs / "cookbook" / f"{name}.qsl").read_text().replace(old, new))


def verdicts(spec, log):
    return {name: formula.check(log).holds for name, formula in spec.items()}


def outline(track, length, width):
    plain = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    turned = affinity.rotate(plain, track.heading, use_radians=True)
    return affinity.translate(turned, track.position_x, track.position_y)


def meets_within(seconds, ego, car):
    """A convex shape sweeps the hull of its first and last positions."""
    start = outline(ego, 4.8, 2.0)
    closing = np.array([ego.velocity_x - car.velocity_x, ego.velocity_y - car.velocity_y])
    swept = shapely.GeometryCollection([start, affinity.translate(start, *closing * seconds)]).convex_hull
    return swept.intersects(outline(car, 4.5, 1.8))


def is_ahead(ego, track):
    away = complex(track.position_x - ego.position_x, track.position_y - ego.position_y)
    spot = away * np.exp(-1j * ego.heading)
    return 0 < spot.real < 30 and abs(spot.imag) < 8


def broken_frames(table, seconds):
    """For each of the recipe's formulas, whether each frame breaks it."""
    frames = [{each.track_id: each for each in frame.itertuples()} for _, frame in table.groupby("timestep")]

    def gives_way(frame, name):
        ego = frame["AV"]
        return math.hypot(ego.velocity_x, ego.velocity_y) < 2 or not (
            name in frame and is_ahead(ego, frame[name])
        )

    broken = {"clear": [], "time_to_react": [], "yields": []}
    for step, frame in enumerate(frames):
        ego, coming = frame["AV"], frames[step : step + 11]
        cars = [each for each in frame.values() if each.object_type == "vehicle" and each is not ego]
        people = [
            name for name, each in frame.items() if each.object_type == "pedestrian" and is_ahead(ego, each)
        ]
        broken["clear"].append(
            any(outline(ego, 4.8, 2.0).distance(outline(car, 4.5, 1.8)) <= 1.5 for car in cars)
        )
        broken["time_to_react"].append(any(meets_within(seconds, ego, car) for car in cars))
        ignored = (not any(gives_way(later, name) for later in coming) for name in people)
        broken["yields"].append(len(coming) == 11 and any(ignored))
    return broken


def assert_agrees(programs, path, seconds):
    spec = recipe(programs, "traffic", "> 3s", f"> {seconds}s")
    log = qsl.open_log(path, rate=10, objects="track_id")
    for name, expected in broken_frames(pd.read_parquet(path), seconds).items():
        result = spec[name].check(log)
        assert any(expected) and not all(expected), name
        assert result.mask(False, result.bound.root.operand).tolist() == expected, name


@pytest.fixture
def street(tmp_path):
    """The ego drives past a pedestrian at speed, as a car cuts across."""
    tracks = [
        ("AV", "vehicle", 0, 0, 0, 6, 0),
        ("7", "vehicle", 30, -22, math.pi / 2, 0, 4),
        ("8", "vehicle", 22, 6, 0.3, 0, 0),
        ("9", "pedestrian", 36.1, 5, 0, 0, 0.1),
    ]
    rows = [
        (name, kind, step, x + u * step / 10, y + v * step / 10, float(heading), float(u), float(v))
        for name, kind, x, y, heading, u, v in tracks
        for step in range(80)
    ]
    columns = ["track_id", "object_type", "timestep", "position_x", "position_y", "heading"]
    columns += ["velocity_x", "velocity_y"]
    pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "street.parquet")
    return tmp_path / "street.parquet"


def test_traffic_on_a_made_up_street(programs, street):
    assert_agrees(programs, street, 3.01)


def test_traffic_in_argoverse(programs, real_data):
    # With the recipe's own 3 s, no frame of this scene is too close in time.
    assert_agrees(programs, real_data / "logs" / "argoverse_scenario.parquet", 15)


def test_the_report_draws_the_offender_among_the_others(programs, street):
    formula, log = recipe(programs, "traffic")["clear"], qsl.open_log(street, rate=10, objects="track_id")
    data = drawn(formula, log)
    (ego, offender), (crowd,) = data["scene"]["bodies"], data["scene"]["crowds"]
    assert 'which is "7"' in offender["name"] and len(offender["x"]["values"] + offender["y"]["values"]) > 2
    assert len(crowd["frames"][crowd["times"].index(data["moment"]["at"])]) == 1
    shapes = [shapely.Polygon(corners_of(each, data["moment"]["at"])) for each in (ego, offender)]
    assert shapes[0].area == pytest.approx(4.8 * 2.0, abs=0.01)
    assert shapes[0].distance(shapes[1]) == pytest.approx(formula.check(log).size.value, abs=0.002)
    assert data["charts"][0]["names"][0].startswith("min over p, of clearance")


def imu(shaking=0.1, delay=0.02):
    for step in range(200):
        stamp = round((step / 50 + 1 - delay * (1 if step == 150 else 0.5)) * 1e9)
        header = {"stamp": {"sec": EPOCH + stamp // 10**9, "nanosec": stamp % 10**9}}
        fields = {"header": header, "linear_acceleration": {"z": 9.8 + (step > 100) * shaking * (-1) ** step}}
        yield "/imu/data", "sensor_msgs/Imu", step / 50 + 1, fields


def diagnostics(level=1, heat="60"):
    values = [{"key": "Mode", "value": "auto"}, {"key": "Motor Temperature", "value": heat}]
    status = [{"name": "cpu", "level": 0, "values": []}, {"name": "motor", "level": level, "values": values}]
    return [("/diagnostics", "diagnostic_msgs/DiagnosticArray", 1, {"status": status})]


def rosout(level=30, text="Passing new path"):
    lines = [(20, "Started"), (level, text), (20, "Done")]
    return [
        ("/rosout", "rcl_interfaces/Log", at, {"level": n, "msg": msg}) for at, (n, msg) in enumerate(lines)
    ]


@pytest.mark.parametrize(
    ("name", "messages", "failing"),
    [
        ("vibration", imu(), None),
        ("vibration", imu(shaking=4), "smooth"),
        ("latency", imu(), None),
        ("latency", imu(delay=0.06), "fresh"),
        ("diagnostics", diagnostics(), None),
        ("diagnostics", diagnostics(level=2), "no_errors"),
        ("diagnostics", diagnostics(heat="91.5"), "cool"),
        ("errors", rosout(), None),
        ("errors", rosout(level=40), "no_errors"),
        ("errors", rosout(text="Control loop missed its desired rate of 20 Hz"), "no_overruns"),
    ],
)
def test_recipe(programs, tmp_path, name, messages, failing):
    spec, log = recipe(programs, name), qsl.open_log(write_bag(tmp_path / "run.mcap", "mcap", list(messages)))
    assert verdicts(spec, log) == {each: each != failing for each in spec}


@pytest.mark.parametrize(
    ("name", "log", "failing"),
    [
        ("vibration", "husky_test1.bag", ("smooth",)),
        ("latency", "husky_test1.bag", ()),
        ("diagnostics", "diagnostics", ("reported",)),  # its one message has no status
        ("errors", "turtlesim_example.bag", ()),
    ],
)
def test_recipe_on_a_real_log(programs, real_data, name, log, failing):
    spec = recipe(programs, name)
    assert verdicts(spec, qsl.open_log(real_data / "logs" / log)) == {
        each: each not in failing for each in spec
    }
