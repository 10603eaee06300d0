"""How every numba kernel is compiled: once, and cached on disk."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells someone at a terminal, once, why nothing seems to happen."""

    is_given = False

    def on_start(self, compilation: event.Event) -> None:
        is_ours = compilation.data["dispatcher"].py_func.__module__.startswith(("qsl.", "acl."))
        if is_ours and not self.is_given and sys.stderr.isatty():
            self.is_given = True
            print("note: compiling kernels for this machine, which takes a few seconds once", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with IEEE arithmetic and without the GIL.

    numba renews a cached kernel only when its own file changes, so a kernel calls none in another file.
    """

    def compile_function(function: Function) -> Function:
        settings = {"cache": True, "nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(**settings)(function))
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            return cast(Function, numba.njit(**settings | {"cache": False})(function))

    return compile_function
