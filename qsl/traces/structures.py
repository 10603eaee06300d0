"""Lists of objects, as JSON and Python have them: each field of the objects is an array."""

from typing import Any, NamedTuple

_NESTED = frozenset({dict, list, tuple})


class Field(NamedTuple):
    column: str
    keys: tuple[str, ...]  # that lead from the column's value to the field
    lists: tuple[str, ...]  # the paths of the lists on the way, outermost first


class Structure:
    """Gathers the fields that the values of some columns have."""

    def __init__(self) -> None:
        self._fields: dict[str, Field] = {}
        self._groups: set[str] = set()
        self._filled: set[str] = set()

    @property
    def empty_lists(self) -> frozenset[str]:
        """Those that never have an entry, and so do not show what fields one would have."""
        return frozenset(name for name, field in self.fields.items() if name in field.lists) - self._filled

    @property
    def fields(self) -> dict[str, Field]:
        """An empty list, or a null, where others have objects is no field of its own."""
        return {name: field for name, field in self._fields.items() if name not in self._groups}

    def by_column(self) -> dict[str, dict[str, Field]]:
        found: dict[str, dict[str, Field]] = {}
        for name, field in self.fields.items():
            found.setdefault(field.column, {})[name] = field
        return found

    def note(self, column: str, values: list[Any]) -> None:
        """`values` are those of some rows."""
        self._note(values, column, Field(column, (), ()))

    def _note(self, values: list[Any], name: str, field: Field) -> None:
        if len(field.lists) >= len(self._fields.get(name, field).lists):
            self._fields[name] = field
        if _NESTED.isdisjoint(map(type, values)):
            return
        if lists := [value for value in values if type(value) in (list, tuple)]:
            entries = [entry for value in lists for entry in value]
            self._filled.update([name] if entries else [])
            self._note(entries, name, field._replace(lists=(*field.lists, name)))
        objects = [value for value in values if type(value) is dict]
        for key in {key: None for value in objects for key in value}:
            self._groups.add(name)
            inner = field._replace(keys=(*field.keys, key))
            self._note([value.get(key) for value in objects], f"{name}.{key}", inner)


def field_of(value: Any, keys: tuple[str, ...]) -> Any:
    """With an item for every object in a list, None if it lacks the field, so that all fields line up."""
    for depth, key in enumerate(keys):
        if type(value) in (list, tuple):
            return [field_of(item, keys[depth:]) for item in value]
        value = value.get(key) if type(value) is dict else None
    return value


def with_fields(columns: dict[str, Any]) -> tuple[dict[str, Any], Structure]:
    """Columns that hold dictionaries, as a column for each field."""
    structure, found = Structure(), {}
    for column, values in columns.items():
        if isinstance(values, list | tuple):
            structure.note(column, list(values))
    inside = structure.by_column()
    for column, values in columns.items():
        for name, field in inside.get(column, {column: Field(column, (), ())}).items():
            found[name] = [field_of(value, field.keys) for value in values] if field.keys else values
    return found, structure
