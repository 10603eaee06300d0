"""Which forms run on each tick, as JSON that says only what has changed."""

from __future__ import annotations

from typing import Any

import acl
from acl.engine.forms import Call, Form, Interrupt, Primitive
from acl.engine.outline import RunningForm
from qsl.errors import Source

PASSED = "passed"  # the state of a form that began and ended within the tick


class Outliner:
    """Gives {"time", "sources": {NUMBER: [NAME, TEXT]}, "places": {NUMBER: PLACE}, "forms": [FORM]}.

    A PLACE is [SOURCE, START, END, LABEL, KIND, CALLED], given once. A FORM is [PLACE, DEPTH, STATE, CLOCK,
    POSITION, {NAME: VALUE}]. CLOCK is when its `elapsed` was 0 or, while suspended, its `elapsed`.
    A primitive's arguments are left out, since the tick has them.
    """

    def __init__(self) -> None:
        self._sources: dict[tuple[str, str], int] = {}
        self._places: dict[Form, int] = {}
        self._numbered = 0
        self._run: acl.Run | None = None
        self._said: list[Any] | None = None
        self._new: dict[str, Any] = {}

    def changes(self, run: acl.Run | None, time: float) -> dict[str, Any] | None:
        if run is not self._run:
            self._run, self._places = run, {}
        self._new = {"sources": {}, "places": {}}
        running = run.outline() if run else []
        forms = [self._form(each, time) for each in running]
        staying = {each.form for each in running}
        passed = [form for form in (run.entered if run else ()) if form not in staying]
        forms += [[self._place(form), 0, PASSED, 0, "", {}] for form in passed]
        if forms == self._said:
            return None
        self._said = forms
        return self._new | {"time": time, "forms": forms}

    def _form(self, each: RunningForm, time: float) -> list[Any]:
        clock = each.elapsed if each.state == "suspended" else round(time - each.elapsed, 5)
        has_values = each.names or (each.arguments and not isinstance(each.form, Primitive))
        values = each.shown if has_values else {}
        return [self._place(each.form), each.depth, each.state, clock, each.position, values]

    def _place(self, form: Form) -> int:
        if form not in self._places:
            self._places[form] = self._numbered = self._numbered + 1
            place = form.place
            where = [self._source(place.source), place.start, place.end] if place else [None, 0, 0]
            self._new["places"][str(self._numbered)] = [
                *where,
                _label(form),
                type(form).__name__,
                _called(form),
            ]
        return self._places[form]

    def _source(self, source: Source) -> int:
        file = source.name, source.text
        if file not in self._sources:
            number = self._sources[file] = len(self._sources)
            self._new["sources"][str(number)] = file
        return self._sources[file]


def _called(form: Form) -> str | None:
    if isinstance(form, Primitive):
        return form.action
    return form.program.name if isinstance(form, Call) else None


def _label(form: Form) -> str:
    if isinstance(form, Interrupt) and form.test.place:
        return f"{form.label} {' '.join(form.test.place.text.split())}"
    return form.label
