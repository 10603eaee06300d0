"""Truth values that later rows have yet to settle, as a circuit of `and` and `or`.

A gate with no inputs is a promise, which an operator keeps once it has seen enough rows. A value that
settles flows upward at once, and each gate settles once, so a step costs O(1) amortised.

`top` is the value that decides an operation alone: TRUE for `or`, `eventually` and `until`, FALSE for
their duals. Its opposite, `TRUE - top`, is `bottom`. Negations have been pushed down to the atoms.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

# UNKNOWN comes of missing data, and is as final as the other two.
FALSE, UNKNOWN, TRUE, PENDING = range(4)
VERDICTS = (False, None, True, None)


def _combined(top: int, left: int, right: int) -> int:
    if top in (left, right):
        return top
    if PENDING in (left, right):
        return PENDING
    return left if left == right else UNKNOWN


_COMBINED = [[[_combined(top, left, right) for right in range(4)] for left in range(4)] for top in range(3)]


class Gate:
    __slots__ = ("inputs", "parents", "top", "value")

    def __init__(self, value: int = PENDING, top: int = TRUE, inputs: tuple[Gate, ...] = ()) -> None:
        self.value = value
        self.top = top
        self.inputs = inputs
        self.parents: list[Gate] = []


SETTLED = (Gate(FALSE), Gate(UNKNOWN), Gate(TRUE))


def join(top: int, left: Gate, right: Gate) -> Gate:
    first, second = left.value, right.value
    if first == top or second == TRUE - top or left is right:
        return left
    if second == top or first == TRUE - top or first == second == UNKNOWN:
        return right
    gate = Gate(PENDING, top, (left, right))
    if first == PENDING:
        left.parents.append(gate)
    if second == PENDING:
        right.parents.append(gate)
    return gate


def keep(promise: Gate, gate: Gate) -> None:
    """From now on `promise` has the value of `gate`."""
    if gate.value == PENDING:
        promise.inputs = (gate, SETTLED[FALSE])
        gate.parents.append(promise)
        return
    promise.value = gate.value
    settled = [promise]
    while settled:
        child = settled.pop()
        for parent in child.parents:
            if parent.value == PENDING:
                left, right = parent.inputs
                parent.value = _COMBINED[parent.top][left.value][right.value]
                if parent.value != PENDING:
                    parent.inputs = ()
                    settled.append(parent)
        child.parents.clear()


def pending(roots: Iterable[Gate], done: Container[Gate] = ()) -> Iterator[Gate]:
    """The pending gates that `roots` depend on, each once and after its inputs."""
    seen: set[Gate] = set()
    stack = [(root, False) for root in roots]
    while stack:
        gate, expanded = stack.pop()
        if expanded:
            yield gate
        elif gate.value == PENDING and gate not in seen and gate not in done:
            seen.add(gate)
            stack.append((gate, True))
            stack += [(child, False) for child in gate.inputs]


class Ending:
    """The values that gates would take if the trace ended here. It leaves the circuit as it is."""

    def __init__(self) -> None:
        self.values: dict[Gate, int] = {}

    def __call__(self, root: Gate) -> int:
        values = self.values
        for gate in pending([root], values):
            left, right = (values.get(child, child.value) for child in gate.inputs)
            values[gate] = _COMBINED[gate.top][left][right]
        return values.get(root, root.value)
