"""How every numba kernel is compiled: once, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with IEEE arithmetic and without the GIL.

    numba renews a cached kernel only when its own file changes, so a kernel calls none in another file.
    """

    def compile_function(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            return cast(Function, numba.njit(**settings)(function))

    return compile_function
