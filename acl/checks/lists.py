"""Checks tables, and what can be known of a list's entries before it is walked."""

from __future__ import annotations

from collections.abc import Sequence

from acl.checks.context import Context
from acl.engine import lists
from acl.engine.expressions import Constant, Expression, Kind
from acl.language.syntax import Code, Keyword, List, String, Symbol
from acl.language.tables import SUFFIXES, read_table, table_path
from acl.language.vocabulary import FUNCTIONS
from qsl.errors import Error, Place, Source


def table(context: Context, nodes: Sequence[Code], place: Place | None) -> Constant:
    match nodes:
        case [String() as name]:
            text_columns: tuple[str, ...] = ()
        case [String() as name, Keyword(key="text"), List(code=written)]:
            text_columns = tuple(map(_column_name, written))
        case _:
            raise Error(f"expected {FUNCTIONS['table'].signature}", place)
    if not name.value.lower().endswith(SUFFIXES):
        raise Error(f"the name of a table ends in {' or '.join(SUFFIXES)}", name.place)
    path = table_path(name)
    if path not in context.sources:
        advice = f'name it in a definition, as in (define route (table "{name.value}"))'
        raise Error(f"a table is read at loading, and this one was not; {advice}", name.place)
    if (path, text_columns) not in context.tables:
        columns, rows = read_table(Source(path, context.sources[path]), text_columns)
        try:
            items = lists.make(*[lists.make(*row) if len(row) > 1 else row[0] for row in rows])
        except lists.ListError as error:
            raise Error(str(error), name.place) from None
        items.columns = columns
        context.tables[path, text_columns] = items
    return Constant(context.tables[path, text_columns], place)


def _column_name(node: Code) -> str:
    if not isinstance(node, Symbol | String):
        raise Error("expected the name of a column", node.place)
    return node.name if isinstance(node, Symbol) else node.value


def entry_kinds(source: Expression, names: Sequence[Symbol], unpacks: bool) -> list[Kind]:
    """The kind of each name that walks the list."""
    if not isinstance(source, Constant):
        return [Kind.ANY] * len(names)
    items = source.constant
    try:
        rows = [lists.unpacked(entry, len(names)) if unpacks else (entry,) for entry in items]
    except lists.ListError as error:
        raise Error(f"{error}: one for each name", source.place) from None
    if unpacks:
        require_order(names, items.columns, "the table's columns")
    found = [{Kind.of(row[index]) for row in rows} for index in range(len(names))]
    return [kinds.pop() if len(kinds) == 1 else Kind.ANY for kinds in found]


def require_order(names: Sequence[Symbol], own_names: Sequence[str], what: str) -> None:
    """Values are named by position, so (y x) for (x y) would swap them unseen."""
    keys = [name.casefold() for name in own_names]
    for name, key in zip(names, keys, strict=False):
        if name.key != key and name.key in keys:
            raise Error(f"{name.name} is out of order; {what} are: {', '.join(own_names)}", name.place)
