"""Memory does not grow with the run, nor work with a window's width, however a formula is nested."""

import gc
import random
import sys

import pytest

import qsl
from benchmarks.monitor import bytes_held
from qsl import core
from qsl.core.channels import Column
from qsl.monitor import Template, circuit
from qsl.monitor.gates import Gate
from tests.qsl.strategies import bound


def nested(pattern, depth, innermost):
    for _ in range(depth):
        innermost = pattern.replace("_", innermost)
    return innermost


def running(text):
    """A monitor, and a function that gives it more rows of x and y between 0 and 1, at times unknown."""
    monitor, rng, clock = qsl.formula(text).monitor(), random.Random(0), iter(range(10**9))

    def run(rows):
        for _ in range(rows):
            samples = {"x": rng.random(), "y": rng.random() if rng.random() < 0.99 else float("nan")}
            assert monitor.step(next(clock) / 100, samples) is None

    return monitor, run


@pytest.mark.parametrize(
    "text",
    [
        "always(x > 0.5 implies eventually(y > 2))",
        "always(x > 0.5 implies eventually[100ms, inf](y > 2))",
        "always(eventually(always(x < 2)))",
        "always(x > 0.5 implies (eventually(y > 2) or always(y < 3)))",
        "(x < 2 and eventually[0, 5 steps](x < 2)) until y > 2",
        "always((x > 0.5 or always(y < 2)) until (y > 0.5 and eventually(x > 2)))",
        "always(eventually((y > 0.5 and always(x < 2)) since[0, 20 steps] (y > 0.9 and eventually(x > 2))))",
        "always(count(eventually[0, 1s](x > 0.9), 1s) < 500)",
        "always(once(x > 0.5 and eventually(y > 2)) or always(x < 2))",
        "always(x < 2 or count(x > 0.5, 1s) + ago(x, 1s) + rate(y, 1s) > 0 since[1s, inf] y > 0.5)",
        f"always({nested('eventually(x > 0.5 and (x > 0.5 until (x <= 0.5 and _)))', 3, 'y > 2')})",
    ],
)
def test_memory_is_flat(text):
    monitor, run = running(text)
    sizes = []
    for _ in range(50):
        run(37)  # out of step with the sweeps
        sizes.append(bytes_held(monitor))
    assert max(sizes[25:]) < 1.3 * max(sizes[:25])


def test_gates_are_freed_without_the_cycle_collector():
    _, run = running("always((x > 0.5 or always(y < 2)) until (y > 0.5 and eventually(x > 2)))")
    gc.collect()
    gc.disable()
    try:
        run(4000)
        assert sum(type(item) is Gate for item in gc.get_objects()) < 3000
    finally:
        gc.enable()


def calls(run, rows):
    count = 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        run(rows)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "text",
    [
        "always(x > 0.1 implies eventually[0, W](always[0, W](x < 2)))",
        "always(x > 0.1 implies x < 2 until[W, inf] y > 2)",
        "always(historically[0, W](eventually[0, W](x > 2 or y > 2)) or always[0, W](x < 2))",
    ],
)
def test_work_does_not_grow_with_a_windows_width(text):
    narrow, wide = (calls(running(text.replace("W", width))[1], 2000) for width in ("200ms", "5s"))
    assert wide < 2 * narrow


@pytest.mark.parametrize("response", ["eventually[0, 1000s](x > 2)", "always[0, 60s](x < 2)"])
def test_open_obligations_of_a_response_take_no_memory(response):
    monitor, run = running(f"always(x > 0.1 implies {response})")
    run(300)  # more than the samples that are remembered for their pace
    early = bytes_held(monitor)
    run(2000)
    assert bytes_held(monitor) < early + 1000


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner, atom: core.Iff(core.Eventually(inner), core.Next(inner)),
        lambda inner, atom: core.Until(core.Or((atom, inner)), core.Always(inner)),
        lambda inner, atom: core.And((core.Always(core.Eventually(inner)), core.Next(inner, past=True))),
    ],
)
def test_deep_and_shared_nesting(wrap):
    formula = atom = core.Compare(">", core.Signal(Column("x")), core.Scalar(0.5))
    for _ in range(30):  # unshared, that would be a billion parts
        formula = wrap(formula, atom)
    monitor, rng = Template(bound(core.Always(core.Eventually(formula)))).start(), random.Random(0)
    for row in range(circuit.LEAST_ROWS_BETWEEN_SWEEPS + 10):
        monitor.step(row, {"x": rng.random()})
    assert monitor.finish() is not None


def test_a_formula_that_must_remember_too_much_is_refused(monkeypatch):
    """Which of these parts have been asked for together can only be remembered case by case."""
    monkeypatch.setattr(circuit, "MOST_SURPLUS_GATES", 0)
    parts = (
        f"(sin(x * {1e5 * (part + 0.1) ** 0.5}) {sign} 0 and eventually(y > {part + offset}))"
        for part in range(1, 16)
        for sign, offset in ((">", 1), ("<=", 1.5))
    )
    cases = " or ".join(parts)
    with pytest.raises(qsl.Error, match="different obligations open"):
        running(f"always({cases} or always(x < 2))")[1](5000)
