"""Telling what kind of log a path holds."""

import re
from collections.abc import Iterator
from pathlib import Path

BAG_FILE = re.compile(r"\.(db3|mcap|bag|bag\.active)(\.zstd?)?$", re.I)
_TABLE_FILE = re.compile(r"\.(csv|tsv|jsonl|ndjson)(\.(gz|bz2|zst|lz4))?$|\.parquet$", re.I)
_BY_START = {
    b"#ROSBAG V": "ros1",
    b"\x89MCAP0\r\n": "mcap",
    b"SQLite format 3\0": "sqlite",
    b"PAR1\x15": "parquet",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "spreadsheet",
    b"\xd0\xcf\x11\xe0": "spreadsheet",
}


def format_of(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(16)
    return next((name for magic, name in _BY_START.items() if start.startswith(magic)), None)


def bag_parts(folder: Path) -> list[Path]:
    """The files of a ROS 2 bag in order, or none if the folder is not one.

    A recorder that was killed leaves no metadata.yaml, only files named after the folder.
    """
    parts = [part for part in folder.iterdir() if BAG_FILE.search(part.name) and ".bag" not in part.suffixes]
    numbered = re.compile(re.escape(folder.resolve().name) + r"(_\d+)?\.(db3|mcap).*")
    if not (folder / "metadata.yaml").is_file() and not all(numbered.fullmatch(part.name) for part in parts):
        return []
    unpacked = {part.name for part in parts}
    parts = [part for part in parts if part.stem not in unpacked]
    return sorted(parts, key=lambda part: (len(part.name), part.name))


def logs_in(folder: Path) -> Iterator[Path]:
    """The logs under a folder, by their endings. A ROS 2 bag's folder is one log."""
    if bag_parts(folder):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if not folder.resolve().is_relative_to(path.resolve()):  # a link back up would never end
                yield from logs_in(path)
        elif BAG_FILE.search(path.name) or _TABLE_FILE.search(path.name):
            yield path
