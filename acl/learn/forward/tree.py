"""M5' model trees: regression trees with a linear model in each leaf."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import mul
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from acl.learn.arrays import Flags, Floats
from qsl.errors import Error

MOST_INPUTS = 200
LARGEST = 1e100  # squares of such numbers can still be summed
_SMOOTHING = 15  # a parent's model counts as this many rows


@dataclass(frozen=True)
class Leaf:
    rows: int
    intercept: float
    coefficients: tuple[float, ...]


@dataclass(frozen=True)
class Split:
    input: int
    threshold: float
    low: Leaf | Split  # for values up to and including the threshold
    high: Leaf | Split


Node: TypeAlias = Leaf | Split


class ModelTree:
    """Learns y from the columns of X, or from a flat X as its one input.

    With `smooth`, each leaf is blended with the models above it.
    """

    def __init__(self, smooth: bool = True) -> None:
        self.smooth = smooth
        self.root: Node | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.root = learn_tree(_table(X), _numbers(y, "y"), self.smooth)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        if self.root is None:
            raise Error("fit the tree before it predicts")
        inputs, width = _table(X), len(next(leaves(self.root)).coefficients)
        if inputs.shape[1] != width:
            raise Error(f"the tree was fitted on {width} inputs, but X has {inputs.shape[1]}")
        return predict(self.root, inputs)


def predict(root: Node, inputs: Floats) -> Floats:
    predicted = np.empty(len(inputs))
    pending = [(root, np.arange(len(inputs)))]
    while pending:
        node, rows = pending.pop()
        if isinstance(node, Leaf):
            predicted[rows] = inputs[rows] @ node.coefficients + node.intercept
        elif len(rows):
            is_low = inputs[rows, node.input] <= node.threshold
            pending += [(node.low, rows[is_low]), (node.high, rows[~is_low])]
    return predicted


def predict_one(node: Node, inputs: Sequence[float]) -> float:
    while isinstance(node, Split):
        node = node.low if inputs[node.input] <= node.threshold else node.high
    return float(node.intercept + sum(map(mul, node.coefficients, inputs)))


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Split):
        yield from walk(node.low)
        yield from walk(node.high)


def leaves(root: Node) -> Iterator[Leaf]:
    return (node for node in walk(root) if isinstance(node, Leaf))


def depth(node: Node) -> int:
    return 1 + max(depth(node.low), depth(node.high)) if isinstance(node, Split) else 0


def cross_validate(X: Floats, y: Floats, folds: int = 10, seed: int = 0, smooth: bool = True) -> Floats:
    """Each row's prediction by a tree that was fitted without that row's fold."""
    predicted = np.empty(len(y))
    for held_out in folds_of(len(y), folds, seed):
        predicted[held_out] = ModelTree(smooth).fit(X[~held_out], y[~held_out]).predict(X[held_out])
    return predicted


def folds_of(rows: int, folds: int = 10, seed: int = 0) -> Iterator[Flags]:
    """The rows that each fold holds out."""
    fold_of = np.random.default_rng(seed).permutation(rows) % folds
    return (fold_of == fold for fold in range(min(folds, rows)))


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise Error(f"{name} must be an array of numbers: {error}") from None
    if not (usable := np.abs(np.atleast_1d(numbers)) <= LARGEST).all():
        row = np.argwhere(~usable)[0][0]
        raise Error(f"row {row} of {name} has a value that is missing, infinite or beyond {LARGEST:g}")
    return numbers


def _table(X: ArrayLike) -> Floats:
    inputs = _numbers(X, "X")
    if inputs.ndim not in (1, 2):
        raise Error(f"X must have the shape (rows, inputs), not {inputs.shape}")
    return inputs if inputs.ndim == 2 else inputs[:, None]


def learn_tree(inputs: Floats, targets: Floats, smooth: bool) -> Node:
    from acl.learn.forward.growing import LEAF, grow, prune

    if targets.shape != (len(inputs),):
        raise Error(f"X has {len(inputs)} rows, so y must be as many numbers, not {targets.shape}")
    if not inputs.size:
        raise Error("a model tree needs at least one row and one input")
    if inputs.shape[1] > MOST_INPUTS:
        raise Error(f"a model tree takes up to {MOST_INPUTS} inputs, not {inputs.shape[1]:,}")
    columns = np.array(inputs.T, order="C")
    scale = float(targets.std()) if np.ptp(targets) else 0.0
    if not scale:
        return Leaf(len(targets), float(targets[0]), (0.0,) * len(columns))
    y = targets / scale
    order = np.argsort(columns, axis=1, kind="stable")
    most = len(y)  # every leaf has two rows or more
    runs, cuts = np.empty((most, 2), np.int64), np.empty(most)
    tests, left = np.empty(most, np.int64), np.zeros(most, np.int64)
    count = grow(columns, y, order, runs, tests, cuts, left)
    models = np.zeros((count, len(columns) + 1))
    prune(columns, y, order[0], runs, tests[:count], left, models)
    models *= scale
    sizes = runs[:count, 1] - runs[:count, 0]

    # Smoothing is linear, so it folds into the leaves: each is `above` plus `share` of its own model.
    def build(node: int, above: Floats, share: float) -> Node:
        if tests[node] == LEAF:
            *coefficients, intercept = (above + share * models[node]).tolist()
            return Leaf(int(sizes[node]), intercept, tuple(coefficients))
        children = []
        for child in (left[node], left[node] + 1):
            parents = _SMOOTHING / (sizes[child] + _SMOOTHING) if smooth else 0.0
            children.append(build(child, above + share * parents * models[node], share * (1 - parents)))
        return Split(int(tests[node]), float(cuts[node]), *children)

    return build(0, np.zeros(len(columns) + 1), 1.0)
