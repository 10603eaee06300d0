"""Where work that is done once for a machine, such as compiling, is kept."""

import os
from contextlib import suppress
from pathlib import Path


def cache_folders(source: Path) -> list[Path]:
    """For what a source file makes: beside its bytecode or else in the user's cache, as numba chooses."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "qsl")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - never raises
    return [source.parent / "__pycache__", Path(home, "qsl")]


def cache_file(source: Path, name: str) -> str | None:
    """A place in the first of those folders that can be written."""
    for folder in cache_folders(source):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return str(folder / name)
    return None
