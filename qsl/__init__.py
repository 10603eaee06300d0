"""QSL: temporal logic over spatial relations, checked on logs and monitored live."""

from qsl.errors import Error
from qsl.language.formatter import reformat
from qsl.spec import Formula, Spec, formula, load, parse, reason
from qsl.testing import assert_holds
from qsl.traces import Trace, open_log, read_trace

__all__ = [
    "Error",
    "Formula",
    "Spec",
    "Trace",
    "assert_holds",
    "formula",
    "load",
    "open_log",
    "parse",
    "read_trace",
    "reason",
    "reformat",
]
