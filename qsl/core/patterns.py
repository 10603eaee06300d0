"""Searches in text. Patterns are RE2's, which takes time linear in the text: none can hang a guard."""

from functools import lru_cache
from typing import Any

from qsl.errors import Error


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    import re2  # few formulas have a pattern

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(_encoded(pattern), options)
    except re2.error as error:
        raise Error(
            f"this is not a pattern in RE2's syntax: {error.args[0].decode(errors='replace')}"
        ) from None


def has_part(text: str, part: str, is_pattern: bool) -> bool:
    return compiled(part).search(_encoded(text)) is not None if is_pattern else part in text


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
