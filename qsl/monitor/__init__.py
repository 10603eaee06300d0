"""Verdicts on a trace that arrives a row at a time."""

from qsl.monitor.outlook import can_settle
from qsl.monitor.template import Run, Template

__all__ = ["Run", "Template", "can_settle"]
