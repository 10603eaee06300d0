"""Faults to inject into a simulated robot, each of which is written as a few words."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from acl import Robot
from qsl.errors import Error, suggestion

SENSOR_FAULTS = ("dropout", "stuck", "lag", "bias")
SKILL_FAULTS = ("fail", "late")

_WINDOW = "[at SECONDS] [for SECONDS]"
_SIGNATURES = {
    "dropout": f"dropout SENSOR {_WINDOW}",
    "stuck": f"stuck SENSOR {_WINDOW}",
    "lag": f"lag SENSOR by SECONDS {_WINDOW}",
    "bias": f"bias SENSOR by AMOUNT {_WINDOW}",
    "fail": f"fail SKILL [with OUTCOME] {_WINDOW}",
    "late": f"late SKILL by SECONDS {_WINDOW}",
    "cancel": "cancel at SECONDS",
}
_NUMBERS = {"by": "amount", "at": "at", "for": "duration"}


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str = ""  # a sensor or a skill
    at: float = 0.0  # seconds since the first tick
    duration: float = math.inf
    amount: float = 0.0  # a bias, or the seconds of a lag or a late answer
    outcome: str = "failure"  # of a skill that fails

    def __post_init__(self) -> None:
        if not (0 <= self.at < math.inf and self.duration > 0):
            raise Error(f"a fault begins at 0 s or later, and lasts some time: not {self}")
        if not math.isfinite(self.amount) or (self.amount < 0 and self.kind != "bias"):
            raise Error(f"{self.kind} cannot be by {self.amount:g}")

    @staticmethod
    def parse(text: str) -> Fault:
        """The reverse of `str`."""
        kind, *words = text.split() or [""]
        if kind not in _SIGNATURES:
            hint = suggestion(kind, _SIGNATURES) or f"; the faults are {', '.join(_SIGNATURES)}"
            raise Error(f"unknown fault {kind}{hint}")
        signature = _SIGNATURES[kind]
        misspelt = Error(f"expected {signature}, not {text}")
        target = words.pop(0) if words and kind != "cancel" else ""
        given = dict(zip(words[::2], words[1::2], strict=False))
        allowed = set(re.findall(r"\b(by|with|at|for) ", signature))
        required = set(re.findall(r" (by|at) ", signature))
        is_aimed = bool(target) or kind == "cancel"
        if not is_aimed or 2 * len(given) != len(words) or not required <= given.keys() <= allowed:
            raise misspelt
        outcome = given.pop("with", "failure")
        try:
            numbers = {_NUMBERS[word]: float(number) for word, number in given.items()}
        except ValueError:
            raise misspelt from None
        return Fault(kind, target, outcome=outcome, **numbers)

    def __str__(self) -> str:
        words = [self.kind, self.target]
        if self.kind in ("lag", "bias", "late"):
            words += ["by", _spelt(self.amount)]
        if self.kind == "fail" and self.outcome != "failure":
            words += ["with", self.outcome]
        if self.at or self.kind == "cancel":
            words += ["at", _spelt(self.at)]
        if self.duration != math.inf and self.kind != "cancel":
            words += ["for", _spelt(self.duration)]
        return " ".join(filter(None, words))

    def is_on(self, time: float) -> bool:
        return round(self.at, 6) <= round(time, 6) < round(self.at + self.duration, 6)

    def require_possible(self, robot: Robot) -> None:
        """A fault that could never act would make a run look tested."""
        what, known = ("sensor", robot.sensors) if self.kind in SENSOR_FAULTS else ("skill", robot.skills)
        if self.kind != "cancel" and self.target not in known:
            raise Error(f"{self}: {robot.name} has no {what} {self.target}{suggestion(self.target, known)}")
        if self.kind == "bias" and self.target in (robot.text_sensors or ()):
            raise Error(f"{self}: {self.target} is text")
        if self.kind == "fail":
            outcomes = ["failure", *robot.skills[self.target].outcomes]
            if self.outcome not in outcomes:
                raise Error(f"{self}: {self.target} can fail with {', '.join(outcomes)}")


def _spelt(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
