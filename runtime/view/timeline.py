"""Bars for what ran when, from the events of ticks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from runtime.control.event_log import show_command, show_result
from runtime.recording import Event, Tick

_GROUPS = {"program": "Programs", "skill": "Skills", "primitive": "Actions", "cleanup": "Cleanups"}
_TONES = {"success": "held", "cancelled": "ink4"}
_RUNNING, _ASLEEP = "ink0", "gap"


class Bar(NamedTuple):
    group: str
    lane: str
    start: float
    end: float | None
    tone: str  # a colour of the page
    text: str


class Form(NamedTuple):
    """An interrupt, a state machine or a suspended program."""

    group: str
    lane: str
    place: int


class Timeline:
    def __init__(self, skills: Mapping[str, object]) -> None:
        self.ended: list[Bar] = []
        self._open: dict[Hashable, Bar] = {}  # by an activity's id or name
        self._forms: dict[Form, Bar] = {}  # the others that are open
        self.messages: list[tuple[float, str, str]] = []  # each with its tone
        self._skills = {name.casefold() for name in skills}
        self._time: float | None = None
        self._reason = ""

    def add(self, tick: Tick) -> None:
        is_first, self._time = self._time is None, tick.time
        if is_first and not any(event["event"] == "run" for event in tick.events):
            self._join(tick)
        for event in tick.events:
            if event.get("subject") in _GROUPS and event["event"] in ("start", "stop", "suspend", "wake"):
                self._activity(event, tick)
            else:
                self._happening(event, tick.time)

    @property
    def open(self) -> list[Bar]:
        return [*self._open.values(), *self._forms.values()]

    def show(self, time: float, wanted: Mapping[Form, str]) -> None:
        """The forms of this moment, each with its text."""
        for form in [form for form, bar in self._forms.items() if wanted.get(form) != bar.text]:
            self.ended.append(self._forms.pop(form)._replace(end=time))
        for form, text in wanted.items():
            tone = _ASLEEP if form.group == _GROUPS["program"] else "ink2"
            self._forms.setdefault(form, Bar(form.group, form.lane, time, None, tone, text))

    def _join(self, tick: Tick) -> None:
        """What began before the first tick is known only by its name."""
        kinds = {name: "skill" if name in self._skills else "program" for name in tick.running}
        kinds |= {each.action: "primitive" for each in tick.commands.values() if not each.goal}
        for name, kind in kinds.items():
            self._open[name.casefold()] = Bar(_GROUPS[kind], name, tick.time, None, _RUNNING, "running")

    def _activity(self, event: Event, tick: Tick) -> None:
        kind, subject, name = event["event"], event["subject"], event["name"]
        key = event["id"] if kind == "start" or event["id"] in self._open else name.casefold()
        if kind == "stop":
            outcome, cause = event["outcome"], event.get("text") if event.get("text") != "cancel" else ""
            if subject == "primitive":  # only a test or a cancel ends one, which says nothing of its success
                self._close(key, tick.time)
            else:
                text = f"→ {outcome}: {cause}" if cause and outcome == "cancelled" else f"→ {outcome}"
                self._close(key, tick.time, tone=_TONES.get(outcome, "failed"), text=text)
            return
        self._close(key, tick.time)
        command = next((each for each in tick.commands.values() if each.action == name), None)
        doing = show_command(command) if command and subject == "skill" else "running"
        tone, text = (_ASLEEP, "suspended") if kind == "suspend" else (_RUNNING, doing)
        self._open[event["id"]] = Bar(_GROUPS[subject], name, tick.time, None, tone, text)

    def _happening(self, event: Event, time: float) -> None:
        reason = event.get("reason", "")
        match kind := event["event"]:
            case "run" | "reset":
                self._close_all(time)
                self._note(
                    time, "Run", "start", _RUNNING, f"{event['name']} starts" if kind == "run" else kind
                )
            case "pause" | "break":
                self._note(time, "Run", "pauses", "unknown", f"paused at {reason}" if reason else "paused")
                if event.get("paused", True):
                    self._open.setdefault(("pause",), Bar("Run", "pauses", time, None, "unknown", "paused"))
            case "resume":
                self._close(("pause",), time)
            case "cancel" | "abort" if "the guard " in reason:
                self._reason = reason
                self._note(time, "Guards", reason.rpartition("the guard ")[2].split()[0], "failed", reason)
            case "cancel" | "abort":
                self._reason = reason
                self._note(time, "Run", "requests", "ink4", f"{kind}: {reason}")
            case "end":
                self._close_all(time)
                why = f": {reason}" if reason and reason != self._reason else ""
                self._note(time, "Run", "end", _TONES.get(event["outcome"], "failed"), event["outcome"] + why)
            case "result":
                self.messages.append((time, _TONES.get(event["outcome"], "failed"), show_result(event)))
            case "log" | "clamped" | "cleanup-failed":
                tone = {"log": "ink4", "clamped": "unknown"}.get(kind, "failed")
                self._note(time, "Run", kind, tone, event.get("text", ""))

    def _note(self, time: float, group: str, lane: str, tone: str, text: str) -> None:
        self.messages.append((time, tone, text))
        if lane not in ("start", "end"):  # the outermost program's bar shows those
            self.ended.append(Bar(group, lane, time, time, tone, text))

    def _close(self, key: Hashable, time: float, **changes: Any) -> None:
        if bar := self._open.pop(key, None):
            self.ended.append(bar._replace(end=time, **changes))

    def _close_all(self, time: float) -> None:
        for key in list(self._open):
            self._close(key, time)
