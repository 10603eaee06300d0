"""Parts that only a monitor's own restatements of a formula have."""

from dataclasses import dataclass

from qsl import core


class Cells(core.Window):
    """A window in steps in which each instant of a pause counts with the real row before it."""


@dataclass(frozen=True, eq=False)
class Started(core.And):
    """Every signal has a value by now. A term that it is written into does not take its samples."""


@dataclass(frozen=True, eq=False)
class Tallied(core.Always):
    """A root that never settles, and adds up the time for which its operand holds."""


@dataclass(frozen=True, eq=False)
class Reported(core.Received):
    """1 from a term's first sample on, even if that came before `from`."""
