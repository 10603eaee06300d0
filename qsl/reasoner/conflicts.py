"""Shrinks a conflict to what it needs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def minimal(items: Sequence[Item], conflict: Callable[[Sequence[Item]], bool]) -> list[Item]:
    """Of items that conflict, some that still do and none of which can be spared (Junker's QuickXplain)."""

    def needed(kept: list[Item], candidates: Sequence[Item], has_grown: bool) -> list[Item]:
        if has_grown and conflict(kept):
            return []
        if len(candidates) <= 1:
            return list(candidates)
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        from_second = needed([*kept, *first], second, True)
        return needed([*kept, *from_second], first, bool(from_second)) + from_second

    return needed([], items, False)
