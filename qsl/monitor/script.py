"""The source of a step function, as it is being written."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Any

_BUILT_IN = {"NAN": math.nan, "INF": math.inf, "deque": deque}


class Script:
    """Nothing that a user wrote is ever spelt out in it: names, texts and numbers go in by `constant`."""

    def __init__(self, outer: Script | None = None) -> None:
        """A script with an `outer` one shares its constants, and uses none of its variables' names."""
        self.namespace: dict[str, Any] = outer.namespace if outer else dict(_BUILT_IN)
        self.initial: dict[str, str] = {}
        self.lines: list[str] = []
        self.needs_time = False
        self._numbers: Iterator[int] = outer._numbers if outer else count()

    def constant(self, value: object) -> str:
        name = f"c{next(self._numbers)}"
        self.namespace[name] = value
        return name

    def state(self, initial: str) -> str:
        """A variable that lasts from row to row."""
        name = f"s{next(self._numbers)}"
        self.initial[name] = initial
        return name

    def new(self, kind: type, *arguments: object) -> str:
        """An object of each monitor's own."""
        return self.state(f"{self.constant(kind)}(*{self.constant(arguments)})")

    def local(self, expression: str) -> str:
        name = f"v{next(self._numbers)}"
        self.write(f"{name} = {expression}")
        return name

    def write(self, *lines: str) -> None:
        self.lines += lines

    def position(self, in_steps: bool) -> str:
        """The variable that bounds are measured on."""
        self.needs_time |= not in_steps
        return "row" if in_steps else "now"

    def run(self, source: str) -> dict[str, Any]:
        """The functions that the finished source defines."""
        defined: dict[str, Any] = {}
        exec(compile(source, "<monitor>", "exec"), self.namespace, defined)
        return defined
