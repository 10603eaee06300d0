import pytest

import qsl
from qsl.checker import check

TASK = """
const fastest = 3
parameter vx in [0, fastest]
formula landing = z > 0 until @hit z <= 0
predict range = x at landing.hit
"""


def test_a_task_has_ranges_and_collects_its_predictions():
    task = qsl.parse(TASK + "predict late = t * 2 at landing.hit").task
    trace = qsl.Trace({"z": [2, 1, 0, 0], "x": [0, 1, 2.5, 3], "t": [0, 1, 2, 3]})
    (bound,) = task.bind_predictions(trace.names)
    assert task.parameters == {"vx": (0, 3)}
    assert check(bound, trace).collected == {"range": 2.5, "late": 4}


def test_a_rule_knows_which_goals_it_needs():
    only = qsl.parse(TASK + "rule far: range > goal ~> vx' < vx").task
    several = qsl.parse(TASK + "predict y = y at landing.hit\nrule a: y > goal.y ~> vx' < vx").task
    assert [task.rules[0].goals for task in (only, several)] == [{"range"}, {"y"}]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("parameter VX in [0, 1]", "VX is already declared at <text>:3"),
        ("parameter fastest in [0, 1]", "already defined"),
        ("parameter goal in [0, 1]", "goal is built in"),
        ("parameter a' in [0, 1]", "a prime belongs in a rule"),
        ("parameter a in [1, 1]", "must be finite and rise"),
        ("parameter a in [0, inf]", "must be finite and rise"),
        ("parameter a in [0, x]", "must be a constant"),
        ("predict a = x at hit", "expected FORMULA.MARK"),
        ("predict a = x at landin.hit", "did you mean landing"),
        ("predict a = x at landing.top", "landing has no mark top; it has hit"),
        ("rule r: rang > goal ~> vx' < vx", "did you mean range"),
        ("rule r: range > goal ~> vz' < vx", "no signal vz'"),
        ("rule r: vx' > 1 ~> vx' < vx", "belongs after ~>"),
        ("rule r: range > goal ~> vx < 1", "where a parameter goes next"),
        ("rule r: range > goal ~> vx' * vx' < vx", "must be linear"),
        ("rule r: once(range > goal) ~> vx' < vx", "cannot look at other rows"),
        ("rule r: true ~> vx' < 1 rule r: true ~> vx' < 2", "already a rule r"),
        ("predict y = y at landing.hit rule r: y > goal ~> vx' < vx", "it has goal.range, goal.y"),
    ],
)
def test_mistakes_are_found_on_loading(statement, message):
    with pytest.raises(qsl.Error, match=r"^<text>:6:") as caught:
        qsl.parse(TASK + statement)
    assert message in str(caught.value)
