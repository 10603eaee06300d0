"""What text means: precedence, spellings, bounds, definitions and the names of a log."""

import math

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.core.channels import Column, Entry, Reduced, Reports, Transform
from qsl.traces import Names

NAMES = Names(
    ["a", "b", "c", "d", "x", "y", "mode", "/scan/stamp", "/estop/data", "TRANS-VEL", "object.z", "signal"],
    arrays=["/scan/ranges", "joints.velocity", "status.level"],
)


def bound(text, definitions=""):
    return qsl.parse(definitions).formula(text).bind(NAMES).root


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("not a until b", "(not a) until b"),
        ("a until b until c", "a until (b until c)"),
        ("a and b since c", "a and (b since c)"),
        ("a or b and c", "a or (b and c)"),
        ("a implies b implies c or d", "a implies (b implies (c or d))"),
        ("a iff b implies c", "a iff (b implies c)"),
        ("not x < y", "not (x < y)"),
        ("a and always x < 5", "a and (always (x < 5))"),
        ("x - y - 1 < x + y * 2", "((x - y) - 1) < (x + (y * 2))"),
        ("-x^2 < y ** -1", "-(x * x) < 1 / y"),
        ("x<-1", "x < (-1)"),
        ("0 < x <= y", "0 < x and x <= y"),
        ("a", "a != 0"),
        ("a == true and b != true", "a and not b"),
        ("!a & b | c -> d <-> a", "not a and b or c implies d iff a"),
        ("□(¬a ∧ ○(b) ∨ ◇c)", "always(not a and next(b) or eventually(c))"),
        ("a release[1, 2 steps] b", "not(not a until[1, 2 steps] not b)"),
        ("a weak_until b", "(a until b) or always(a)"),
        ("a weak_until[1, 2s] b", "(a until[1s, 2s] b) or always[0, 2s](a)"),
        ("rises(a)", "a and previous(not a)"),
        ("falls(a)", "not a and previous(a)"),
        ("age(x) < 300ms", "age(x) < 0.3"),
        ('"idle" != mode', 'not mode == "idle"'),
        ("trans_vel > 0", "`TRANS-VEL` > 0"),
        ("estop", "estop.data"),
        ("x < 1 # a comment\n and signal", "x < 1 and `signal`"),
        ("on(object, ground)", "object.z <= 0.002"),
    ],
)
def test_spellings_that_mean_the_same(text, meant):
    shared = core.Sharing()
    assert shared(bound(text)) is shared(bound(meant))


@pytest.mark.parametrize(
    ("definitions", "text", "meant"),
    [
        ("const limit = 2 * 3", "x < limit", "x < 6"),
        ("signal x = x / 3.6", "x < 1", "`/x` / 3.6 < 1"),
        ("signal moving = x > 0.1", "not moving", "not x > 0.1"),
        ("formula f = next(a)", "f and f", "next(a) and next(a)"),
        ("formula f = g formula g = a", "f", "a"),
        (
            "relation within(p, t) = eventually[0, t](p)",
            "within(within(a, 1s), 2s)",
            "eventually[0, 2s](eventually[0, 1s](a))",
        ),
        ("relation high(o) = o.z > 1", "high(object)", "object.z > 1"),
        ("relation r(a, b) = a and not b", "r(b, a)", "b and not a"),
        ("relation above(p, q) = p > q", "above(x, y)", "x > y"),
        ('const idle = "idle"', "mode == idle", 'mode == "idle"'),
        ("signal front = scan.ranges[1:3]", "min(front) > 1", "min(scan.ranges[1:3]) > 1"),
        ("object r = pose(x: x, y: y, heading: a)", "r.heading < r.y", "a < y"),
        ("object r = box(x, y, size: (2, 4))", "r.max_y < 1", "y + 2 < 1"),
    ],
)
def test_definitions(definitions, text, meant):
    shared = core.Sharing()
    assert shared(bound(text, definitions)) is shared(bound(meant))


@pytest.mark.parametrize(
    ("bounds", "window"),
    [
        ("[0, 2s]", (0, 2_000_000, False)),
        ("[100ms, 1.5s]", (100_000, 1_500_000, False)),
        ("[100, 300ms]", (100_000, 300_000, False)),
        ("[1s, inf]", (1_000_000, None, False)),
        ("[3, 100 steps]", (3, 100, True)),
        ("[1 step, n steps]", (1, 5, True)),
        ("[delay, 2 * delay + 1min]", (300_000, 60_600_000, False)),
    ],
)
def test_bounds(bounds, window):
    assert bound(f"eventually{bounds}(a)", "const n = 5 const delay = 300ms").window == core.Window(*window)


@pytest.mark.parametrize(
    ("term", "channel"),
    [
        ("min(scan.ranges)", Reduced("/scan/ranges", "min")),
        ("mean(scan.ranges[10:-20])", Reduced("/scan/ranges", "mean", 10, -20)),
        ("min(nonzero(joints.velocity[1:]))", Reduced("joints.velocity", "min", 1, nonzero=True)),
        ("max(abs(joints.velocity[:3]))", Reduced("joints.velocity", "max", None, 3, absolute=True)),
        ('joints.velocity["elbow"]', Entry("joints.velocity", "elbow")),
        ("status[0].level", Entry("status.level", 0)),
        ("age(scan)", Reports("scan")),
        ("age(estop)", Column("/estop/data")),
        ('tf("map", "base").heading', Transform("map", "base", "heading")),
    ],
)
def test_channels(term, channel):
    assert [signal.channel for signal in core.signals(bound(f"{term} > 0"))] == [channel]


def test_settings_cover_a_topic_unless_a_longer_name_has_its_own():
    settings = "default estop = 0 stale scan after 500ms stale scan.stamp never stale x after never"
    signals = core.signals(bound("estop and min(scan.ranges) and scan.stamp and x and y", settings))
    expected = [(0, "steady"), (None, 500_000), (None, "never"), (None, "never"), (None, "steady")]
    assert [(signal.default, signal.stale_after) for signal in signals] == expected


def test_a_misspelt_setting_is_an_error_but_one_for_another_formula_is_not():
    with pytest.raises(qsl.Error, match=r"1:7: .*no signal mdoe; did you mean mode"):
        qsl.parse("stale mdoe after 1s formula f = mode")["f"].bind(NAMES)
    assert qsl.parse("stale gps after 1s formula f = a formula g = gps.x")["f"].bind(NAMES).name == "f"


def test_a_ros_pose_by_its_path():
    angles = np.linspace(-3, 3, 7)
    columns = {f"/odom/pose/pose/position/{axis}": angles for axis in "xyz"}
    quaternion = {"x": 0 * angles, "y": 0 * angles, "z": np.sin(angles / 2), "w": np.cos(angles / 2)}
    columns |= {f"/odom/pose/pose/orientation/{part}": values for part, values in quaternion.items()}
    for path in ("odom.pose.pose", "odom"):
        assert qsl.formula(f"pose({path}).heading > 0").margin(columns) == pytest.approx(angles)


def test_objects_say_what_they_resolved_to():
    names = Names(["Jar/X", "Jar/Y", "door.lo", "door.hi"])
    assert qsl.formula("left_of(jar, point(1, 1)) and allen{b}(door, interval(0, 1))").bind(
        names
    ).objects == {
        "jar": "a point in the plane from Jar/X, Jar/Y",
        "door": "an interval from door.lo, door.hi",
    }


def test_use_is_relative_to_the_file_and_reads_each_once(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "units.qsl").write_text('use "../main.qsl"\nconst limit = 5\nformula low = x < limit')
    (tmp_path / "main.qsl").write_bytes(
        b'\xef\xbb\xbfuse "lib/units.qsl"\r\nuse "./lib/units.qsl"\r\nformula safe = always(low)\r\n'
    )
    spec = qsl.load(tmp_path / "main.qsl")
    assert (list(spec), len(spec.sources)) == (["safe"], 2)
    assert spec["safe"].check({"x": [1, 4]}).holds is True
    assert spec["low"].check({"x": [5]}).holds is False


def test_constants_from_the_caller():
    assert qsl.formula("x < gap").bind(NAMES, {"gap": math.pi}).root.right.value == math.pi


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("allen{b}(a, b)", "a.hi a.lo b.hi b.lo"),
        ("starvars8{v0}(a, b)", "a.heading a.x a.y b.x b.y"),
        ("rcc8{dc}(a, box(0, 0, size: 1))", "a.size_x a.size_y a.x a.y"),
        ("touches(a, box(0, 0, 0, size: 1))", "a.size_x a.size_y a.size_z a.x a.y a.z"),
    ],
)
def test_a_scene_gives_objects_the_parts_that_their_uses_need(text, names):
    assert (
        sorted(str(signal.channel) for signal in core.signals(qsl.formula(text).bind_scene().root))
        == names.split()
    )


def test_formulas_that_double_at_each_step_stay_small():
    lines = ["formula f0 = a", *(f"formula f{n + 1} = f{n} and next(f{n})" for n in range(40))]
    assert qsl.parse("\n".join(lines))["f40"].check({"a": np.ones(50)}).truth.sum() == 10
