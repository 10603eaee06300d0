"""QSL: temporal logic over spatial relations, checked on logs and monitored live."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from qsl.errors import Error

if TYPE_CHECKING:
    from qsl.language.formatter import reformat
    from qsl.spec import Formula, Metric, Spec, formula, load, parse, reason
    from qsl.testing import assert_holds
    from qsl.traces import LogFormat, Trace, join_logs, open_log, open_logs, read_trace
else:
    # Imported on first use: every command needs qsl.errors, and `acl stop` cannot wait for numpy and lark.
    _HOMES = {
        "reformat": "qsl.language.formatter",
        **dict.fromkeys(["Formula", "Metric", "Spec", "formula", "load", "parse", "reason"], "qsl.spec"),
        "assert_holds": "qsl.testing",
        **dict.fromkeys(
            ["LogFormat", "Trace", "join_logs", "open_log", "open_logs", "read_trace"], "qsl.traces"
        ),
    }

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))
        if name.isidentifier() and not name.startswith("_") and find_spec(f"qsl.{name}"):
            return import_module(f"qsl.{name}")
        raise AttributeError(f"module 'qsl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "Error",
    "Formula",
    "LogFormat",
    "Metric",
    "Spec",
    "Trace",
    "assert_holds",
    "formula",
    "join_logs",
    "load",
    "open_log",
    "open_logs",
    "parse",
    "read_trace",
    "reason",
    "reformat",
]
