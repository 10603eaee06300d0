"""What a name means where it is written, and the expansion of macros.

Macros are hygienic because a local name is looked up by its spelling and its origin together: a name that a
template binds is invisible to the macro's arguments, and the caller's names are invisible to the template.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from acl.engine.expressions import Expression, Slot
from acl.engine.memory import Memory
from acl.language.definitions import Definition, standard
from acl.language.syntax import Code, List, Symbol
from acl.language.vocabulary import RESERVED_VALUES
from qsl.errors import Error, Place


@dataclass(frozen=True, eq=False)
class Expansion:
    """One use of a macro."""

    macro: Definition
    outer: Expansion | None  # the use whose template holds this one


@dataclass(frozen=True)
class Received:
    """The outcome that :outcome tests look at, and the names that it can have."""

    slot: Slot
    possible: frozenset[str]


@dataclass(frozen=True)
class Scope:
    in_library: bool = False
    names: Mapping[tuple[str, object], Expression] = field(default_factory=dict)
    timer: Slot = field(default_factory=Slot)  # where `elapsed` finds its start
    memories: list[Memory] = field(default_factory=list)  # those of the form that owns the expressions
    received: Received | None = None

    def find(self, symbol: Symbol) -> Expression | None:
        return self.names.get((symbol.key, symbol.origin))

    def visible_from(self, node: Code) -> dict[str, Expression]:
        return {name: value for (name, origin), value in self.names.items() if origin is node.origin}

    def sees_only_library(self, node: Code) -> bool:
        return node.origin.macro.in_library if isinstance(node.origin, Expansion) else self.in_library

    def binding(self, symbols: Sequence[Symbol], values: Sequence[Expression]) -> Scope:
        added = {(symbol.key, symbol.origin): value for symbol, value in zip(symbols, values, strict=True)}
        return replace(self, names={**self.names, **added})

    def owning(self) -> Scope:
        """The scope for the expressions of one form, which gathers their memories."""
        return replace(self, memories=[])


def pair(node: Code, shape: str) -> Sequence[Code]:
    if not isinstance(node, List) or len(node.code) != 2:
        raise Error(f"expected {shape}", node.place)
    return node.code


def distinct_names(nodes: Sequence[Code]) -> list[Symbol]:
    symbols: dict[tuple[str, object], Symbol] = {}
    for name in nodes:
        if not isinstance(name, Symbol) or name.key in RESERVED_VALUES:
            raise Error("expected a name to bind", name.place)
        if (name.key, name.origin) in symbols:
            raise Error(f"{name.name} is bound twice", name.place)
        symbols[name.key, name.origin] = name
    return list(symbols.values())


def bindings(node: List) -> list[tuple[Symbol, Code]]:
    """The names and expressions of a `let`."""
    pairs = [pair(binding, "(NAME EXPR)") for binding in node.code]
    return [(distinct_names([name])[0], value) for name, value in pairs]


def require_count(
    name: str, signature: str, given: int, least: int, most: float, place: Place | None
) -> None:
    if least <= given <= most:
        return
    wanted = str(least) if least == most else f"at least {least}" if given < least else f"at most {most}"
    noun = "argument" if wanted.split()[-1] == "1" else "arguments"
    raise Error(f"{name} takes {wanted} {noun}, not {given}: {signature}", place)


def require_arguments(definition: Definition, given: int, place: Place | None) -> None:
    parameters = definition.parameters
    needed = [index for index, each in enumerate(parameters, 1) if each.default is None and not each.is_rest]
    most = float("inf") if any(each.is_rest for each in parameters) else len(parameters)
    require_count(definition.name, definition.signature, given, max(needed, default=0), most, place)


def expand(macro: Definition, name: Symbol, arguments: Sequence[Code], use: Place | None) -> tuple[Code, int]:
    """The macro's template filled in, and the number of nodes that this made."""
    require_arguments(macro, len(arguments), name.place)
    expansion = Expansion(macro, name.origin if isinstance(name.origin, Expansion) else None)
    chain = [macro]
    outer = expansion.outer
    while outer is not None:
        chain.append(outer.macro)
        if outer.macro is macro:
            names = " -> ".join(each.name for each in reversed(chain))
            raise Error(f"recursion is not allowed: {names}", name.place)
        outer = outer.outer
    given: dict[str, Sequence[Code]] = {}
    made = 0
    is_built_in = standard().get(name.key) is macro  # its user has no file in which to see the template

    def filled(node: Code) -> Sequence[Code]:
        nonlocal made
        if isinstance(node, Symbol) and node.key in given:
            made += len(given[node.key])
            return given[node.key]
        made += 1
        place = use if is_built_in else node.place
        if isinstance(node, List):
            items = [part for item in node.code for part in filled(item)]
            return [List(tuple(items), place=place, origin=expansion)]
        return [replace(node, place=place, origin=expansion)]

    for index, parameter in enumerate(macro.parameters):
        supplied = arguments[index:] if parameter.is_rest else arguments[index : index + 1]
        if not supplied and parameter.default is not None:
            supplied = filled(parameter.default)
        given[parameter.name.casefold()] = supplied
    result = filled(macro.body[0])
    if len(result) != 1:
        raise Error(f"{macro.name} must give one form; wrap its template in (sequence ...)", name.place)
    return result[0], made
