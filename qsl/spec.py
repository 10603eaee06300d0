"""Formulas and the files that hold them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsl import core
from qsl.calculi import Body
from qsl.errors import Error, Place, Source, suggestion
from qsl.language import Reader, Scope, gather, parse_expression, syntax, whole
from qsl.language.binding import Binder
from qsl.language.environment import Written
from qsl.language.scope import overruled
from qsl.language.signals import OpenNames
from qsl.language.survey import check_definitions, scene_names
from qsl.task import Task
from qsl.traces import Names, Trace, as_log

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from qsl.checker import Result
    from qsl.checker.measuring import Measurement, Measurements
    from qsl.monitor import Monitor
    from qsl.reasoner import Facts


class Formula:
    """A formula whose names are not yet tied to any log."""

    def __init__(self, spec: Spec, definition: syntax.Definition) -> None:
        self.spec = spec
        self.name = str(definition.name)
        self.place = definition.body.place
        self._definition = definition

    def __repr__(self) -> str:
        return f"<qsl.Formula {self.name}>"

    def bind(self, names: Names, constants: Mapping[str, float] | None = None) -> core.Bound:
        """Resolve signals and objects against the names that a log or a stream has."""
        binder = Binder(self.spec.scope, names, constants)
        bound = binder.bind(self._definition)
        for name in binder.signals.policy_names:
            # A misspelt setting would be ignored in silence. One for another formula's signal is no mistake.
            is_known = any(
                each.find(str(name)) or each.within(str(name)) for each in (names, self.spec.reads)
            )
            if not is_known and self.spec.scope.owns(name) and str(name) not in ("tf", syntax.EVERY_SIGNAL):
                names.require(str(name), name.place)
        return bound

    def bind_scene(self) -> core.Bound:
        """Resolve with no log: every undeclared name is free to take any value."""
        return self.scene()(None)[0]

    def scene(
        self, also: Iterable[str] = ()
    ) -> Callable[[float | None], tuple[core.Bound, Mapping[str, Body]]]:
        """`bind_scene` at one tolerance after another, each time with the scene's named objects.

        Further formulas in `also` share the scene, and the root is then `And((this, *also))`.
        """
        definition = self._definition
        if further := [parse_expression(whole(Source("<formula>", text))) for text in also]:
            together = syntax.Operation(self.place, "and", (definition.body, *further))
            definition = replace(definition, body=together)
        names = scene_names(self.spec.scope, definition)

        def bind(tolerance: float | None) -> tuple[core.Bound, Mapping[str, Body]]:
            binder = Binder(self.spec.scope, names, tolerance=tolerance)
            return binder.bind(definition), binder.objects

        return bind

    def with_bodies(self, names: Names) -> tuple[core.Formula, list[Body]]:
        """This bound, with the objects that it uses and the declared ones that these names can place."""
        binder = Binder(self.spec.scope, names)
        root = binder.bind(self._definition).root
        undeclared = [*binder.undeclared.values(), *binder.bodies()]
        defined = self.spec.scope.definitions
        for definition in defined.values():
            if definition.kind == "object":
                with suppress(Error):
                    binder.body(Written(definition.name, binder.top))
        named = [
            body for name, body in binder.objects.items() if name in defined or name not in binder.undeclared
        ]
        return root, [*named, *undeclared]

    def read(self, log: Any) -> tuple[core.Bound, Trace]:
        """This formula bound to a trace, a log or a data frame, and the rows of it that it sees."""
        source = as_log(log)
        bound = self.bind(source.names)
        channels = [signal.channel for signal in core.signals(*bound.roots)]
        return bound, source.read(channels)

    def check(self, log: Any) -> Result:
        from qsl.checker import Origin, check

        source = as_log(log)
        origin = Origin(source, lambda text: self.spec.formula(text).bind(source.names))
        return check(*self.read(source), origin)

    def margin(self, log: Any) -> NDArray[np.float64]:
        """On each row, how far the formula is from changing its value; NaN where missing data decides."""
        from qsl.checker import margin

        return margin(*self.read(log))

    def monitor(self, signals: Iterable[str] | None = None) -> Monitor:
        from qsl.monitor import Monitor

        return Monitor(self.bind, signals)


class Metric(Formula):
    """A number for each log. As a formula, it holds where that number rests on no missing data."""

    def __repr__(self) -> str:
        return f"<qsl.Metric {self.name}>"

    def measure(self, log: Any) -> Measurement:
        from qsl.checker.measuring import measure

        return measure(*self.read(log))


class Spec(Mapping[str, Formula]):
    """The named formulas of a file. Those of the files that it uses can be looked up but are not listed."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.sources = tuple(scope.sources)
        self.reads = check_definitions(scope)
        self.task = Task(scope)
        self._formulas = {name: each for name, each in scope.definitions.items() if each.kind == "formula"}

    def __getitem__(self, name: str) -> Formula:
        if name not in self._formulas:
            hint = suggestion(name, self._formulas) or f"; it has {', '.join(self._formulas) or 'none'}"
            raise _NoSuchFormula(f"{self.sources[0].name} has no formula {name}{hint}")
        return Formula(self, self._formulas[name])

    def __iter__(self) -> Iterator[str]:
        return (name for name, definition in self._formulas.items() if self.scope.owns(definition))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def metrics(self) -> dict[str, Metric]:
        """The file's own, by name."""
        own = filter(self.scope.owns, self.scope.definitions.values())
        return {str(each.name): Metric(self, each) for each in own if each.kind == "metric"}

    def measure(self, log: Any) -> Measurements:
        """Every metric of the file, on a trace, a log or a data frame."""
        from qsl.checker.measuring import Measurements

        source, metrics = as_log(log), self.metrics.values()
        if not metrics:
            raise Error(f"{self.sources[0].name} has no metrics; write one as: metric top = max_over(speed)")
        read = core.signals(*(metric.bind(source.names).root for metric in metrics))
        source.read([signal.channel for signal in read])  # one pass fills the log's cache
        return Measurements([metric.measure(source) for metric in metrics])

    def overruled(self, options: Mapping[str, str]) -> Spec:
        """With other values for the statements `from`, `to` and `stale`, as in `{"from": "5s"}`."""
        return Spec(overruled(self.scope, options)) if options else self

    def formula(self, text: str | Place) -> Formula:
        """A formula that may use this file's definitions. Its name is its text."""
        return Formula(self, self._nameless("formula", text))

    def metric(self, text: str) -> Metric:
        """The same for a metric, given its term."""
        return Metric(self, self._nameless("metric", text))

    def _nameless(self, kind: str, text: str | Place) -> syntax.Definition:
        place = whole(Source("<formula>", text)) if isinstance(text, str) else text
        name = syntax.Name(place, (" ".join(place.text.split()),))
        definition = syntax.Definition(place, kind, name, parse_expression(place))
        Binder(self.scope, OpenNames()).bind(definition)
        return definition


class _NoSuchFormula(Error, KeyError):
    pass


def formula(text: str | Place) -> Formula:
    return Spec(Scope([Source("<formula>", "")])).formula(text)


def parse(text: str, name: str = "<text>", read: Reader = Source.read) -> Spec:
    """The formulas in `text`; `use` finds files relative to `name`."""
    return Spec(gather(Source(name, text), read))


def load(path: str | Path, read: Reader = Source.read) -> Spec:
    return Spec(gather(read(str(path), None), read))


def reason(constraints: str | Formula, **options: Any) -> Facts:
    """Whether any scene satisfies the constraints, and what follows from them."""
    from qsl.checker import check
    from qsl.reasoner import Facts

    return Facts(formula(constraints) if isinstance(constraints, str) else constraints, check, **options)
