import json
from pathlib import Path

import numpy as np
import pytest

import acl
from acl.learn import ForwardModel, read_model, write_model
from acl.learn.forward import Examples, Planner, fit_model
from acl.learn.forward.model import MOST_ROWS

RANDOM = np.random.default_rng(0)
X = RANDOM.random((40, 2))


def smooth(X):
    return np.sin(3 * X[:, 0]) * (X[:, 1] + 0.5)


def fitted(X, y, **options):
    return fit_model(Examples(tuple("abcde"[: X.shape[1]]), ("y",), X, y[:, None]), **options)


def test_cross_validation_chooses_the_model():
    (curve,) = fitted(X, smooth(X)).effects
    assert not curve.process.corrects_tree and curve.errors[1] < curve.rmse / 5
    many = np.random.default_rng(2).integers(0, 20, (150, 2)) / 19
    (cliff,) = fitted(many, 10.0 * (many > 0.5).all(axis=1) + many[:, 1], smooth=False).effects
    assert cliff.process.corrects_tree


def test_a_plan_misses_by_less_than_the_tree_or_the_nearest_trial():
    def miss(planner, goal):
        return abs(smooth(np.array([[*planner.plan({"y": goal}).action.values()]]))[0] - goal)

    goals = np.linspace(0.2, 1.2, 12)
    ours, tree = (Planner(fitted(X, smooth(X), tree_only=only)) for only in (False, True))
    mean = np.mean([miss(ours, goal) for goal in goals])
    assert mean < np.mean([miss(tree, goal) for goal in goals]) / 3
    assert mean < np.mean([abs(smooth(X) - goal).min() for goal in goals]) / 2


def test_a_plan_stays_near_what_was_tried():
    """The trials lie along a diagonal, and say nothing of the corners that their ranges take in."""
    random = np.random.default_rng(3)
    tried = random.random((30, 1)) + random.normal(0, 0.02, (30, 3))
    planner = Planner(fitted(tried, tried.sum(axis=1) + random.normal(0, 0.01, 30)))
    for goal in (0.8, 1.5, 2.2):
        assert np.ptp([*planner.plan({"y": goal}).action.values()]) < 0.15


@pytest.mark.parametrize("rows", [12, MOST_ROWS + 50])
def test_constant_columns_and_repeated_rows_do_no_harm(rows):
    repeated = np.column_stack([np.arange(rows) % 3, np.ones(rows)])
    assert Planner(fitted(repeated, repeated[:, 0] * 2)).plan({"y": 2}).action["a"] == pytest.approx(
        1, abs=0.02
    )
    assert Planner(fitted(np.ones((12, 1)), np.ones(12))).plan({"y": 1}).doubts == ()


def test_version_2_plans_and_damage_is_refused(tmp_path):
    stored = Path(__file__).with_name("version2.json")
    model = read_model(stored, ForwardModel)
    action = Planner(model).plan({"y": 0.7}).action
    assert smooth(np.array([[*action.values()]]))[0] == pytest.approx(0.7, abs=0.05)
    write_model(tmp_path / "copy.json", model)
    assert read_model(tmp_path / "copy.json", ForwardModel) == model
    data = json.loads(stored.read_text())
    (tmp_path / "model.json").write_text(json.dumps(data | {"tried": data["tried"][1:]}))
    with pytest.raises(acl.Error, match="damaged"):
        read_model(tmp_path / "model.json", ForwardModel)
