"""A path into one message, as formulas write it: `status["motor"].level`, `min(valid(ranges[10:20]))`."""

from dataclasses import dataclass
from typing import TypeAlias

from qsl.errors import Error, Source
from qsl.language import syntax
from qsl.language.parser import parse_expression
from qsl.language.scope import whole


@dataclass(frozen=True)
class Key:
    text: str


# A field's name, a position, a run of positions or an entry's key.
Step: TypeAlias = str | int | slice | Key


@dataclass(frozen=True)
class Path:
    steps: tuple[Step, ...]
    functions: tuple[str, ...] = ()  # around it, outermost first
    frames: tuple[str, ...] = ()  # the parent and the child, if it begins with tf(...)


def parse_path(text: str) -> Path:
    expression = parse_expression(whole(Source("<path>", text)))
    functions = []
    while isinstance(expression, syntax.Call) and len(expression.arguments) == 1 and not expression.keywords:
        functions.append(str(expression.name))
        expression = expression.arguments[0]
    match expression:
        case syntax.Field(
            base=syntax.Call(arguments=(syntax.Text() as parent, syntax.Text() as child)) as call
        ):
            if str(call.name) == "tf":
                return Path(expression.parts, tuple(functions), (parent.value, child.value))
    return Path(steps(expression), tuple(functions))


def steps(expression: syntax.Expression) -> tuple[Step, ...]:
    match expression:
        case syntax.Name(parts=parts):
            return parts
        case syntax.Field(base=base, parts=parts):
            return (*steps(base), *parts)
        case syntax.Index(base=base, key=syntax.Text(value=key)):
            return (*steps(base), Key(key))
        case syntax.Index(base=base, key=position):
            return (*steps(base), _position(position))
        case syntax.Slice(base=base, start=start, stop=stop):
            return (*steps(base), slice(start and _position(start), stop and _position(stop)))
    raise Error("expected a path, such as pose.position.x or ranges[10:20]", expression.place)


def _position(expression: syntax.Expression) -> int:
    match expression:
        case syntax.Negative(operand=operand):
            return -_position(operand)
        case syntax.Numeral(value=value) if abs(value) <= 2**31 and value == round(value):
            return round(value)
    raise Error("an entry is chosen by a whole number, or by a name in double quotes", expression.place)
