"""What can be said of a formula before its rows have come."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from qsl import core

YES, NO = "True", "False"


def is_future(node: core.Node) -> bool:
    return isinstance(node, core.Temporal) and not node.past


def binary(
    node: core.Eventually | core.Always | core.Until,
) -> tuple[core.Formula | None, core.Formula, bool]:
    """Any of them as `left until right`, or its dual; and the value that one witness gives it."""
    if isinstance(node, core.Until):
        return node.left, node.right, True
    return None, node.operand, isinstance(node, core.Eventually)


class Lasting:
    """For each formula and value, the test that it will have that value on every row yet to come.

    `historically(safe)` is false for good once it is false, and that settles
    `eventually(goal and historically(safe))`. A test is Python source: YES, NO, or a name from `local`.
    `has_value` gives the test that a formula has a value on this row.
    """

    def __init__(self, local: Callable[[str], str], has_value: Callable[[core.Node, bool], str]) -> None:
        self._local, self._has_value = local, has_value
        self._tests: dict[tuple[core.Node, bool], str] = {}

    def __call__(self, node: core.Node, value: bool) -> str:
        return self._tests.get((node, value), NO)

    def add(self, node: core.Node) -> None:
        """The node's children must have been added."""
        for value in (False, True):
            self._tests[node, value] = self._test(node, value)

    def _test(self, node: core.Node, value: bool) -> str:
        match node:
            case core.Constant(constant):
                return YES if constant == value else NO
            case core.Not(operand):
                return self(operand, not value)
            case core.And(operands) | core.Or(operands):
                one_decides = value == isinstance(node, core.Or)
                return self._join(one_decides, (self(operand, value) for operand in operands))
            case core.Implies(premise, conclusion):
                return self._join(value, (self(premise, not value), self(conclusion, value)))
            case core.Iff(left, right):
                return self._any(
                    *(self._all(self(left, side), self(right, side == value)) for side in (False, True))
                )
            case core.Next(operand, weak, past=False):
                return self(operand, value) if value == weak else NO
            case core.Next(operand):
                return self._all(self(operand, value), self._now(operand, value, self(operand, value)))
            case core.Eventually() | core.Always() | core.Until():
                return self._windowed(node, value)
        return NO

    def _windowed(self, node: core.Eventually | core.Always | core.Until, value: bool) -> str:
        left, right, top = binary(node)
        low = node.window.low
        on_left = self(left, value) if left else YES if value == top else NO
        on_right = self(right, value)
        if value == top:
            persists = on_left if node.past and node.window.high is None else NO
            return self._any(NO if low else on_right, self._all(persists, self._now(node, value, persists)))
        if not node.past or on_right == YES:
            return self._any(on_right, on_left if low else NO)
        if low:
            return on_left
        return self._all(on_right, self._any(on_left, self._now(node, value, on_right)))

    def _now(self, node: core.Node, value: bool, needed: str) -> str:
        return NO if needed == NO else self._has_value(node, value)

    def _any(self, *tests: str) -> str:
        return self._join(True, tests)

    def _all(self, *tests: str) -> str:
        return self._join(False, tests)

    def _join(self, one_decides: bool, tests: Iterable[str]) -> str:
        deciding, neutral, word = (YES, NO, " or ") if one_decides else (NO, YES, " and ")
        open_tests = [test for test in tests if test != neutral]
        if deciding in open_tests:
            return deciding
        return self._local(word.join(open_tests)) if open_tests else neutral


class Coming(Lasting):
    """The same for the next row alone, on which `previous(f)` is what f is now."""

    def __init__(self, lasting: Lasting) -> None:
        super().__init__(lasting._local, lasting._has_value)
        self._lasting = lasting

    def _test(self, node: core.Node, value: bool) -> str:
        if isinstance(node, core.Next) and node.past:
            return self._has_value(node.operand, value)
        return self._lasting(node, value) if isinstance(node, core.Temporal) else super()._test(node, value)


def can_settle(root: core.Formula, verdict: bool) -> bool:
    """False if no rows can make a monitor of `root` give this verdict before the trace ends.

    It goes by the operators alone, and supposes that any atom can take either value.
    """
    root = core.Sharing()(root)
    lasting = Lasting(lambda _: "perhaps", lambda *_: "perhaps")
    can: dict[tuple[core.Node, bool], bool] = {}
    for node in core.walk(root):
        lasting.add(node)
        for value in (False, True):
            can[node, value] = _can_settle(node, value, can, lasting)
    return can[root, verdict]


def _can_settle(
    node: core.Node, value: bool, can: dict[tuple[core.Node, bool], bool], lasting: Lasting
) -> bool:
    match node:
        case core.Constant(constant):
            return constant == value
        case core.Not(operand):
            return can[operand, not value]
        case core.And(operands) | core.Or(operands):
            needed = any if value == isinstance(node, core.Or) else all
            return needed(can[operand, value] for operand in operands)
        case core.Implies(premise, conclusion):
            return (any if value else all)((can[premise, not value], can[conclusion, value]))
        case core.Iff(left, right):
            return any(can[left, side] and can[right, side == value] for side in (False, True))
        case core.Next(operand, weak, past):
            return can[operand, value] or (past and value == weak)
        case core.Eventually() | core.Always() | core.Until():
            first, second, top = binary(node)
            window = node.window
            on_left = can[first, value] if first else value == top
            if value == top:
                return can[second, value] and (on_left or not window.low)
            closes = node.past or window.high is not None
            may_be_empty = window.low > 0 and (node.past or (closes and not window.in_steps))
            is_cut_short = on_left and (window.low > 0 or can[second, value])
            runs_out = can[second, value] and (closes or lasting(second, value) != NO)
            return may_be_empty or is_cut_short or runs_out
    return True
