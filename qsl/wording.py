"""How messages and JSON put numbers, in both languages and every command."""

import math


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """On one line, and without the characters that a terminal would act on."""
    return text if text.isprintable() else repr(text)[1:-1]


def in_seconds(seconds: float, unit: str = " s") -> str:
    """To the microsecond, which is as exact as a time is kept."""
    return f"{seconds:.6f}".rstrip("0").rstrip(".") + unit


def json_value(value: float | str | None) -> float | str | None:
    """Strict JSON has only finite numbers: NaN becomes null, and an infinity "inf" or "-inf"."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
