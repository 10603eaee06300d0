"""What a monitor remembers of each identity that `by` follows, and when it may forget one.

A stranger, who is never in the list, is followed too. A newcomer's past is the stranger's, and one that has
been away for longer than the formula looks back has become the stranger again.
"""

from __future__ import annotations

import math
import pickle
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from qsl import core
from qsl.core import timing
from qsl.errors import Error
from qsl.monitor.circuit import Circuit, copied
from qsl.monitor.gates import PENDING, SETTLED, TRUE, Ending, Gate
from qsl.monitor.listed import ABSENT
from qsl.monitor.operators import Operator

MOST_REMEMBERED = 2_000  # absent identities that cannot be forgotten; each takes time on every row
_MOST_OBLIGATIONS = 1_000  # of one identity, past which it is taken never to settle

Key: TypeAlias = float | str
Values: TypeAlias = tuple[Any, ...]


class Reach(NamedTuple):
    """How long an identity matters: a round of `steps` rows and `span` microseconds for each operator."""

    rounds: int
    steps: int
    span: int
    is_endless: bool  # it may still differ from the stranger after that
    is_kept: bool  # in a way that its present state does not show

    @staticmethod
    def of(nodes: Sequence[core.Node]) -> Reach:
        timed = [node for node in nodes if isinstance(node, core.Temporal | core.History)]
        spans = list(map(timing.reach, timed))
        # The whole turns that `unwrap` remembers cancel in a rate.
        used = {child for node in nodes if not isinstance(node, core.Rate) for child in node.children}
        endless = [
            node
            for node, span in zip(timed, spans, strict=True)
            if span is None and not core.is_future(node) and (node in used or type(node) is not core.Unwrap)
        ]
        lows = [
            core.Span(each.window.low, each.window.in_steps)
            for each in timed
            if isinstance(each, core.Windowed)
        ]
        steps, span = (
            max((each.length for each in (*spans, *lows) if each and each.in_steps == in_steps), default=0)
            for in_steps in (True, False)
        )
        return Reach(len(timed), steps, span, bool(endless), any(map(core.looks_ahead, endless)))


def positions(keys: Iterable[Key], what: str, row: int) -> dict[Key, int]:
    """Of the entries whose identity is known."""
    found: dict[Key, int] = {}
    for position, key in enumerate(keys):
        if key == key and found.setdefault(key, position) != position:
            shown = f'"{key}"' if isinstance(key, str) else f"{key:.15g}"
            raise Error(f"row {row}: two entries of {what} have the identity {shown}")
    return found


def _too_many(what: str) -> Error:
    return Error(
        f"the formula must remember more than {MOST_REMEMBERED:,} entries that have left {what}; "
        "give its temporal operators and statistics bounds, or record the run and check the log"
    )


@dataclass(slots=True)
class Identity:
    state: list[Any]
    position: int = ABSENT
    lasting: Values = ()  # what the cuts of a pause read
    values: Values = ()  # what the parts that look ahead read
    rounds: int = 0  # of absence
    steps: int = 0
    since: float = math.nan  # when this round began


class Snapshot(NamedTuple):
    stranger: Values
    others: tuple[tuple[Key, bool, Values], ...]  # with whether each is in the list
    is_whole: bool  # every entry is among them


class Identities:
    """`held_steps` are the places in each one's state of what `Script.stepped` made."""

    def __init__(self, state: list[Any], reach: Reach, what: str, held_steps: list[int]) -> None:
        self._stranger, self._reach, self._what = Identity(state), reach, what
        self._held_steps = held_steps
        self._known: dict[Key, Identity] = {}
        self.all = [self._stranger]

    def step(self, present: dict[Key, int], now: float, has_sample: bool) -> list[Identity]:
        known, remembered = self._known, 0
        for key in [key for key in known if key not in present]:
            identity = known[key]
            if identity.position != ABSENT:
                identity.position, identity.rounds, identity.steps, identity.since = ABSENT, 0, 0, now
            elif has_sample and self._is_forgotten(identity, now):
                del known[key]
                continue
            remembered += identity.rounds > self._reach.rounds
        if remembered > MOST_REMEMBERED:
            raise _too_many(self._what)
        for key, position in present.items():
            if key not in known:
                known[key] = Identity(deepcopy(self._stranger.state))
            known[key].position = position
        self.all = [self._stranger, *known.values()]
        return self.all

    def begin_with_steps_of(self, rehearsed: Identities) -> None:
        for key, identity in rehearsed._known.items():
            self._known[key] = Identity(deepcopy(self._stranger.state))
            take_steps(self._known[key].state, identity.state, self._held_steps)
        take_steps(self._stranger.state, rehearsed._stranger.state, self._held_steps)

    def _is_forgotten(self, identity: Identity, now: float) -> bool:
        reach = self._reach
        identity.steps += 1
        if identity.steps <= reach.steps or now - identity.since <= reach.span:
            return False
        identity.rounds, identity.steps, identity.since = identity.rounds + 1, 0, now
        overdue = identity.rounds - reach.rounds
        if overdue < 0 or overdue & (overdue - 1) or reach.is_kept:  # it is compared ever less often
            return False
        return not reach.is_endless or pickle.dumps(identity.state) == pickle.dumps(self._stranger.state)

    def snapshot(self, is_whole: bool) -> Snapshot:
        others = ((key, each.position != ABSENT, each.values) for key, each in self._known.items())
        return Snapshot(self._stranger.values, tuple(others), is_whole)


def take_steps(state: list[Any], rehearsed: list[Any], held_steps: list[int]) -> None:
    """Gives a state that has had no row the values in steps of one that has had the first."""
    for index in held_steps:
        if isinstance(state[index], Identities):
            state[index].begin_with_steps_of(rehearsed[index])
        else:
            state[index] = rehearsed[index]


@dataclass(slots=True)
class Prospect:
    """One identity's operators that look ahead, and the open gates that they gave to the quantifier."""

    operators: list[Operator]
    given: deque[Gate] = field(default_factory=deque)
    is_hopeless: bool = False

    def give(self, gate: Gate, may_never_settle: bool) -> None:
        if self.is_hopeless or gate.value != PENDING or (self.given and self.given[-1] is gate):
            return
        self.given.append(gate)
        if self.is_open() and len(self.given) > _MOST_OBLIGATIONS and may_never_settle:
            self.is_hopeless = True
            self.given.clear()

    def is_open(self) -> bool:
        while self.given and self.given[0].value != PENDING:
            self.given.popleft()
        return self.is_hopeless or bool(self.given)


class Prospects(Operator):
    """It keeps an identity that `Identities` has forgotten for as long as the quantifier waits on it."""

    def __init__(self, operators: list[Operator], what: str) -> None:
        super().__init__(TRUE)
        self._stranger, self._what = Prospect(operators), what
        self._known: dict[Key, Prospect] = {}

    def step(self, snapshot: Snapshot) -> list[tuple[Prospect, bool, Values]]:
        """Each one, whether it is in the list, and its present values."""
        gone, known = self._known, {}
        steps = [(self._stranger, False, snapshot.stranger)]
        for key, is_present, values in snapshot.others:
            known[key] = gone.pop(key) if key in gone else self._newcomer()
            steps.append((known[key], is_present, values))
        awaited = {key: prospect for key, prospect in gone.items() if prospect.is_open()}
        if len(awaited) > MOST_REMEMBERED:
            raise _too_many(self._what)
        self._known = known | awaited
        return steps + [(prospect, False, snapshot.stranger) for prospect in awaited.values()]

    def _newcomer(self) -> Prospect:
        operators = self._stranger.operators
        return Prospect(copied(operators, SETTLED[TRUE], Circuit(operators, 0)))

    def _operators(self) -> Iterator[Operator]:
        return (each for prospect in (self._stranger, *self._known.values()) for each in prospect.operators)

    def held(self) -> Iterable[Gate]:
        given = [gate for prospect in self._known.values() for gate in prospect.given]
        return given + [gate for operator in self._operators() for gate in operator.held()]

    def set_bias(self, value: int) -> None:
        for operator in self._operators():
            operator.set_bias(value)

    def end(self, ending: Ending) -> None:
        for operator in self._operators():
            operator.end(ending)

    def suppose(self, ending: Ending, value: int) -> None:
        for operator in self._operators():
            operator.suppose(ending, value)
