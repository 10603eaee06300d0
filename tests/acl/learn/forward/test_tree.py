import numpy as np
import pytest

import acl
from acl.learn import ModelTree
from acl.learn.forward import cross_validate, leaves


def plain_m5(X, y, deviation):
    """M5' as a recursion on rows. Gives predict(row), the squared errors, the parameters and the tests."""
    count, best = len(y), (np.inf,)
    for column in range(X.shape[1]) if count >= 4 and y.std() >= 0.05 * deviation else ():
        order, margin = np.argsort(X[:, column]), max(1, count // 5)
        for cut in range(margin + 1, count - margin):
            spread = sum(len(part) * y[part].var() ** 0.2 for part in (order[:cut], order[cut:])) / count
            if spread < best[0] - 1e-12:
                best = (spread, column, X[order[cut - 1 : cut + 1], column].mean())
    if len(best) == 1:
        return lambda row: y.mean(), count * y.var(), 1, set()
    _, column, threshold = best
    is_low = X[:, column] <= threshold
    sides = [plain_m5(X[rows], y[rows], deviation) for rows in (is_low, ~is_low)]
    tested = {column} | sides[0][3] | sides[1][3]
    own, errors, size = plain_regression(X, y, sorted(tested))

    def expected(errors, size):
        return np.sqrt(errors / count) * (10 if count <= size else (count + 2 * size) / (count - size))

    below = sides[0][1] + sides[1][1], sides[0][2] + sides[1][2] + 1
    if expected(errors, size) <= expected(*below):
        return own, errors, size, tested

    def smoothed(row):
        side, rows = (0, is_low.sum()) if row[column] <= threshold else (1, (~is_low).sum())
        return (rows * sides[side][0](row) + 15 * own(row)) / (rows + 15)

    return smoothed, *below, tested


def plain_regression(X, y, used):
    def solve(used):
        centred = X[:, used] - X[:, used].mean(axis=0)
        slopes = np.linalg.lstsq(centred, y - y.mean())[0]
        return (
            slopes,
            abs(slopes) * centred.std(axis=0) / y.std(),
            ((centred @ slopes - y + y.mean()) ** 2).sum(),
        )

    while used and (sizes := solve(used)[1]).max() > 1.5:
        del used[sizes.argmax()]
    full, freedom = solve(used)[2], len(y) - len(used) - 1
    akaike = freedom + 2 * (len(used) + 1)
    while used:
        fewer = [int(each) for each in np.delete(used, solve(used)[1].argmin())]
        if (simpler := solve(fewer)[2] / full * freedom + 2 * len(used)) >= akaike:
            break
        used, akaike = fewer, simpler
    slopes, _, errors = solve(used)
    return lambda row: y.mean() + (row[used] - X[:, used].mean(axis=0)) @ slopes, errors, len(used) + 1


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_plain_transcription(seed):
    random = np.random.default_rng(seed)
    X, fresh = random.random((2, 150, 3))
    y = np.sin(6 * X[:, 0]) * X[:, 1] + random.normal(0, 0.05, 150)
    tree, (plain, *_) = ModelTree().fit(X, y), plain_m5(X, y, y.std())
    assert len([*leaves(tree.root)]) > 3
    np.testing.assert_allclose(tree.predict(fresh), [plain(row) for row in fresh], atol=1e-6)


@pytest.mark.parametrize("name", ["noise_free", "noisy"])
def test_it_predicts_what_weka_does(real_data, name):
    table = np.loadtxt(real_data / "throws" / f"{name}.csv", delimiter=",", skiprows=1)
    X, y, wekas = table[:, :3], table[:, 3], table[:, 4]
    np.testing.assert_allclose(ModelTree().fit(X, y).predict(X), wekas, atol=1e-9)


def test_units_and_offsets_do_not_matter():
    X = np.random.default_rng(0).random((200, 2))
    y, moved = abs(X[:, 0] - 0.4) + X[:, 1] ** 2, X * (1e-9, 1e3) + (0, 1e7)
    scaled = ModelTree().fit(moved, y * 1e-12).predict(moved)
    np.testing.assert_allclose(scaled * 1e12, ModelTree().fit(X, y).predict(X), atol=1e-6)


def test_degenerate_tables():
    x = np.arange(20.0)
    assert ModelTree().fit([[1]], [2]).predict([[5]]) == [2]
    assert ModelTree().fit(np.ones((20, 2)), x).predict([[0, 0]]) == pytest.approx([9.5])
    assert ModelTree().fit(np.c_[x, x], 2 * x + 1).predict([[30, 30]]) == pytest.approx([61])
    assert ModelTree().fit(x, 2 * x + 1).predict([30, 40]) == pytest.approx([61, 81])


def test_cross_validation_cannot_see_the_row_that_it_predicts():
    X, y = np.arange(100.0)[:, None], np.zeros(100)
    y[50] = 1000
    assert cross_validate(X, y)[50] == 0


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [np.nan]], [1, 2], "row 1 of X"),
        ([[1], [2]], [np.inf, 2], "row 0 of y"),
        ([[[1]], [[2]]], [1, 2], r"shape \(rows, inputs\)"),
        ([[1], [2]], [1], "X has 2 rows"),
        ([["a"]], [1], "array of numbers"),
        (np.empty((0, 2)), [], "at least one row"),
        (np.ones((2, 201)), [1, 2], "up to 200 inputs"),
    ],
)
def test_bad_tables_are_refused(X, y, message):
    with pytest.raises(acl.Error, match=message):
        ModelTree().fit(X, y)
