"""Several files as one log."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qsl.errors import Error, suggestion
from qsl.traces import timeaxis
from qsl.traces.formats.merged import Merged, Part
from qsl.traces.formats.objects import as_objects
from qsl.traces.formats.opening import open_file
from qsl.traces.formats.options import ReadOptions, column_names
from qsl.traces.formats.registry import is_bag
from qsl.traces.formats.search import find_logs
from qsl.traces.trace import Log
from qsl.wording import in_seconds

_LONGEST_PAUSE = 10 * 10**6  # microseconds between two logs that follow on
_LONGEST_OVERLAP = 10**6  # and between the parts of one recording
_MOST_NAMED = 3
PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Member:
    """One of the files."""

    path: Path
    name: str
    prefix: str = ""
    offset: int = 0  # microseconds


def find_members(given: Iterable[tuple[str, str]], offsets: Mapping[str, float]) -> tuple[Member, ...]:
    """From prefixes with their files, folders or globs. An offset, in seconds, goes by prefix or by file."""
    named: dict[tuple[str, Path], str] = {}
    by_prefix = defaultdict(list)
    for prefix, argument in given:
        by_prefix[prefix].append(argument)
    for prefix, arguments in by_prefix.items():
        for name, error in find_logs(arguments).items():
            if error:
                raise error
            named[prefix, Path(name).absolute()] = name
    if not named:
        raise Error("give at least one log to join")
    chosen: dict[tuple[str, Path], int] = {}
    for key, seconds in offsets.items():
        matches = [(prefix, path) for prefix, path in named if key == prefix or Path(key).absolute() == path]
        if not key or not matches:
            known = [*filter(None, by_prefix), *named.values()]
            raise Error(
                f"the offset for {key} names no prefix and no file of the join{suggestion(key, known)}"
            )
        if not math.isfinite(seconds) or abs(seconds) * 1e6 > timeaxis.LATEST:
            raise Error(f"the offset for {key} is out of range")
        chosen |= {match: chosen.get(match, 0) + round(seconds * 1e6) for match in matches}
    return tuple(
        Member(path, name, prefix, chosen.get((prefix, path), 0)) for (prefix, path), name in named.items()
    )


def joined_name(members: Sequence[Member]) -> str:
    names = [member.name for member in members]
    return " + ".join(names if len(names) <= _MOST_NAMED else [names[0], f"{len(names) - 1} more"])


def open_joined(members: Sequence[Member], options: ReadOptions) -> Log:
    name, parts = joined_name(members), []
    alike: dict[tuple[str, int, bool], list[Member]] = defaultdict(list)
    for member in members:
        alike[member.prefix, member.offset, is_bag(member.path)].append(member)
    for (prefix, offset, are_bags), group in alike.items():
        if are_bags and len(group) > 1:
            logs = _bags(group, options)
        else:
            logs = [_opened(member, options) for member in group]
        parts += [Part(log, prefix, offset, is_file=True) for log in logs]
    if len(parts) == 1 and not parts[0].prefix and not parts[0].offset:
        return parts[0].log
    parts.sort(key=lambda part: part.extent)
    _require_one_clock(parts)
    return Merged(name, parts)


def _opened(member: Member, options: ReadOptions) -> Log:
    """`--objects` is for the tables that have its column."""
    log = open_file(member.path, member.name, replace(options, objects=None))
    return as_objects(log, options) if options.objects and log.names.find(options.objects) else log


def _bags(members: Sequence[Member], options: ReadOptions) -> list[Log]:
    """Those that follow one another are one bag, so that a static transform in the first holds in all."""
    from qsl.traces.formats.bags.bag import Bag
    from qsl.traces.formats.bags.files import Files

    def span(files: Files) -> tuple[int, int]:
        if not files.ends:
            raise Error(f"{files.name} has no messages")
        return min(files.ends) // 1000, max(files.ends) // 1000

    runs: list[list[Files]] = []
    for files in sorted((Files.open(member.path, member.name) for member in members), key=span):
        if run := next((run for run in runs if _continues(span(run[-1]), span(files))), None):
            run.append(files)
        else:
            runs.append([files])
    if len(runs) == 1:
        return [Bag(replace(Files.joined(runs[0]), name=joined_name(members)), options.clock)]
    return [Bag(Files.joined(run), options.clock) for run in runs]


def _continues(earlier: tuple[int, int], later: tuple[int, int]) -> bool:
    overlap = min(_LONGEST_OVERLAP, (earlier[1] - earlier[0]) // 4)
    return -overlap <= later[0] - earlier[1] <= _LONGEST_PAUSE


def _require_one_clock(parts: Sequence[Part]) -> None:
    """In order of their starts, each must overlap or follow on from those before it."""
    latest = parts[0]
    for part in parts[1:]:
        pause = part.extent[0] - latest.extent[1]
        if pause > _LONGEST_PAUSE and pause > 2 * _usual_step(latest):
            spans = [
                f"{each.log.name} runs from {_seconds(each.extent[0])} s to {_seconds(each.extent[1])} s"
                for each in (latest, part)
            ]
            together = _seconds(latest.extent[0] - part.extent[0] + part.offset)
            raise Error(
                f"cannot join logs whose clocks neither overlap nor follow on: {spans[0]}, and {spans[1]}; "
                f"if they started together, give --offset {part.prefix or part.log.name}={together}s"
            )
        latest = max(latest, part, key=lambda each: each.extent[1])


def _usual_step(part: Part) -> float:
    times = part.read([]).microseconds
    return float(np.median(np.diff(times))) if times is not None and len(times) > 2 else 0


def _seconds(microseconds: int) -> str:
    return in_seconds(microseconds / 1e6, "")


def join_logs(
    logs: Mapping[str, PathName | Sequence[PathName]] | Iterable[PathName],
    offsets: Mapping[str, float] | None = None,
    time: str | None = None,
    rate: float | None = None,
    clock: str = "log",
    *,
    encoding: str | None = None,
    columns: str | Sequence[str] | None = None,
    objects: str | None = None,
) -> Log:
    """One log of all these files. A dictionary's keys become the prefixes of their signals.

    `offsets` has the seconds to add to the times of a prefix, or of a file.
    """
    given = [
        (prefix, os.fspath(path))
        for prefix, paths in (logs if isinstance(logs, Mapping) else {"": logs}).items()
        for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    members = find_members(given, {os.fspath(key): seconds for key, seconds in (offsets or {}).items()})
    return open_joined(members, ReadOptions(time, rate, clock, encoding, column_names(columns), objects))
