"""Optional dependencies."""

import shlex
import sys
from importlib.util import find_spec

from qsl.errors import Error


def require(module: str, extra: str, purpose: str) -> None:
    """Raise an error that gives the install command if `module` is not installed."""
    if find_spec(module) is None:
        # This Python's pip finds the project installed, wherever it came from, and adds only the extra.
        install = shlex.join([sys.executable, "-m", "pip", "install", f"acl-qsl[{extra}]"])
        raise Error(f"{purpose} needs {module}, from the {extra} extra; run: {install}")
