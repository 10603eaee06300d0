"""Checks tables, and what can be known of a list's entries before it is walked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from acl.checks.context import Context
from acl.engine import lists
from acl.engine.expressions import Constant, Expression, Kind
from acl.language.syntax import Code, Keyword, List, String, Symbol, walk
from acl.language.tables import SUFFIXES, read_table, table_path
from acl.language.vocabulary import FUNCTIONS
from qsl.errors import Error, Place, Source
from qsl.traces import fold

_USUAL_HEADINGS = ("name", "id", "label")


def table(context: Context, nodes: Sequence[Code], place: Place | None) -> Constant:
    match nodes:
        case [String() as name, *options]:
            text_columns, has_header = _options(options, place)
        case _:
            raise Error(f"expected {FUNCTIONS['table'].signature}", place)
    if not name.value.lower().endswith(SUFFIXES):
        raise Error(f"the name of a table ends in {' or '.join(SUFFIXES)}", name.place)
    path = table_path(name)
    if path not in context.sources:
        advice = f'name it in a definition, as in (define route (table "{name.value}"))'
        raise Error(f"a table is read at loading, and this one was not; {advice}", name.place)
    key = path, text_columns, has_header
    if key not in context.tables:
        headings = {*_USUAL_HEADINGS, *_loop_names(context)}
        columns, rows = read_table(Source(path, context.sources[path]), text_columns, has_header, headings)
        try:
            items = lists.make(*[lists.make(*row) if len(row) > 1 else row[0] for row in rows])
        except lists.ListError as error:
            raise Error(str(error), name.place) from None
        items.columns = columns
        context.tables[key] = items
    return Constant(context.tables[key], place)


def _options(nodes: Sequence[Code], place: Place | None) -> tuple[tuple[str, ...], bool | None]:
    """The columns of `:text`, and the value of `:header`."""
    text_columns: tuple[str, ...] = ()
    has_header = None
    while nodes:
        match nodes:
            case [Keyword(key="text"), List(code=written), *nodes]:
                text_columns += tuple(map(_column_name, written))
            case [Keyword(key="header"), Symbol(key="true" | "false" as word), *nodes]:
                has_header = word == "true"
            case _:
                raise Error(f"expected {FUNCTIONS['table'].signature}", place)
    return text_columns, has_header


def _loop_names(context: Context) -> Iterator[str]:
    """The names that any for-each of the user's binds."""
    for definition in context.everything.values():
        for node in () if definition.in_library else definition.nodes():
            match node:
                case List(head="for-each", code=[_, List(code=[bound, *_]), *_]):
                    yield from (fold(each.name) for each in walk([bound]) if isinstance(each, Symbol))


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
    keys = list(map(fold, own_names))
    for name, key in zip(names, keys, strict=False):
        if fold(name.name) != key and fold(name.name) in keys:
            raise Error(f"{name.name} is out of order; {what} are: {', '.join(own_names)}", name.place)
