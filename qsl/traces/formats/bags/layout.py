"""What a bag looks like on disk. Searching for logs needs this, and none of the readers."""

import re
from pathlib import Path

METADATA = "metadata.yaml"
ENDINGS = (".bag", ".mcap", ".db3", ".bag.active")
COMPRESSIONS = (".zst", ".zstd")
MAGIC = ROS1, MCAP, SQLITE = b"#ROSBAG V", b"\x89MCAP0\r\n", b"SQLite format 3\0"


def is_bag_file(name: str) -> bool:
    return name.lower().endswith(
        tuple(ending + packed for ending in ENDINGS for packed in ("", *COMPRESSIONS))
    )


def is_mcap(path: Path) -> bool:
    """Compressed or not."""
    if path.suffix.lower() in COMPRESSIONS:
        return path.stem.lower().endswith(".mcap")
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(len(MCAP)) == MCAP


def bag_parts(folder: Path) -> list[Path]:
    """The files of a ROS 2 bag in order, or none if the folder is not one.

    A recorder that was killed leaves no metadata.yaml, only files named after the folder.
    """
    parts = [part for part in folder.iterdir() if is_bag_file(part.name) and ".bag" not in part.suffixes]
    numbered = re.compile(re.escape(folder.resolve().name) + r"(_\d+)?\.(db3|mcap).*")
    if not (folder / METADATA).is_file() and not all(numbered.fullmatch(part.name) for part in parts):
        return []
    unpacked = {part.name for part in parts}
    parts = [part for part in parts if part.stem not in unpacked]
    return sorted(parts, key=lambda part: (len(part.name), part.name))
