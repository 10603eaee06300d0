"""Lists as values. They never change, and their size is limited, so work on one is bounded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from acl.language import limits
from qsl.wording import counted


class ListError(Exception):
    """Says what is wrong with a list; whoever asked for it knows the place."""


class Items(tuple[Any, ...]):
    size: int  # its entries, and those of the lists within it
    depth: int
    columns: tuple[str, ...] = ()  # a table's header


def _sized(entries: Iterable[Any], size: int, depth: int) -> Items:
    if size > limits.LIST_SIZE:
        raise ListError(f"a list can hold at most {limits.LIST_SIZE:,} entries, counting those of its rows")
    if depth > limits.LIST_DEPTH:
        raise ListError(f"lists can nest at most {limits.LIST_DEPTH} deep")
    items = Items(entries)
    items.size, items.depth = size, depth
    return items


def make(*entries: Any) -> Items:
    inner = [entry for entry in entries if isinstance(entry, Items)]
    size = len(entries) + sum(each.size for each in inner)
    return _sized(entries, size, 1 + max((each.depth for each in inner), default=0))


def append(*parts: Any) -> Items:
    lists = [part if isinstance(part, Items) else make(part) for part in parts]
    entries = (entry for each in lists for entry in each)
    return _sized(entries, sum(each.size for each in lists), max(each.depth for each in lists))


def nth(index: float, items: Items) -> Any:
    if not (index.is_integer() and 0 <= index < len(items)):
        has = f"its entries are 0 to {len(items) - 1}" if items else "it is empty"
        raise ListError(f"this list has no entry {index:.10g}; {has}")
    return items[int(index)]


def unpacked(entry: Any, width: int) -> Sequence[Any]:
    """One entry as the values of `width` names."""
    row = entry if isinstance(entry, Items) else (entry,)
    if len(row) != width:
        raise ListError(f"an entry of this list has {counted(len(row), 'value')}, not {width}")
    return row
