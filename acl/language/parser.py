"""From text to the syntax tree."""

import math
import re
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters

from acl.language import limits
from acl.language.syntax import Blank, Comment, Keyword, List, Node, Number, String, Symbol, Value
from qsl.errors import Error, Place, Source

_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t", "r": "\r"}


class _UnfinishedError(Error):
    """More text could mend this."""


def read(text: str, name: str = "<text>") -> tuple[Node, ...]:
    """The top-level nodes of a text, comments and empty lines included."""
    return read_source(Source(name, text.removeprefix("\ufeff")))


def read_source(source: Source) -> tuple[Node, ...]:
    with limits.headroom():
        return _items(_tree(source).children, source, previous_end=None)


def is_unfinished(text: str) -> bool:
    """Whether the text stops inside a list or a string, with nothing wrong before that."""
    try:
        _tree(Source("<text>", text))
    except Error as error:
        return isinstance(error, _UnfinishedError)
    return False


def literal(text: str) -> Value:
    """An argument from a command line: a number, true or false, or else text."""
    try:
        nodes = read(text)
    except Error:
        return text
    match nodes:
        case (Number(value),) | (String(value),):
            return value
        case (Symbol(key="true" | "false" as word),):
            return word == "true"
    return text


@cache
def _parser() -> Lark:
    grammar = files("qsl.grammars").joinpath("acl.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic")


def _tree(source: Source) -> Tree[Token]:
    parser = _parser().parse_interactive(source.text)
    unclosed: list[Token] = []
    outermost: list[Token] = []  # the tokens of the latest top-level item
    try:
        for token in parser.iter_parse():
            if token.type == "CLOSE" and not unclosed:
                raise Error("this parenthesis closes nothing", _place(token, source))
            if not unclosed:
                outermost.clear()
            outermost.append(token)
            if token.type == "CLOSE":
                unclosed.pop()
            elif token.type == "OPEN":
                unclosed.append(token)
                if len(unclosed) > limits.NESTING:
                    raise Error(f"brackets nest more than {limits.NESTING} deep", _place(token, source))
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        place = Place(source, start, start + 1)
        if place.text == '"':
            raise _UnfinishedError("this string is never closed", place) from None
        raise Error(f"unexpected character {place.text!r}", place) from None
    if unclosed:
        opening = _outdented(outermost) or unclosed[-1]
        raise _UnfinishedError("this parenthesis is never closed", _place(opening, source))
    tree: Tree[Token] = parser.feed_eof()  # type: ignore[no-untyped-call]
    return tree


def _outdented(tokens: list[Token]) -> Token | None:
    """The first list that begins a line and is still open when a later line begins no further in.

    Counting alone would always blame the whole definition, since later parentheses close the inner list.
    """
    leading: list[Token | None] = []  # for each open list, the innermost one that begins a line
    line = None
    for token in tokens:
        begins_line = token.line != line
        line = token.end_line
        enclosing = leading[-1] if leading else None
        is_item = token.type not in ("CLOSE", "COMMENT")
        if begins_line and is_item and enclosing and (token.column or 0) <= (enclosing.column or 0):
            return enclosing
        if token.type == "OPEN":
            leading.append(token if begins_line else enclosing)
        elif token.type == "CLOSE":
            leading.pop()
    return None


def _place(token: Token, source: Source) -> Place:
    return Place(source, token.start_pos or 0, token.end_pos or 0)


def _items(children: list[Token | Tree[Token]], source: Source, previous_end: int | None) -> tuple[Node, ...]:
    items: list[Node] = []
    for child in children:
        first, last = (child, child) if isinstance(child, Token) else (child.children[0], child.children[-1])
        assert isinstance(first, Token) and isinstance(last, Token)
        place = Place(source, first.start_pos or 0, last.end_pos or 0)
        breaks = 1 if previous_end is None else source.text.count("\n", previous_end, place.start)
        if breaks > 1 and items:
            items.append(Blank())
        if isinstance(child, Token):
            items.append(_atom(child, place, begins_line=breaks > 0))
        else:
            items.append(List(_items(child.children[1:-1], source, first.end_pos), place=place))
        previous_end = place.end
    return tuple(items)


def _atom(token: Token, place: Place, begins_line: bool) -> Node:
    text = str(token)
    match token.type:
        case "NUMBER":
            number = float.fromhex(text) if "x" in text.lower() else float(text)
            if not math.isfinite(number):
                raise Error("this number is too large", place)
            return Number(number, place=place)
        case "STRING":
            value = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text[1:-1])
            return String(value, place=place)
        case "KEYWORD":
            return Keyword(text[1:], place=place)
        case "COMMENT":
            return Comment(text.rstrip(), trailing=not begins_line, place=place)
    return Symbol(text, place=place)


def is_name(text: str) -> bool:
    """Whether this text, written out, would be read as one symbol."""
    symbol, number = (_parser().get_terminal(name).pattern.to_regexp() for name in ("SYMBOL", "NUMBER"))
    return bool(re.fullmatch(symbol, text)) and not re.fullmatch(number, text)
