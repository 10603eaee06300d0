"""A formula with one constant left free: bound at any value, or with the constant as a symbol."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from qsl import core
from qsl.calculi import algebra
from qsl.core.channels import Column
from qsl.errors import Error, Place, suggestion
from qsl.language import Scope, parse_expression, syntax
from qsl.language.binding import Binder
from qsl.language.durations import SECONDS, unit_of
from qsl.language.environment import Written
from qsl.language.formulas import find_relation
from qsl.language.signals import OpenNames
from qsl.spec import Formula
from qsl.traces import Names

SYMBOL = Column("`the constant`")
# Whether a later upper bound makes the operator easier (1) or harder (-1) to satisfy, and a later lower one.
_BOUNDS = {
    **dict.fromkeys(("eventually", "weak_eventually", "once", "until", "since"), (1, -1)),
    **dict.fromkeys(("always", "historically", "release"), (-1, 1)),
    "weak_until": (-1, -1),
}
# Whether a longer span makes the function greater (1) or less (-1).
_SPANS = {"max_over": 1, "min_over": -1, "count": 1, "duration": 1}


class NotMonotone(Error):
    pass


class Knob:
    def __init__(self, formula: Formula, name: str) -> None:
        self.formula, self.name, scope = formula, name, formula.spec.scope
        constants = [each for each, definition in scope.definitions.items() if definition.kind == "const"]
        if name not in constants:
            hint = suggestion(name, constants) or f"; define it with const, or give -D {name}=VALUE to start"
            raise Error(f"there is no constant {name}{hint}")
        self._definition = scope.definitions[name]
        binder = Binder(scope, OpenNames())
        written = Written(self._definition.name, binder.top)
        self.value, unit = binder.number(written), unit_of(written)
        self.unit = unit and ("s" if unit in SECONDS else "steps")

    def bound(self, value: float, names: Names) -> core.Bound:
        formula, spec = copy(self.formula), copy(self.formula.spec)
        formula.spec, spec.scope = spec, self._scope(syntax.Numeral(self._definition.body.place, value))
        return replace(formula.bind(names), collected=())

    def traced(self, names: Names) -> tuple[core.Formula, Tracer]:
        """The formula with `SYMBOL` for the constant. It is to be looked at, not checked."""
        numeral = syntax.Numeral(self._definition.body.place, self.value)
        tracer = Tracer(self._scope(numeral), names, numeral, self.name)
        definition = tracer.top.scope.definitions.get(self.formula.name)
        if definition and definition.body.place == self.formula.place:
            return tracer.formula(Written(definition.body, tracer.top.home(definition))), tracer
        return tracer.formula(Written(parse_expression(self.formula.place), tracer.top)), tracer

    def _scope(self, amount: syntax.Expression) -> Scope:
        scope = self.formula.spec.scope
        body = syntax.Measured(amount.place, amount, self.unit) if self.unit else amount
        return replace(
            scope, definitions={**scope.definitions, self.name: replace(self._definition, body=body)}
        )


def has_symbol(node: core.Node) -> bool:
    return any(signal.channel == SYMBOL for signal in core.signals(node))


class Tracer(Binder):
    """Binds the constant as a signal, so that no arithmetic on it is folded away.

    A window or a span must be a number. Where one depends on the constant, its term is joined to the
    operator's node in such a way that both move together.
    """

    def __init__(self, scope: Scope, names: Names, numeral: syntax.Numeral, name: str) -> None:
        self._numeral, self._name, self._plain = numeral, name, Binder(scope, names)
        self._understood: set[syntax.Syntax] = set()
        self.units: set[str] = set()  # of the windows and spans that depend on the constant
        self.has_span = False
        super().__init__(scope, names)

    def number(self, written: Written) -> float:
        value = self._plain.number(written)
        if written.expression not in self._understood and self._depends(written):
            raise not_monotone(self._name, written.expression.place)
        return value

    def formula(self, written: Written) -> core.Formula:
        written = written.as_passed()
        operation = written.expression
        if not (isinstance(operation, syntax.Operation) and operation.bounds):
            return super().formula(written)
        ends = written.part(operation.bounds.high), written.part(operation.bounds.low)
        self._understood |= {end.expression for end in ends}
        parts = [super().formula(written)]
        for end, sign in zip(ends, _BOUNDS[operation.operator], strict=True):
            if self._depends(end):
                self.units.add(unit_of(end) or unit_of(ends[0]) or unit_of(ends[1]) or "s")
                parts.append(core.Compare(">" if sign > 0 else "<", self.term(end), algebra.ZERO))
        return core.And(tuple(parts), place=operation.place)

    def term(self, written: Written) -> core.Term:
        written = written.as_passed()
        match written.expression:
            case syntax.Numeral() as numeral if numeral is self._numeral:
                return core.Signal(SYMBOL)
            case syntax.Name(parts=(_,)) if definition := written.definition("const"):
                return self.term(written.body_of(definition))
            case syntax.Measured(amount=amount, unit=unit) if self._depends(written.part(amount)):
                return algebra.scale(self.term(written.part(amount)), SECONDS.get(unit, 1.0))
            case syntax.Call(name=name, arguments=(_, span)) if str(name) in _SPANS:
                if not find_relation(self.top.scope, str(name)) and self._depends(written.part(span)):
                    self._understood.add(span)
                    self.units.add(unit_of(written.part(span)) or "s")
                    self.has_span = True
                    change = algebra.scale(self.term(written.part(span)), _SPANS[str(name)])
                    return core.Binary("+", super().term(written), change, place=written.expression.place)
        return super().term(written)

    def _depends(self, written: Written) -> bool:
        return not written.as_passed().is_word("inf") and has_symbol(self.term(written))


def not_monotone(name: str, place: Place | None, advice: str = "") -> NotMonotone:
    return NotMonotone(
        f"the formula may not be monotone in {name}: here a greater {name} could make it "
        f"either easier or harder to satisfy{advice}",
        place,
    )
