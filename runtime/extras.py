"""Optional dependencies."""

from importlib.util import find_spec

from qsl.errors import Error


def require(module: str, extra: str, purpose: str) -> None:
    """Raise an error that gives the install command if `module` is not installed."""
    if find_spec(module) is None:
        raise Error(
            f"{purpose} needs {module}, from the {extra} extra; "
            f"in a clone of the project, run: pip install '.[{extra}]'"
        )
