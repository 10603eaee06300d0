"""World files: TOML in which any number may be a range for the seed to draw from."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

from runtime import tomlfile


class Uniform(tomlfile.Scalar):
    """A number, or a range to draw one from."""

    def problem(self, value: Any) -> str | None:
        ends = value if isinstance(value, list) else [value, value]
        if len(ends) != 2 or any(type(end) not in (int, float) for end in ends):
            return "must be a number, or a range such as [0.5, 1.5]"
        if outside := super().problem(ends[0]) or super().problem(ends[1]):
            return outside
        if ends[0] > ends[1]:
            return f"is a range with its ends swapped; write [{ends[1]}, {ends[0]}]"
        return None


class Word(tomlfile.Text):
    """One of `choices`, or a list of them to draw from. With no choices, a name."""

    def problem(self, value: Any) -> str | None:
        if self.choices:
            given = value if isinstance(value, list) and value else [value]
            return next(filter(None, map(super().problem, given)), None)
        if isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]*", value):
            return None
        return 'must be a name of lower-case letters, digits and _, such as "can_2"'


class WorldFile(tomlfile.TomlFile):
    def draw(self, random: Random) -> dict[str, Any]:
        """The content, with a value for each range and each list of choices."""
        return _draw(self.content, random)


def _draw(table: Mapping[str, Any], random: Random) -> dict[str, Any]:
    drawn = dict(table)
    for key, value in table.items():
        match value:
            case dict():
                drawn[key] = _draw(value, random)
            case list([str(), *_]):
                drawn[key] = random.choice(value)
            case list([int() | float(), _]):
                drawn[key] = random.uniform(*value)
            case list():
                drawn[key] = [_draw(item, random) for item in value]
    return drawn
