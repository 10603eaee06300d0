"""A verdict, and everything that can be said about it. Only the verdict is worked out at once."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker import bits, events, vacuity, witness
from qsl.checker.blame import Violation, Violations, violation_rows
from qsl.checker.blind_spots import cut_windows, narrow_windows
from qsl.checker.cutting import exact_margins
from qsl.checker.evaluation import Evaluation, Value
from qsl.checker.events import Event
from qsl.checker.gaps import find_gap
from qsl.checker.intervals import OnDemand, intervals
from qsl.checker.parts import unnamed
from qsl.checker.quantities import terms
from qsl.checker.sizes import Size, Sizes, for_sizes, is_too_costly
from qsl.checker.timeline import Interval
from qsl.checker.wording import quote, show, text_of
from qsl.core.gaps import Gap
from qsl.errors import Error
from qsl.traces import Series
from qsl.traces.export import frame
from qsl.wording import json_value

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

# From a term's text to the term, and an evaluation on the result's rows and those that the term adds.
Lookup: TypeAlias = Callable[[str], tuple[Evaluation, core.Term]]

MOST_EXPLAINED = 5
MOST_SUMMARISED = 100


class Result:
    """What `formula.check(trace)` returns. It is truthy only if the formula holds.

    `start` is the row on which `holds` was taken: 0, unless signals start late or `from` is set.
    `evaluation`, `clock`, `mask`, `series`, `focus`, `size_row`, `violation_rows` and `violated` are for
    drawing: their rows are the evaluation's, which include instants between the trace's own.
    """

    def __init__(self, bound: core.Bound, evaluation: Evaluation, lookup: Lookup | None = None) -> None:
        self.bound, self.trace, self.evaluation, self._lookup = bound, evaluation.trace, evaluation, lookup
        timeline = evaluation.timeline
        self.start = timeline.log_row(evaluation.start)
        holding = evaluation.truth(bound.root, keep_parts=False).low
        self.holds = evaluation.verdict(bound.root, evaluation.start)
        self._earliest = first = bits.first_row(holding, 0)
        if evaluation.instants is not None:
            first = bits.first_row(holding & evaluation.bits.pack(evaluation.instants.is_row), 0)
        self.first = None if first < 0 else timeline.log_row(first)

    def __bool__(self) -> bool:
        return self.holds is True

    def __repr__(self) -> str:
        return f"<Result of {self.bound.name}: holds={self.holds}, first={self.first}>"

    def __str__(self) -> str:
        return self.explanation

    @cached_property
    def truth(self) -> NDArray[np.bool_]:
        """A bool a row: where the formula certainly holds."""
        return self.evaluation.on_log_rows(self.mask(True), False)

    @property
    def clock(self) -> NDArray[np.int64]:
        """Microseconds or, with no time, row numbers."""
        timeline = self.evaluation.timeline
        return timeline.times if timeline.is_timed else np.arange(timeline.rows)

    @property
    def focus(self) -> int | None:
        """The row of the worst violation's values, or of what leaves the verdict open."""
        found = self.violations[0] if self.violations else self.unknown
        return None if found is None else self.evaluation.timeline.locate(found.row, found.time)

    def mask(self, value: bool | None, part: core.Formula | None = None) -> NDArray[np.bool_]:
        """`where`, as a bool a row."""
        evaluation = self.evaluation
        return evaluation.bits.unpack(evaluation.where(part or self.bound.root, value))

    @property
    def intervals(self) -> Sequence[Interval]:
        """The runs of rows on which the formula certainly holds."""
        return self.where(True)

    @property
    def held_until(self) -> list[float | None]:
        """For each of the `intervals`, the time at which the formula stops holding, or the log ends."""
        timeline = self.evaluation.timeline
        lasts = bits.runs(self.evaluation.where(self.bound.root, True))[:, 1].tolist()
        return [timeline.seconds(min(last + 1, timeline.rows - 1)) for last in lasts]

    def where(self, value: bool | None, part: core.Formula | None = None) -> Sequence[Interval]:
        """The runs of rows on which the formula, or one of its `parts`, is true, false or unknown."""
        return intervals(self.evaluation.timeline, self.evaluation.where(part or self.bound.root, value))

    @cached_property
    def parts(self) -> list[tuple[int, str, core.Formula]]:
        """The depth, text and node of each subformula that the user wrote, from the top down, once each."""
        found: dict[str, tuple[int, str, core.Formula]] = {}
        stack, seen = [(0, self.bound.root)], set()
        while stack:
            depth, node = stack.pop()
            if node not in seen:
                seen.add(node)
                if node.place and (text := text_of(node)) not in found:
                    found[text] = (depth, text, node)
                    depth += 1
                if not core.is_atom(node):
                    stack += [(depth, part) for part in reversed(core.operands(node))]
        return list(found.values())

    def time(self, row: int) -> float | None:
        """A row's time in seconds, if the trace has any."""
        return None if self.trace.microseconds is None else int(self.trace.microseconds[row]) / 1e6

    @property
    def times(self) -> NDArray[np.float64] | None:
        """Every row's time. On a bag, the rows are the messages of the topics that the formula reads."""
        return self.trace.time

    def values(self, term: core.Term | str) -> NDArray[Any]:
        """A term on every row: floats, NaN where unknown; or for text an array of str and None."""
        if not isinstance(term, str):
            return _on_log_rows(self.evaluation, term)
        if self._lookup is None:
            raise Error("a term can be given as text only to a result of `formula.check`")
        evaluation, node = self._lookup(term)
        values, trace = _on_log_rows(evaluation, node), evaluation.trace
        if len(trace) == len(self.trace):
            return values
        assert trace.microseconds is not None and self.trace.microseconds is not None
        return values[np.searchsorted(trace.microseconds, self.trace.microseconds, "right") - 1]

    def to_polars(self) -> pl.DataFrame:
        """For each row its `time`, `holds`, `violated` and `margin`, and the formula's terms."""
        import polars as pl

        evaluation, root = self.evaluation, self.bound.root
        is_unknown = evaluation.on_log_rows(self.mask(None), True)
        finer = exact_margins(evaluation, root)
        own = {
            "holds": pl.Series(self.truth).scatter(np.flatnonzero(is_unknown), None),
            "violated": evaluation.on_log_rows(self.violated, False),
            "margin": finer.on_log_rows(finer.margin(root), np.nan),
        }
        return frame(self.trace, own, {name: self.values(term) for name, term in terms(root).items()})

    def to_pandas(self) -> Any:
        return self.to_polars().to_pandas().astype({"holds": "boolean"})

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draws on the figure, or on a new one of pyplot's."""
        from qsl.checker.drawing import draw

        if figure is None:
            from matplotlib import pyplot

            figure = pyplot.figure()
        return draw(figure, self)

    def _repr_png_(self) -> bytes:
        from matplotlib.figure import Figure

        picture = io.BytesIO()
        self.plot(Figure()).savefig(picture, format="png", dpi=90)
        return picture.getvalue()

    def series(self, term: core.Term) -> Series:
        """`values`, with text as codes and their labels."""
        return self.evaluation.series(term)

    @cached_property
    def marks(self) -> dict[str, int]:
        return {name: self.evaluation.timeline.log_row(row) for name, row in self._marks.items()}

    @property
    def mark_times(self) -> dict[str, float | None]:
        """In seconds. A mark that is met between two rows is later than its row."""
        return {name: self.evaluation.timeline.seconds(row) for name, row in self._marks.items()}

    @cached_property
    def _marks(self) -> dict[str, int]:
        return {} if self._earliest < 0 else witness.marks(self.evaluation, self.bound.root, self._earliest)

    @cached_property
    def collected(self) -> dict[str, Value]:
        """The columns of the `collect` clause if the formula holds; None for a gap or an absent mark."""
        return events.collected(self.evaluation, self.bound, self._marks) if self.holds else {}

    @property
    def events(self) -> Sequence[Event]:
        """For each of the `intervals`, its marks and what is collected at them."""
        return events.each(self.evaluation, self.bound)

    @cached_property
    def violations(self) -> Sequence[Violation]:
        """The worst first."""
        return OnDemand(len(self._broken), self._broken.ranked) if self._broken else []

    @cached_property
    def _broken(self) -> Violations | None:
        root = self.bound.root
        return Violations(for_sizes(self.evaluation, root), root) if self.holds is False else None

    @cached_property
    def closest_calls(self) -> list[Size]:
        """How near each requirement in the formula came to failing, the nearest first; none if it fails."""
        if self.holds is False:
            return []
        root = self.bound.root
        return Sizes(for_sizes(self.evaluation, root), root).closest_calls(is_open=self.holds is None)

    @cached_property
    def size(self) -> Size | None:
        """That of the worst violation, or the closest call. None if no comparison of numbers decides."""
        return self.violations[0].worst if self.violations else next(iter(self.closest_calls), None)

    @property
    def size_row(self) -> int | None:
        return self.evaluation.timeline.locate(self.size.row, self.size.time) if self.size else None

    @cached_property
    def violation_rows(self) -> NDArray[np.int64]:
        """The `start` and `end` of every violation, in no order: cheap even where there are millions."""
        if self.holds is False:
            return violation_rows(self.evaluation, self.bound.root)
        return np.empty((0, 2), np.int64)

    @property
    def violated(self) -> NDArray[np.bool_]:
        """A bool a row: whether it lies in a violation."""
        changes = np.zeros(self.evaluation.rows + 1, np.int32)
        np.add.at(changes, self.violation_rows[:, 0], np.int32(1))
        np.add.at(changes, self.violation_rows[:, 1] + 1, np.int32(-1))
        return np.cumsum(changes[:-1], out=changes[:-1]) > 0

    @cached_property
    def unknown(self) -> Gap | None:
        """What leaves the verdict open, if it is."""
        return find_gap(self.evaluation, self.bound.root) if self.holds is None else None

    @cached_property
    def doubts(self) -> tuple[str, ...]:
        """The notes that make a pass fail under --strict, such as an idle premise or a cut window."""
        if not self.holds:
            return ()
        evaluation, root = self.evaluation, self.bound.root
        notes = chain(
            map(vacuity.judged_too_soon, vacuity.running_totals(root)),
            vacuity.idle_premises(evaluation, root),
            cut_windows(evaluation, root),
            vacuity.idle_filters(evaluation, root),
            vacuity.idle_premises_of_entries(evaluation, root),
            narrow_windows(evaluation, self.bound),
        )
        return tuple(dict.fromkeys(notes))

    @cached_property
    def too_soon(self) -> bool:
        """Whether a pass such as that of `rms_over(error) < 1` is of the start, and the log's end differs."""
        verdict, start, end = self.evaluation.verdict, self.evaluation.start, self.evaluation.rows - 1
        parts = vacuity.running_totals(self.bound.root) if self.holds else []
        return any(verdict(part, start) != verdict(part, end) for part in parts)

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        """The notes about the data and the formula, whatever the verdict."""
        from qsl.reasoner import impossible_parts  # a bare verdict does not pay even for the import

        late = (
            f"the verdict is taken {self.evaluation.timeline.describe(self.evaluation.start)}, "
            "the first row on which everything that the formula reads has a value"
        )
        absent = vacuity.absent_texts(self.evaluation, self.bound.root)
        negative = vacuity.negative_sizes(self.evaluation, self.bound)
        # Rounding or a negative size can satisfy what exact geometry cannot.
        impossible = [part for part in impossible_parts(self.bound) if not self.where(True, part)]
        never = (f"{quote(part)} at {part.place} can never hold, on any trace" for part in impossible)
        started = [late] if self.start > self.evaluation.timeline.log_row(0) else []
        costly = "no size is given, as the windows nest too deeply for so many rows; judge a stretch for one"
        unsized = [costly] if is_too_costly(self.bound.root, self.evaluation.rows) else []
        return tuple(dict.fromkeys([*self.trace.notes, *started, *absent, *negative, *never, *unsized]))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.doubts + self._forgotten_always + self.mark_notes + self.remarks

    @cached_property
    def mark_notes(self) -> tuple[str, ...]:
        """Which of the `marks` a gap leaves in doubt."""
        if self._earliest < 0:
            return ()
        return tuple(witness.doubts(self.evaluation, self.bound.root, self._earliest))

    @cached_property
    def _forgotten_always(self) -> tuple[str, ...]:
        """`speed < 1` holds on a log that speeds, if not on its first row."""
        if not self.holds or self.too_soon or core.looks_ahead(self.bound.root):
            return ()
        row = self.evaluation.seek(self.bound.root, False, range(self.evaluation.start, self.evaluation.rows))
        if row is None:
            return ()
        where = self.evaluation.timeline.describe(row)
        return (f"that is only at the start, and it is false {where}; for every row, write always(...)",)

    @cached_property
    def explanation(self) -> str:
        """The verdict on the first line, and its reasons under it."""
        describe = self.evaluation.timeline.describe
        headline = {True: "holds", False: "fails", None: "is unknown"}[self.holds]
        if (count := len(self.violations)) > 1:
            headline += f", with {count:,} violations"
        details = [str(violation) for violation in self.violations[:MOST_EXPLAINED]]
        if self._broken and count > MOST_EXPLAINED:
            details.append(
                f"and {count - MOST_EXPLAINED:,} more; the earliest of all begins {self._broken.onset}"
            )
        if self.unknown:
            details += [str(self.unknown), *self.unknown.advice()]
        details += map(str, self.closest_calls[:MOST_EXPLAINED])
        if not self.holds and self._earliest >= 0 and not isinstance(unnamed(self.bound.root), core.Always):
            details.append(f"it first holds {describe(self._earliest)}")
        details += [f"@{name} is {describe(row)}" for name, row in self._marks.items()]
        if self.collected:
            details.append(", ".join(f"{label} = {show(value)}" for label, value in self.collected.items()))
        details += [f"object {name}: {meaning}" for name, meaning in self.bound.objects.items()]
        details += [f"note: {note}" for note in self.notes]
        lines = [line for detail in details for line in detail.splitlines()]
        return "\n  ".join([f"{self.bound.name} {headline}", *lines])

    def summary(self) -> dict[str, Any]:
        """Plain data that is strict JSON: a line of `qsl check --json`."""
        return {
            "trace": self.trace.name,
            "formula": self.bound.name,
            "holds": self.holds,
            "first": self.first,
            "marks": {name: {"row": row, "time": self.mark_times[name]} for name, row in self.marks.items()},
            "rows": len(self.trace),
            "start": self.start,
            "size": _plain_size(self.size),
            "closest_calls": list(map(_plain_size, self.closest_calls)),
            "violation_count": len(self.violations),
            "violations": [_summarise(violation) for violation in self.violations[:MOST_SUMMARISED]],
            "unknown": self.unknown and dict(vars(self.unknown)),
            "vacuous": bool(self.doubts),
            "notes": list(self.notes),
            "collected": _json_values(self.collected),
            "objects": dict(self.bound.objects),
            "explanation": self.explanation,
        }


def _on_log_rows(evaluation: Evaluation, term: core.Term) -> NDArray[Any]:
    series = evaluation.series(term)
    return Series(evaluation.on_log_rows(series.values, series.unknown), None, series.labels).plain()


def _summarise(violation: Violation) -> dict[str, Any]:
    place = violation.place and str(violation.place)
    return vars(violation) | _evidence(violation) | {"place": place, "worst": _plain_size(violation.worst)}


def _plain_size(size: Size | None) -> dict[str, Any] | None:
    if size is None:
        return None
    numbers = _json_values({"value": size.value, "limit": size.limit, "margin": size.margin})
    return vars(size) | _evidence(size) | numbers


def _evidence(found: Violation | Size) -> dict[str, Any]:
    offenders = [vars(one) | {"identity": json_value(one.identity)} for one in found.offenders]
    return {"values": _json_values(found.values), "offenders": offenders}


def _json_values(values: dict[str, Value]) -> dict[str, Value]:
    return {name: json_value(value) for name, value in values.items()}
