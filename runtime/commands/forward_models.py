"""The files behind forward models: what `acl fit` learns from, and what `acl plan` writes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import click

import acl
import qsl
from acl.learn import UnreachableError, forward
from acl.learn.forward import Examples, ForwardModel, Performer
from acl.learn.model_files import digest, moved_file
from qsl import Error
from qsl.task import Task
from qsl.wording import printable
from runtime.commands.progress import progress_bar
from runtime.trials.folder import TrialFolder


def gather(
    paths: Sequence[Path], filters: Sequence[str], targets: Sequence[str], inputs: Sequence[str]
) -> tuple[Examples, Performer | None, dict[str, str]]:
    """The examples, the program that performed them (from the working folder), and the task's sources."""
    spec = forward.require_task(qsl.load(paths[0])) if paths[0].suffix.lower() == ".qsl" else None
    data = _folders_or_table(paths if spec is None else paths[1:])
    if spec is None:
        if data[0].is_dir():
            raise Error(f"give the task's .qsl file before {data[0]}")
        if not targets:
            raise Error(f"say which column of {data[0]} to predict, with --target COLUMN")
        return forward.table_examples(_table(data[0]), targets, inputs, filters), None, {}
    if targets or inputs:
        raise Error("the task says what to predict from what, so --target and --input cannot go with it")
    sources = {source.name: source.text for source in spec.sources}
    if data[0].is_dir():
        return *_trial_examples(forward.Examiner(spec, filters), data), sources
    task, table = spec.task, _table(data[0])
    return forward.table_examples(table, task.predictions, [*task.parameters], filters, spec), None, sources


def _folders_or_table(paths: Sequence[Path]) -> list[Path]:
    data = list({path.resolve(): path for path in paths}.values())
    if len(data) == 1 or (data and all(path.is_dir() for path in data)):
        return data
    missing = next((path for path in data if not path.exists()), None)
    raise Error(f"there is no {missing}" if missing else "give folders of acl babble, or one table")


def _trial_examples(examiner: forward.Examiner, paths: Sequence[Path]) -> tuple[Examples, Performer]:
    folders = [TrialFolder(path) for path in paths]
    performer = _performer(folders)
    findings = []
    with progress_bar("reading trials", sum(len(folder.entries()) for folder in folders)) as advance:
        for folder in folders:
            for finding in folder.findings(examiner):
                findings.append(finding)
                advance()
    return examiner.examples(findings), performer


def relocated(model: ForwardModel, old: Path, new: Path) -> ForwardModel:
    """The model with its program's file, which was relative to one folder, relative to another."""
    return replace(model, performer=model.performer and _moved(model.performer, old, new))


@dataclass(frozen=True)
class ActionRequest:
    """The options of `acl plan` for a forward model."""

    goals: Sequence[str]
    tolerance: Mapping[str, float]
    name: str
    samples: int
    seed: int
    rules: str | None
    despite_doubts: bool


def plan_action(
    path: Path, model: ForwardModel, request: ActionRequest, folder: Path
) -> tuple[str, Sequence[str]]:
    """The program, as it is to be written in this folder, and any doubts that the request lets pass."""
    planner = forward.Planner(model, _task(model, request.rules))
    goal = _goal(request.goals, model)
    doubts = _changes(path, model, request.name)
    model = relocated(model, path.parent, folder)
    numbers = {effect: value for effect, value in goal.items() if not isinstance(value, str)}
    if numbers == goal:
        plan = planner.plan(numbers, request.samples, request.seed, request.tolerance)
        for effect, value in plan.predicted.items():
            predicted = f"{printable(effect)} = {value:.4g}"
            click.echo(f"predicted {predicted}, give or take {plan.spread[effect]:.2g}", err=True)
        doubts = (*plan.doubts, *doubts)
        program = forward.write_plan(model, replace(plan, doubts=doubts), request.name, despite_doubts=True)
    elif model.performer is None:
        example = f"{model.effects[0].name}=1.5"
        raise Error(f"expected a number, as in {example}: only a model of trials can read its goal")
    else:
        table = forward.plan_table(planner, goal, request.samples, request.seed, request.tolerance)
        sound = sum(not plan.doubts for plan in table.plans.values())
        ranges = (f"{one.effect} from {one.edges[0]:.4g} to {one.edges[-1]:.4g}" for one in table.sensed)
        click.echo(
            f"has an action for {sound} of {len(table.plans)} goals, with {' and '.join(ranges)}", err=True
        )
        program = forward.write_table(model, table, request.name, doubts)
    if doubts and not request.despite_doubts:
        reasons = printable("; ".join(doubts))
        raise UnreachableError(f"{reasons}; see --tolerance and --despite-doubts")
    for doubt in doubts:
        click.echo(f"doubt: {printable(doubt)}", err=True)
    return program, doubts


def _task(model: ForwardModel, rules: str | None) -> Task | None:
    if rules is None:
        return model.task()
    return None if rules == "none" else qsl.load(rules).task


def _changes(path: Path, model: ForwardModel, name: str) -> tuple[str, ...]:
    """A doubt, if the action's program is no longer the one that was tried."""
    if model.performer is None:
        return ()
    file = os.path.normpath(path.parent / model.performer.file)
    module = acl.load(file)
    if name.casefold() in module.definitions:
        raise Error(f"{file} already defines {name}; give the plan another name, with --name")
    is_same = digest(module.sources.values()) == model.performer.digest
    return () if is_same else (f"{file} has changed since the trials were made",)


def _goal(goals: Sequence[str], model: ForwardModel) -> dict[str, float | str]:
    goal: dict[str, float | str] = {}
    for text in goals:
        name, value = _goal_part(text, model)
        if name in goal:
            raise Error(f"the goal for {name} is given twice")
        goal[name] = value
    return goal


def _goal_part(text: str, model: ForwardModel) -> tuple[str, float | str]:
    """A value that is no number is kept as text, to be read from the sensors. Either side may hold an `=`."""
    named = re.fullmatch(r"([^(].*?)=\s*(\(.*|[^=]*)", text.strip(), re.DOTALL)
    name, value = (part.strip() for part in named.groups()) if named else (model.effects[0].name, text)
    if named or len(model.effects) == 1:
        with suppress(ValueError):
            return name, float(value)
    if named and (value.startswith("(") or (acl.is_name(value) and not value[0].isdigit())):
        return name, value
    raise Error(f"expected a goal such as {model.effects[0].name}=1.5, not {text}")


def _table(path: Path) -> qsl.Trace:
    # With a rate, a column called time is a column like any other, in any order.
    return qsl.read_trace(path, rate=1.0)


def _performer(folders: Sequence[TrialFolder]) -> Performer:
    first, *others = (_moved(folder.settings().performer, folder.path, Path()) for folder in folders)
    for folder, other in zip(folders[1:], others, strict=True):
        if replace(other, file=first.file) != first:
            raise Error(f"{folders[0].path} and {folder.path} hold trials of different programs")
    return first


def _moved(performer: Performer, old: Path, new: Path) -> Performer:
    return replace(performer, file=moved_file(performer.file, old, new))
