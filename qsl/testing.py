"""Formulas as assertions, for pytest and unittest."""

from __future__ import annotations

from typing import Any

from qsl import spec
from qsl.errors import Error
from qsl.report import Verdict
from qsl.traces import as_log


def assert_holds(formula: str | spec.Formula | spec.Spec, log: Any, *, strict: bool = False) -> None:
    """Raise AssertionError, with the explanation, unless the formula (or each of a file's) holds on the log.

    An unknown verdict never passes; with `strict`, nor does one that `qsl check --strict` fails.
    """
    __tracebackhide__ = True
    if isinstance(formula, spec.Spec):
        if not (formulas := list(formula.values())):
            raise Error(f"{formula.sources[0].name} has no formulas, so there is nothing to assert")
    else:
        formulas = [spec.formula(formula) if isinstance(formula, str) else formula]
    opened = as_log(log)
    verdicts = [Verdict.of(each.check(opened), strict) for each in formulas]
    if failures := [f"{each.trace}: {each.explanation}" for each in verdicts if each.outcome != "held"]:
        raise AssertionError("\n".join(failures))
