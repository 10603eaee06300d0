"""Turns what is evaluated on every tick, a form's tests and a primitive's arguments, into Python functions.

The generated code covers only the usual case. For an odd reading, a fault or a large expression it asks the
expression's own `value`, which is free of side effects, so the two cannot disagree about what went wrong.
Nothing that the user wrote enters the code: names and numbers are passed in, so like shapes share it.
"""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from acl.engine import expressions as typed
from acl.engine.expressions import Expression, Fault, Frame
from acl.robot import Command

FirstOutcome: TypeAlias = Callable[[Frame], str | None]
QuickCommand: TypeAlias = Callable[[Frame], Command | None]

_LARGEST = 50  # parts in an expression; its code then stays within the 200 brackets that Python can nest
_OPERATORS = {"=": "==", "/=": "!="}

_FUNCTION = """
def make({names}):
    def function(frame):
        try:
            {body}
        except (ArithmeticError, ValueError, KeyError, Fault):
            return c0(frame)
    return function
"""


def first_outcome(conditions: Sequence[tuple[str, Expression]]) -> FirstOutcome:
    """Gives the outcome of the first test that holds."""

    def plainly(frame: Frame) -> str | None:
        return next((outcome for outcome, test in conditions if test.value(frame)), None)

    writer = _CodeGenerator(plainly)
    lines = [f"if {writer.code(test)}: return {writer.name(outcome)}" for outcome, test in conditions]
    return writer.function(lines)


def no_command(frame: Frame) -> None:
    """Leaves the command to the primitive itself."""


def quick_command(
    action: str, arguments: Sequence[Expression], limits: Sequence[tuple[float, float]]
) -> QuickCommand:
    """Gives the command, or None unless every argument is finite and within its limits."""
    writer = _CodeGenerator(no_command)
    lines = []
    for index, (argument, (low, high)) in enumerate(zip(arguments, limits, strict=False)):
        least, most = max(low, -sys.float_info.max), min(high, sys.float_info.max)
        lines.append(f"a{index} = ({writer.unchecked(argument)}) + 0.0")  # no negative zero
        lines.append(f"if not {writer.name(float(least))} <= a{index} <= {writer.name(float(most))}: return")
    values = "".join(f"a{index}, " for index in range(len(arguments)))
    new, command, name = map(writer.name, (tuple.__new__, Command, action))
    return writer.function([*lines, f"return {new}({command}, ({name}, ({values}), None))"])


class _CodeGenerator:
    def __init__(self, after_a_fault: Callable[[Frame], object]) -> None:
        self._constants: list[object] = [after_a_fault]

    def name(self, constant: object) -> str:
        self._constants.append(constant)
        return f"c{len(self._constants) - 1}"

    def function(self, lines: Sequence[str]) -> Callable[[Frame], Any]:
        return _maker(len(self._constants), tuple(lines))(*self._constants)

    def code(self, expression: Expression) -> str:
        match expression if expression.size <= _LARGEST else None:
            case typed.Constant(constant=constant):
                return self.name(constant)
            case typed.NumberSensor(name=name):
                reading = f"(v := frame.readings[{self.name(name)}])"
                return f"(v if {reading}.__class__ is float and v == v else {self._asked(expression)})"
            case typed.Stored(name=name):
                return f"frame.stored[{self.name(name)}]"
            case typed.Arithmetic() as arithmetic:
                return f"(v if (v := {self._arithmetic(arithmetic)}) == v else {self._asked(expression)})"
            case typed.LooseEquality():
                pass
            case typed.Comparison(name=name, left=left, right=right):
                return f"({self.code(left)} {_OPERATORS.get(name, name)} {self.code(right)})"
            case typed.Connective(stops_at=stops_at, operands=operands) if operands:
                return f"({(' or ' if stops_at else ' and ').join(map(self.code, operands))})"
            case typed.Not(operand=operand):
                return f"(not {self.code(operand)})"
            case typed.If(test=test, then=then, otherwise=otherwise):
                return f"({self.code(then)} if {self.code(test)} else {self.code(otherwise)})"
        return self._asked(expression)

    def unchecked(self, expression: Expression) -> str:
        """Code whose value may be NaN."""
        if isinstance(expression, typed.Arithmetic) and expression.size <= _LARGEST:
            return self._arithmetic(expression)
        return self.code(expression)

    def _asked(self, expression: Expression) -> str:
        return f"{self.name(expression.value)}(frame)"

    def _arithmetic(self, expression: typed.Arithmetic) -> str:
        operands = [self.code(operand) for operand in expression.operands]
        if expression.name in ("+", "-", "*", "/") and len(operands) > 1:
            return f" {expression.name} ".join(operands)
        return f"{self.name(expression.function)}({', '.join(operands)})"


@lru_cache(maxsize=1024)
def _maker(constants: int, lines: tuple[str, ...]) -> Callable[..., Callable[[Frame], Any]]:
    names = ", ".join(f"c{index}" for index in range(constants))
    namespace: dict[str, Any] = {"Fault": Fault}
    exec(_FUNCTION.format(names=names, body="\n            ".join(lines) or "pass"), namespace)
    make: Callable[..., Callable[[Frame], Any]] = namespace["make"]
    return make
