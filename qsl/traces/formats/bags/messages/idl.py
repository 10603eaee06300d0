"""The part of OMG IDL that ROS 2 takes: modules, structs, typedefs, constants and enums."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from qsl.traces.formats.bags.messages.fields import UndecodableError
from qsl.traces.formats.bags.messages.msg import DTYPES, Kind, ListOf, Struct

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\#[^\n]*"""  # comments and #include, whose files follow in the same text
    r"""|(L?"(?:\\.|[^"\\])*"|L?'(?:\\.|[^'\\])*'"""
    r"""|0[xX]\w+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[dD]?|\w+|::|\S)""",
    re.S,
)
_PRIMITIVES = {name: name for name in DTYPES} | {
    "boolean": "bool",
    "octet": "uint8",
    "wchar": "uint16",
    "float": "float32",
    "double": "float64",
    "long double": "float128",
    "short": "int16",
    "long": "int32",
    "long long": "int64",
    "unsigned short": "uint16",
    "unsigned long": "uint32",
    "unsigned long long": "uint64",
}


def _divide(left: Any, right: Any) -> Any:
    return int(left / right) if isinstance(left, int) and isinstance(right, int) else left / right


def _shift_left(value: int, bits: int) -> int:
    return value << min(bits, 64)


# From the loosest to the tightest.
_OPERATORS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"<<": _shift_left, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": operator.mod},
]
_SIGNS: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.invert}


def is_idl(text: str) -> bool:
    return re.search(r"^[^#\n]*\b(module|struct)\s+\w+\s*\{", text, re.M) is not None


def parse(text: str) -> dict[str, Struct]:
    """The text may be that of several files, in any order."""
    parser = _Parser(text)
    try:
        while parser.tokens:
            parser.definition("")
        return parser.resolved()
    except (IndexError, ValueError, TypeError, ArithmeticError, RecursionError):
        near = " ".join(parser.tokens[:-9:-1]) or "its end"
        raise UndecodableError(f"its IDL definition cannot be parsed, before {near:.60}") from None


def _outward(name: str) -> Iterator[str]:
    """What `SCOPE NAME` may mean, from the innermost module out."""
    scope, _, name = name.rpartition(" ")
    modules = [] if name.startswith("/") else scope.split("/")[:-1]
    for depth in range(len(modules), -1, -1):
        yield "/".join([*modules[:depth], name.lstrip("/")])


class _Parser:
    """A scope is its modules, each followed by a slash."""

    def __init__(self, text: str) -> None:
        self.tokens: list[str] = [token for token in reversed(_TOKEN.findall(text)) if token]
        self._structs: dict[str, Struct] = {}
        self._aliases: dict[str, Kind] = {}
        self._constants: dict[str, Any] = {}

    def _takes(self, *words: str) -> bool:
        if self.tokens[: -len(words) - 1 : -1] != list(words):
            return False
        del self.tokens[-len(words) :]
        return True

    def _expect(self, word: str) -> None:
        if not self._takes(word):
            raise ValueError

    def _skip_past(self, opening: str, closing: str) -> None:
        depth = 1
        while depth:
            token = self.tokens.pop()
            depth += (token == opening) - (token == closing)

    def _skip_annotations(self) -> None:
        while self._takes("@"):
            self._name()
            if self._takes("("):
                self._skip_past("(", ")")

    def _name(self) -> str:
        name = "/" * self._takes("::") + self.tokens.pop()
        while self._takes("::"):
            name += "/" + self.tokens.pop()
        return name

    def definition(self, scope: str) -> None:
        self._skip_annotations()
        if self._takes("module"):
            inner = f"{scope}{self.tokens.pop()}/"
            self._expect("{")
            while not self._takes("}"):
                self.definition(inner)
        elif self._takes("const"):
            self._type(scope)
            name = scope + self.tokens.pop()
            self._expect("=")
            with suppress(ValueError, TypeError, ArithmeticError):  # one odd constant hides no field
                self._constants[name] = self._expression(scope)
            while self.tokens[-1] != ";":
                self.tokens.pop()
        elif self._takes("typedef"):
            self._aliases |= {scope + name: kind for name, kind in self._declarators(scope)}
        elif self._takes("native"):
            self.tokens.pop()
        else:
            self._type(scope)
        self._expect(";")

    def _type(self, scope: str) -> Kind:
        """A struct or an alias is given as `SCOPE NAME`, since it may be defined further on."""
        if self.tokens[-1] in ("struct", "enum", "union"):
            return self._constructed(self.tokens.pop(), scope + self.tokens.pop(), scope)
        if self._takes("sequence", "<"):
            element = self._type(scope)
            self._skip_past("<", ">")
            return ListOf(element, None)
        name = self._name()
        while f"{name} {self.tokens[-1]}" in _PRIMITIVES:
            name += f" {self.tokens.pop()}"
        if self._takes("<"):
            self._skip_past("<", ">")
        return _PRIMITIVES.get(name, f"{scope} {name}")

    def _constructed(self, keyword: str, name: str, scope: str) -> Kind:
        if keyword == "union" and self.tokens[-1] != ";":  # no ROS type holds one, so it stays undefined
            while not self._takes("{"):
                self.tokens.pop()
            self._skip_past("{", "}")
        elif self._takes("{"):
            struct = self._structs[name] = Struct(is_enum=keyword == "enum")
            while not self._takes("}"):
                self._skip_annotations()
                if struct.is_enum:
                    label = self.tokens.pop()
                    struct.constants[label] = self._constants[scope + label] = len(struct.constants)
                    self._takes(",")
                else:
                    struct.fields += self._declarators(scope)
                    self._expect(";")
        return f" {name}"

    def _declarators(self, scope: str) -> list[tuple[str, Kind]]:
        element = self._type(scope)
        found: list[tuple[str, Kind]] = []
        while not found or self._takes(","):
            name, kind, lengths = self.tokens.pop(), element, []
            while self._takes("["):
                lengths.append(operator.index(self._expression(scope)))
                self._expect("]")
            for length in reversed(lengths):
                kind = ListOf(kind, length)
            found.append((name, kind))
        return found

    def _expression(self, scope: str, level: int = 0) -> Any:
        if level == len(_OPERATORS):
            return self._operand(scope)
        value = self._expression(scope, level + 1)
        while sign := next((sign for sign in _OPERATORS[level] if self._takes(*sign)), None):
            other = self._expression(scope, level + 1)
            if isinstance(value, str) or isinstance(other, str) or max(abs(value), abs(other)) > 1e308:
                raise ValueError
            value = _OPERATORS[level][sign](value, other)
        return value

    def _operand(self, scope: str) -> Any:
        if self.tokens[-1] in _SIGNS:
            return _SIGNS[self.tokens.pop()](self._operand(scope))
        if self._takes("("):
            value = self._expression(scope)
            self._expect(")")
            return value
        if self.tokens[-1][-1] in "\"'":
            text = ""
            while self.tokens[-1][-1] in "\"'":
                text += re.sub(r"""\\(["'\\])""", r"\1", self.tokens.pop().removeprefix("L")[1:-1])
            return text
        word = self._name()
        if word in ("TRUE", "FALSE"):
            return int(word == "TRUE")
        if word.isdigit() or word[:2] in ("0x", "0X"):
            return int(word, 8 if re.fullmatch(r"0\d+", word) else 0)
        known = (self._constants[name] for name in _outward(f"{scope} {word}") if name in self._constants)
        return float(word.rstrip("dD")) if (value := next(known, None)) is None else value

    def resolved(self) -> dict[str, Struct]:
        for struct in self._structs.values():
            struct.fields = [(name, self._resolved(kind)) for name, kind in struct.fields]
        for name, value in self._constants.items():
            module, _, label = name.rpartition("/")
            if owner := self._structs.get(module.removesuffix("_Constants")):
                owner.constants[label] = value
        return self._structs

    def _resolved(self, kind: Kind) -> Kind:
        if isinstance(kind, ListOf):
            return ListOf(self._resolved(kind.element), kind.length)
        if " " not in kind:
            return kind
        meanings = list(_outward(kind))
        for name in meanings:
            if name in self._structs:
                return name
            if name in self._aliases:
                return self._resolved(self._aliases[name])
        return meanings[-1] if "/" in meanings[-1] else meanings[0]
