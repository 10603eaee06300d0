import random
import subprocess
import sys
from itertools import combinations

import pytest

import qsl
from qsl.reasoner import impossible_parts
from qsl.traces import Names
from tests.qsl.reasoner.scenes import all_numbers, combined, somewhere

BOXES = [f"{name}.{kind}{axis}" for name in "abc" for kind in ("", "size_") for axis in "xyz"]
NAMES = Names(
    [*BOXES, "a.heading", "x", "y", "z", "mode", *(f"{n}.{end}" for n in "ijk" for end in ("lo", "hi"))]
)


def found(text, names=NAMES):
    return [each.place.text for each in impossible_parts(qsl.formula(text).bind(names))]


@pytest.mark.parametrize(
    "part",
    [
        "x > 2 and x < 1",
        "3 < x < 2",
        "x + y > 2 and x < 1 and y <= 1",
        "abs(x) < 0",
        "x < x",
        "not (x < 5 or x > 2)",
        'mode == "a" and mode == "b"',
        "rate(x, 1s) > 1 and rate(x, 1s) < 0",
        "known(x) and not known(x)",
        "always(x > 5) and x < 3",
        "on(a, ground) and above(a, ground)",
        "on(a, b) and above(a, b)",
        "left_of(a, b) and left_of(b, c) and left_of(c, a)",
        "inside(a, b) and not touches(a, b)",
        "allen{b}(i, j) and allen{d}(j, i)",
        "rcc8{dc}(a, b) and rcc8{ntpp}(a, b)",
        "star4{s0}(a, b) and star4{s0}(b, a)",
        "starvars8{v0}(a, b) and starvars8{v4}(a, b)",
        "distance(a, b) < 1 and distance(b, a) > 2",
        "touches(box(0, 0, size: 1), box(5, 0, size: 1))",
    ],
)
def test_the_innermost_impossible_part_is_found(part):
    assert found(f"z > 0 and always(z > 1 implies eventually({part}))") == [part]


@pytest.mark.parametrize(
    "text",
    [
        "x > 1 and x < 2",
        "x > 2 and eventually(x < 1)",
        "x > 2 and next(x < 1)",
        "always[1, 2 steps](x > 5) and x < 3",
        "x > 2 and ago(x, 1s) < 1",
        "x > 0.3 and x <= 0.1 + 0.2",
        "always(false) or 1 > 2",
        "x * 1e-300 > 1e300",
        "x == inf and previous(x < 5)",
        "a.size_x < 0 and previous(a.size_x > 0)",
        # Impossible in exact geometry, but not within the tolerance.
        "allen{m}(i, j) and i.hi < j.lo",
        "allen{eq}(i, j) and allen{eq}(j, k) and not allen{eq}(i, k)",
        "inside(a, b) and inside(b, c) and not inside(a, c)",
        # Impossible only if headings are multiples of a sector.
        "starvars4{v0}(a, b) and starvars4{v0}(a, c) and b.x < a.x and c.x > a.x",
    ],
)
def test_what_a_trace_can_satisfy_gets_no_note(text):
    assert found(text) == []


def test_notes_agree_with_brute_force():
    rng, scenes, seen = random.Random(0), all_numbers("xyz"), set()

    def atom():
        return f" {rng.choice(['<', '<=', '==', '!='])} ".join(rng.sample("xyz", 2))

    for _ in range(60):
        text = " and ".join(combined(rng, atom) for _ in range(4))
        parts = found(text)
        assert not any(somewhere(part, scenes) for part in parts)
        assert parts or somewhere(text, scenes)
        seen.add(bool(parts))
    assert seen == {True, False}


def test_a_part_that_held_by_rounding_gets_no_note():
    formula = qsl.formula("eventually(x + 0.1 > 0.3 and x <= 0.2)")
    assert formula.check(qsl.Trace({"x": [0.0]})).remarks
    assert not formula.check(qsl.Trace({"x": [0.2]})).remarks


def test_a_bare_verdict_does_not_look_for_them(monkeypatch):
    monkeypatch.delattr(qsl.reasoner, "impossible_parts")
    assert qsl.formula("x > 2 and x < 1").check(qsl.Trace({"x": [0.0]})).holds is False


def test_a_hard_part_is_given_up():
    names = [f"x{index}" for index in range(14)]
    apart = [f"abs({a} - {b}) >= 1" for a, b in combinations(names, 2)]
    assert found(" and ".join([*apart, *(f"0 <= {name} < 13" for name in names)]), Names(names)) == []


def test_no_solver_or_compiler_is_loaded():
    script = """
import sys, qsl
from qsl.reasoner import impossible_parts
assert impossible_parts(qsl.formula("x + y > 2 and x < 1 and y < 1").bind_scene())
assert not {"z3", "scipy", "numba", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
