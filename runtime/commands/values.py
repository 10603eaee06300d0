"""Kinds of value that options take."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class Number(click.FloatRange):
    """A range that refuses NaN, which would pass any bound and so switch a limit off."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("it must be a number", param, ctx)
        return number


SECONDS = Number(0, 86400, min_open=True)
POSITIVE = Number(0, 1e9, min_open=True)
OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def named(convert: Callable[[str], Any]) -> Callable[..., dict[str, Any]]:
    """The callback of an option that takes NAME=VALUE. `convert` raises ValueError for a bad value."""

    def callback(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
        values = {}
        for pair in given:
            name, equals, text = pair.partition("=")
            name = name.strip()
            malformed = click.BadParameter(f"{pair} is not {option.metavar}")
            if not (name and equals):
                raise malformed
            if name in values:
                raise click.BadParameter(f"{name} is given twice")
            try:
                values[name] = convert(text)
            except ValueError:
                raise malformed from None
        return values

    return callback


def _nonblank(text: str) -> str:
    if not text.strip():
        raise ValueError
    return text.strip()


named_numbers = named(float)
named_texts = named(_nonblank)
