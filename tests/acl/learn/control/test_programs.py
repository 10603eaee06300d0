"""Whatever a design does, its program ends in `success` only if the checker finds that the task holds."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import acl
import qsl
from acl.learn.control.controls import Controls
from acl.learn.control.design import Controller, Design
from acl.learn.control.experience import Episode, Experience
from acl.learn.control.goals import read_goal
from acl.learn.control.programs import Candidate, Task, Writer

ROBOT = acl.Robot(["a", "b"], {"go": acl.Action("wheels", ["speed"], {"speed": (-1, 1)})})
PERIOD, TICKS = 0.1, 8


class Idle(Design):
    label = "idle"

    def __init__(self):
        self.knobs = {}

    def write(self, settings, draft):
        return Controller(("go", 0.0))


states = st.sampled_from(["a > 0.5", "a < 1.5", "abs(a - b) < 0.5", "b >= 1 or a == 2", "not (b == 0)"])
windows = st.sampled_from(["", "", "[0s, 0.3s]", "[0.2s, 0.5s]", "[0.15s, 0.45s]"])
shapes = st.sampled_from(
    [
        "eventually{v}({p})",
        "always{v}({p})",
        "not eventually{v}({p})",
        "eventually(always({p}))",
        "eventually[0s, 0.4s](always({p}))",
        "eventually{v}(always[0s, 0.2s]({p}))",
        "eventually{v}(always[0s, 0.25s]({p}))",
        "({p}) until{v} ({q})",
        "eventually{v}(({p}) and eventually{w}({q}))",
        "eventually(({p}) and eventually(always({q})))",
    ]
)
formulas = st.builds(str.format, shapes, p=states, q=states, v=windows, w=windows)
courses = st.lists(st.sampled_from([0.0, 1.0, 1.0, 2.0]), min_size=TICKS + 1, max_size=TICKS + 1)


def ending(spec, readings):
    """The program's outcome, and the readings up to its end."""
    goal = read_goal(spec, ROBOT, PERIOD)
    writer = Writer(Task(goal, ROBOT, Controls(ROBOT), PERIOD, TICKS))
    run = acl.parse(writer.program(Candidate((Idle(),) * max(1, len(goal.stages))))).start("main", ROBOT)
    for tick in range(TICKS + 1):
        run.tick(tick * PERIOD, {name: values[tick] for name, values in readings.items()})
        if run.outcome:
            break
    rows = {name: values[: tick + 1] for name, values in readings.items()}
    return run.outcome, qsl.Trace(rows, [row * PERIOD for row in range(tick + 1)])


@settings(max_examples=150, phases=[Phase.generate])
@given(st.lists(formulas, min_size=1, max_size=2), courses, courses)
def test_success_means_that_every_formula_holds(texts, a, b):
    spec = qsl.parse("\n".join(f"formula f{at} = {text}" for at, text in enumerate(texts)))
    outcome, trace = ending(spec, {"a": a, "b": b})
    assert outcome in ("success", "timeout", "violated")
    if outcome == "success":
        assert all(formula.check(trace).holds for formula in spec.values())


def test_passing_through_is_not_staying():
    spec = qsl.parse("formula there = eventually(always(a > 0.5))")
    assert ending(spec, {"a": [0.0, *[1.0] * 7, 0.0], "b": [0.0] * 9})[0] == "timeout"
    assert ending(spec, {"a": [0.0, *[1.0] * 8], "b": [0.0] * 9})[0] == "success"


@pytest.mark.parametrize(
    "term",
    [
        *(f"{name}(a - b)" for name in ("wrap", "floor", "ceil", "round", "sign", "exp", "tan")),
        *(f"{name}(a / 9)" for name in ("log", "asin", "acos", "sqrt")),
        *("mod(a, b)", "bit(round(a), 1)", "atan2(a, b)", "if(a > b and not (b <= 1 or a == 2), a, -b)"),
    ],
)
def test_the_learner_computes_a_goal_s_terms_as_the_checker_does(term):
    readings = {"a": np.array([0.5, 2.0, 7.5, 3.0]), "b": np.array([3.0, 1.5, 2.0, 0.5])}
    goal = read_goal(qsl.parse(f"formula f = eventually({term} > 0)"), ROBOT, PERIOD)
    episode = Episode(readings, np.zeros((4, 1)), "success", holds=True)
    ours = Experience([episode], Controls(ROBOT), PERIOD, TICKS)[goal.stages[0].test[1]]
    assert qsl.formula(f"always(abs({term} - ours) < 1e-9)").check(qsl.Trace(readings | {"ours": ours}))
