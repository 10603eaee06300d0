"""The logs that files, folders and globs name."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from qsl.errors import Error
from qsl.traces.formats.bags.layout import METADATA, parts_from
from qsl.traces.formats.registry import FORMATS, format_by_ending, format_of_folder


def find_logs(arguments: Iterable[str]) -> dict[str, Error | None]:
    """The logs that files, folders and globs name, in order and once each; an error where there are none."""
    found: dict[str, Error | None] = {}
    logs: dict[Path, str] = {}  # each as it was first spelled
    parts: set[Path] = set()
    for argument in arguments:
        try:
            paths = _expand(argument)
        except Error as error:
            found[argument] = error
            continue
        for path in paths:
            real = Path(os.path.realpath(path))
            real = real.parent if real.name == METADATA else real
            if real not in logs and real not in parts:
                logs[real], found[path] = path, None
                parts.update(_other_parts(real))
    for part in parts & logs.keys():  # named before the log that it belongs to
        del found[logs[part]]
    return found


def _other_parts(log: Path) -> list[Path]:
    """The files that are read with this one."""
    try:
        if not log.is_dir():
            return parts_from(log)[1:]
        format = format_of_folder(log)
        return format.parts(log) if format else []
    except (Error, OSError):  # opening the log reports it
        return []


def _expand(argument: str) -> list[str]:
    matches = [argument]
    if not os.path.lexists(argument) and glob.escape(argument) != argument:
        matches = sorted(glob.glob(os.path.expanduser(argument), recursive=True))  # noqa: PTH111, PTH207
        if not matches:
            raise Error(f"nothing matches {argument}")
    paths: list[str] = []
    try:
        for match in matches:
            paths += map(str, _logs_in(Path(match))) if match and Path(match).is_dir() else [match]
    except OSError as error:
        raise Error(f"cannot read {error.filename}: {str(error.strerror).lower()}") from None
    if not paths:
        *endings, last = (ending for format in FORMATS.values() for ending in format.endings)
        raise Error(
            f"there are no logs in {argument}: nothing ends in {', '.join(endings)} or {last}; "
            "name other files with a glob, as in 'runs/*.txt'"
        )
    return paths


def _logs_in(folder: Path) -> Iterator[Path]:
    """The logs under a folder, by their endings. A ROS 2 bag's or a data set's folder is one log."""
    if format_of_folder(folder):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if not folder.resolve().is_relative_to(path.resolve()):  # a link back up would never end
                yield from _logs_in(path)
        elif format_by_ending(path):
            yield path
