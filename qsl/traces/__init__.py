"""Logs and traces: reading files, matching names, holding samples."""

from qsl.traces.formats.joining import join_logs
from qsl.traces.formats.opening import as_log, open_log, open_logs, read_trace
from qsl.traces.formats.options import CLOCKS
from qsl.traces.formats.own import LogFormat
from qsl.traces.formats.search import find_logs
from qsl.traces.formats.summary import SignalSummary, Summary, summarize
from qsl.traces.formats.text.own_csv import private_csv
from qsl.traces.formats.text.writing import write_csv
from qsl.traces.names import Names, fold
from qsl.traces.pace import silence_limit
from qsl.traces.series import Series
from qsl.traces.trace import Log, Trace, hold

__all__ = [
    "CLOCKS",
    "Log",
    "LogFormat",
    "Names",
    "Series",
    "SignalSummary",
    "Summary",
    "Trace",
    "as_log",
    "find_logs",
    "fold",
    "hold",
    "join_logs",
    "open_log",
    "open_logs",
    "private_csv",
    "read_trace",
    "silence_limit",
    "summarize",
    "write_csv",
]
