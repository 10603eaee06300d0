import json
from itertools import combinations
from types import SimpleNamespace

import pytest
from numba.core.compiler_lock import global_compiler_lock

import qsl
from qsl.reasoner import budget, sectors, witness
from tests.qsl.reasoner.scenes import holds_on

CONSISTENT = [
    "true",
    "a <= b and b <= c and c <= a",
    "x > 0 and x < 1e-12",
    "t > 1700000000 and t < 1700000000.000001",
    "x > 0.3 and x < 0.300000000000001",
    "x + 0.1 == 0.3",
    "allen{m}(a, box(10.05, 0, size: 20), axis: x) and a.max_x == 0.05",
    "allen{m}(a, box(20000.1, 0, size: 0.4), axis: x) and a.max_x == 19999.9",
    "3 * x == 1 and x + y == 2",
    "x < inf and known(x)",
    "x / y == inf and x == 1",
    'mode != "idle" and tool == "saw"',
    "on(can, table) and on(table, ground) and inside(jar, can)",
    "on(can, box(0, 0, 0.7, size: 0.2)) and can.min_z == 0.8",
    "touches(box(0, 0, size: 1), box(1.001, 0, size: 1))",
    "allen{m}(interval(0, 1), interval(1.001, 2))",
    "allen{b}(a, b) and b.lo - a.hi < 0.001",
    "block{d, *, mi}(can, desk) and on(desk, ground) and star4{s0}(desk, can)",
    "fullstar6{s2}(a, b) and fullstar6{s10}(b, c) and fullstar6{s6}(a, c)",
    "star90{s7}(a, b) and star90{s9}(b, c) and star90{s8}(a, c)",
    "starvars8{v0}(a, b) and starvars8{v0}(b, a)",
    "starvars8{v0}(a, b) and starvars12{v1}(a, b) and star4{s6}(a, b)",
    "starvars8{v5}(pose(1, 1, pi), point(2, 2))",
    "a.heading == 0.3 and starvars8{v0}(a, b)",
    "0.1 < a.heading < 0.2 and starvars8{v0}(a, b) and starvars8{v3}(b, a)",
    "tpcc{csf}(a, b, c) and tpcc{csb}(b, c, a)",
    "tpcc{csl}(a, b, c) and tpcc{csl}(b, c, d) and tpcc{csl}(c, d, e)",
    "distance(a, b) < 1 and a.x - b.x > 0.7 and a.y - b.y > 0.7",
    "x * y == 6 and x + y == 5",
    "sin(x) > 0.999 and x > 3",
]
INCONSISTENT = [
    "1 > 2",
    "a < b and b < a",
    "x + y < 1e-12 and x > 0 and y > 1e-12",
    'mode == "idle" and mode == "run"',
    "allen{b|m}(x, y) and allen{b|m}(y, x)",
    "allen{o}(a, a)",
    "above(a, b) and above(b, a)",
    "on(a, b) and above(a, b)",
    "inside(a, b) and inside(b, c) and not inside(a, c)",
    "inside(a, bin) and a.size_x > bin.size_x + 1",
    "allen{b}(a, b, axis: x) and left_of(b, a)",
    "block{b, *}(a, b, plane: yz) and a.y > b.y",
    "star4{s1}(a, b, plane: yz) and above(a, b)",
    "rcc8{ntpp}(a, b) and rcc8{ntpp}(b, c) and rcc8{dc}(a, c)",
    "rcc8{ntpp}(a, b) and rcc8{ntpp}(b, c) and (rcc8{dc}(a, c) or rcc8{po}(c, a))",
    "rcc8{dc}(a, b) and block{d, d}(a, b)",
    "rcc8{ntpp}(a, box(0, 0, size: 1)) and rcc8{ntpp}(a, box(5, 0, size: 1))",
    "rcc8{ec}(a, ground) and above(a, ground)",
    "fullstar6{s2}(a, b) and fullstar6{s10}(b, c) and fullstar6{s6}(a, c) and c.x - a.x > 2 * (b.x - a.x)",
    "a.heading == 0 and starvars8{v0}(a, b) and b.x < a.x",
    "0.1 < a.heading < 0.2 and starvars8{v0}(a, b) and b.x < a.x",
    "tpcc{csl}(a, b, c) and tpcc{csr|dsr}(b, c, a)",
    "distance(a, b) < 1 and distance(b, c) < 1 and distance(a, c) > 2",
    "distance(p, point(0, 0)) < 2 and distance(p, point(3, 4)) <= 3",
    "distance(a, b) < 1 and a.x - b.x > 0.8 and a.y - b.y > 0.8",
    "(x - y) * (x - y) < 0",
    "x * y > 2 and 0 < x < 1 and 0 < y < 1",
    "x / y > 3 and y > 2 and x < 5",
    "sqrt(x) < -1",
    "abs(a) + abs(b) + abs(c) + abs(d) + abs(e) + abs(f) + abs(g) + abs(h) < 1 and a + b > 1",
]
KITCHEN = """\
object table = box(x: 1, y: 0, z: 0.4, size: (1, 1, 0.8))
formula laid = on(can, table)
    and left_of(can, jar)
formula wanted = laid
    and can.size_x > 0.05
    and inside(jar, bin)
    and left_of(bin, can)
"""


def pigeons(count):
    apart = [f"abs(x{i} - x{j}) >= 1" for i, j in combinations(range(count), 2)]
    return " and ".join([*apart, *(f"0 <= x{i} < {count - 1}" for i in range(count))])


@pytest.mark.parametrize("text", CONSISTENT)
def test_a_witness_passes_the_checker(text):
    facts = qsl.reason(text)
    assert (facts.consistent, facts.conflict) == (True, ())
    assert holds_on(facts.formula, facts.witness or {"unused": 0})


@pytest.mark.parametrize("text", INCONSISTENT)
def test_what_no_scene_satisfies_is_refuted(text):
    facts = qsl.reason(text)
    assert (facts.consistent, facts.witness) == (False, None)


def test_reference_networks_get_their_known_answers(real_data):
    for network in json.loads((real_data / "calculi" / "networks.json").read_text()):
        facts = qsl.reason(network["formula"])
        assert facts.consistent == network["consistent"], network["name"]
        assert not facts.consistent or holds_on(network["formula"], facts.witness)


def test_a_conflict_is_minimal_and_has_source_lines():
    facts = qsl.reason(qsl.parse(KITCHEN, "kitchen.qsl")["wanted"])
    assert [(each.source.name, each.line, each.text) for each in facts.conflict] == [
        ("kitchen.qsl", 3, "left_of(can, jar)"),
        ("kitchen.qsl", 6, "inside(jar, bin)"),
        ("kitchen.qsl", 7, "left_of(bin, can)"),
    ]
    assert facts.conflict_is_minimal


def test_a_conflict_has_the_constraint_that_needs_a_length():
    facts = qsl.reason("x > 0 and allen{b}(a, b) and a.lo == a.hi")
    assert [each.text for each in facts.conflict] == ["allen{b}(a, b)", "a.lo == a.hi"]


def test_closure_finds_the_conflict_in_a_large_network_with_few_witnesses(monkeypatch):
    checks, confirmed = [], witness.confirmed
    monkeypatch.setattr(
        witness, "confirmed", lambda *given, **named: checks.append(1) or confirmed(*given, **named)
    )
    chain = [f"allen{{b|m|o}}(i{index}, i{index + 1})" for index in range(40)]
    facts = qsl.reason(" and ".join([*chain, "allen{b}(i22, i20)"]))
    assert [each.text for each in facts.conflict] == [*chain[20:22], "allen{b}(i22, i20)"]
    assert facts.conflict_is_minimal
    assert len(checks) <= 4


def test_a_conflict_says_when_it_may_not_be_minimal():
    facts = qsl.reason("x * x == 2 and x * x == 3")
    assert (facts.consistent, len(facts.conflict), facts.conflict_is_minimal) == (False, 2, False)


def test_a_witness_rests_solid_objects_on_their_supports():
    scene = qsl.reason(qsl.parse(KITCHEN)["laid"]).witness
    assert scene["can.z"] - scene["can.size_z"] / 2 == pytest.approx(0.8)
    assert all(value > 0 for name, value in scene.items() if "size" in name)


def test_a_witness_rests_on_the_ground_and_on_an_object_with_no_name():
    scene = qsl.reason("on(jar, ground) and on(can, box(0, 0, 1, size: 1))").witness
    bottoms = [scene[f"{name}.z"] - scene[f"{name}.size_z"] / 2 for name in ("jar", "can")]
    assert bottoms == pytest.approx([0, 1.5])


def test_a_length_that_rounds_to_nothing_is_no_error():
    text = "allen{b}(a, b) and a.lo == 0 and a.hi == 1e9 and b.hi - b.lo < 1e-5"
    facts = qsl.reason(text)
    assert facts.consistent is None or holds_on(text, facts.witness)


def test_anything_follows_from_a_contradiction_even_if_it_adds_height():
    assert qsl.reason("rcc8{dc}(a, b) and block{eq, eq}(a, b)").follows("above(a, b)") is True


def test_the_can_is_above_the_ground():
    facts = qsl.reason("above(can, table) and above(table, ground)")
    assert facts.follows("above(can, ground)") is True
    assert list(facts.consequences()) == ["above(can, ground)"]
    follows, counterexample = facts.test("left_of(can, table)")
    assert follows is False
    assert holds_on("above(can, table) and not left_of(can, table)", counterexample)


def test_consequences_are_written_in_the_formulas_own_terms():
    text = "allen{o}(a, b) and allen{o}(b, c) and x < y and y <= z"
    text += " and star2{s0|s1}(p, q, plane: yz) and star2{s2|s3}(q, p, plane: yz) and p.z < q.z"
    assert set(qsl.reason(text).consequences()) == {
        "allen{b|m|o}(a, c)",
        "x < z",
        "star2{s0}(p, q, plane: yz)",
    }
    nested = qsl.reason("block{d, *}(a, b) and block{s, b}(b, c)")
    assert "block{d, *}(a, c)" in nested.consequences()


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        ("allen{o}(a, b) and allen{o}(b, c)", ("allen", "a", "c"), {"b", "m", "o"}),
        ("allen{o}(a, b) and allen{o}(b, a)", ("allen", "a", "b"), set()),
        # Closure leaves "=" here.
        ("s <= v and s <= w and v <= t and w <= t and v != w", ("point", "s", "t"), {"<"}),
        ("x + y == 4 and x >= 2", ("point", "y", "x"), {"<", "="}),
        ("x > 1", ("point", "2 * x", "2"), {">"}),
        ("star4{s0}(a, b) and star4{s2}(b, c)", ("star4", "a", "c"), {"s0", "s1", "s2"}),
        ("a.x < b.x and a.y == b.y", ("fullstar4", "a", "b"), {"s4"}),
        ("rcc8{tpp}(a, b) and rcc8{ec}(b, c)", ("rcc8", "a", "c"), {"dc", "ec"}),
        ("block{d, s|f}(a, b)", ("rcc8", "a", "b"), {"tpp"}),
        ("rcc8{ntpp}(a, b)", ("block", "a", "b"), {("d", "d")}),
        ("block{s, f}(a, b) or block{f, s}(a, b)", ("block", "a", "b"), {("s", "f"), ("f", "s")}),
        ("block{d, s|f, mi}(a, b)", ("block", "b", "a"), {("di", "si", "m"), ("di", "fi", "m")}),
        ("starvars4{v0}(a, b) and a.heading == 0 and b.heading == 0", ("starvars4", "b", "a"), {"v2"}),
        ("tpcc{cbl}(a, b, c)", ("tpcc", "b", "c", "a"), {"dfl", "dlf"}),
    ],
)
def test_possible_is_exact(text, question, expected):
    assert qsl.reason(text).possible(*question) == expected


def test_possible_along_an_axis_and_with_declared_objects():
    facts = qsl.reason(qsl.parse(KITCHEN)["laid"])
    assert facts.possible("allen", "table", "ground", axis="z") == {"mi"}
    assert facts.possible("allen", "can", "jar", axis="x") == {"b"}


def test_the_tolerance_lets_a_trace_do_what_geometry_cannot():
    text = "allen{eq}(a, b) and allen{eq}(b, c) and not allen{eq}(a, c)"
    assert qsl.reason(text).consistent is False
    assert holds_on(text, qsl.reason(text, measured=True).witness)


def test_a_scene_that_the_checker_cannot_see_is_no_witness():
    facts = qsl.reason("allen{b}(a, b) and b.lo - a.hi < 0.001 and a.hi - a.lo > 1 and b.hi - b.lo > 1")
    assert facts.consistent is False
    assert "within the tolerance" in facts.explanation


def test_regions_that_are_not_boxes_are_undecided():
    text = " and ".join(f"rcc8{{ec}}({a}, {b})" for a, b in combinations("abcde", 2))
    facts = qsl.reason(text)
    assert (facts.consistent, facts.witness, facts.conflict) == (None, None, ())
    assert "other shapes" in facts.explanation
    as_boxes = " and ".join(f"{name}.size_x > 0" for name in "abcde")
    assert qsl.reason(f"{text} and {as_boxes}").consistent is False


def test_what_has_neither_witness_nor_proof_is_undecided():
    facts = qsl.reason("sin(x) > x + 0.1 and x > 0")
    assert facts.consistent is None
    assert facts.possible("point", "x", "0") is None


def test_no_scene_is_found_in_the_sliver_that_the_checker_allows_a_boundary():
    assert qsl.reason("tpcc{csl}(a, b, c) and tpcc{dlf}(b, c, a)").consistent is not True


def test_the_time_limit_leaves_it_undecided():
    facts = qsl.reason(pigeons(14), time_limit=0.2)
    assert facts.consistent is None
    assert "time limit" in facts.explanation
    assert qsl.reason(pigeons(5)).consistent is False


def test_the_time_limit_covers_spelling_out_many_headings(monkeypatch):
    spelt, direction = [], sectors.direction
    monkeypatch.setattr(sectors, "direction", lambda *arguments: spelt.append(1) or direction(*arguments))
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: len(spelt)))
    assert qsl.reason("starvars360{v0}(a, b)", time_limit=5).consistent is None
    assert len(spelt) <= 6


def test_compiling_a_kernel_is_not_counted_against_the_limit(monkeypatch):
    now, confirmed = [0.0], witness.confirmed

    def after_a_long_compilation(*given, **named):
        with global_compiler_lock:
            now[0] += 100
        return confirmed(*given, **named)

    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(witness, "confirmed", after_a_long_compilation)
    facts = qsl.reason("allen{o}(a, b) and allen{o}(b, c)", time_limit=1)
    assert facts.possible("allen", "a", "c") == {"b", "m", "o"}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: qsl.reason("x > 0 and always(x > 1)"), "1:11: reasoning is about one scene"),
        (lambda: qsl.reason("rate(x, 1s) > 1"), "other times"),
        (lambda: qsl.reason("min(scan) > max(scan)"), r"min\(scan\) needs a log"),
        (lambda: qsl.reason("x > 0", time_limit=0), "positive number of seconds"),
        (lambda: qsl.reason("above(can, jar)").possible("rcc8", "cann", "jar"), "did you mean can"),
        (lambda: qsl.reason("above(can, jar)").possible("rcc9", "can", "jar"), "did you mean rcc8"),
        (lambda: qsl.reason("above(can, jar)").possible("tpcc", "can", "jar"), "relates 3 objects"),
        (lambda: qsl.reason("a.lo == a.hi").follows("allen{b}(a, b)"), "needs objects with a length"),
        (lambda: qsl.reason("x < x").draw("never.png"), "no scene to draw"),
    ],
)
def test_mistakes_are_explained(ask, message):
    with pytest.raises(qsl.Error, match=message):
        ask()
