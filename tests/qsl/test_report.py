"""The report's data against the rows that it stands for, and the page in a real browser."""

import base64
import json
import math
import re
import time
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import qsl
from qsl.report import html_page, illustrated
from qsl.report.figures import FALSE, TRUE, UNKNOWN
from qsl.report.thinning import Thinning
from qsl.traces import Series
from tests.browser import browser
from tests.qsl.traces.bags import write_bag


def drawn(formula, log, among=1):
    return json.loads(zlib.decompress(base64.b64decode(illustrated(formula, log, among=among).figures)))


def step(stored, seconds):
    return np.searchsorted(stored["start"] + np.cumsum(stored["gaps"]), round(seconds * 1e6), "right") - 1


def at(stored, seconds):
    return stored["values"][step(stored, seconds)]


def corners_of(body, seconds):
    centre, turn = complex(at(body["x"], seconds), at(body["y"], seconds)), body["heading"]
    turn = np.exp(1j * (at(turn, seconds) or 0))
    corners = (centre + turn * complex(at(x, seconds), at(y, seconds)) for x, y in body["corners"])
    return [(corner.real, corner.imag) for corner in corners]


def scene(text, log):
    data = drawn(qsl.parse(text)["f"], log)
    return data, {body["name"]: body for body in data["scene"]["bodies"]}


@pytest.mark.parametrize("rows", [1, 2, 50, 700, 5000])
def test_a_column_covers_every_value_of_its_rows_and_invents_none(rows):
    random = np.random.default_rng(rows)
    clock = np.cumsum(random.choice([1, 1000, 500_000], rows, p=[0.1, 0.89, 0.01]))
    values = np.where(random.random(rows) < 0.1, np.nan, random.integers(-99, 99, rows))
    middle = clock[rows // 2 : rows // 2 + 20]
    stored = Thinning(clock, 100, [(middle[0], middle[-1])]).series(Series(values))
    columns = np.array([step(stored, each / 1e6) for each in clock])
    assert len(stored["values"]) < 200
    for column, low in enumerate(stored["values"]):
        own, high = values[columns == column], stored.get("highs", [None] * rows)[column]
        known = own[~np.isnan(own)]
        assert (low, low if high is None else high) == (min(known, default=None), max(known, default=None))
        assert (column in stored.get("holes", ()) or low is None) == (len(known) < len(own))
    if "highs" in stored:
        assert not any(stored["highs"][step(stored, each / 1e6)] for each in middle)


def test_one_row_in_a_million_shows_everywhere():
    rows, spike = 1_000_000, 612_345
    x = np.sin(np.arange(rows) / 1000)
    x[spike], x[1000] = 7, 6
    data = drawn(qsl.formula("always(x < 5)"), qsl.Trace({"x": x}, time=np.arange(rows) / 1000), among=999)
    (chart,), (near, far) = data["charts"], data["moment"]["near"]
    (series,) = chart["series"]
    assert near < data["moment"]["at"] == 612.345 < far < 613 and chart["limits"] == [5]
    assert at(series, 612.345) == 7 and series["highs"][step(series, 1)] == 6
    assert [at(data["violations"], each) for each in (0.999, 1, 1.001, 612.345)] == [0, 1, 0, 1]
    assert data["lanes"][1]["flags"]["values"] == [TRUE, FALSE, TRUE, FALSE, TRUE]


def test_endless_violations_and_laps_make_a_small_page():
    turns = np.arange(400_000) / 20
    x = np.cos(turns)
    x[123_457] = 3
    trace = qsl.Trace({"r.x": x, "r.y": np.sin(turns), "n": np.arange(len(turns)) % 2})
    formula = qsl.parse("object robot = point(r) formula f = always(n == 0)")["f"]
    verdict = illustrated(formula, trace, among=500)
    assert verdict.violations == 200_000 and len(html_page([verdict], [formula], "laps")) < 80_000
    (robot,) = drawn(formula, trace, among=500)["scene"]["bodies"]
    assert robot["isDotted"] and 3 in robot["x"]["values"]


def test_lanes_and_charts_follow_the_formula():
    columns = {
        "mode": ["go", "go", "stop", "stop"],
        "v": [1, 2, 3, np.nan],
        "cap": [5, 5, 2, 2],
        "far": [1, np.inf, 2, 3],
    }
    data = drawn(qsl.formula('always(far > 0 and (mode == "stop" implies abs(v) < cap))'), qsl.Trace(columns))
    lanes = {lane["text"]: [at(lane["flags"], row) for row in range(4)] for lane in data["lanes"]}
    assert lanes["abs(v) < cap"] == [TRUE, TRUE, FALSE, UNKNOWN] and len(lanes) == 6
    assert [chart["names"] for chart in data["charts"]] == [["abs(v)", "cap"], ["mode"], ["v"], ["far"]]
    assert data["charts"][1]["series"][0]["values"] == ["go", "stop"]
    assert at(data["charts"][3]["series"][0], 1) == [1]


def test_the_scene_has_true_shapes_and_knows_the_object_at_fault():
    columns = {"r.x": [0, 1, 3, 1], "r.y": [0, 0, 0, 1], "o.x": [0, 0, 1, 1], "o.y": [2, 1, 1, 2]}
    data, bodies = scene(
        """object room = box(x: 1, y: 1, size: 2) object absent = point(nowhere)
        object other = box(x: o.x, y: o.y, heading: turn, size: (4, 2))
        formula f = always(inside(r, room))""",
        qsl.Trace(columns | {"turn": [0, 0, math.pi / 2, 0]}),
    )
    assert list(bodies) == ["room", "other", "r"] and data["moment"]["at"] == 2
    assert corners_of(bodies["room"], 2) == [(0, 0), (2, 0), (2, 2), (0, 2)]
    np.testing.assert_allclose(corners_of(bodies["other"], 2), [(2, -1), (2, 3), (0, 3), (0, -1)], atol=1e-3)
    assert bodies["other"]["isAside"] and not bodies["r"]["isAside"]


def test_the_scene_shows_where_another_topic_failed(tmp_path):
    poses = [("/at", "geometry_msgs/Pose2D", n / 10, {"x": n, "theta": np.pi / 2}) for n in range(11)]
    heat = [
        ("/heat", "std_msgs/Float64", t, {"data": value}) for t, value in ((0.2, 0), (0.52, 9), (0.55, 0))
    ]
    log = qsl.open_log(write_bag(tmp_path / "a.mcap", "mcap", sorted(poses + heat, key=lambda each: each[2])))
    data, bodies = scene(
        'object robot = pose(`at`) object lost = tf("a", "b") formula f = always(heat < 5)', log
    )
    (robot,), worst = bodies.values(), data["moment"]["at"]
    assert (at(robot["x"], worst), at(robot["heading"], worst)) == (5, 1.5708)


@pytest.mark.parametrize(
    ("formula", "frame", "expected"),
    [
        ("inside(robot, yard)", "map", ["robot", "goal", "yard"]),
        ("inside(wheels, cell)", "odom", ["wheels", "cell"]),
        ("inside(robot, yard) and inside(wheels, cell)", "map", ["robot", "goal"]),
    ],
)
def test_objects_of_different_frames_never_share_axes(tmp_path, formula, frame, expected):
    def message(topic, frame, n):
        fields = {"header": {"frame_id": frame}, "point": {"x": float(n)}}
        return topic, "geometry_msgs/PointStamped", n / 10, fields

    frames = {"/a": "map", "/b": "odom", "/c": "/map"}
    bag = write_bag(
        tmp_path / "a.mcap", "mcap", [message(*each, n) for n in range(5) for each in frames.items()]
    )
    data, bodies = scene(
        f"""object robot = point(a.point) object wheels = point(b.point) object goal = point(c.point)
        object yard = box(x: 0, y: 0, size: 5) object cell = box(x: 1, y: 0, size: 1)
        formula f = always({formula})""",
        qsl.open_log(bag),
    )
    assert (data["scene"]["frame"], sorted(bodies)) == (frame, sorted(expected))
    assert len(data["scene"]["elsewhere"]) == 5 - len(expected)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def settled(page, count):
    """Figures are unpacked in the background."""
    for _ in range(200):
        if len(page.texts(".readout")) >= count and all(page.texts(".readout")):
            break
        time.sleep(0.05)
    assert len(page.texts(".readout")) == count and not page.complaints


def pixels(page, selector):
    return page.value(f"document.querySelector({selector!r}).toDataURL()")


@pytest.mark.filterwarnings("error")
def test_any_values_can_be_drawn(page, tmp_path):
    formula = qsl.parse("object p = point(x: x, y: x) formula f = always(x != x or x > inf)")["f"]
    odd = [[0], [0, 0], [np.nan] * 2, [np.inf, -np.inf], [1e308, -1e308], [1e308] * 2, [0, 5e-324]]
    odd += [[1e15, 1e15 + 1], [1e308, -1e308, np.nan, np.inf, 0] * 300]
    logs = [qsl.Trace({"x": each}, time=[3] * len(each), name=str(n)) for n, each in enumerate(odd)]
    verdicts = [illustrated(formula, log, among=999) for log in logs]
    (tmp_path / "odd.html").write_text(html_page(verdicts, [formula], "odd"), encoding="utf-8")
    page.open((tmp_path / "odd.html").as_uri())
    settled(page, len(odd))


def test_figures_are_drawn_when_opened_and_names_stay_text(page, tmp_path):
    formula = qsl.formula("always(`<img src=x>` < 5)")
    logs = [qsl.Trace({"<img src=x>": [1, 100 + n]}, name=f"run\udcff {n}") for n in range(12)]
    text = html_page([illustrated(formula, log) for log in logs], [formula], "fleet")
    assert "default-src 'none'" in text and not re.search(r"https?:|\bstyle=|url\(", text)
    (tmp_path / "fleet.html").write_text(text, encoding="utf-8")
    page.open(f"{(tmp_path / 'fleet.html').as_uri()}#v11")
    settled(page, 11)
    assert page.texts("#v11 .readout, #v11 .plot .value") == ["row 1", "111"]
    assert "<img src=x>" in page.texts("#v11 .plot .label")[0] and not page.texts("img")
    assert len(page.heard("Network.requestWillBeSent")) == 1


def night(folder, tops):
    Path(folder).mkdir()
    for number, top in enumerate(tops):
        speeds = [top if row == 700 else 0.5 + row % 7 / 100 for row in range(1000)]
        rows = (
            f"{1_700_000_000 + row / 10},{speed},{row / 100},{row % 50}" for row, speed in enumerate(speeds)
        )
        Path(folder, f"{number}.csv").write_text("\n".join(["time,speed,robot.x,robot.y", *rows]))


@pytest.fixture
def nights(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.qsl").write_text("""
        object rover = point(robot)
        metric top = max_over(speed)
        formula slow = always(speed < 1)
    """)
    night("old", [0.7, 0.71, 0.72])
    night("new", [0.9, 0.91, 0.95])
    return cli


def test_a_reader_explores_a_pass(page, nights):
    assert nights("qsl", "report", "spec.qsl", "new/2.csv").exit_code == 0
    page.open(Path("report.html").absolute().as_uri())
    settled(page, 1)
    assert page.texts("tbody td") == ["holds closest 0.95", "0.95"]
    assert page.texts(".readout, .plot .value") == ["70.000 s", "0.95"]
    robot, plot = pixels(page, ".scene canvas + canvas"), pixels(page, ".plot canvas")
    page.drag(".plot canvas", 0.1, 0.2035)
    assert page.texts(".plot .value") == ["0.5"] and page.texts(".bars .value") == ["true", "true"]
    assert pixels(page, ".scene canvas + canvas") != robot and pixels(page, ".plot canvas") == plot
    page.drag(".plot canvas", 0.3, 0.4, shift=True)
    page.drag(".plot canvas", 0.1, 0.5)
    assert float(page.texts(".readout")[0].split()[0]) == pytest.approx(35, abs=0.2)
    page.value("document.querySelector('.zoom').lastChild.click()")
    assert page.texts(".readout, .plot .value") == ["70.000 s", "0.95"] and not page.complaints


def test_metrics_stand_against_the_baseline(page, nights):
    done = nights("qsl", "report", "spec.qsl", "new", "--baseline", "old", "--junit", "out.xml")
    assert (done.exit_code, done.stdout) == (1, "report.html: 3 held; fails against the baseline: top\n")
    page.open(Path("report.html").absolute().as_uri())
    assert page.texts("#compared td.failed") == ["higher, beyond the scatter"]
    assert page.texts(".metrics .baseline title")[0] == "old/0.csv: 0.7"
    heights = page.value("[...document.querySelectorAll('circle')].map((each) => each.getBBox().y)")
    assert len(heights) == 6 and heights == sorted(heights, reverse=True)
    *logs, compared = ElementTree.parse("out.xml").getroot()
    assert [log.find("properties/property[@name='top']").get("value") for log in logs] == [
        "0.9",
        "0.91",
        "0.95",
    ]
    assert compared.get("failures") == "1"
    assert nights("qsl", "report", "spec.qsl", "new", "--baseline", "old", "--allow", "top").exit_code == 0
    assert nights("qsl", "report", "spec.qsl", "new", "--baseline", "old", "lost.csv").exit_code == 2


def test_missing_data_and_allowed_failures_are_shown(nights):
    night("bad", [2, "NaN"])
    done = nights("qsl", "report", "spec.qsl", "bad", "--allow", "slow", "--junit", "out.xml")
    assert done.exit_code == 0 and "missing data in top" in done.stdout
    text, results = Path("report.html").read_text(encoding="utf-8"), ElementTree.parse("out.xml").getroot()
    assert "2 allowed" in text and "0.56 (covers 99.8%)" in text and text.count('class="partial"') == 1
    assert (results.get("failures"), results.get("skipped")) == ("0", "2")
    assert [each.get("name") for each in results[1].iter("property")] == ["top", "top.coverage", "top.gap"]
    Path("spec.qsl").write_text("metric top = max_over(speed)")
    assert nights("qsl", "report", "spec.qsl", "new").stdout == "report.html: 3 measured\n"
