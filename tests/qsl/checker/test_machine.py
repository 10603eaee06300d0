"""The vector machine's arithmetic, and its shortcuts on real spatial definitions."""

import math

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.checker import margin
from qsl.checker.machine import LANES
from qsl.core.channels import Column
from tests.qsl.semantics import Semantics
from tests.qsl.strategies import bound

X, Y = core.Signal(Column("x")), core.Signal(Column("y"))
ODD = [0.0, -0.0, 1e-200, 1e200, 5e-324, 1.7e308, math.inf, -math.inf, math.nan, 0.3, 0.4, 1e15]


def verdicts(result):
    return [
        None if is_open else bool(holds)
        for holds, is_open in zip(result.truth, result.mask(None), strict=True)
    ]


def computed(term, x, y, in_geometry=False):
    atom = core.Compare(">", term, core.Scalar(0.0))
    if in_geometry:
        atom = core.Spatial(core.Constraint("starvars", 4, (), ()), atom, ())
    return margin(bound(atom), qsl.Trace({"x": x, "y": y}))


def arguments():
    """Blocks of ordinary numbers, and then every pair of odd ones."""
    rng = np.random.default_rng(0)
    ordinary = rng.normal(size=(2, 8 * LANES)) * 10.0 ** rng.integers(-3, 4, (2, 8 * LANES))
    return np.hstack([ordinary, np.reshape(np.meshgrid(ODD, ODD), (2, -1))])


@pytest.mark.parametrize("name", ["hypot", "atan2"])
def test_functions_of_two_arguments_round_as_the_monitors_do(name):
    x, y = arguments()
    expected = [
        math.nan if a != a or b != b else getattr(math, name)(a, b) for a, b in zip(x, y, strict=True)
    ]
    np.testing.assert_array_equal(computed(core.Binary(name, X, Y), x, y), expected)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sines_are_exact_for_users_and_close_for_headings(name):
    x, y = arguments()
    expected = [getattr(math, name)(angle) if math.isfinite(angle) else math.nan for angle in x]
    np.testing.assert_array_equal(computed(core.Unary(name, X), x, y), expected)
    np.testing.assert_allclose(computed(core.Unary(name, X), x, y, True), expected, rtol=0, atol=1e-15)


@pytest.mark.parametrize("rows", [LANES - 1, LANES, LANES + 1, 2 * LANES + 65])
def test_lengths_around_a_block(rows):
    x = np.random.default_rng(rows).choice([0, 1, math.nan], rows)
    modes = ["run" if value else "idle" for value in x]
    result = qsl.formula('x > 0 and mode == "run"').check({"x": x, "mode": modes})
    assert verdicts(result) == [None if value != value else value > 0 for value in x.tolist()]


@pytest.mark.parametrize(
    "text",
    [
        "block{o|m|d, *, b|bi|eq}(a, b)",
        "rcc8{po|ec}(a, b)",
        "allen{b|m|f}(i, j)",
        "touches(a, b) and not inside(a, b) or on(a, b)",
        "star4{s1|s2|same}(a, b)",
        "fullstar2{s0|s3}(a, b)",
        "starvars8{v7|v0|v3}(a, b)",
        "tpcc{csb|dsl|cbl|dlf|sam}(a, b, c)",
        "star2{s0}(a, late)",
        "inside(c, zone)",
    ],
)
def test_spatial_atoms_on_a_grid_with_gaps(text):
    rng, rows = np.random.default_rng(len(text)), LANES + 40
    columns = {f"{body}.{axis}": rng.integers(0, 4, rows) / 2 for body in "abc" for axis in "xyz"}
    columns |= {f"{body}.size_{axis}": rng.integers(1, 3, rows) * 1.0 for body in "ab" for axis in "xyz"}
    columns |= {
        f"{name}.{end}": rng.integers(0, 3, rows) + 3.0 * (end == "hi")
        for name in "ij"
        for end in ("lo", "hi")
    }
    columns["a.heading"] = rng.integers(-8, 8, rows) * math.pi / 4
    for values in columns.values():
        values[LANES + rng.integers(0, 40)] = math.nan
    spec = qsl.parse(
        "object zone = polygon((0, 0), (1, 0), (0.5, 0.5), (1, 1.5), (0, 1))\n"
        "object late = point(x: ago(b.x, 1 steps), y: b.y)"
    )
    formula, trace = spec.formula(text), qsl.Trace(columns)
    result = formula.check(trace)
    oracle = Semantics([{name: values[row] for name, values in columns.items()} for row in range(rows)])
    oracle.samples = lambda signal, row: [row]  # every row is a sample, which spares a quadratic search
    assert verdicts(result) == oracle.verdicts(result.bound.root)
    np.testing.assert_allclose(formula.margin(trace), oracle.margin(result.bound.root), atol=1e-14)
