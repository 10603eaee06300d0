"""An array as a monitor holds it, and the ways into it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from qsl.errors import Error

ABSENT = 1 << 60  # the position of an identity that is not in the list


class Listed(float):
    """The length of an array's outermost list, with the array. Where it is unknown, a plain NaN is held."""

    entries: list[Any]  # numbers, texts or further lists
    keys: Mapping[str, list[Any]]  # for the lists that are entered by key
    deciding: dict[str, int]  # by its list's path, the entry for which an `all` failed or an `any` held

    @staticmethod
    def of(entries: list[Any], keys: Mapping[str, list[Any]]) -> Listed:
        listed = Listed(len(entries))
        listed.entries, listed.keys, listed.deciding = entries, keys, {}
        return listed

    def __deepcopy__(self, _: object) -> Listed:
        return self


def deciding_entries(held: Mapping[str, float | str]) -> dict[str, float | str]:
    """The values with, in place of each list, the entry that decided a quantifier, or else its length."""
    arrays = {name: value for name, value in held.items() if isinstance(value, Listed)}
    shown = {name: value for name, value in held.items() if name not in arrays}
    deciding = {path: at for array in arrays.values() for path, at in array.deciding.items()}
    for name, array in arrays.items():
        path = next((path for path in deciding if _is_within(name, path)), None)
        if path is None:
            shown[f"length({name})"] = float(array)
        elif deciding[path] < array and type(value := array.entries[deciding[path]]) is not list:
            shown[f"{path}[{deciding[path]}]{name[len(path) :]}"] = value
    return shown


def _is_within(name: str, path: str) -> bool:
    return f"{name}.".replace("/", ".").startswith(f"{path}.".replace("/", "."))


def reached(held: float, paths: Sequence[str], *choices: int | str) -> Any:
    """What lies at a position or a key of each list in turn, or None."""
    if not isinstance(held, Listed):
        return None
    at: Any = held.entries
    taken: list[int] = []
    for path, choice in zip(paths, choices, strict=True):
        at = at if type(at) is list else []
        position = _position(held.keys.get(path, []), taken, choice, path) if type(choice) is str else choice
        if not -len(at) <= int(position) < len(at):
            return None
        taken.append(int(position) % len(at))
        at = at[position]
    return at


def _position(keys: list[Any], taken: list[int], key: str, path: str) -> int:
    for position in taken:
        if not any(type(inner) is list for inner in keys):  # one list of names serves every entry
            break
        keys = keys[position] if position < len(keys) and type(keys[position]) is list else []
    if keys.count(key) > 1:
        raise Error(f'{path}["{key}"] could be any of several entries, which have that name')
    return keys.index(key) if key in keys else ABSENT


def member(held: float, paths: Sequence[str], *choices: int | str) -> float | str:
    value = reached(held, paths, *choices)
    return math.nan if value is None or type(value) is list else value


def extent(found: Any, start: int | None, stop: int | None) -> tuple[int, float]:
    """Where a slice of what was reached begins, and its length, which is unknown for a missing list."""
    if type(found) is not list:
        return 0, math.nan
    chosen = range(len(found))[start:stop]
    return chosen.start, float(len(chosen))


def aggregate(reduction: str, values: Collection[float]) -> float:
    if any(value != value for value in values) or not (values or reduction == "sum"):
        return math.nan
    if reduction in ("min", "max"):
        return min(values) if reduction == "min" else max(values)
    return sum(values, 0.0) / (len(values) if reduction == "mean" else 1)
