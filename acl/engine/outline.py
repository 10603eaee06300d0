"""A look inside a run: its running forms, and the values that they hold. Looking changes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from acl.engine import forms
from acl.engine.activities import Activity, CallActivity, PrimitiveActivity, SkillActivity
from acl.engine.activities.skills import WithResultActivity
from acl.engine.expressions import MICROSECONDS, Variable
from acl.language.syntax import Value, quoted

_TIMED = (forms.Call, forms.Initiate, forms.Primitive, forms.WaitUntil)  # the forms that `elapsed` can mean
_ITERATING = (forms.ForEach, forms.ForEachInList)
_MOST_ENTRIES = 8
_LONGEST_TEXT = 80


class RunningForm(NamedTuple):
    form: forms.Form
    depth: int
    state: Literal["running", "cleanup", "suspended"]
    elapsed: float
    position: str  # its pass or state
    names: Mapping[str, Value]  # that it binds
    arguments: Mapping[str, Value]  # of a primitive or a skill

    @property
    def shown(self) -> dict[str, str]:
        return {name: briefly(value) for name, value in (*self.names.items(), *self.arguments.items())}


class Within(NamedTuple):
    """What an expression sees at one point of a run, besides the readings and the variables."""

    names: Mapping[str, Value] = {}
    elapsed: float = 0.0


def outline(root: Activity[Any], is_paused: bool) -> Iterator[RunningForm]:
    """Each form before those inside it, and those that are awake before those that sleep."""
    stack, may_clean = [(root, 0, is_paused)], root.world.cleanups > 0
    while stack:
        activity, depth, is_asleep = stack.pop()
        bound, values = _bound(activity), activity.frame.values
        yield RunningForm(
            activity.form,
            depth,
            "suspended" if is_asleep else "cleanup" if may_clean and activity.is_cleaning() else "running",
            (activity.clock.now - activity.started) / MICROSECONDS,
            activity.position_text(),
            {name.name: values[name] for name in bound if name in values} if bound else {},
            _arguments(activity),
        )
        for children, sleep in ((activity.asleep(), True), (activity.awake(), is_asleep)):
            for child in reversed(children):
                stack.append((child, depth + 1, sleep))


def as_tree(running: list[RunningForm]) -> dict[str, Any] | None:
    path: list[dict[str, Any]] = []
    for each in running:
        extras = {"position": each.position, "values": each.shown}
        node = {
            "form": each.form.label,
            "place": str(each.form.place or ""),
            "state": each.state,
            "elapsed": each.elapsed,
            **{key: value for key, value in extras.items() if value},
            "children": [],
        }
        path[each.depth :] = [node]
        if each.depth:
            path[-2]["children"].append(node)
    return path[0] if path else None


def within(running: list[RunningForm], program: str | None = None) -> Within:
    """At the first innermost form, or the first of that program's own. Inner names hide outer ones."""
    start = next((index for index, each in enumerate(running) if calls(each.form, program)), None)
    path: list[RunningForm] = []
    for index, each in enumerate(running):
        if index > (start or 0) and each.depth < len(path):
            break
        if start is not None and index > start and isinstance(each.form, forms.Call):
            break
        path[each.depth :] = [each]
    names = {name.casefold(): value for each in path for name, value in each.names.items()}
    if start is not None and isinstance(running[start].form, forms.SkillCall):
        names |= {name.casefold(): value for name, value in running[start].arguments.items()}
    timed = [each.elapsed for each in path if isinstance(each.form, _TIMED)]
    return Within(names, timed[-1] if timed else 0.0)


def calls(form: forms.Form, program: str | None) -> bool:
    """`program` may also be a skill or an action."""
    match form:
        case forms.Call():
            return form.program.name.casefold() == program
        case forms.SkillCall():
            return form.name.casefold() == program
        case forms.Primitive():
            return form.action.casefold() == program
    return False


def briefly(value: Value) -> str:
    if isinstance(value, tuple):
        more = " ..." if len(value) > _MOST_ENTRIES else ""
        text = f"({' '.join(map(briefly, value[:_MOST_ENTRIES]))}{more})"
    else:
        text = f"{value:.6g}" if isinstance(value, float) else quoted(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _bound(activity: Activity[Any]) -> tuple[Variable, ...]:
    form = activity.form
    if isinstance(activity, CallActivity):
        return activity.program.parameters
    if isinstance(activity, WithResultActivity):
        return activity.form.variables if activity.is_in_body else ()
    if isinstance(form, forms.LetStar):
        return tuple(binding.variable for binding in form.bindings)
    return form.variables if isinstance(form, _ITERATING) else ()


def _arguments(activity: Activity[Any]) -> dict[str, Value]:
    if isinstance(activity, SkillActivity):
        return dict(zip(activity.form.skill.parameters, activity.arguments, strict=True))
    if isinstance(activity, PrimitiveActivity):
        world, actuator = activity.world, activity.form.actuator
        if world.commanders.get(actuator) is activity and (command := world.commands.get(actuator)):
            return dict(zip(activity.form.parameters, command.arguments, strict=True))
    return {}
