"""Chooses among a proposition's alternatives, learning a clause from each conflict.

Each part of the proposition is a Boolean variable v, with the literals 2v (it holds) and 2v + 1.
Differences are checked as the rows are chosen; the caller judges each complete choice.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Sequence

from qsl.reasoner.budget import Budget
from qsl.reasoner.differences import Differences
from qsl.reasoner.logic import Below, Disjunction, Proposition, Related, Row, parts_of, reachable

# Given a complete choice, returns some of its parts that cannot hold together, or None to accept it.
Judge = Callable[[list[Proposition]], Iterable[Proposition] | None]

_DECAY = 0.95
_FIRST_RESTART = 100


def search(
    root: Proposition, judge: Judge, budget: Budget, below: Below = parts_of
) -> list[Proposition] | None:
    """Rows and relations that `judge` accepts and that make `root` true, or None if there are none."""
    return _Search(root, budget, below).run(judge)


class _Search:
    def __init__(self, root: Proposition, budget: Budget, below: Below) -> None:
        self._root, self._budget, self._below = root, budget, below
        self._literals: dict[Proposition, int] = {}
        rows: dict[int, Row] = {}
        nodes = list(reachable(root, below))
        count = 0
        for node in nodes:
            budget.spend()
            if node not in self._literals:
                self._literals[node] = 2 * count
                if isinstance(node, Row):
                    rows[count] = node
                    self._literals[node.negated()] = 2 * count + 1
                count += 1
        self._differences = Differences(rows)
        self._true = [False] * (2 * count)
        self._level, self._activity, self._phase = [0] * count, [0.0] * count, [1] * count
        self._reason: list[list[int]] = [[]] * count
        self._watches: list[list[list[int]]] = [[] for _ in range(2 * count)]
        self._heap = [(0.0, variable) for variable in range(count)]
        self._bump = 1.0
        self._trail: list[int] = []
        self._decisions: list[int] = []  # where each level starts on the trail
        self._propagated = self._in_differences = 0
        self._units = [self._literals[root]]
        for node in nodes:
            fails, parts = self._literals[node] ^ 1, [self._literals[part] for part in below(node)]
            for options in [parts] if isinstance(node, Disjunction) else [[part] for part in parts]:
                if options:
                    self._watch([fails, *options])
                else:
                    self._units.append(fails)

    def run(self, judge: Judge) -> list[Proposition] | None:
        for unit in self._units:
            if self._true[unit ^ 1]:
                return None
            self._assign(unit, [])
        conflicts, restart = 0, _FIRST_RESTART
        while True:
            self._budget.spend()
            conflict = self._propagate() or self._check_differences()
            if conflict is None:
                if conflicts >= restart:
                    conflicts, restart = 0, restart * 6 // 5
                    self._backtrack(0)
                if self._decide():
                    continue
                chosen = self._chosen()
                refused = judge(chosen)
                if refused is None:
                    return chosen
                conflict = self._keep([self._literals[part] ^ 1 for part in refused])
            conflicts += 1
            if not self._learn(conflict):
                return None

    def _chosen(self) -> list[Proposition]:
        """Only what the root needs: one true alternative of each disjunction."""

        def needed(node: Proposition) -> Sequence[Proposition]:
            if isinstance(node, Disjunction):
                return [next(part for part in node.parts if self._true[self._literals[part]])]
            return self._below(node)

        return [node for node in reachable(self._root, needed) if isinstance(node, Row | Related)]

    def _watch(self, clause: list[int]) -> None:
        self._watches[clause[0]].append(clause)
        self._watches[clause[1]].append(clause)

    def _keep(self, conflict: list[int]) -> list[int]:
        """Remember a clause that is false at present, so that its cause is not looked for again."""
        conflict.sort(key=lambda literal: -self._level[literal >> 1])
        if len(conflict) > 1:
            self._watch(conflict)
        return conflict

    def _assign(self, literal: int, reason: list[int]) -> None:
        if not self._true[literal]:
            self._true[literal] = True
            self._level[literal >> 1], self._reason[literal >> 1] = len(self._decisions), reason
            self._trail.append(literal)

    def _propagate(self) -> list[int] | None:
        """Follow the clauses that have one literal left; returns one that has none."""
        true, watches, trail = self._true, self._watches, self._trail
        while self._propagated < len(trail):
            false = trail[self._propagated] ^ 1
            self._propagated += 1
            watching, watches[false] = watches[false], []
            for position, clause in enumerate(watching):
                if clause[0] == false:
                    clause[0], clause[1] = clause[1], false
                other = clause[0]
                if not true[other]:
                    for index in range(2, len(clause)):
                        if not true[clause[index] ^ 1]:
                            clause[1], clause[index] = clause[index], false
                            break
                    else:
                        if true[other ^ 1]:
                            watches[false] += watching[position:]
                            return clause
                        self._assign(other, clause)
                watches[clause[1]].append(clause)
        return None

    def _check_differences(self) -> list[int] | None:
        while self._in_differences < len(self._trail):
            if cycle := self._differences.add(self._trail[self._in_differences]):
                return self._keep([literal ^ 1 for literal in cycle])
            self._in_differences += 1
        return None

    def _decide(self) -> bool:
        while self._heap:
            _, variable = heapq.heappop(self._heap)
            if not self._true[2 * variable] and not self._true[2 * variable + 1]:
                holds = self._differences.holds(2 * variable)
                self._decisions.append(len(self._trail))
                self._assign(2 * variable + (self._phase[variable] if holds is None else not holds), [])
                return True
        return False

    def _backtrack(self, level: int) -> None:
        if level >= len(self._decisions):
            return
        start = self._decisions[level]
        for literal in reversed(self._trail[start : self._in_differences]):
            self._differences.remove(literal)
        for literal in self._trail[start:]:
            self._true[literal], self._phase[literal >> 1] = False, literal & 1
            heapq.heappush(self._heap, (-self._activity[literal >> 1], literal >> 1))
        del self._trail[start:], self._decisions[level:]
        self._propagated, self._in_differences = start, min(self._in_differences, start)
        if len(self._heap) > 4 * len(self._activity) or self._bump > 1e100:
            self._activity = [activity / self._bump for activity in self._activity]
            self._bump = 1.0
            self._heap = sorted((-activity, variable) for variable, activity in enumerate(self._activity))

    def _learn(self, conflict: list[int]) -> bool:
        """Resolve until one literal of the latest level is left, and jump back. False if none is to blame."""
        level = max((self._level[literal >> 1] for literal in conflict), default=0)
        if level == 0:
            return False
        self._backtrack(level)
        seen: set[int] = set()
        earlier: list[int] = []
        pending, position, clause = 0, len(self._trail), conflict
        while True:
            for literal in clause:
                variable = literal >> 1
                if variable not in seen and self._level[variable] > 0:
                    seen.add(variable)
                    self._activity[variable] += self._bump
                    if self._level[variable] == level:
                        pending += 1
                    else:
                        earlier.append(literal)
            position -= 1
            while self._trail[position] >> 1 not in seen:
                position -= 1
            pending -= 1
            if pending == 0:
                break
            clause = self._reason[self._trail[position] >> 1]
        self._bump /= _DECAY
        asserted = self._trail[position] ^ 1
        learned = self._keep([asserted, *earlier])
        self._backtrack(self._level[learned[1] >> 1] if earlier else 0)
        self._assign(asserted, learned)
        return True
