"""The static checks, which turn definitions into forms that can run and report every mistake together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from acl.checks.context import Context, Dependencies, LimitError
from acl.checks.facts import call
from acl.checks.programs import ProgramChecker
from acl.checks.scope import Scope
from acl.engine.expressions import Invalid
from acl.language import limits
from acl.language.definitions import Definition
from qsl.errors import Diagnostic, Error

__all__ = ["Context", "ProgramChecker", "call", "check_definitions", "checking", "require_sensors"]


@contextmanager
def checking(context: Context) -> Iterator[ProgramChecker]:
    """Raises, on leaving, all the mistakes that were found."""
    with limits.headroom():
        try:
            yield ProgramChecker(context)
        except LimitError as error:
            context.report(error.diagnostic)
        except Error as error:
            context.report(*error.diagnostics)
    if context.problems:
        raise Error.of(_in_order(context.problems.values()))


def check_definitions(programs: ProgramChecker, definitions: Mapping[str, Definition]) -> None:
    context = programs.context
    for key, definition in definitions.items():
        if key in context.actions and definition.kind in ("program", "macro"):
            context.complain(f"{definition.name} is already an action of the robot", definition.place)
        if definition.kind == "program":
            programs.program(definition, definition.place)
        elif definition.kind in ("constant", "variable"):
            value_of = programs.values.constant if definition.kind == "constant" else programs.values.variable
            value_of(definition, definition.place)
            if key in (sensor.casefold() for sensor in context.robot.sensors):
                context.complain(f"{definition.name} is already a sensor of the robot", definition.place)
    for definition in definitions.values():
        if definition.kind == "function" and definition not in context.visited:
            unknown = [Invalid(parameter.place) for parameter in definition.parameters]
            programs.values.function(definition, unknown, Scope(), definition.place)
    context.needs = Dependencies()


def require_sensors(programs: ProgramChecker, roots: Sequence[Definition]) -> Dependencies:
    """Refuse the sensors that the robot lacks in what these can reach, and give all that they can reach."""
    reached = Dependencies(programs=list(roots))
    seen = set(roots)
    for definition in reached.programs:  # which grows meanwhile
        programs.program(definition, definition.place)
        needs = programs.needs[definition]
        programs.context.report(*needs.lacking)
        reached.programs += set(needs.programs) - seen
        seen.update(needs.programs)
        reached.skills += needs.skills
        reached.sensors += needs.sensors
    return reached


def _in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(
        diagnostics, key=lambda each: (each.place.source.name, each.place.start) if each.place else ("", 0)
    )
