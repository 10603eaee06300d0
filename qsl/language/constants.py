"""Other values for a file's constants, as `-D NAME=VALUE` gives them.

The value replaces the constant's in the file's text. So whatever keeps, shows or sends that text, such as a
report, a trial folder or a daemon, has the value that was in force.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields

from qsl.errors import Error, Source, suggestion
from qsl.language import syntax
from qsl.language.parser import parse_expression, parse_file
from qsl.language.scope import Scope, gather, whole

SUPPLIED = "-D"  # the name of the source of the constants that no file defines
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.I)


class Constants:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._defined: dict[str, str] = {}  # the kind of each definition in the files so far

    def edited(self, source: Source) -> Source:
        text = source.text
        for each in reversed(parse_file(whole(source)) if self._values else ()):
            if isinstance(each, syntax.Definition):
                if self._defined.get(name := str(each.name)) != "const":
                    self._defined[name] = each.kind
                if each.kind == "const" and name in self._values:
                    place = each.body.place
                    value = _spelt(name, self._values[name], syntax.ungrouped(each.body))
                    text = text[: place.start] + value + "\n" * place.text.count("\n") + text[place.end :]
        return Source(source.name, text)

    def supply(self, scope: Scope, expressions: Iterable[syntax.Expression]) -> None:
        """Defines those that the formulas use and no file defines."""
        if missing := self._values.keys() - scope.definitions.keys():
            statements = (*scope.definitions.values(), *scope.limits.values(), *scope.policies.values())
            used = missing.intersection(_names((*statements, *expressions)))
            text = "\n".join(f"const `{name}` = {_spelt(name, self._values[name], None)}" for name in used)
            scope.definitions |= gather(Source(SUPPLIED, text), Source.read).definitions
            self._defined |= dict.fromkeys(used, "const")

    def require_all_set(self) -> None:
        """A misspelt name would leave the old limit in force."""
        known = [name for name, kind in self._defined.items() if kind == "const"]
        for name in self._values:
            if name not in self._defined:
                hint = suggestion(name, known) or f"; the constants are: {', '.join(sorted(known)) or 'none'}"
                raise Error(f"-D {name}: there is no constant {name}{hint}")
            if name not in known:
                raise Error(f"-D {name}: it is defined with {self._defined[name]}, not with const")


def _spelt(name: str, value: str, old: syntax.Expression | None) -> str:
    value = value.strip()
    if isinstance(old, syntax.Text) and not value.startswith('"'):  # the shell has taken the quotes
        value = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(old, syntax.Measured) and _NUMBER.fullmatch(value):
        if old.unit not in ("s", "step", "steps"):
            raise Error(f"-D {name}={value} needs a unit, as in {value}{old.unit} or {value}s")
        value += old.unit
    return parse_expression(whole(Source(f"-D {name}", value))).place.text


def _names(part: object) -> Iterator[str]:
    """The names that stand for values, not those of functions or keywords."""
    if isinstance(part, syntax.Name):
        yield str(part)
    elif isinstance(part, tuple):
        for item in part:
            yield from _names(item)
    elif isinstance(part, syntax.Syntax):
        yield from _names(tuple(getattr(part, each.name) for each in fields(part) if each.name != "name"))
