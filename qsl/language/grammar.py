"""Lark's parser for grammars/qsl.lark.

Building its tables takes a quarter of a small check, so they are cached. Lark's own cache is a pickle, so
they are kept as JSON, as `lark.tools.serialize` writes them.
"""

import json
import zlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

from qsl.caches import read_cache, write_cache

_CACHE = "qsl.tables"


@cache
def grammar() -> lark.Lark:
    text, source = (files("qsl.grammars") / "qsl.lark").read_text(encoding="utf-8"), Path(__file__)
    version = zlib.crc32((text + lark.__version__).encode() + source.read_bytes())
    if tables := read_cache(_CACHE, source, version):
        return lark.Lark.load(json.loads(tables, object_hook=_with_integer_keys))
    parser = lark.Lark(text, parser="lalr", start=["file", "lone"], propagate_positions=True)
    data, memo = parser.memo_serialize([TerminalDef, Rule])
    write_cache(_CACHE, source, version, json.dumps({"data": data, "memo": memo}).encode())
    return parser


def _with_integer_keys(table: dict[str, Any]) -> dict[int | str, Any]:
    """JSON has made strings of the numbers of states and rules."""
    return {int(key) if key.isdecimal() else key: value for key, value in table.items()}
