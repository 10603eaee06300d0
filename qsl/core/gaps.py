"""What leaves a verdict unknown, and the statement or option that would settle it, ready to be copied."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from qsl.core.channels import Channel, Entry, Nested, Ragged, Reduced, Transform
from qsl.wording import in_seconds

_ROUNDED_TO = 100_000  # microseconds


@dataclass(frozen=True)
class Gap:
    """`signal` is None only where the missing value reads no signal.

    The value is missing from `start_time` to `end_time`. `held` is the share of the log on which the formula
    held, or the operand of its `always`, and `remedies` are the ways to settle the verdict.
    """

    signal: str | None
    row: int
    time: float | None
    description: str
    start_time: float | None
    end_time: float | None
    held: float | None  # None if a monitor had too much to remember
    remedies: list[str]

    def __str__(self) -> str:
        return self.description

    def advice(self) -> list[str]:
        """The lines that follow the description in an explanation."""
        extent = []
        if self.start_time is not None and self.end_time is not None and self.start_time < self.end_time:
            extent.append(f"that lasts from {in_seconds(self.start_time)} to {in_seconds(self.end_time)}")
        if self.held is not None:
            extent.append(f"the formula held on {math.floor(self.held * 1000) / 10:g}% of the log")
        return [", and ".join(extent), *self.remedies] if extent else self.remedies


def trusting_longer(waits: Mapping[str, int], longest_of_all: int | None) -> str:
    """`waits` has the longest silence under each path. With `longest_of_all`, the option is offered too."""
    lines = " and ".join(f"`stale {written(path)} after {_limit(wait)}`" for path, wait in waits.items())
    option = "" if longest_of_all is None else f" or give `--stale {_limit(longest_of_all)}`"
    return f"to trust the last value, write {lines}{option}"


def giving_a_default(channel: Channel) -> str:
    if isinstance(channel, Ragged):  # a list has no default
        return "to judge a list only once it has started, write `known(LIST) implies all(...)`"
    return f"to give it a value before that, write `default {written(path_of(channel))} = VALUE`"


def skipping_nan(channel: Channel) -> str | None:
    if not isinstance(channel, Reduced) or channel.valid or channel.nonzero or channel.reduction == "length":
        return None
    return f"to leave out entries that are NaN, write `{replace(channel, valid=True)}`"


def judging_only(offset: int, is_after: bool) -> str:
    """`offset` is in microseconds from the log's start."""
    option, side = ("--from", "after") if is_after else ("--to", "before")
    return f"to judge only the log {side} that, give `{option} {in_seconds(offset / 1e6, 's')}`"


def path_of(channel: Channel) -> str:
    """What a `stale` or `default` statement calls it."""
    if isinstance(channel, Transform):
        return "tf"
    return channel.array if isinstance(channel, Entry | Nested | Ragged | Reduced) else str(channel)


def written(path: str) -> str:
    return path if re.fullmatch(r"[^\W\d]\w*(\.\w+)*", path) else f"`{path}`"


def _limit(wait: int) -> str:
    return in_seconds(math.ceil(wait / _ROUNDED_TO) * _ROUNDED_TO / 1e6, "s")
