"""Verdicts on a trace that arrives a row at a time."""

from qsl.core.monitorability import can_settle
from qsl.monitor.monitor import Monitor
from qsl.monitor.streams import Row, Stream
from qsl.monitor.template import Run, Template

__all__ = ["Monitor", "Row", "Run", "Stream", "Template", "can_settle"]
