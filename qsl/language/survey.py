"""What can be known of a formula with no log at hand: its own mistakes, and the names that it needs."""

from collections.abc import Sequence

from qsl import core
from qsl.calculi import AXES
from qsl.core.channels import Column, Entry, Nested, Ragged, Reduced
from qsl.errors import Diagnostic, Error
from qsl.language import syntax
from qsl.language.binding import Binder
from qsl.language.calls import FUNCTIONS
from qsl.language.environment import TooLarge, Written
from qsl.language.formulas import find_relation
from qsl.language.scope import Scope
from qsl.language.signals import OpenNames
from qsl.traces import Names


def check_definitions(scope: Scope) -> Names:
    """Raise every mistake that no log could mend. Gives the names that the formulas read."""
    binder = Binder(scope, OpenNames())
    problems: dict[str, Diagnostic] = {}
    roots: list[core.Node] = []
    for definition in scope.definitions.values():
        try:
            roots += _checked(binder, definition)
        except TooLarge:
            raise
        except Error as error:
            problems.update({str(problem): problem for problem in error.diagnostics})
    if problems:
        raise Error.of(problems.values())
    return _read_by(*roots)


def _checked(binder: Binder, definition: syntax.Definition) -> list[core.Node]:
    if definition.kind in ("formula", "metric"):
        return list(binder.bind(definition).roots)
    name = Written(definition.name, binder.top)
    value = name.resolved().expression
    is_built_in = isinstance(value, syntax.Call) and not find_relation(binder.top.scope, str(value.name))
    function = FUNCTIONS.get(str(value.name)) if is_built_in else None
    if definition.kind == "object" or (function and function.gives == "object"):
        binder.body(name)
    elif definition.kind != "relation" and not isinstance(value, syntax.Text | syntax.Tuple | syntax.Slice):
        is_number = definition.kind == "const" and not name.resolved().is_word("true", "false")
        (binder.term if is_number else binder.formula)(name)
    # A relation's parameter may be an object, a bound or a string, so it is checked where it is used.
    return []


def scene_names(scope: Scope, definition: syntax.Definition) -> Names:
    """The coordinates of a scene in which each undeclared object has just the parts that its uses need.

    The scene has height if anything in the formula has or asks for it.
    """
    binder = Binder(scope, OpenNames())
    read = _read_by(*binder.bind(definition).roots)
    free = [name for name, body in binder.objects.items() if body.is_open and name not in scope.definitions]
    asks_height = any(f"{name}.{part}" in read.all for name in free for part in ("z", "size_z"))
    has_height = any("z" in body.extents and not body.is_open for body in binder.bodies())
    axes = AXES if asks_height or has_height else AXES[:2]
    parts = [f"{name}.{part}" for name in free for part in _needed_parts(name, axes, read)]
    return Names([*read.all, *parts], read.arrays, owner="the scene")


def _needed_parts(name: str, axes: Sequence[str], read: Names) -> Sequence[str]:
    if f"{name}.lo" in read.all or f"{name}.hi" in read.all:
        return "lo", "hi"
    if any(f"{name}.size_{axis}" in read.all for axis in AXES):
        return *axes, *(f"size_{axis}" for axis in axes)
    return axes


def _read_by(*roots: core.Node) -> Names:
    channels = [signal.channel for signal in core.signals(*roots)]
    arrays = [channel.array for channel in channels if isinstance(channel, Entry | Nested | Ragged | Reduced)]
    return Names((channel.name for channel in channels if isinstance(channel, Column)), arrays)
