"""Resolves a formula against the signals of one log, giving the core language."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from qsl import core
from qsl.calculi import Body, algebra
from qsl.core.marks import marks_of
from qsl.errors import Error, Place
from qsl.language import syntax
from qsl.language.durations import offset
from qsl.language.environment import Environment, TooLarge, Written, too_deep
from qsl.language.formulas import lower_formula
from qsl.language.objects import lower_object
from qsl.language.parser import NESTING_LIMIT
from qsl.language.routes import Routes, plain
from qsl.language.scope import Scope
from qsl.language.signals import Signals
from qsl.language.spans import collected_term
from qsl.language.terms import lower_term
from qsl.traces import Names

DEFAULT_TOLERANCE = 0.002
SIZE_LIMIT = 50_000
# A constraint or a polygon adds levels of its own to those written.
_GRAPH_DEPTH_LIMIT = NESTING_LIMIT + 50

Meaning = TypeVar("Meaning")


class Binder:
    """Gives each expression its meaning once, as a formula, a term or an object."""

    def __init__(
        self,
        scope: Scope,
        names: Names,
        constants: Mapping[str, float] | None = None,
        tolerance: float | None = None,
    ) -> None:
        self.top = Environment(scope)
        self.constants = constants or {}
        self.objects: dict[str, Body] = {}
        self.undeclared: dict[str, Body] = {}  # finding one by its columns is slow, so it is done once
        self._meanings: dict[tuple[Written, object], Any] = {}
        # How deep each meaning nests, so that the limit does not depend on the order of definitions.
        self._heights: dict[tuple[Written, object], int] = {}
        self._under_way: dict[tuple[Written, object], int] = {}
        self.routes = Routes(self)
        self.signals = Signals(self, names)
        self.tolerance = DEFAULT_TOLERANCE
        if tolerance is not None:
            self.tolerance = tolerance
        elif scope.tolerance:
            self.tolerance = self.number(Written(scope.tolerance.value, self.top))
            if not 0 <= self.tolerance < float("inf"):
                raise Error("the tolerance must be finite and not negative", scope.tolerance.value.place)
        self.signals.read_policies()
        self._limits = {
            kind: offset(self, Written(each.value, self.top)) for kind, each in scope.limits.items()
        }

    def bind(self, definition: syntax.Definition) -> core.Bound:
        written = Written(definition.body, self.top.home(definition))
        root = self._has_value(definition, written) if definition.kind == "metric" else self.formula(written)
        _check_depth(root, definition.body.place)
        self._refuse_hiding_metrics(root)
        collected = self._collected(definition, written, marks_of(root))
        objects = {plain(name): plain(body.description) for name, body in self.objects.items()}
        return core.Bound(
            str(definition.name),
            root,
            objects,
            collected,
            self._logged_sizes(),
            start=self._limits.get("from"),
            end=self._limits.get("to"),
        )

    def _collected(
        self, formula: syntax.Definition, body: Written, marks: list[str]
    ) -> tuple[core.Collected, ...]:
        columns: dict[str, core.Collected] = {}
        for collect in formula.collects:
            label, mark = collect.label, str(collect.mark)
            if mark not in marks:
                advice = f"it has {', '.join(marks)}" if marks else f"write @{mark} before the part meant"
                raise Error(f"{formula.name} has no mark {mark}; {advice}", collect.mark.place)
            if label in columns:
                raise Error(f"{label} is collected twice; name one: NAME = ...", collect.term.place)
            columns[label] = core.Collected(label, collected_term(self, body.part(collect.term), marks), mark)
        return tuple(columns.values())

    def _has_value(self, metric: syntax.Definition, body: Written) -> core.Formula:
        """A metric is bound as `NAME == NAME`, which is unknown just when the metric is."""
        value = core.AtEnd(self.term(body), str(metric.name), place=metric.name.place)
        return core.Compare("==", value, value, place=metric.body.place)

    def _refuse_hiding_metrics(self, root: core.Formula) -> None:
        """After `metric speed = mean_over(speed)`, `always(speed < 2)` would test only the mean."""
        if self.signals.is_open or all(each.kind != "metric" for each in self.top.scope.definitions.values()):
            return
        timed = (node for node in core.walk(root) if isinstance(node, core.Temporal | core.History))
        across_rows = (part for node in timed if not isinstance(node, core.AtEnd) for part in node.children)
        for metric in (node for node in core.walk(*across_rows) if isinstance(node, core.AtEnd)):
            name, owner = metric.name, self.signals.names.owner
            if self.signals.locate(name) in (name, f"{name}.data"):
                raise Error(
                    f"{name} is both a metric and a signal of {owner}; rename the metric", metric.place
                )

    def _logged_sizes(self) -> tuple[tuple[str, core.Term], ...]:
        owners: dict[core.Term, str] = {}
        for body in (*self.objects.values(), *self.bodies()):
            for extent in body.extents.values():
                if not (body.corners or isinstance(extent.size, core.Scalar)):
                    owners.setdefault(algebra.unguarded(extent.size), body.name)
        free = core.free_variables(*owners)
        return tuple((plain(name), size) for size, name in owners.items() if not free[size])

    def formula(self, written: Written) -> core.Formula:
        return self._meaning(written, lower_formula)

    def term(self, written: Written) -> core.Term:
        term = self._meaning(written, lower_term)
        is_event = isinstance(term, core.Signal) and str(term.channel) in self.signals.names.events
        return core.Received(term, place=term.place) if is_event else term

    def body(self, written: Written) -> Body:
        return self._meaning(self.routes.named(written), lower_object)

    def bodies(self) -> list[Body]:
        """Every object met so far, with or without a name."""
        return [meaning for meaning in self._meanings.values() if isinstance(meaning, Body)]

    def is_supplied(self, word: str) -> bool:
        """Whether a constant of the caller's hides this built-in word. A file's own statement comes first."""
        return word in self.constants and not (word == "tolerance" and self.top.scope.tolerance)

    def number(self, written: Written) -> float:
        if written.as_passed().is_word("inf") and not self.is_supplied("inf"):
            return float("inf")  # no signal of that name can be meant here
        term = self.term(written)
        if not isinstance(term, core.Scalar):
            raise Error("this must be a constant", written.as_passed().expression.place)
        return term.value

    def _meaning(self, written: Written, lower: Callable[["Binder", Written], Meaning]) -> Meaning:
        is_unwritten, written = written.is_part_of_argument(), written.as_passed()
        key, place = (written, lower), written.expression.place
        if len(self._under_way) + self._heights.get(key, 0) > NESTING_LIMIT:
            raise too_deep(place)
        if key not in self._meanings:
            if key in self._under_way:
                owner = written.environment.owner
                raise Error(f"{owner.name if owner else 'this'} is defined in terms of itself", place)
            if len(self._meanings) > SIZE_LIMIT:
                raise TooLarge(
                    f"with its relations written out, this has more than {SIZE_LIMIT:,} parts", place
                )
            self._under_way[key] = 0
            try:
                with _blaming(written):
                    meaning = lower(self, written)
            finally:
                self._heights[key] = self._under_way.pop(key)
            if isinstance(meaning, core.Node) and not (is_unwritten or written.environment.is_standard):
                meaning = replace(meaning, place=place)
            self._meanings[key] = meaning
        if user := next(reversed(self._under_way), None):
            self._under_way[user] = max(self._under_way[user], self._heights[key] + 1)
        found: Meaning = self._meanings[key]
        return found


@contextmanager
def _blaming(written: Written) -> Iterator[None]:
    """Puts an error that has no place at the nearest text of the user's own."""
    try:
        yield
    except Error as error:
        if error.diagnostics[0].place is not None or written.environment.is_standard:
            raise
        raise Error(error.diagnostics[0].message, written.expression.place) from None
    except RecursionError:  # every_axis takes more of Python's stack than the limit allows for
        raise too_deep(written.expression.place) from None
    except (ArithmeticError, ValueError):
        raise Error("this constant has no value, as 1 / 0 has none", written.expression.place) from None


def _check_depth(root: core.Node, place: Place) -> None:
    depths: dict[core.Node, int] = {}
    for node in core.walk(root):
        # A constraint's definition is large, but only a few levels deeper than what it reads.
        parts = node.reads if isinstance(node, core.Spatial) else node.children
        depths[node] = 1 + max(map(depths.__getitem__, parts), default=0)
    if depths[root] > _GRAPH_DEPTH_LIMIT:
        raise too_deep(place)
