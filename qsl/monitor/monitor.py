"""A monitor that learns its stream's signals from the stream."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import lru_cache
from typing import Any

from qsl import core
from qsl.core.channels import Ragged
from qsl.core.gaps import Gap
from qsl.errors import Error, Place, suggestion
from qsl.monitor.listed import deciding_entries
from qsl.monitor.lists.rewriting import are_alike
from qsl.monitor.seen import Seen, declared, is_list
from qsl.monitor.silence import Stale
from qsl.monitor.template import Run, Template
from qsl.traces import Names, fold
from qsl.traces.formats.text.records import flatten, outers

# Rows are kept so that they can be run again once the formula's signals are all there.
MOST_ROWS_AWAITING_A_SIGNAL = 10_000
MOST_ROWS_AWAITING_A_PART = 1_000
MOST_VALUES_KEPT = 2_000_000
MOST_BINDINGS = 1_000
_MOST_IGNORED_KEYS = 10_000

_DECLARE = "name all the stream's signals when the monitor is made (signals=, or --signal)"
# It checks the times of rows that are kept for later.
_CLOCK = Template(core.Bound("", core.Constant(True), {}))

Kept = tuple[float | None, dict[str, Any]]


class Monitor:
    """Checks a formula on a trace that arrives a row at a time.

    `signals` names what the stream will have, with `[]` after each list. Without it the steps' keys do.
    A signal that has yet to come is then unknown,
    but may be misspelt: `waiting` is the error that `finish` would raise for it.
    A monitor that `explains` takes longer over each step, and has a `gap`.
    """

    def __init__(
        self,
        bind: Callable[[Names], core.Bound],
        signals: Iterable[str] | Names | None = None,
        *,
        explains: bool = False,
    ):
        self.template: Template | None = None
        self.waiting: Error | None = None
        self._bind, self._explains = bind, explains
        self._is_declared = signals is not None
        self._seen = Seen()
        self._topics: set[str] | None = None  # how the names that can matter begin
        self._plain: set[str] = set()  # keys that need no flattening and cannot change the binding
        self._kept: list[Kept] | None = []
        self._values_kept = self._bindings = 0
        self._answer: bool | None = None
        self._failure: Error | None = None
        self._run: Run = _CLOCK.start()
        if isinstance(signals, str):
            raise Error(f'signals must be a list of names, as in ["{signals}"]')
        if signals is not None:
            self._start(bind(signals if isinstance(signals, Names) else declared(signals)))
            self._narrow(is_final=True)

    def step(self, time: float | None, samples: Mapping[str, Any]) -> bool | None:
        """Add a row, at `time` seconds, and give the verdict if it is settled.

        A signal that is left out, or None, keeps its value; NaN is unknown.
        """
        if self._kept is None and samples.__class__ is dict and self._plain.issuperset(samples):
            return self._run.step(time, samples)
        return self._step_with_care(time, samples)

    def reach(self, time: float) -> bool | None:
        """Let time pass with no row, and give the verdict if it is settled. The signals must be declared.

        Before the first row, this is the trace's start.
        """
        return self._declared().reach(time)

    def end(self, time: float) -> None:
        """End the trace at this time, after its last row. Only `finish` may follow."""
        self._declared().end(time)

    def _declared(self) -> Run:
        if not self._is_declared:
            raise Error(f"to let time pass with no row, {_DECLARE}")
        return self._run

    def finish(self) -> bool | None:
        """The verdict if the trace ends here; None if missing data leaves it unknown. Steps may follow."""
        if not self._failure and (bound := self._without_entries()):
            run = Template(bound).start()
            for time, flat in self._kept or ():
                run.step(time, flat)
            return run.finish()
        if problem := self._failure or self.waiting:
            raise problem.with_traceback(None)
        return self._run.finish()

    @property
    def awaits_an_entry(self) -> bool:
        """Whether it is `waiting` only to see the fields of a list that has been empty so far."""
        return self._without_entries() is not None

    def _without_entries(self) -> core.Bound | None:
        if self.template or not (self.waiting and self._seen.empty):
            return None
        names = copy(self._seen.layout().names)
        names.empty_lists = frozenset(self._seen.empty)
        try:
            return self._bind(names)
        except Error:
            return None

    def values(self) -> dict[str, float | str]:
        """What each signal that the formula reads holds now: NaN if unknown, and a list's length."""
        return self._run.values()

    def evidence(self) -> dict[str, float | str]:
        """`values`, but in place of a list the entry that decided a quantifier."""
        return deciding_entries(self.values())

    @property
    def stale(self) -> Stale | None:
        """The first signal to have been silent for too long, which may be between two rows."""
        return self._run.stale

    def gap(self) -> Gap | None:
        """What leaves the verdict unknown, if `finish` gives None and the monitor `explains`."""
        return self._run.gap()

    def _step_with_care(self, time: float | None, samples: Mapping[str, Any]) -> bool | None:
        if self._failure:
            raise self._failure.with_traceback(None)
        if not isinstance(samples, Mapping):
            raise Error(
                f'a step takes a time and named samples, as in step(0.1, {{"x": 1}}), not {samples!r:.40}'
            )
        flat = flatten({str(key): value for key, value in samples.items() if self._matters(key)})
        try:
            if not self._is_declared and (self._seen.learn(flat) or not self._bindings):
                self._rebind()
        except Error as error:
            raise self._fail(error) from None
        answer = self._run.step(time, flat)
        if self._kept is not None:
            self._keep(self._kept, time, flat)
        if self.template is None:
            return None
        self._note_plain_keys(samples, flat)
        self._answer = answer
        return answer

    def _note_plain_keys(self, samples: Mapping[str, Any], flat: Mapping[str, Any]) -> None:
        for key, value in samples.items():
            if self._matters(key):
                if value is not None and key in flat and not is_list(value):
                    self._plain.add(key)
            elif len(self._plain) < _MOST_IGNORED_KEYS:
                self._plain.add(key)

    def _matters(self, key: str) -> bool:
        if self._topics is None or key in self._seen.keys:
            return True
        return _topic(str(key)) in self._topics or key in core.RESERVED

    def _rebind(self) -> None:
        self._bindings += 1
        if self._bindings > MOST_BINDINGS:
            raise Error(f"more than {MOST_BINDINGS:,} rows have brought new signals; {_DECLARE}")
        names = _Expected(self._seen.layout().names)
        try:
            bound = self._bind(names)
        except Error as error:  # an object is not known even in outline until its parts have come
            if self.template:
                raise
            self.waiting = error
            return
        self.waiting = None if names.are_optional(bound, self._seen.empty) else self._complaint()
        if self.template is None:
            self._start(bound)
        else:
            self._change(self.template.bound.root, bound)
        # A later name can give an object another part, or show that a null stood for a group.
        self._narrow(is_final=not (names.absent or bound.objects or None in self._seen.keys.values()))

    def _complaint(self) -> Error | None:
        try:
            self._bind(self._seen.layout().names)
        except Error as error:
            return error
        return None

    def _narrow(self, is_final: bool) -> None:
        """Stop looking at names, and keeping rows, that cannot change the binding."""
        if self.template is None or self.template.derived or self.waiting:
            self._topics = None
        else:
            self._topics = set(map(_topic, (*self.template.kinds, *self.template.bound.objects)))
        if is_final and (self._is_declared or self._topics is not None):
            self._kept = None

    def _change(self, earlier: core.Formula, bound: core.Bound) -> None:
        answer = self._answer
        if are_alike(earlier, bound.root):
            return
        if self._kept is None or answer not in (None, self._start(bound)):
            used = {signal.channel for signal in core.signals(earlier)}
            late = [str(signal.channel) for signal in core.signals(bound.root) if signal.channel not in used]
            raise Error(
                f"{', '.join(late) or 'a signal'} first reported after the monitor had begun without it, "
                f"and changes what the formula means; {_DECLARE}"
            )

    def _start(self, bound: core.Bound) -> bool | None:
        """Begin again with this binding, and give the answer on the rows so far."""
        self.template = Template(bound)
        self._run = self.template.start(self._explains)
        self._plain.clear()
        answer = None
        for time, flat in self._kept or ():
            answer = self._run.step(time, flat)
        return answer

    def _keep(self, kept: list[Kept], time: float | None, flat: Mapping[str, Any]) -> None:
        kept.append((time, {name: _copied(value) for name, value in flat.items()}))
        self._values_kept += sum(len(value) if is_list(value) else 1 for value in flat.values())
        most_rows = MOST_ROWS_AWAITING_A_SIGNAL if self.waiting else MOST_ROWS_AWAITING_A_PART
        if len(kept) < most_rows and self._values_kept < MOST_VALUES_KEPT:
            return
        self._kept = None
        if self.waiting:
            advice = Error(f"it has not come in {len(kept):,} rows; if it is still to report, {_DECLARE}")
            raise self._fail(Error.of([*self.waiting.diagnostics, *advice.diagnostics]))

    def _fail(self, error: Error) -> Error:
        """No later row can put this right."""
        self._failure, self._kept = error, []
        return error


class _Expected(Names):
    """A stream's names so far, which take any other signal for one that is still to come."""

    def __init__(self, names: Names) -> None:
        lists = {array: names.lists(array) for array in names.arrays}
        super().__init__(names.all, lists, names.owner)
        self.numbered = names.numbered
        self._paths = {path for paths in lists.values() for path in paths}
        self.absent: set[str] = set()

    def require(self, name: str, place: Place | None = None) -> str:
        if (found := self.find(name, place)) is None:
            self.absent.add(name)
        return found or name

    def lists(self, name: str) -> tuple[str, ...]:
        if name in self.absent:  # a field that no entry has had yet
            return tuple(outer for outer in outers(name) if outer in self._paths)
        return super().lists(name)

    def are_optional(self, bound: core.Bound, empty: set[str]) -> bool:
        """A `default` says that a signal may never report, unless one with nearly its name has.

        A quantifier needs no fields of the lists that have only been `empty`.
        """
        signals = core.signals(bound.root)
        listed = (str(signal.channel) for signal in signals if isinstance(signal.channel, Ragged))
        absent = self.absent - {name for name in listed if not empty.isdisjoint(outers(name))}
        optional = {fold(str(signal.channel)) for signal in signals if signal.default is not None}
        return all(fold(name) in optional and not suggestion(name, self.all) for name in absent)


def _copied(value: Any) -> Any:
    """The caller may fill the same lists and dictionaries again."""
    if type(value) is dict:
        return {key: _copied(each) for key, each in value.items()}
    if type(value) in (list, tuple) and not {dict, list, tuple}.isdisjoint(map(type, value)):
        return list(map(_copied, value))
    return copy(value)


@lru_cache(_MOST_IGNORED_KEYS)
def _topic(name: str) -> str:
    return re.split(r"[.\[]", fold(name), maxsplit=1)[0]
