"""The kernels of M5' (Wang and Witten), which make the choices that WEKA's M5P makes.

A node owns a run of positions. `order` has a line for each input, in which every node's run lists its rows
sorted by that input; a split partitions the lines and keeps them sorted, so nothing is sorted twice.
Children are numbered after their parent, the right one straight after the left.
"""

import numpy as np

from acl.learn.arrays import Flags, Floats, Integers
from qsl.kernel import kernel

LEAF = -1
_FEWEST_ROWS = 4
_LEAST_DEVIATION = 0.05  # of the whole set's
_EXACT_FIT = 1e-5  # likewise
_TIE = 1e-6
_RIDGE = 1e-8
_COLLINEAR = 1.5


@kernel()
def _spread(total: float, squares: float, count: int, rounding: float) -> float:
    # A fifth root would make much of the rounding error in a variance of zero.
    variance = (squares - total * total / count) / count
    return float(count * variance**0.2) if variance > rounding else 0.0


@kernel()
def _best_cut(x: Floats, y: Floats, rows: Integers, mean: float, squares: float) -> tuple[float, int]:
    """The least spread that a cut leaves, and the rows to the left of it; `squares` is about the mean."""
    count = len(rows)
    margin = max(1, count // 5)
    rounding = 1e-13 * squares / count
    least, cut, left, left_squares = np.inf, 0, 0.0, 0.0
    for at in range(count - margin - 1):
        value = y[rows[at]] - mean
        left += value
        left_squares += value * value
        if at >= margin and x[rows[at]] != x[rows[at + 1]]:
            spread = _spread(left, left_squares, at + 1, rounding)
            spread += _spread(-left, squares - left_squares, count - at - 1, rounding)
            if spread < least:
                least, cut = spread, at + 1
    return least / count, cut


@kernel()
def _moments(values: Floats, rows: Integers) -> tuple[float, float]:
    """The mean, and the sum of squares about it, which is exactly zero for equal values."""
    first = values[rows[0]]
    total = squares = 0.0
    for row in rows:
        total += values[row] - first
    mean = first + total / len(rows)
    for row in rows:
        squares += (values[row] - mean) * (values[row] - mean)
    return mean, squares


@kernel()
def _partition(rows: Integers, goes_left: Flags, waiting: Integers) -> None:
    """Move the rows that go left to the front, keeping the order on both sides."""
    kept = moved = 0
    for row in rows:
        if goes_left[row]:
            rows[kept] = row
            kept += 1
        else:
            waiting[moved] = row
            moved += 1
    for at in range(moved):
        rows[kept + at] = waiting[at]


@kernel()
def grow(
    columns: Floats, y: Floats, order: Integers, runs: Integers, tests: Integers, cuts: Floats, left: Integers
) -> int:
    """Fill in the nodes' runs, inputs, thresholds and left children, and count them. y has variance 1."""
    goes_left = np.empty(len(y), np.bool_)
    waiting = np.empty(len(y), np.int64)
    runs[0, 0], runs[0, 1] = 0, len(y)
    node, nodes = -1, 1
    while node + 1 < nodes:
        node += 1
        start, stop = runs[node, 0], runs[node, 1]
        mean, squares = _moments(y, order[0, start:stop])
        tests[node] = LEAF
        if stop - start < _FEWEST_ROWS or squares < (stop - start) * _LEAST_DEVIATION**2:
            continue
        least, middle = np.inf, start
        for column in range(len(columns)):
            spread, cut = _best_cut(columns[column], y, order[column, start:stop], mean, squares)
            if spread < least - _TIE:
                least, middle, tests[node] = spread, start + cut, column
        best = tests[node]
        if best == LEAF:
            continue
        below, above = columns[best, order[best, middle - 1]], columns[best, order[best, middle]]
        midpoint = below / 2 + above / 2
        cuts[node] = midpoint if midpoint < above else below
        for at in range(start, stop):
            goes_left[order[best, at]] = at < middle
        for column in range(len(columns)):
            _partition(order[column, start:stop], goes_left, waiting)
        left[node] = nodes
        runs[nodes, 0], runs[nodes, 1] = start, middle
        runs[nodes + 1, 0], runs[nodes + 1, 1] = middle, stop
        nodes += 2
    return nodes


@kernel()
def _regress(scores: Floats, products: Floats, used: Flags, weights: Floats) -> float:
    """Ridge regression of the last line of `scores` on the used ones. Gives the sum of squared errors."""
    width = len(used)
    system = np.empty((width, width + 1))
    for i in range(width):
        for j in range(width + 1):
            system[i, j] = products[i, j] if used[i] and (j == width or used[j]) else 0.0
        system[i, i] += _RIDGE
    for pivot in range(width):  # the matrix is positive definite, so no rows need swapping
        for i in range(width):
            if i != pivot and system[i, pivot] != 0:
                factor = system[i, pivot] / system[pivot, pivot]
                for j in range(pivot, width + 1):
                    system[i, j] -= factor * system[pivot, j]
    for i in range(width):
        weights[i] = system[i, width] / system[i, i]
    # From the rows: the products would lose a near-perfect fit in rounding.
    errors = 0.0
    for at in range(scores.shape[1]):
        error = scores[width, at]
        for i in range(width):
            error -= weights[i] * scores[i, at]
        errors += error * error
    return errors


@kernel()
def _extreme(weights: Floats, used: Flags, sign: float) -> int:
    """The used input with the largest weight, or with a sign of -1 the smallest."""
    found = -1
    for i in range(len(used)):
        if used[i] and (found < 0 or sign * abs(weights[i]) > sign * abs(weights[found])):
            found = i
    return found


@kernel()
def _eliminate(scores: Floats, products: Floats, weights: Floats) -> tuple[float, int]:
    """Backward elimination: drop collinear inputs, then others while Akaike's criterion improves."""
    width, count = len(weights), scores.shape[1]
    used = np.empty(width, np.bool_)
    for i in range(width):
        used[i] = True
    size = width + 1
    errors = _regress(scores, products, used, weights)
    while size > 1:
        largest = _extreme(weights, used, 1.0)
        if abs(weights[largest]) <= _COLLINEAR:
            break
        used[largest] = False
        size -= 1
        errors = _regress(scores, products, used, weights)
    full, freedom = errors, count - size
    akaike = freedom + 2.0 * size
    while size > 1:
        smallest = _extreme(weights, used, -1.0)
        used[smallest] = False
        errors = _regress(scores, products, used, weights)
        simpler = errors / full * freedom + 2.0 * (size - 1)
        if not simpler < akaike:
            used[smallest] = True
            errors = _regress(scores, products, used, weights)
            break
        akaike, size = simpler, size - 1
    return errors, size


@kernel()
def _linear_model(
    columns: Floats, y: Floats, rows: Integers, allowed: Flags, model: Floats
) -> tuple[float, int]:
    """Fill `model` with coefficients and then the intercept. Gives its squared errors and its parameters."""
    count = len(rows)
    mean, squares = _moments(y, rows)
    model[-1] = mean
    inputs, means, deviations = np.empty(len(columns), np.int64), np.empty(len(model)), np.empty(len(model))
    width = 0
    for column in range(len(columns)):
        if allowed[column]:
            means[width], own = _moments(columns[column], rows)
            inputs[width], deviations[width] = column, np.sqrt(own / (count - 1))
            width += own > 0
    if width == 0 or squares == 0:
        return squares, 1
    means[width], deviations[width] = mean, np.sqrt(squares / (count - 1))
    scores, products = np.empty((width + 1, count)), np.empty((width + 1, width + 1))
    for i in range(width + 1):
        values = y if i == width else columns[inputs[i]]
        for at in range(count):
            scores[i, at] = (values[rows[at]] - means[i]) / deviations[i]
        for j in range(i + 1):
            total = 0.0
            for at in range(count):
                total += scores[i, at] * scores[j, at]
            products[i, j] = products[j, i] = total
    weights = np.empty(width)
    errors, size = _eliminate(scores, products, weights)
    for i in range(width):
        model[inputs[i]] = weights[i] * deviations[width] / deviations[i]
        model[-1] -= model[inputs[i]] * means[i]
    return errors * deviations[width] * deviations[width], size


@kernel()
def _expected_error(squared_errors: float, count: int, parameters: int) -> float:
    factor = 10.0 if count <= parameters else (count + 2 * parameters) / (count - parameters)
    return float(np.sqrt(squared_errors / count) * factor)


@kernel()
def prune(
    columns: Floats,
    y: Floats,
    rows: Integers,
    runs: Integers,
    tests: Integers,
    left: Integers,
    models: Floats,
) -> None:
    """Give each node its linear model, and make it a leaf where that should beat its subtree on new data."""
    tested = np.empty((len(tests), len(columns)), np.bool_)
    errors, sizes = np.empty(len(tests)), np.empty(len(tests), np.int64)
    for node in range(len(tests) - 1, -1, -1):
        own, child = rows[runs[node, 0] : runs[node, 1]], left[node]
        for column in range(len(columns)):
            tested[node, column] = tests[node] != LEAF and (
                column == tests[node] or tested[child, column] or tested[child + 1, column]
            )
        errors[node], sizes[node] = _linear_model(columns, y, own, tested[node], models[node])
        if tests[node] != LEAF:
            below, size = errors[child] + errors[child + 1], sizes[child] + sizes[child + 1] + 1
            alone = _expected_error(errors[node], len(own), sizes[node])
            if alone <= _expected_error(below, len(own), size) or alone < _EXACT_FIT:
                tests[node] = LEAF
            else:
                errors[node], sizes[node] = below, size
