"""What is known of a form before it runs, worked out from its parts."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypedDict

from acl.checks.context import LimitError
from acl.checks.scope import Received
from acl.engine import forms
from acl.engine.expressions import Expression, Fault, Frame, Reads
from acl.engine.forms import SUCCESS, Form, Shape
from acl.engine.memory import Memory
from acl.language import limits
from acl.language.syntax import Code
from qsl.errors import Place

SUCCEEDS = frozenset({SUCCESS})
ANY_OUTCOME = ""  # among the outcomes of a form that could not be checked, so that no more is said of it
_LABEL_WIDTH = 60


class FormFields(TypedDict):
    """The fields that every form has."""

    label: str
    place: Place | None
    outcomes: frozenset[str]
    results: frozenset[Shape]
    actuators: frozenset[str]
    memories: tuple[Memory, ...]
    size: int
    depth: int


def facts(
    label: str,
    place: Place | None,
    outcomes: Iterable[str],
    parts: Sequence[Form | Expression | None],
    memories: Sequence[Memory] = (),
    results: Iterable[Shape] | None = None,
) -> FormFields:
    """Without `results`, a success has no values."""
    outcomes = frozenset(outcomes)
    inner = [part for part in parts if isinstance(part, Form)]
    size = 1 + sum(part.size for part in parts if part) + sum(memory.size for memory in memories)
    depth = 1 + max((part.depth for part in inner), default=0)
    if depth > limits.FORM_DEPTH:
        raise LimitError(f"forms and the programs they call nest more than {limits.FORM_DEPTH} deep", place)
    if size > limits.WORK:
        raise LimitError(f"this has more than {limits.WORK:,} parts once its calls are written out", place)
    return FormFields(
        label=label,
        place=place,
        outcomes=outcomes,
        results=bare_results(outcomes) if results is None else frozenset(results),
        actuators=frozenset[str]().union(*(part.actuators for part in inner)),
        memories=tuple(memories),
        size=size,
        depth=depth,
    )


def bare_results(outcomes: Iterable[str]) -> frozenset[Shape]:
    return frozenset({()} if SUCCESS in outcomes else ())


def results_of(parts: Iterable[Form]) -> frozenset[Shape]:
    return frozenset[Shape]().union(*(part.results for part in parts))


def unchecked(place: Place | None) -> Form:
    """Stands in for a form with a mistake in it. It never runs."""
    return Form(label="", place=place, outcomes=SUCCEEDS | {ANY_OUTCOME})


def sequence(steps: Sequence[Form], place: Place | None) -> Form:
    if len(steps) == 1 and steps[0].received is None:
        return steps[0]
    outcomes = set(steps[-1].outcomes if steps else SUCCEEDS)
    for step, following in pairwise(steps):
        if following.received is None:
            outcomes |= step.outcomes - SUCCEEDS
    results = bare_results(SUCCEEDS)
    for step in steps:
        passes_on = None in step.results  # those of the form before it
        results = (step.results - {None}) | results if passes_on else step.results
    return forms.Sequence(tuple(steps), **facts("sequence", place, outcomes, steps, results=results))


def call(
    program: forms.Program,
    arguments: Sequence[Expression | None],
    label: str,
    place: Place | None,
    memories: Sequence[Memory] = (),
) -> forms.Call:
    tests = [test for _, test in program.conditions]
    parts = [*tests, *arguments, *program.defaults, *program.memories]
    known = facts(label, place, program.outcomes, [program.body, *parts], memories, program.results)
    return forms.Call(program, tuple(arguments), **known)


def outcomes_of(parts: Iterable[Form]) -> frozenset[str]:
    return frozenset[str]().union(*(part.outcomes for part in parts))


def unmatched(tests: Sequence[Expression], received: Received) -> frozenset[str]:
    """The outcomes that can get past all of these tests."""
    frame = Frame({})
    decided_by_outcome = [test for test in tests if test.reads in Reads.OUTCOME]

    def is_caught(outcome: str) -> bool:
        frame.values[received.slot] = outcome
        try:
            return outcome != ANY_OUTCOME and any(test.value(frame) for test in decided_by_outcome)
        except Fault:
            return False

    return frozenset(outcome for outcome in received.possible if not is_caught(outcome))


def excerpt(node: Code) -> str:
    """The start of a node's text, as a label."""
    if node.place is None:
        return ""
    start, end = node.place.start, node.place.end
    text = " ".join(node.place.source.text[start : min(end, start + 4 * _LABEL_WIDTH)].split())
    return text if len(text) <= _LABEL_WIDTH else f"{text[: _LABEL_WIDTH - 3]}..."
