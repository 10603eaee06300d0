"""The number that a text signal spells."""

import math

from qsl.traces.formats import cells


def number_in(text: str) -> float:
    """NaN if it spells none. A text stands alone, so nothing can tell what a comma in it means."""
    text = text.strip()
    if cells.HEXADECIMAL.fullmatch(text):
        return float(int(text, 16))
    return float(text) if "," not in text and cells.is_plain(text) else math.nan
