"""Which reader a text file gets."""

import re
from pathlib import Path

from qsl.traces.formats.options import ReadOptions
from qsl.traces.formats.rotation import is_recording
from qsl.traces.formats.table import TabularLog
from qsl.traces.formats.text.blocks import blocks
from qsl.traces.formats.text.delimited import Delimited
from qsl.traces.formats.text.recordings import Recording
from qsl.traces.formats.text.records import JsonLines


def open_text(path: Path, name: str, options: ReadOptions) -> TabularLog:
    is_named_json = re.search(r"\.(jsonl?|ndjson)\b", path.name, re.I)
    start = next(blocks(path, options.encoding), b"")
    if is_named_json or re.match(rb'\s*\{\s*"', start):
        return JsonLines(path, name, options.time, options.rate, options.encoding)
    if is_recording(start):  # always UTF-8
        return Recording(path, name, options.time, options.rate)
    return Delimited(
        path, name, options.time, options.rate, encoding=options.encoding, columns=options.columns
    )
