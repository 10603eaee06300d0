"""A verdict as every kind of report takes it."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from qsl.errors import Error

if TYPE_CHECKING:
    from qsl.checker import Result
    from qsl.checker.measuring import Measurement
    from qsl.spec import Metric
    from qsl.traces import Log

Outcome: TypeAlias = Literal["held", "failed", "unknown", "error"]

# What XML forbids, a terminal obeys, or a browser uses to reorder text.
_UNSEEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Verdict:
    trace: str
    formula: str | None  # None for a file that could not be opened
    outcome: Outcome
    explanation: str
    violations: int = 0
    has_notes: bool = False
    figures: str = ""  # packed for the page
    allowed: bool = False  # --allow: it is reported, but does not fail the run
    size: str = ""  # the worst value, or that of the closest call

    @staticmethod
    def of(result: Result, strict: bool = False) -> Verdict:
        outcome: Outcome = "held" if result.holds else "unknown" if result.holds is None else "failed"
        headline, newline, reasons = result.explanation.partition("\n")
        if result.too_soon:
            outcome, headline = "failed", f"{headline} only at the start, so it fails"
        elif strict and result.doubts:
            outcome, headline = "failed", f"{headline}, but fails --strict"
        return Verdict(
            result.trace.name,
            result.bound.name,
            outcome,
            headline + newline + reasons,
            len(result.violations),
            bool(result.notes),
        )


def measured(metric: Metric, log: Log) -> Measurement:
    """A metric that a log cannot give is unknown, with the reason, and leaves the verdicts as they are."""
    from qsl.checker.measuring import Measurement

    try:
        return metric.measure(log)
    except Error as error:
        return Measurement(log.name, metric.name, math.nan, 0.0, str(error).partition("\n")[0])


def tally(verdicts: Iterable[Verdict]) -> dict[Outcome, int]:
    """How many there are of each outcome that occurs."""
    counts = Counter(verdict.outcome for verdict in verdicts)
    return {outcome: counts[outcome] for outcome in get_args(Outcome) if counts[outcome]}


def visible(text: str) -> str:
    """The text with its control characters spelt out, as in \\x1b."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)
