"""Algebraic closure, and the search that uses it, on a matrix of relation sets held as bits.

A set is looked up CHUNK bits at a time: `composition[a, x, b, y]` composes the relations in chunk a of
one set, which reads x, with those in chunk b of another, which reads y.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qsl.kernel import kernel

CHUNK = 7
_LOW = (1 << CHUNK) - 1
REFUTED, SOLVED, INTERRUPTED = 0, 1, 2
# A row of the trail has a pair, its label before and after, and the row that is next in its queue.
_OLD, NEW, _NEXT = 2, 3, 4


@kernel(inline="always")
def _converse(converses: Any, label: int) -> int:
    result = 0
    for chunk in range(len(converses)):
        result |= converses[chunk, (label >> CHUNK * chunk) & _LOW]
    return result


@kernel(inline="always")
def _narrow(labels: Any, converses: Any, trail: Any, top: int, i: int, j: int, label: int) -> int:
    trail[top, 0], trail[top, 1], trail[top, _OLD], trail[top, NEW] = i, j, labels[i, j], label
    labels[i, j], labels[j, i] = label, _converse(converses, label)
    return top + 1


@kernel()
def propagate(
    labels: Any, composition: Any, converses: Any, trail: Any, blame: Any, links: Any, head: int, top: int
) -> tuple[bool, int]:
    """Close the network after the changes in trail[head:top]; returns whether it can, and the new top.

    Only triangles of linked objects count; links[i] has bit k of word k // 64 set if i is linked to k.
    The trail is the record for undoing, and also holds a queue for each size of label. The smallest are
    worked on first, since they prune most, and a change that a later one has overtaken is passed over.
    """
    chunks = len(converses)
    queues = np.full(CHUNK * chunks + 1, -1)
    while True:
        for change in range(head, top):
            size = _count_ones(trail[change, NEW])
            trail[change, _NEXT], queues[size] = queues[size], change
        head, size = top, _first_waiting(queues)
        if size == len(queues):
            return True, top
        change = queues[size]
        queues[size] = trail[change, _NEXT]
        i, j = trail[change, 0], trail[change, 1]
        if labels[i, j] != trail[change, NEW]:
            continue
        for _ in range(2):
            first = labels[i, j]
            for word in range(links.shape[1]):
                shared = links[i, word] & links[j, word]
                while shared:
                    k = 64 * word + trailing_zeros(shared)
                    shared &= shared - 1
                    allowed = _compose(composition, first, labels[j, k])
                    if labels[i, k] & ~allowed:
                        if not labels[i, k] & allowed:
                            _blame_triangle(blame, i, j, k)
                            return False, top
                        top = _narrow(labels, converses, trail, top, i, k, labels[i, k] & allowed)
            i, j = j, i


@kernel(inline="always")
def _first_waiting(queues: Any) -> int:
    size = 0
    while size < len(queues) and queues[size] < 0:
        size += 1
    return size


@kernel(inline="always")
def _blame_triangle(blame: Any, i: int, j: int, k: int) -> None:
    """Count a failure against each edge and, on the diagonal, against its ends."""
    for x, y in ((i, j), (j, k), (i, k)):
        blame[x, y] += 1
        blame[y, x] += 1
        blame[x, x] += 1
        blame[y, y] += 1


@kernel(inline="always")
def _compose(composition: Any, first: int, second: int) -> int:
    result = 0
    if len(composition) == 2:  # Allen and RCC-8, which are searched: loops of unknown length are not unrolled
        x, y = first & _LOW, second & _LOW
        u, v = (first >> CHUNK) & _LOW, (second >> CHUNK) & _LOW
        result |= composition[0, x, 0, y] | composition[0, x, 1, v]
        result |= composition[1, u, 0, y] | composition[1, u, 1, v]
    else:
        for a in range(len(composition)):
            for b in range(len(composition)):
                result |= composition[a, (first >> CHUNK * a) & _LOW, b, (second >> CHUNK * b) & _LOW]
    return result


@kernel(inline="always")
def _count_ones(label: int) -> int:
    count = 0
    while label:
        label &= label - 1
        count += 1
    return count


@kernel(inline="always")
def _next_edge(labels: Any, blame: Any, edges: Any, costs: Any) -> int:
    """One whose label costs little and that has often been blamed, as have its ends; -1 if none is open."""
    best, least = -1, np.inf
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        label = labels[i, j]
        if label & (label - 1):
            score = costs[label] / (1 + blame[i, j] + 0.1 * np.sqrt(blame[i, i] * blame[j, j]))
            if score < least:
                best, least = edge, score
    return best


@kernel()
def refine(
    labels: Any,
    composition: Any,
    converses: Any,
    trail: Any,
    blame: Any,
    links: Any,
    edges: Any,
    first_piece: Any,
    costs: Any,
    failures: int,
) -> int:
    """Narrow each of `edges` in a closed network to one base relation, giving up after so many failures.

    `first_piece[label]` is the part of a label to try first.
    On an interruption `labels` keeps what was proved.
    """
    choices = np.empty((len(edges) * CHUNK * len(converses) + 1, 4), np.int64)
    depth = top = 0
    while True:
        best = _next_edge(labels, blame, edges, costs)
        if best < 0:
            return SOLVED
        i, j = edges[best, 0], edges[best, 1]
        label = first_piece[labels[i, j]]
        choices[depth, 0], choices[depth, 1], choices[depth, 2], choices[depth, 3] = top, i, j, label
        depth += 1
        while True:
            head = top
            top = _narrow(labels, converses, trail, top, i, j, label)
            closed, top = propagate(labels, composition, converses, trail, blame, links, head, top)
            if closed:
                break
            if depth == 0:
                return REFUTED
            failures -= 1
            depth = depth - 1 if failures >= 0 else 0
            while top > choices[depth, 0]:
                top -= 1
                x, y, old = trail[top, 0], trail[top, 1], trail[top, _OLD]
                labels[x, y], labels[y, x] = old, _converse(converses, old)
            if failures < 0:
                return INTERRUPTED
            i, j = choices[depth, 1], choices[depth, 2]
            label = labels[i, j] & ~choices[depth, 3]
