"""Shortening a command's start and end, which are most of the time that a check takes."""

import atexit
import gc
import os
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def start_quickly() -> None:
    """Changes the whole process, and so does nothing in one that has already been at work."""
    if "numpy" in sys.modules:
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin on the cores that read
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is garbage worth looking for at the end
