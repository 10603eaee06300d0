"""Loading numba, which is most of the time that a small check takes."""

import gc
import sys
from importlib import import_module

_BLAS = "scipy.linalg.cython_blas"


def load_numba() -> None:
    """For commands only, as it changes the process: no kernel of ours needs what it leaves out."""
    if "numba" in sys.modules or _BLAS in sys.modules:
        return
    gc.disable()  # imports make many objects and no garbage
    # This module imports all of scipy.linalg just to choose how np.convolve is compiled.
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]
        gc.freeze()
        gc.enable()
