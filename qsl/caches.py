"""Where work that is done once for a machine, such as compiling, is kept."""

import os
from pathlib import Path


def cache_folders(source: Path) -> list[Path]:
    """For what a source file makes: beside its bytecode or else in the user's cache, as numba chooses."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "qsl")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - never raises
    return [source.parent / "__pycache__", Path(home, "qsl")]
