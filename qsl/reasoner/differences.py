"""Rows read as bounds on differences, kept consistent as they come and go.

Every row is split into two sides, each an unknown of its own: a.hi <= b.lo has a.hi and b.lo, and a row
of a Star constraint has each point's distance from one line. Such bounds have a solution unless their
graph has a negative cycle. That ignores how the sides depend on one another, so a conflict found here
is real, and the linear program has the last word on the rest.
"""

import heapq
import math
from collections.abc import Mapping

from qsl.reasoner.forms import Form
from qsl.reasoner.logic import Row


def _sides(form: Form) -> tuple[Form, Form]:
    """Two forms whose difference is `form` without its constant."""
    owner = form.terms[0][0].owner
    first = tuple(term for term in form.terms if term[0].owner == owner)
    if len(form.terms) == 2:
        first = form.terms[:1]
    rest = Form(tuple(term for term in form.terms if term not in first))
    return (Form(first), -rest) if first[0][1] > 0 else (rest, -Form(first))


class Differences:
    """Literal 2v says that row v holds, and 2v + 1 that it does not."""

    def __init__(self, rows: Mapping[int, Row]) -> None:
        nodes: dict[Form, int] = {}
        ends = {
            variable: [nodes.setdefault(side, len(nodes)) for side in _sides(row.form)]
            for variable, row in rows.items()
        }
        # In this unit, all the strict rows of a cycle together come to less than any gap between constants.
        unit = math.lcm(*(row.form.constant.denominator for row in rows.values())) * (len(nodes) + 1)
        self._edges: dict[int, tuple[int, int, int]] = {}  # target <= source + weight
        for variable, row in rows.items():
            if row.approximate and row.form.constant:
                continue
            target, source = ends[variable]
            weight = int(-row.form.constant * unit) - row.strict
            self._edges[2 * variable] = (source, target, weight)
            self._edges[2 * variable + 1] = (target, source, -weight - 1)
        self._values = [0] * len(nodes)
        self._outgoing: list[list[tuple[int, int, int]]] = [[] for _ in nodes]

    def holds(self, literal: int) -> bool | None:
        """In the present solution; None for a literal that is no edge."""
        if literal not in self._edges:
            return None
        source, target, weight = self._edges[literal]
        return self._values[target] <= self._values[source] + weight

    def add(self, literal: int) -> list[int] | None:
        """Take the literal on, or else return the literals of a negative cycle, this one among them."""
        if literal not in self._edges:
            return None
        source, target, weight = self._edges[literal]
        values = self._values
        drop = values[source] + weight - values[target]
        if drop < 0:
            # Dijkstra's algorithm on how far each value must fall; if the source must too, there is a cycle.
            drops, came = {target: drop}, {target: (source, literal)}
            heap = [(drop, target)]
            while heap:
                drop, node = heapq.heappop(heap)
                if drop > drops[node]:
                    continue
                for neighbour, step, reason in self._outgoing[node]:
                    further = values[node] + drop + step - values[neighbour]
                    if further < drops.get(neighbour, 0):
                        drops[neighbour], came[neighbour] = further, (node, reason)
                        if neighbour == source:
                            return _cycle(came, source)
                        heapq.heappush(heap, (further, neighbour))
            for node, drop in drops.items():
                values[node] += drop
        self._outgoing[source].append((target, weight, literal))
        return None

    def remove(self, literal: int) -> None:
        """Undo the latest `add` that succeeded."""
        if literal in self._edges:
            self._outgoing[self._edges[literal][0]].pop()


def _cycle(came: Mapping[int, tuple[int, int]], start: int) -> list[int]:
    node, literal = came[start]
    literals = [literal]
    while node != start:
        node, literal = came[node]
        literals.append(literal)
    return literals
