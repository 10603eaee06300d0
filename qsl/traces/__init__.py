"""Logs and traces: reading files, matching names, holding samples."""

from qsl.traces.formats import logs_in
from qsl.traces.holding import hold, silence_limit
from qsl.traces.names import Names
from qsl.traces.opening import as_log, open_log, open_logs, read_trace
from qsl.traces.own_csv import private_csv
from qsl.traces.series import Series
from qsl.traces.trace import Log, Trace
from qsl.traces.writing import write_csv

__all__ = [
    "Log",
    "Names",
    "Series",
    "Trace",
    "as_log",
    "hold",
    "logs_in",
    "open_log",
    "open_logs",
    "private_csv",
    "read_trace",
    "silence_limit",
    "write_csv",
]
