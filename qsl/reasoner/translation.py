"""Core formulas as propositions that hold exactly where the checker says that the formulas do."""

from __future__ import annotations

import math

from qsl import core
from qsl.calculi.algebra import COMPARISONS, ZERO
from qsl.core.truth_values import IsTrue
from qsl.reasoner.budget import Budget
from qsl.reasoner.forms import PIECEWISE_LINEAR, Form, dependencies
from qsl.reasoner.logic import FALSE, TRUE, Proposition, all_of, any_of, below_zero
from qsl.reasoner.terms import Terms, Value

# Beyond this many linear pieces, a maximum stays a variable, and lemmas.py says what it equals.
_MOST_CASES = 64
_OPPOSITE: dict[core.Comparison, core.Comparison] = {
    "<": ">=",
    "<=": ">",
    "==": "!=",
    "!=": "==",
    ">=": "<",
    ">": "<=",
}


class Translator:
    """What depends on other rows of a trace becomes an unknown, of which little is assumed."""

    def __init__(self, terms: Terms, budget: Budget | None = None) -> None:
        self.terms = terms
        self.budget = budget or Budget()
        self._formulas: dict[tuple[core.Formula, bool], Proposition] = {}
        self._rows: dict[tuple[Form, bool], Proposition] = {}

    def __call__(self, formula: core.Formula, holds: bool = True) -> Proposition:
        if (formula, holds) not in self._formulas:
            self._formulas[formula, holds] = self._translate(formula, holds)
        return self._formulas[formula, holds]

    def admissible(self, root: core.Formula) -> Proposition:
        return all_of(map(self, preconditions(root)))

    def compare(self, left: Value, sign: core.Comparison, right: Value) -> Proposition:
        if not isinstance(left, Form) or not isinstance(right, Form):
            return self._compare_not_finite(left, sign, right)
        if sign == "==":
            return all_of([self.compare(left, "<=", right), self.compare(left, ">=", right)])
        if sign == "!=":
            return any_of([self.compare(left, "<", right), self.compare(left, ">", right)])
        return self._below_zero(left - right if sign[0] == "<" else right - left, sign in ("<", ">"))

    def _compare_not_finite(self, left: Value, sign: core.Comparison, right: Value) -> Proposition:
        """A form is finite, unless it divides by zero."""
        a, b = (value if isinstance(value, float) else 0.0 for value in (left, right))
        if math.isnan(a) or math.isnan(b):
            return FALSE
        if COMPARISONS[sign](a, b):
            return TRUE
        forms = [value for value in (left, right) if isinstance(value, Form)]
        divisors = [each.arguments[1] for each in dependencies(forms) if each.function == "/"]
        return any_of(
            self.compare(divisor, "==", Form()) for divisor in divisors if sign in ("<=", "==", ">=")
        )

    def _below_zero(self, form: Form, strict: bool) -> Proposition:
        if (form, strict) not in self._rows:
            self.budget.spend()
            self._rows[form, strict] = self._by_cases(form, strict)
        return self._rows[form, strict]

    def _by_cases(self, form: Form, strict: bool) -> Proposition:
        piecewise = [term for term in form.terms if term[0].function in PIECEWISE_LINEAR]
        if not piecewise or form.cases > _MOST_CASES:
            return below_zero(form, strict=strict)
        variable, coefficient = piecewise[-1]
        rest = form.without(variable)
        if variable.function == "max":
            cases = (
                self._below_zero(rest + argument * coefficient, strict) for argument in variable.arguments
            )
            return all_of(cases) if coefficient > 0 else any_of(cases)
        test, value = variable.arguments
        on = all_of([self._below_zero(-test, True), self._below_zero(rest + value * coefficient, strict)])
        return any_of([on, all_of([self._below_zero(test, False), self._below_zero(rest, strict)])])

    def _spatial(self, atom: core.Spatial, holds: bool) -> Proposition:
        return self(atom.definition, holds)

    def _unknown(self, formula: core.Formula, holds: bool) -> Proposition:
        return self.compare(self.terms.unknown(formula), ">" if holds else "<=", Form())

    def _translate(self, formula: core.Formula, holds: bool) -> Proposition:
        match formula:
            case core.Constant(value):
                return TRUE if value == holds else FALSE
            case core.Compare(sign, left, right):
                return self.compare(self.terms(left), sign if holds else _OPPOSITE[sign], self.terms(right))
            case core.TextIs(signal, text):
                number = Form(constant=self.terms.text_number(str(core.signals(signal)[0].channel), text))
                return self.compare(self.terms(signal), "==" if holds else "!=", number)
            case core.Spatial():
                return self._spatial(formula, holds)
        return self._compound(formula, holds)

    def _compound(self, formula: core.Formula, holds: bool) -> Proposition:
        both, either = (all_of, any_of) if holds else (any_of, all_of)
        match formula:
            case core.Named(_, operand) | core.Mark(_, operand):
                return self(operand, holds)
            case core.Not(operand):
                return self(operand, not holds)
            case core.And(operands):
                return both([self(operand, holds) for operand in operands])
            case core.Or(operands):
                return either([self(operand, holds) for operand in operands])
            case core.Implies(premise, conclusion):
                return either([self(premise, not holds), self(conclusion, holds)])
            case core.Iff(left, right):
                if_left = all_of([self(left), self(right, holds)])
                return any_of([if_left, all_of([self(left, False), self(right, not holds)])])
            case core.Always(operand, window) | core.Eventually(operand, window):
                # A window from 0 has this row in it.
                if window.low == 0 and holds == isinstance(formula, core.Always):
                    return all_of([self._unknown(formula, holds), self(operand, holds)])
        return self._unknown(formula, holds)


def atoms(*roots: core.Formula) -> list[core.Formula]:
    """In the order written, without looking into the definition of a constraint."""
    found: dict[core.Node, None] = {}
    stack: list[core.Node] = list(reversed(roots))
    while stack:
        if (node := stack.pop()) not in found:
            found[node] = None
            if not isinstance(node, core.Atom):
                stack.extend(reversed(node.children))
    return [node for node in found if isinstance(node, core.Atom)]


def positive_lengths(root: core.Formula) -> list[core.Formula]:
    spatial = (atom for atom in atoms(root) if isinstance(atom, core.Spatial))
    lengths = dict.fromkeys(term for atom in spatial for _, term in atom.lengths)
    return [core.Compare(">", term, ZERO) for term in lengths]


def preconditions(root: core.Formula) -> list[core.Formula]:
    """Its constraints' lengths are positive, and its truth values 0 or 1; any other trace is refused."""
    flags = [atom.left for atom in atoms(root) if isinstance(atom, IsTrue)]
    either = [
        core.Or((core.Compare("==", flag, ZERO), core.Compare("==", flag, core.Scalar(1.0))))
        for flag in flags
    ]
    return [*positive_lengths(root), *either]
