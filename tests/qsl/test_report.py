import os
import re
import shutil
import subprocess
import zlib

import numpy as np
import pytest

import qsl
from qsl.report import html_page, illustrated
from qsl.report.plan import plan
from qsl.report.strips import strips
from qsl.report.view import COLUMNS, HEIGHT, View, height
from tests.qsl.traces.bags import write_bag


def drawn(path):
    """The (column, height) of every vertex of a line."""
    x = y = None
    for command, first, second in re.findall(r"([MHV])(\d+)(?: (\d+))?", path):
        if command == "M":
            x, y = int(first), int(second)
        else:
            x, y = (int(first), y) if command == "H" else (x, int(first))
        yield x, y


def columns(bands):
    return {
        column
        for start, stop in re.findall(r"M(\d+) 0H(\d+)", bands)
        for column in range(int(start), int(stop))
    }


def points(path):
    return np.array(re.findall(r"[ML]([\d.]+) ([\d.]+)", path), float)


def scene(text, log):
    formula = qsl.parse(text)["f"]
    return {figure.name: figure for figure in plan(formula, log, formula.check(log)).figures}


@pytest.mark.parametrize("rows", [1, 2, 50, 700, 5000])
def test_a_line_covers_every_value_in_its_own_column_and_invents_none(rows):
    random = np.random.default_rng(rows)
    clock = np.cumsum(random.choice([0, 1, 1000, 50_000], rows, p=[0.1, 0.1, 0.79, 0.01]))
    values = np.where(random.random(rows) < 0.1, np.nan, random.uniform(-1, 1, rows))
    view = View(clock, 0, rows - 1)
    reached = {}
    for x, y in drawn(view.line(values, -1, 1)):
        reached.setdefault(x, []).append(y)
    gaps, heights = view.anywhere(np.isnan(values)), np.rint(height(values, -1, 1) * HEIGHT)
    for row in range(rows):
        column = int(view.place(row) * COLUMNS)
        if np.isnan(values[row]):
            assert gaps[column]
        else:  # a column with no vertex lies under a level stretch
            level = reached.get(column) or reached[max(x for x in reached if x < column)][-1:]
            assert min(level) <= heights[row] <= max(level)
    assert {y for ys in reached.values() for y in ys} <= set(heights)


def test_one_row_in_a_million_shows_everywhere():
    rows, spike = 1_000_000, 612_345
    x = np.sin(np.arange(rows) / 1000)
    x[spike] = 7
    formula, trace = qsl.formula("always(x < 5)"), qsl.Trace({"x": x}, time=np.arange(rows) / 1000)
    figure, column = strips(formula.check(trace)), spike * COLUMNS // rows
    whole, near = figure.charts[0].plots
    assert min(drawn(whole.lines[0]), key=lambda point: point[1]) == (column, 0.1 * HEIGHT)
    assert [text for _, text in whole.labels] == ["7", "-1"] and near.limits[0][1] == "5"
    assert columns(figure.axes[0].violated) == columns(figure.lanes[1].cells[0]["mixed"]) == {column}
    assert figure.axes[1].start < spike / 1000 < figure.axes[1].start + figure.axes[1].length < 613


def test_endless_violations_and_laps_make_a_small_page():
    turns = np.arange(400_000) / 20
    trace = qsl.Trace({"r.x": np.cos(turns), "r.y": np.sin(turns), "n": np.arange(len(turns)) % 2})
    formula = qsl.parse("object robot = point(r) formula f = always(n == 0)")["f"]
    verdict = illustrated(formula, trace)
    assert verdict.violations == 200_000 and len(html_page([verdict], [formula], "laps")) < 80_000


def test_lanes_and_charts_follow_the_formula():
    columns_ = {
        "mode": ["go", "go", "stop", "stop"],
        "v": [1, 2, 3, np.nan],
        "cap": [5, 5, 2, 2],
        "far": [1, np.inf, 2, 3],
    }
    text = 'always(far > 0 and (mode == "stop" implies abs(v) < cap))'
    figure = strips(qsl.formula(text).check(qsl.Trace(columns_)))
    lanes = {
        lane.text: {state: columns(bands) for state, bands in lane.cells[0].items()} for lane in figure.lanes
    }
    assert lanes["abs(v) < cap"] == {
        "true": set(range(300)),
        "false": set(range(300, 450)),
        "gap": set(range(450, 600)),
    }
    assert len(lanes) == 6 and figure.unit == "row"
    assert [chart.names for chart in figure.charts] == [["abs(v)", "cap"], ["mode"], ["v"], ["far"]]
    assert [text for _, text in figure.charts[1].plots[0].labels] == ['"go"', '"stop"']
    assert (150, 0) in drawn(figure.charts[3].plots[0].lines[0])


def test_the_plan_is_to_scale_and_marks_the_object_at_fault():
    trace = qsl.Trace({"r.x": [0, 1, 3, 1], "r.y": [0, 0, 0, 1], "o.x": [0, 0, 1, 1], "o.y": [2, 1, 1, 2]})
    figures = scene(
        """object room = box(x: 1, y: 1, size: 2) object other = point(o) object absent = point(nowhere)
        formula f = always(inside(r, room))""",
        trace,
    )
    assert list(figures) == ["room", "other", "r"]
    (left, bottom), (right, _), (_, top), _ = points(figures["room"].outline)
    assert right - left == pytest.approx(bottom - top, abs=0.2) and bottom > top
    assert figures["r"].at == pytest.approx((left + 1.5 * (right - left), bottom), abs=0.3)
    assert points(figures["r"].violated).tolist() == [pytest.approx(figures["r"].at, abs=1)]
    assert figures["other"].path and not figures["other"].violated


def test_the_plan_shows_where_another_topic_failed(tmp_path):
    poses = [
        ("/at", "geometry_msgs/Pose2D", step / 10, {"x": step, "theta": np.pi / 2}) for step in range(11)
    ]
    heat = [
        ("/heat", "std_msgs/Float64", time, {"data": value})
        for time, value in ((0.2, 0), (0.52, 9), (0.55, 0))
    ]
    log = qsl.open_log(write_bag(tmp_path / "a.mcap", "mcap", sorted(poses + heat, key=lambda each: each[2])))
    (robot,) = scene(
        'object robot = pose(`at`) object lost = tf("a", "b") formula f = always(heat < 5)', log
    ).values()
    assert robot.at == (500, 350) and robot.violated == "M500 350h0" and robot.heading == -90


@pytest.mark.parametrize(
    "values",
    [
        [0],
        [0, 0],
        [np.nan, np.nan],
        [np.inf, -np.inf],
        [1e308, -1e308],
        [1e308] * 2,
        [0, 5e-324],
        [1e15, 1e15 + 1],
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_values_can_be_drawn(values):
    formula = qsl.parse("object p = point(x: x, y: x) formula f = always(x != x or x > inf)")["f"]
    figures = zlib.decompress(illustrated(formula, qsl.Trace({"x": values}, time=[3] * len(values))).figures)
    assert b"<svg" in figures and b"nan" not in figures


def test_a_browser_unpacks_figures_within_the_security_policy(tmp_path):
    formula = qsl.formula("always(x < 5)")
    verdicts = [
        illustrated(formula, qsl.Trace({"x": [1, 100 + n]}, name=f"run\udcff {n}")) for n in range(12)
    ]
    page = html_page(verdicts, [formula], "fleet")
    assert "default-src 'none'" in page and not re.search(r"https?:|\bsrc=|\bstyle=|url\(", page)
    assert page.count('class="strips') == 10
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --enable-logging=stderr "
    flags += "--virtual-time-budget=5000 --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    address = f"{(tmp_path / 'report.html').as_uri()}#v11"
    done = subprocess.run(
        [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", address],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert "CONSOLE" not in done.stderr
    assert done.stdout.count('class="strips') == 11 and ">111</text>" in done.stdout
