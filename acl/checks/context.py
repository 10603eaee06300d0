"""What one static check shares: the definitions in sight, the robot, the problems found and the limits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from acl.checks.scope import Scope, expand
from acl.engine.expressions import Kind, NumberSensor, Sensor
from acl.engine.lists import Items
from acl.language import limits
from acl.language.definitions import Definition, library, standard
from acl.language.syntax import Code, List, Symbol, Value
from acl.language.vocabulary import FORMS, RESERVED_FORMS
from acl.robot import Robot
from qsl import Spec
from qsl.errors import Diagnostic, Error, Place
from qsl.traces import Names


class LimitError(Exception):
    """Ends the whole check: going on would only meet the limit again."""

    def __init__(self, message: str, place: Place | None) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(message, place)


@dataclass
class Dependencies:
    """What a program relies on, which matters only if it can be reached."""

    programs: list[Definition] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)
    lacking: list[Diagnostic] = field(default_factory=list)  # sensors that the robot does not have


class Context:
    def __init__(
        self,
        definitions: Mapping[str, Definition],
        specifications: Sequence[Spec],
        sources: Mapping[str, str],
        robot: Robot,
        has_run: bool,
    ) -> None:
        self.robot = robot
        self.has_run = has_run
        self.specifications = specifications
        self.sources = sources
        self.actions = {name.casefold(): name for name in robot.actions}
        self.sensors = Names([*robot.sensors, *robot.unavailable], owner="the robot")
        self.skills = {name.casefold(): name for name in robot.skills}
        taken = {*self.actions, *self.skills, *(name.casefold() for name in self.sensors.all)}
        common = {key: definition for key, definition in standard().items() if key not in taken}
        self.library = {**common, **library(robot.library)}
        self.everything = {**self.library, **definitions}
        self.variables: dict[str, Value] = {}  # as they are at the start of a run
        self.tables: dict[tuple[str, tuple[str, ...], bool | None], Items] = {}
        self.needs = Dependencies()
        self.visited: set[Definition] = set()
        self.problems: dict[tuple[object, ...], Diagnostic] = {}
        self._within: list[Definition] = []
        self._depth = 0
        # A source has fewer parts than characters, so only expansion can use this up.
        written = {each.place.source for each in self.everything.values() if each.place}
        self._allowance = limits.EXPANSION + sum(len(source.text) for source in written)

    def report(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            self.problems.setdefault((diagnostic.message, diagnostic.place), diagnostic)

    def complain(self, message: str, place: Place | None) -> None:
        self.report(Diagnostic(message, place))

    def in_sight(self, node: Code, scope: Scope) -> Mapping[str, Definition]:
        """The library sees only itself, so that a user's definition cannot change what it does."""
        return self.library if scope.sees_only_library(node) else self.everything

    def definition(self, name: Symbol, scope: Scope) -> Definition | None:
        return self.in_sight(name, scope).get(name.key)

    def is_form(self, name: Symbol, scope: Scope) -> bool:
        """Whether this is a built-in form that nothing hides."""
        if name.key not in FORMS or self.definition(name, scope):
            return False
        return name.key in RESERVED_FORMS or not (name.key in self.actions or name.key in self.skills)

    def names(self, node: Code, scope: Scope, *kinds: str) -> list[str]:
        return [each.name for each in self.in_sight(node, scope).values() if each.kind in kinds]

    def sensor(self, name: str, place: Place | None) -> Sensor | None:
        found = self.sensors.find(name, place)
        if found is None:
            return None
        self.needs.sensors.append(found)
        if found in self.robot.unavailable:
            message = f"this robot has no {found}: {self.robot.unavailable[found]}"
            self.needs.lacking.append(Diagnostic(message, place))
        if self.robot.text_sensors is None:
            return Sensor(found, place)
        if found in self.robot.text_sensors:
            return Sensor(found, place, Kind.TEXT)
        return NumberSensor(found, place)

    @contextmanager
    def inside(self, definition: Definition, used_at: Place | None) -> Iterator[None]:
        if definition in self._within:
            cycle = [*self._within[self._within.index(definition) :], definition]
            raise Error(f"recursion is not allowed: {' -> '.join(each.name for each in cycle)}", used_at)
        self.visited.add(definition)
        self._within.append(definition)
        try:
            yield
        finally:
            self._within.pop()

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Note a mistake and carry on after the block."""
        try:
            yield
        except Error as error:
            self.report(*error.diagnostics)

    def descend(self, place: Place | None) -> None:
        """Count one more level of nesting; `ascend` undoes it."""
        self._depth += 1
        if self._depth > limits.NESTING + limits.FORM_DEPTH:
            message = f"this nests more than {limits.NESTING} deep once macros and calls are written out"
            raise LimitError(message, place)
        self.spend(1, place)

    def ascend(self) -> None:
        self._depth -= 1

    def spend(self, nodes: int, place: Place | None) -> None:
        self._allowance -= nodes
        if self._allowance < 0:
            place = self._within[0].place if self._within else place
            raise LimitError(f"macros and functions expand to more than {limits.EXPANSION:,} parts", place)

    def expanded(self, node: Code, scope: Scope) -> Code:
        """The node once it is no longer the use of a macro."""
        written = node
        for _ in range(limits.FORM_DEPTH):
            name, arguments = split(node)
            is_local = name is node and name is not None and scope.find(name)
            macro = name and not is_local and self.definition(name, scope)
            if not name or not macro or macro.kind != "macro":
                return node
            node, made = expand(macro, name, arguments, node.place)
            self.spend(made, written.place)
        raise LimitError(f"macros expand into one another more than {limits.FORM_DEPTH} times", written.place)


def split(node: Code) -> tuple[Symbol | None, Sequence[Code]]:
    """The name and the arguments of `name` or `(name ...)`."""
    if isinstance(node, Symbol):
        return node, ()
    items = node.code if isinstance(node, List) else ()
    return (items[0], items[1:]) if items and isinstance(items[0], Symbol) else (None, ())
