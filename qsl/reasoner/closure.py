"""Algebraic closure, and the search that uses it, on a matrix of relation sets held as bits.

A set is looked up CHUNK bits at a time: `composition[a, x, b, y]` composes the relations in chunk a of
one set, which reads x, with those in chunk b of another, which reads y.
"""

from typing import Any

import numpy as np

from qsl.kernel import kernel

CHUNK = 7
_LOW = (1 << CHUNK) - 1
REFUTED, SOLVED, INTERRUPTED = 0, 1, 2


@kernel()
def _converse(converses: Any, label: int) -> int:
    result = 0
    for chunk in range(len(converses)):
        result |= converses[chunk, (label >> CHUNK * chunk) & _LOW]
    return result


@kernel()
def _narrow(labels: Any, converses: Any, trail: Any, top: int, i: int, j: int, label: int) -> int:
    trail[top, 0], trail[top, 1], trail[top, 2] = i, j, labels[i, j]
    labels[i, j], labels[j, i] = label, _converse(converses, label)
    return top + 1


@kernel()
def propagate(
    labels: Any, composition: Any, converses: Any, trail: Any, head: int, top: int, blame: Any
) -> tuple[bool, int]:
    """Close the network after the changes in trail[head:top]; returns whether it can, and the new top.

    The trail is both the queue and the record for undoing. A pair that changed several times is worked on
    once: `done` marks those that have not changed since.
    """
    count, chunks = len(labels), len(converses)
    everything = 0
    for chunk in range(chunks):
        everything |= converses[chunk, _LOW]
    done = np.zeros((count, count), np.bool_)
    after = np.zeros((chunks, _LOW + 1), np.int32)
    while head < top:
        i, j = trail[head, 0], trail[head, 1]
        head += 1
        if done[i, j]:
            continue
        done[i, j] = done[j, i] = True
        for _ in range(2):
            after[:] = 0
            for a in range(chunks):
                part = composition[a, (labels[i, j] >> CHUNK * a) & _LOW]
                for b in range(chunks):
                    for y in range(_LOW + 1):
                        after[b, y] |= part[b, y]
            for k in range(count):
                onward = labels[j, k]
                if onward == everything:
                    continue
                allowed = 0
                for b in range(chunks):
                    allowed |= after[b, (onward >> CHUNK * b) & _LOW]
                if labels[i, k] & ~allowed:
                    if not labels[i, k] & allowed:
                        for x, y in ((i, j), (j, k), (i, k)):
                            blame[x, y] += 1
                            blame[y, x] += 1
                            blame[x, x] += 1
                            blame[y, y] += 1
                        return False, top
                    top = _narrow(labels, converses, trail, top, i, k, labels[i, k] & allowed)
                    done[i, k] = done[k, i] = False
            i, j = j, i
    return True, top


@kernel()
def refine(
    labels: Any,
    composition: Any,
    converses: Any,
    trail: Any,
    blame: Any,
    edges: Any,
    first_piece: Any,
    costs: Any,
    failures: int,
) -> int:
    """Narrow each of `edges` in a closed network to one base relation, giving up after so many failures.

    `first_piece[label]` is the part of a label to try first. The next edge is one whose label costs little
    and that has often been blamed, as have its ends. On an interruption `labels` keeps what was proved.
    """
    choices = np.empty((len(edges) * CHUNK * len(converses) + 1, 4), np.int64)
    depth = top = 0
    while True:
        best, least = -1, np.inf
        for edge in range(len(edges)):
            i, j = edges[edge, 0], edges[edge, 1]
            label = labels[i, j]
            if label & (label - 1):
                score = costs[label] / (1 + blame[i, j] + 0.1 * np.sqrt(blame[i, i] * blame[j, j]))
                if score < least:
                    best, least = edge, score
        if best < 0:
            return SOLVED
        i, j = edges[best, 0], edges[best, 1]
        label = first_piece[labels[i, j]]
        choices[depth, 0], choices[depth, 1], choices[depth, 2], choices[depth, 3] = top, i, j, label
        depth += 1
        while True:
            head = top
            top = _narrow(labels, converses, trail, top, i, j, label)
            closed, top = propagate(labels, composition, converses, trail, head, top, blame)
            if closed:
                break
            if depth == 0:
                return REFUTED
            failures -= 1
            depth = depth - 1 if failures >= 0 else 0
            while top > choices[depth, 0]:
                top -= 1
                x, y, old = trail[top, 0], trail[top, 1], trail[top, 2]
                labels[x, y], labels[y, x] = old, _converse(converses, old)
            if failures < 0:
                return INTERRUPTED
            i, j = choices[depth, 1], choices[depth, 2]
            label = labels[i, j] & ~choices[depth, 3]
