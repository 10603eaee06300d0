"""What touches the world: control loop, drivers, simulators, recorder, daemon and commands."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runtime.control.jobs import Job, Script
    from runtime.control.loop import Loop
    from runtime.control.report import Report
else:
    # Imported on first use, so that `acl stop` waits for none of them.
    _HOMES = {"Job": "jobs", "Script": "jobs", "Loop": "loop", "Report": "report"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'runtime' has no attribute {name!r}")
        return getattr(import_module(f"runtime.control.{_HOMES[name]}"), name)


__all__ = ["Job", "Loop", "Report", "Script"]
