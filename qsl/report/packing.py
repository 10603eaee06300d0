"""Signals in few characters, as assets/time.js unpacks them."""

import json
import math
import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

_DIGITS = 6


def packed(data: Any) -> str:
    return b64encode(
        zlib.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())
    ).decode()


def digits_for(values: Sequence[Any]) -> int:
    """Six beyond those that all the numbers share, so that a latitude keeps its metres."""
    finite = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    low, high = min(finite, default=0.0), max(finite, default=0.0)
    ratio = max(-low, high) / (high - low) if low < high else 1e4
    return _DIGITS + int(math.log10(max(1.0, ratio)))


def steps(microseconds: Sequence[int], values: Sequence[Any]) -> dict[str, Any]:
    """A signal's changes. A missing value is None or NaN."""
    digits = digits_for(values)
    gaps, kept, before = [], list[Any](), microseconds[0]
    for moment, value in zip(microseconds, values, strict=True):
        stored = stored_number(value, digits) if isinstance(value, float) else value
        if not kept or stored != kept[-1]:
            gaps.append(moment - before)
            kept.append(stored)
            before = moment
    return {"start": microseconds[0], "gaps": gaps, "values": kept}


def stored_number(value: float, digits: int) -> float | list[int] | None:
    """JSON has no infinity, so that is its sign in a list."""
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    if not math.isfinite(value):
        return None if math.isnan(value) else [1 if value > 0 else -1]
    rounded = float(f"{value:.{digits}g}")
    return rounded if math.isfinite(rounded) else value
