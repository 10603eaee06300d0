"""Which files make up a bag. Searching for logs needs this, and seldom the readers."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from qsl.errors import Error
from qsl.traces.formats.bags.signatures import MCAP
from qsl.traces.formats.rotation import rotated_parts

METADATA = "metadata.yaml"
ENDINGS = (".bag", ".mcap", ".db3", ".bag.active")
COMPRESSIONS = (".zst", ".zstd")

_ENDING = r"\.(?:db3|mcap)(?:\.zstd?)?"
_NUMBER_FIRST = re.compile(r"(?P<number>\d+)_(?P<name>.*)_\d{4}(?:_\d\d){2}-\d\d(?:_\d\d){2}" + _ENDING)
_NUMBER_LAST = re.compile(r"(?P<name>.*)_(?P<number>\d+)" + _ENDING)
_SIDE_FILES = (METADATA, "-wal", "-shm", "-journal")
_SECOND = 10**9


def is_bag_file(name: str) -> bool:
    return name.lower().endswith(
        tuple(ending + packed for ending in ENDINGS for packed in ("", *COMPRESSIONS))
    )


def _numbered(name: str) -> re.Match[str] | None:
    return _NUMBER_FIRST.fullmatch(name) or _NUMBER_LAST.fullmatch(name)


def is_mcap(path: Path) -> bool:
    """Compressed or not."""
    if path.suffix.lower() in COMPRESSIONS:
        return path.stem.lower().endswith(".mcap")
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(len(MCAP)) == MCAP


def bag_parts(folder: Path) -> list[Path]:
    """The files of a ROS 2 bag in order, or none if the folder is not one. A listed file may be absent."""
    return listed_parts(folder) or _unlisted_parts(folder)


def parts_from(path: Path) -> list[Path]:
    """This file and those that are read with it, if it is the first of a recording among several."""
    match = _numbered(path.name)
    if match and int(match["number"]) == 0 and path.is_file():
        folder = path.parent
        for names in _recordings(folder.resolve(), folder.stat().st_mtime_ns):
            if names[0] == path.name:
                return [folder / name for name in names]
    return rotated_parts(path)


@lru_cache(maxsize=8)
def _recordings(folder: Path, _version: int) -> list[list[str]]:
    """The names of each one's parts, where recorders that were killed have left several in a folder."""
    if bag_parts(folder):
        return []
    names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    matches = [_numbered(name) for name in sorted(names)]
    has_others = any(not _numbered(name) and not name.endswith(_SIDE_FILES) for name in names)
    chains: dict[str, list[list[tuple[int, Path]]]] = defaultdict(list)
    for match in sorted(filter(None, matches), key=lambda match: int(match["number"])):
        part, is_recorders = (int(match["number"]), folder / match[0]), match.re is _NUMBER_FIRST
        if has_others and not is_recorders:  # these may be trials
            continue
        own = chains[match["name"]]
        if chain := next((chain for chain in own if _joined([chain[-1], part], is_recorders)), None):
            chain.append(part)
        else:
            own.append([part])
    # Under the older naming, one break shows that the files are trials.
    return [
        [path.name for _, path in chain]
        for own in chains.values()
        for chain in own
        if len(own) == 1 or _NUMBER_FIRST.fullmatch(chain[0][1].name)
    ]


def unpacked_name(path: Path) -> str:
    return path.stem if path.suffix.lower() in COMPRESSIONS else path.name


def listed_parts(folder: Path) -> list[Path]:
    """Those that the metadata lists, each of which may since have been packed or unpacked."""
    metadata = folder / METADATA
    parts = []
    for name in _listed_names(metadata.read_bytes()) if metadata.is_file() else ():
        listed = folder / name
        bare = folder / unpacked_name(listed)
        forms = [bare, *(Path(f"{bare}{packed}") for packed in COMPRESSIONS)]
        parts.append(next(filter(Path.is_file, [listed, *forms]), listed))
    return parts


def empty_topics(folder: Path) -> list[tuple[str, str]]:
    """The name and type of each that the metadata lists with no message. An MCAP file may not have them."""
    metadata = folder / METADATA
    try:
        topics = (
            _information(metadata.read_bytes())["topics_with_message_count"] if metadata.is_file() else []
        )
        empty = [topic["topic_metadata"] for topic in topics if topic["message_count"] == "0"]
        return [(str(topic["name"]), str(topic["type"])) for topic in empty]
    except (KeyError, TypeError):
        return []


@lru_cache(maxsize=8)
def _information(metadata: bytes) -> Any:
    """Nothing if the file is another program's, or the recorder died while writing it."""
    import yaml

    try:
        document = yaml.load(metadata, getattr(yaml, "CBaseLoader", yaml.BaseLoader))  # only ever text
        return document.get("rosbag2_bagfile_information", document)
    except (yaml.YAMLError, AttributeError):
        return {}


def _listed_names(metadata: bytes) -> tuple[str, ...]:
    bag = _information(metadata)
    try:
        paths = bag.get("relative_file_paths") or [file["path"] for file in bag["files"]]
        # Early versions put the folder's name first.
        return tuple(dict.fromkeys(re.split(r"[/\\]", path)[-1] for path in paths))
    except (AttributeError, KeyError, TypeError):
        return ()


def _unlisted_parts(folder: Path) -> list[Path]:
    """A recorder that was killed leaves only numbered files: NAME_0.mcap or 0_NAME_DATE.mcap, and so on."""
    entries = {path.name: path for path in folder.iterdir() if not path.name.startswith(".")}
    files = [
        path
        for name, path in entries.items()
        if is_bag_file(name) and (unpacked_name(path) == name or unpacked_name(path) not in entries)
    ]
    own_name = folder.resolve().name
    series: dict[tuple[bool, str], list[tuple[int, Path]]] = defaultdict(list)
    for path in files:
        if match := _numbered(path.name):
            is_recorders = match.re is _NUMBER_FIRST or match["name"] == own_name
            series[is_recorders, match["name"]].append((int(match["number"]), path))
    recorded = [numbered for (is_recorders, _), numbered in series.items() if is_recorders]
    if len(recorded) == 1 and len(recorded[0]) > 1:
        return _joined(sorted(recorded[0]), may_pause=True)
    if len(files) == 1 and re.fullmatch(re.escape(own_name) + r"(_\d+)?" + _ENDING, files[0].name):
        return files
    # Trials are numbered too, so a folder that was renamed must hold nothing but parts, from the first on.
    numbered = sorted(next(iter(series.values()), []))
    others = [name for name in entries if not name.endswith(_SIDE_FILES)]
    if recorded and len(others) == 1:
        return files
    if 1 < len(numbered) == len(others) and numbered[0][0] == 0:
        return _joined(numbered, may_pause=False)
    return []


def _joined(numbered: list[tuple[int, Path]], may_pause: bool) -> list[Path]:
    """The files, if each takes up where the one before left off."""
    parts = [path for _, path in numbered]
    if any(later != earlier + 1 for (earlier, _), (later, _) in pairwise(numbered)):
        return []
    spans = [span for part in parts if (span := _span(part, part.stat().st_mtime_ns, part.stat().st_size))]
    longest = max((end - start for start, end in spans), default=0)
    pause = max(10 * _SECOND, longest) if may_pause else 2 * _SECOND
    for (start, end), (following, _) in pairwise(spans):
        overlap = min(_SECOND, (end - start) // 4)  # messages reach a recorder a little out of turn
        if not end - overlap <= following <= end + pause or following == start:
            return []
    return parts


@lru_cache(maxsize=1024)
def _span(part: Path, *_version: int) -> tuple[int, int] | None:
    from qsl.traces.formats.bags.containers import Opener

    opener = Opener()  # which must outlive the reading
    try:
        ends = opener.open(part, str(part)).ends()
    except Error:  # opening the bag reports it
        return None
    return (min(ends), max(ends)) if ends else None
