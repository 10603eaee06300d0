"""QSL: temporal logic over spatial relations, checked on logs and monitored live."""

from qsl.errors import Error
from qsl.traces.trace import Trace

__all__ = ["Error", "Trace"]
