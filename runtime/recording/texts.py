"""The texts that a run's columns can hold. A formula that names another is misspelt, and might never fail."""

from __future__ import annotations

from collections.abc import Collection

import acl
from qsl import core
from qsl.errors import suggestion
from runtime.drivers.driver import REST
from runtime.recording.model import IDLE
from runtime.recording.signals import NO_RESULT, Defined


def text_tests(formula: core.Formula) -> list[tuple[str, core.TextIs]]:
    """Each comparison of a signal with a text, and that signal."""
    return [
        (str(node.signal.channel), node)
        for node in core.walk(formula)
        if isinstance(node, core.TextIs) and isinstance(node.signal, core.Signal)
    ]


def require_possible_texts(formula: core.Formula, robot: acl.Robot, defined: Defined | None = None) -> None:
    """Without `defined`, any activity passes."""
    choices = _choices(robot)
    for signal, test in text_tests(formula):
        if signal in choices:
            _require_among(test, test.text, *choices[signal])
        elif signal == "activity" and defined is not None:
            known = [*defined.programs, *robot.actions, IDLE]
            for name in activity_names(test.text):
                if name.casefold() not in defined.programs:
                    _require_among(test, name, known, "nothing that is loaded defines the activity")


def activity_names(text: str) -> list[str]:
    """Parallel activities are joined with spaces, and exploring records calls such as `(move 100)`."""
    words = text.strip("()").split()
    return [word for word in words if not isinstance(acl.literal(word), float)] or [text]


def _choices(robot: acl.Robot) -> dict[str, tuple[list[str], str]]:
    """By column, its texts and the complaint about any other."""
    choices = {}
    for actuator in {action.actuator for action in robot.activities.values()}:
        actions = [name for name, action in robot.activities.items() if action.actuator == actuator]
        choices[f"command.{actuator}"] = [*actions, REST], f"the actuator {actuator} has no action"
    for name, skill in robot.skills.items():
        outcomes = ["success", "failure", *map(str.casefold, skill.outcomes), "cancelled", NO_RESULT]
        choices[f"result.{name}"] = outcomes, f"the skill {name} has no outcome"
    return choices


def _require_among(test: core.TextIs, name: str, known: Collection[str], complaint: str) -> None:
    if name not in known:
        hint = suggestion(name, known) or f"; the choices are: {', '.join(known)}"
        raise acl.Error(f'{complaint} "{name}", so this would check nothing{hint}', test.place)
