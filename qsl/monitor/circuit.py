"""Keeps a monitor's circuit to a size that depends on its formula and windows alone.

Under an unbounded operator a gate can stay pending for ever, and each row adds more. But old gates are
all functions of the few promises that are still open, and there are only so many such functions. So now
and then gates that compute the same function are merged. Sweeps grow rarer as they grow dearer, which
keeps their cost a step constant.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from qsl.errors import Error
from qsl.monitor.gates import FALSE, PENDING, SETTLED, TRUE, UNKNOWN, Ending, Gate, pending
from qsl.monitor.operators import Operator

LEAST_ROWS_BETWEEN_SWEEPS = 50
MOST_SURPLUS_GATES = 20_000
# Comparing functions can take exponential work. Each gate earns this much, and may save up to the most.
_EFFORT_A_GATE, _MOST_EFFORT = 10, 400


class Circuit:
    def __init__(self, operators: Sequence[Operator], gates_a_row: int) -> None:
        """Each operator must come after those that give it operands."""
        self.operators = operators
        self.gates_a_row = gates_a_row

    def ending(self, root: Gate) -> int:
        return self.at_the_end()(root) if root.value == PENDING else root.value

    def at_the_end(self) -> Ending:
        ending = Ending()
        for operator in self.operators:
            operator.end(ending)
        return ending

    def supposing(self, root: Gate, value: int) -> int:
        """The root's value if all that is still open turns out to have this one."""
        ending = Ending()
        for operator in self.operators:
            operator.suppose(ending, value)
        return ending(root)

    def held(self, root: Gate) -> list[Gate]:
        return [root, *(gate for operator in self.operators for gate in operator.held())]

    def sweep(self, root: Gate) -> int:
        """Tidy up, and give the number of rows until that is due again."""
        held = self.held(root)
        gates = before = list(pending(held))
        expected = 4 * (len(held) + self.gates_a_row)
        if len(gates) > expected:
            _merge(gates)
            gates = list(pending(held))
        _relink(before, gates)
        if len(gates) > expected + len(held) * self.gates_a_row + MOST_SURPLUS_GATES:
            raise Error(
                f"the formula has left more than {MOST_SURPLUS_GATES:,} different obligations open; "
                "give its inner future operators bounds, or record the run and check the log"
            )
        return max(LEAST_ROWS_BETWEEN_SWEEPS, 4 * (len(gates) + len(held)) // self.gates_a_row)


def copied(state: list[Any], root: Gate, circuit: Circuit) -> list[Any]:
    """A copy of a state that holds this circuit."""
    held = circuit.held(root)
    # Gates are copied beforehand, as their chains are too long for `deepcopy` to follow.
    copies: dict[int, Any] = {id(gate): SETTLED[gate.value] for gate in held if gate.value != PENDING}
    for gate in pending(held):
        inputs = tuple(
            copies[id(each)] if each.value == PENDING else SETTLED[each.value] for each in gate.inputs
        )
        copies[id(gate)] = copy = Gate(PENDING, gate.top, inputs)
        for each in inputs:
            if each.value == PENDING:
                each.parents.append(copy)
    return deepcopy(state, {id(gate): gate for gate in SETTLED} | copies)


def _relink(before: list[Gate], gates: list[Gate]) -> None:
    """Link `gates` to each other alone. Others lose their links, so that no cycle keeps them alive."""
    stack = list(before)
    while stack:
        gate = stack.pop()
        stack += gate.parents
        gate.parents.clear()
    for gate in gates:
        for child in gate.inputs:
            if child.value == PENDING:
                child.parents.append(gate)


def _merge(gates: list[Gate]) -> None:
    """Make each gate an alias of the first that computes the same function."""
    diagrams = _Diagrams()
    # Missing data is one more variable: Kleene's logic obeys every law of `and` and `or`.
    functions = {SETTLED[FALSE]: FALSE, SETTLED[UNKNOWN]: diagrams.variable(), SETTLED[TRUE]: TRUE}
    first = {function: gate for gate, function in functions.items()}
    standing_for: dict[Gate, Gate] = {}

    def make_variable(gate: Gate) -> None:
        functions[gate] = diagrams.variable()
        first[functions[gate]] = gate

    for gate in gates:
        standing_for[gate] = gate
        if not gate.inputs:
            make_variable(gate)
            continue
        left, right = gate.inputs = tuple(
            standing_for.get(child) or SETTLED[child.value] for child in gate.inputs
        )
        try:
            function = diagrams.join(gate.top, functions[left], functions[right])
        except _TooHardError:
            # Forgetting what the inputs compute can hide a merge, but never causes a wrong one.
            make_variable(left)
            make_variable(right)
            function = diagrams.join(gate.top, functions[left], functions[right])
        same = standing_for[gate] = first.setdefault(function, gate)
        if same is gate:
            functions[gate] = function
        else:
            gate.top, gate.inputs = TRUE, (same, SETTLED[FALSE])


class _TooHardError(Exception):
    pass


class _Diagrams:
    """Reduced ordered binary decision diagrams, by number: equal functions get equal numbers.

    The newest variable is tested first, so that joining one to a long chain takes one step.
    """

    def __init__(self) -> None:
        self.effort_left = _MOST_EFFORT
        self.nodes = [(-1, FALSE, FALSE)] * (TRUE + 1)  # the variable, and what follows if false and if true
        self.numbers: dict[tuple[int, int, int], int] = {}
        self.joined: dict[tuple[int, int, int], int] = {}

    def variable(self) -> int:
        return self._node(len(self.nodes), FALSE, TRUE)

    def join(self, top: int, left: int, right: int) -> int:
        self.effort_left = min(self.effort_left + _EFFORT_A_GATE, _MOST_EFFORT)
        return self._join(top, left, right)

    def _join(self, top: int, left: int, right: int) -> int:
        if left in (top, right) or right == TRUE - top:
            return left
        if right == top or left == TRUE - top:
            return right
        key = (top, left, right) if left < right else (top, right, left)
        if key not in self.joined:
            if not self.effort_left:
                raise _TooHardError
            self.effort_left -= 1
            variable = max(self.nodes[left][0], self.nodes[right][0])
            (left_0, left_1), (right_0, right_1) = self._cases(left, variable), self._cases(right, variable)
            cases = self._join(top, left_0, right_0), self._join(top, left_1, right_1)
            self.joined[key] = self._node(variable, *cases)
        return self.joined[key]

    def _cases(self, function: int, variable: int) -> tuple[int, int]:
        node = self.nodes[function]
        return node[1:] if node[0] == variable else (function, function)

    def _node(self, variable: int, if_false: int, if_true: int) -> int:
        if if_false == if_true:
            return if_false
        node = (variable, if_false, if_true)
        if node not in self.numbers:
            self.numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self.numbers[node]
