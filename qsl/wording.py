"""How messages and JSON put numbers, in both languages and every command."""

import math


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def json_value(value: float | str | None) -> float | str | None:
    """Strict JSON has only finite numbers: NaN becomes null, and an infinity "inf" or "-inf"."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
