"""The sizes beyond which a program is refused, so that checking ends quickly and every tick returns."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

NESTING = 500  # brackets in a file; levels of an expression with its functions written out
FORM_DEPTH = 100  # forms inside one another, counting those of the programs that they call
LOAD_DEPTH = 50  # files that load one another
EXPANSION = 50_000  # parts that macros and functions produce in one check, plus one a character of source
WORK = 200_000  # forms and expressions of a program, with every call written out
LIST_SIZE = 100_000  # entries of a list, with those of the lists within it
LIST_DEPTH = 10

_FRAMES_A_LEVEL = 12
_headroom_lock = threading.RLock()


@contextmanager
def headroom() -> Iterator[None]:
    """Room on Python's stack for a recursive pass over the deepest source allowed. A tick needs none."""
    with _headroom_lock:
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(before + _FRAMES_A_LEVEL * (NESTING + FORM_DEPTH))
        try:
            yield
        finally:
            sys.setrecursionlimit(before)
