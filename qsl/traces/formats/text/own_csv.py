"""The csv module limits a cell's size for the whole process. A second instance has its own limit."""

from importlib.util import find_spec, module_from_spec
from typing import Any


def private_csv(largest_cell: int) -> Any:
    """A module with its own `reader` and `Error`."""
    spec = find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(largest_cell)
    return module
