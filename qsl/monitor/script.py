"""The source of a monitor's functions, as it is being written.

The lines evaluate one piece of time, from the instant `now` to `end`. A `real` piece is a row of the stream,
and lasts one instant; any other is a stretch of a pause. `row` numbers the latest real row, and `first` is
true on the piece where the verdict is taken. `opening` is true up to and on the first real row.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

_BUILT_IN = {"NAN": math.nan, "INF": math.inf, "deque": deque}


class Script:
    """Nothing that a user wrote is ever spelt out in it: names, texts and numbers go in by `constant`.

    In a pause, `lines` are followed by `cuts`, which bring `end` forward to the last instant on which every
    value is the same, and then by `lingers`, which note that the values lasted that long.
    """

    def __init__(self, outer: Script | None = None) -> None:
        """A script with an `outer` one shares its constants, and uses none of its variables' names."""
        self.namespace: dict[str, Any] = outer.namespace if outer else dict(_BUILT_IN)
        self.initial: dict[str, str] = {}
        self.lines: list[str] = []
        self.cuts: list[str] = []
        self.lingers: list[str] = []
        self.carries: list[str] = []  # for the rows before `from`
        self.held_steps: list[str] = []
        self.needs_time = False
        self._numbers: Iterator[int] = outer._numbers if outer else count()

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def constant(self, value: object) -> str:
        name = self.name("c")
        self.namespace[name] = value
        return name

    def state(self, initial: str) -> str:
        """A variable that lasts from row to row."""
        name = self.name("s")
        self.initial[name] = initial
        return name

    def stepped(self, initial: str) -> str:
        """A value that real rows set and pauses keep. A pause before the first row takes that row's."""
        self.held_steps.append(self.state(initial))
        return self.held_steps[-1]

    def new(self, kind: type, *arguments: object) -> str:
        """An object of each monitor's own."""
        return self.state(f"{self.constant(kind)}(*{self.constant(arguments)})")

    def local(self, expression: str) -> str:
        name = self.name("v")
        self.write(f"{name} = {expression}")
        return name

    def write(self, *lines: str) -> None:
        self.lines += lines

    def take_lines(self) -> list[str]:
        lines, self.lines = self.lines, []
        return lines

    @contextmanager
    def on_real_rows(self) -> Iterator[None]:
        """What is written meanwhile is passed over in a pause."""
        earlier = self.take_lines()
        yield
        self.lines = [*earlier, "if real:", *indented(self.lines)]

    def cut(self, instant: str, condition: str = "True") -> None:
        """A value may change at this instant, although no row comes."""
        self.cuts.append(f"if {condition} and now < (due := {instant}) <= end: end = due - 1")

    def position(self, in_steps: bool) -> str:
        """The variable that bounds are measured on."""
        self.needs_time |= not in_steps
        return "row" if in_steps else "now"

    def run(self, source: str) -> dict[str, Any]:
        """The functions that the finished source defines."""
        defined: dict[str, Any] = {}
        exec(compile(source, "<monitor>", "exec"), self.namespace, defined)
        return defined


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
