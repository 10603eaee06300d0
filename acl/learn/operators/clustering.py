"""Agglomerative clustering on warping distances, and the rules that say where merging stops."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acl.learn.arrays import Floats, Integers
from acl.learn.operators.dtw import dtw_matrix
from qsl.errors import Error

LINKAGES = ("average", "ward", "complete", "single")
RULES = ("silhouette", "paper")

_WIDEST_CUT = 16
# Points spread evenly along a line reach a silhouette of about 0.63 when cut in two, so a cluster is
# divided again only above that. The first cut needs less: noise in every row pulls it down.
_FIRST_CUT, _LATER_CUT = 0.2, 0.7
_NEARLY = 0.1  # a finer cut wins if its silhouette is within this of the best
_NEGLIGIBLE = 0.15  # of the distance across the first cut
_FEWEST_TO_DIVIDE = 6
_ALPHA = 0.05


def cluster(
    series: Iterable[ArrayLike], k: int | None = None, *, linkage: str = "average", rule: str = "silhouette"
) -> Integers:
    """A label for each series, numbered in order of first appearance.

    Without `k`, `rule` finds the number of clusters: "silhouette", or "paper" for the t-test of
    Schmill, Oates and Cohen.
    """
    return cluster_distances(dtw_matrix(series), k, linkage=linkage, rule=rule)


def cluster_distances(
    distances: Floats,
    k: int | None = None,
    *,
    linkage: str = "average",
    rule: str = "silhouette",
    alike: float = 0.0,
) -> Integers:
    """As `cluster`. The silhouette rule keeps together clusters whose mean distance is within `alike`."""
    for what, given, known in (("linkage", linkage, LINKAGES), ("rule", rule, RULES)):
        if given not in known:
            raise Error(f"unknown {what} {given!r}; choose from {', '.join(known)}")
    count = len(distances)
    if k is not None and not (isinstance(k, int | np.integer) and 1 <= k <= count):
        raise Error(f"cannot make {k} clusters of {count} series")
    if count < 2:
        return np.zeros(count, np.int64)
    if not np.isfinite(distances).all():
        raise Error("the values are too large to compare; scale the series down")
    if k is not None:
        return renumbered(_cut(_tree(distances, linkage), k))
    if rule == "paper":
        return renumbered(_until_significant(distances, _tree(distances, linkage)))
    return renumbered(_by_silhouette(distances, linkage, alike))


def renumbered(labels: NDArray[Any]) -> Integers:
    _, first, inverse = np.unique(labels, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse.ravel()]


def silhouette(lengths: Floats, labels: Integers) -> float:
    """How much nearer series are to their own cluster than to the next one, from -1 to 1."""
    sizes = np.bincount(labels)
    if len(sizes) < 2:
        return 0.0
    totals = lengths @ np.eye(len(sizes))[labels]
    rows = np.arange(len(labels))
    own = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    totals[rows, labels] = np.inf
    nearest = (totals / sizes).min(axis=1)
    scores = (nearest - own) / np.maximum(np.maximum(nearest, own), np.finfo(float).tiny)
    return float(np.where(sizes[labels] > 1, scores, 0).mean())


def _tree(distances: Floats, linkage: Any) -> Floats:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    condensed = squareform(distances, checks=False)
    # Ward's method squares what it is given, and these are squares already.
    return np.asarray(hierarchy.linkage(np.sqrt(condensed) if linkage == "ward" else condensed, linkage))


def _cut(tree: Floats, k: int) -> Integers:
    count = len(tree) + 1
    root = np.arange(2 * count - 1)
    for step in reversed(range(count - k)):
        root[tree[step, :2].astype(int)] = root[count + step]
    return np.unique(root[:count], return_inverse=True)[1]


def _by_silhouette(distances: Floats, linkage: str, alike: float) -> Integers:
    """Take the cut with the best silhouette, then look inside each cluster for a clear one.

    One cut alone merges two near outcomes whenever a third lies far from both.
    """
    labels = np.zeros(len(distances), np.int64)
    pending = [(np.arange(len(distances)), _FIRST_CUT, np.sqrt(alike))]
    while pending:
        members, needed, negligible = pending.pop()
        within = distances[np.ix_(members, members)]
        lengths = np.sqrt(within)
        tree = _tree(within, linkage)
        best, best_score, best_gap = None, needed, 0.0
        for k in range(2, min(_WIDEST_CUT, len(members) - 1) + 1):
            cut = _cut(tree, k)
            gap = _narrowest_gap(lengths, cut)
            if gap <= negligible:
                break
            score = silhouette(lengths, cut)
            is_finer = best is not None and score > best_score - _NEARLY and _adds_to(best, cut)
            if score > best_score or is_finer:
                best, best_score, best_gap = cut, max(score, best_score), gap
        if best is None:
            continue
        labels[members] = labels.max() + 1 + best
        for label, size in enumerate(np.bincount(best)):
            if size > 2 and len(members) - size <= max(1, len(members) // 50):
                # Only strays were cut off, and their distance says nothing about the rest.
                pending.append((members[best == label], needed, negligible))
            elif size >= _FEWEST_TO_DIVIDE:
                pending.append((members[best == label], _LATER_CUT, max(negligible, _NEGLIGIBLE * best_gap)))
    return labels


def _adds_to(coarse: Integers, fine: Integers) -> bool:
    """Whether the finer cut has more real clusters, not just strays, than a coarse one that has several."""
    least = max(3, len(fine) / 25)
    return bool((np.bincount(fine) >= least).sum() > (np.bincount(coarse) >= least).sum() > 1)


def _narrowest_gap(lengths: Floats, labels: Integers) -> float:
    shares = np.eye(labels.max() + 1)[labels] / np.bincount(labels)
    between = shares.T @ lengths @ shares
    return float(between[np.triu_indices(len(between), 1)].min())


def _until_significant(distances: Floats, tree: Floats) -> Integers:
    """Merge until the distances between two clusters are significantly above those within them."""
    from scipy.special import stdtr

    members = [[index] for index in range(len(distances))]
    for step, (left, right) in enumerate(tree[:, :2].astype(int)):
        pair = members[left], members[right]
        within = np.concatenate([distances[np.ix_(one, one)][np.triu_indices(len(one), 1)] for one in pair])
        between = distances[np.ix_(*pair)].ravel()
        if len(within) and (excess := between.mean() - within.mean()) > 0:
            freedom = len(within) + len(between) - 2
            pooled = (within.var() * len(within) + between.var() * len(between)) / freedom
            error = np.sqrt(pooled * (1 / len(within) + 1 / len(between)))
            if error == 0 or stdtr(freedom, -excess / error) < _ALPHA:
                return _cut(tree, len(distances) - step)
        members.append(pair[0] + pair[1])
    return np.zeros(len(distances), np.int64)
