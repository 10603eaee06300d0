"""Optional dependencies."""

from qsl.extras import require

__all__ = ["require"]
