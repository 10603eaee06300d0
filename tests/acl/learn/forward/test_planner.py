import json
from pathlib import Path

import numpy as np
import pytest

import acl
import qsl
from acl.learn import ForwardModel, UnreachableError, read_model
from acl.learn.forward import (
    Examples,
    Planner,
    best_model,
    export_model,
    fit_filters,
    fit_model,
    predict,
    write_plan,
)

DECLARATIONS = """
parameter a in [0, 1]
parameter b in [0, 1]
formula end = eventually(@at done)
predict range = x at end.at
"""
RIGHT = "rule far: range > goal ~> a' < a and b' < b   rule short: range < goal ~> a' > a and b' > b"
WRONG = "rule far: range > goal ~> a' > a and b' > b   rule short: range < goal ~> a' < a and b' < b"
EXAMPLE_5 = """
object robot = point(0, 0)
object target = point(goal, 0)
object landed = point(range, 0)
rule far: star4{s2}(robot, target) and star4{s2}(target, landed) ~> a' < a and b' < b
rule short: star4{s2}(robot, landed) and star4{s2}(landed, target) ~> a' > a and b' > b
"""
X = np.random.default_rng(0).random((400, 2))
RANGES = (X[:, :1] + 0.2) * (X[:, 1:] + 0.2)


@pytest.fixture(scope="module")
def model():
    return fit_model(Examples(("a", "b"), ("range",), X, RANGES), tree_only=True)


def median_miss(model, rules, samples=50):
    planner = Planner(model, qsl.parse(DECLARATIONS + rules).task)
    goals = enumerate(np.linspace(0.2, 1.2, 15))
    return np.median([planner.plan({"range": goal}, samples, seed).progress[-1] for seed, goal in goals])


@pytest.mark.parametrize("rules", [RIGHT, EXAMPLE_5])
def test_rules_bring_the_plan_nearer(model, rules):
    assert median_miss(model, rules) < median_miss(model, "") / 2


def test_wrong_rules_slow_the_search_but_exclude_nothing(model):
    assert median_miss(model, WRONG) > median_miss(model, RIGHT)
    stubborn = Planner(model, qsl.parse(DECLARATIONS + "rule no: true ~> a' < 0.01").task)
    assert stubborn.plan({"range": 0.9}, 800).progress[-1] < 0.03


def test_a_conclusion_that_allows_nothing_is_passed_over(model):
    assert median_miss(model, "rule no: true ~> a' < a and a' > a") < 0.05


def test_it_says_when_a_goal_is_beyond_the_model(model):
    planner = Planner(model)
    assert planner.plan({"range": 0.5}).doubts == ()
    assert "range = 5 is outside what the model has seen" in planner.plan({"range": 5}).doubts[0]
    with pytest.raises(UnreachableError, match="outside what"):
        write_plan(model, planner.plan({"range": 5}))
    tied = fit_model(Examples(("a", "b"), ("x", "y"), X[:70], X[:70, [0, 0]]))
    assert "not near" in Planner(tied).plan({"x": 0.1, "y": 0.9}).doubts[0]


def test_a_tolerance_is_kept_or_doubted(model):
    def doubts(goal, room):
        return Planner(model).plan({"range": goal}, samples=300, tolerance={"Range": room}).doubts

    just_beyond = model.effects[0].low - 0.01
    assert "outside" in Planner(model).plan({"range": just_beyond}).doubts[0]
    assert not doubts(just_beyond, 0.1)
    assert "not within 0.001 of 0.5" in doubts(0.5, 0.001)[0]


def test_it_avoids_actions_that_fail_the_filter():
    good = abs(X[:, 1] - 0.5) > 0.3
    planner = Planner(fit_model(Examples(("a", "b"), ("range",), X, X[:, :1], {"good": good}), "good"))
    chosen = [planner.plan({"range": 0.5}, seed=seed).action["b"] for seed in range(10)]
    assert min(abs(b - 0.5) for b in chosen) > 0.3


def best_filter(examples):
    return best_model(list(fit_filters(examples, tree_only=True).values())).filter


def test_the_filter_that_removes_outliers_is_best():
    calm = np.random.default_rng(1).random(400) < 0.7
    Y = RANGES + np.where(calm, 0, np.random.default_rng(2).normal(size=400))[:, None]
    examples = Examples(("a", "b"), ("range",), X, Y, {"calm": calm, "low": X[:, 0] < 0.8})
    assert best_filter(examples) == "calm"


@pytest.mark.parametrize("tree_only", [False, True])
def test_a_filter_gains_nothing_by_keeping_only_easy_rows(tree_only):
    """The noise grows with a, so a narrow filter has a far lower error, and no better a model."""
    Y = X[:150, 1:] + np.random.default_rng(0).normal(0, 0.1 * X[:150, :1])
    examples = Examples(("a", "b"), ("range",), X[:150], Y, {"easy": X[:150, 0] < 0.2, "no": X[:150, 0] < 0})
    fits = fit_filters(examples, tree_only=tree_only)
    assert fits["easy"].model.effects[0].errors[0] < fits[None].model.effects[0].errors[0] / 2
    assert best_model(list(fits.values())).filter is None


def test_every_row_of_a_long_table_counts_in_its_error(monkeypatch):
    monkeypatch.setattr("acl.learn.forward.fitting.MOST_ROWS", 80)
    x = np.linspace(0, 1, 1500)[:, None]
    noise = np.random.default_rng(0).normal(size=x.shape) * (x > 0.8)
    (effect,) = fit_model(Examples(("x",), ("y",), x, x + noise)).effects
    assert effect.errors[1] == pytest.approx(noise.std(), rel=0.1)


def exported(model, call, *values):
    robot = acl.Robot(["p", "q"], {})
    return acl.parse(export_model(model)).evaluate(
        f"({call} p q)", robot, dict(zip("pq", values, strict=True))
    )


def test_an_exported_model_refuses_to_extrapolate():
    few = fit_model(Examples(("a", "b"), ("y",), X, RANGES, {"low": X[:, 0] < 0.7}), "low", tree_only=True)
    assert exported(few, "can-predict-y", 0.0, 1.0) and 0.5 < exported(few, "predict-chance", 0.2, 0.5) <= 1
    for beyond in ((0.9, 0.5), (0.5, -0.3)):
        assert not exported(few, "can-predict-y", *beyond) and exported(few, "predict-chance", *beyond) == 0
        with pytest.raises(acl.Error, match="predict-y beyond its examples"):
            exported(few, "predict-y", *beyond)


def test_inputs_that_varied_together_are_no_evidence_for_the_corners():
    together = np.column_stack([X[:40, 0], 100 * X[:40, 0] + X[:40, 1]])
    model = fit_model(Examples(("a", "b"), ("y",), together, RANGES[:40]))
    assert all(exported(model, "can-predict-y", *row) for row in [*together[:5].tolist(), (0.5, 52.0)])
    assert not exported(model, "can-predict-y", 0.2, 80.0)


def test_exported_functions_predict_the_same_whatever_the_names():
    inputs, effect = ("if", 'x) (load "y")\n(define z 1'), "range\r\n(oops"
    model = fit_model(Examples(inputs, (effect,), X, RANGES), tree_only=True)
    module, robot = acl.parse(export_model(model)), acl.Robot(["p", "q"], {})
    module.check(robot)
    assert list(module.definitions) == ["can-predict-range-oops", "predict-range-oops"]
    values = [module.evaluate("(predict-range-oops p q)", robot, {"p": p, "q": q}) for p, q in X[:8].tolist()]
    np.testing.assert_allclose(values, predict(model.effects[0].tree, X[:8]))


def test_version_1_still_plans_and_damage_is_refused(tmp_path):
    stored = Path(__file__).with_name("version1.json")
    model = read_model(stored, ForwardModel)
    plan = Planner(model, model.task()).plan({"range": 1})
    assert plan.predicted["range"] == pytest.approx(1, abs=0.02) and model.performer.program == "throw"
    data = json.loads(stored.read_text())
    for change, message in (({"version": 3}, "upgrade"), ({"inputs": data["inputs"][1:]}, "damaged")):
        (tmp_path / "model.json").write_text(json.dumps(data | change))
        with pytest.raises(acl.Error, match=message):
            read_model(tmp_path / "model.json", ForwardModel)
