"""Reads QSL text, and words its syntax errors."""

import re
from typing import Any

from lark import Token, UnexpectedCharacters, UnexpectedToken

from qsl.errors import Error, Place, suggestion
from qsl.language import syntax
from qsl.language.grammar import grammar
from qsl.language.tree_builder import build

NESTING_LIMIT = 150
LENGTH_LIMIT = 1_000_000

STATEMENT_WORDS = (
    *("use", "const", "signal", "object", "relation", "formula", "metric", "collect"),
    *("tolerance", "default", "stale", "from", "to", "parameter", "predict", "rule"),
)
BINARY_WORDS = ("and", "or", "implies", "iff", "until", "weak_until", "release", "since")
PREFIX_WORDS = (
    *("not", "next", "weak_next", "eventually", "weak_eventually", "always"),
    *("previous", "weak_previous", "once", "historically"),
)

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# Tokens from other notations: the terminal that belongs there, and the advice.
_HABITS = {
    "=": ("COMPARATOR", "write == to compare"),
    "/": ("NUMBER", "write a topic with dots, as in odom.twist, or in backticks"),
}
_QUOTE_TROUBLE = {
    '"': "this string is never closed",
    "`": "this backtick is never closed",
    "'": 'strings take double quotes, as in "idle"',
}


def parse_file(within: Place) -> tuple[syntax.Statement, ...]:
    statements: tuple[syntax.Statement, ...] = _parse(within, "file")[0]
    return statements


def parse_expression(within: Place) -> syntax.Expression:
    expression: syntax.Expression = _parse(within, "lone")[0]
    return expression


def tokens(within: Place) -> list[Token]:
    """The tokens of a file that parses. Which words are keywords is known only by parsing."""
    return _parse(within, "file")[1]


def _parse(within: Place, start: str) -> tuple[Any, list[Token]]:
    def at(first: int | None, last: int | None) -> Place:
        return Place(within.source, within.start + (first or 0), within.start + (last or 0))

    if within.end - within.start > LENGTH_LIMIT:
        raise Error(f"the text is longer than {LENGTH_LIMIT:,} characters", at(0, 1))
    parser: Any = grammar().parse_interactive(within.text, start)
    accepted: list[Token] = []
    brackets: list[Token] = []
    callers: list[str] = []  # what stands before each of the brackets
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):
            parser.feed_token(token)
            accepted.append(token)
            if token.type == "STRING" and _has_stray_backslash(token) and callers[-1:] != ["matches"]:
                message = 'only \\" and \\\\ may follow a backslash, except in the parentheses of matches'
                raise Error(message, at(token.start_pos, token.end_pos))
            if token in _CLOSERS:
                brackets.append(token)
                callers.append(accepted[-2] if len(accepted) > 1 else "")
            elif token in _CLOSERS.values():
                brackets.pop()
                callers.pop()
            if len(brackets) > NESTING_LIMIT:
                message = f"brackets are nested more than {NESTING_LIMIT} deep"
                raise Error(message, at(token.start_pos, token.end_pos))
        tree = parser.feed_eof()
    except UnexpectedCharacters as error:
        message = _QUOTE_TROUBLE.get(error.char, f"unexpected character {error.char!r}")
        raise Error(message, at(error.pos_in_stream, (error.pos_in_stream or 0) + 1)) from None
    except UnexpectedToken as error:
        message, token = _complaint(error.token, parser.accepts(), accepted, brackets)
        raise Error(message, at(token.start_pos, token.end_pos)) from None
    return build(tree, within, NESTING_LIMIT), accepted


def _has_stray_backslash(string: str) -> bool:
    return any(escaped not in '"\\' for escaped in re.findall(r"\\(.)", string))


def _complaint(
    token: Token, expected: set[str], accepted: list[Token], brackets: list[Token]
) -> tuple[str, Token]:
    """What is wrong, and the token to point at."""
    at_end = token.type == "$END"
    last = accepted[-1] if accepted else token
    # After an operator, the word that starts the next statement has been taken for a name.
    overran = len(accepted) > 1 and last.type == "NAME" and last in STATEMENT_WORDS and last.column == 1
    if brackets and (at_end or overran or token in STATEMENT_WORDS):
        return f"this {brackets[-1]} is never closed", brackets[-1]
    if overran:
        return f"something is missing after {accepted[-2]}", accepted[-2]
    if at_end:
        return (f"something is missing after {last}" if accepted else "the formula is empty"), last
    return _misplaced(token, expected, accepted, brackets)


def _misplaced(
    token: Token, expected: set[str], accepted: list[Token], brackets: list[Token]
) -> tuple[str, Token]:
    if token in _CLOSERS.values() and not brackets:
        return f"this {token} closes nothing", token
    if advice := _quantifier_advice(token, accepted, brackets):
        return advice, token
    if token in _HABITS and _HABITS[token][0] in expected:
        return _HABITS[token][1], token
    if "NUMBER" in expected:
        return f"expected a value or a formula, not {token}", token
    if not accepted:
        hint = suggestion(token, STATEMENT_WORDS) or "; name a formula, as in: formula safe = always(x < 5)"
        return f"expected a statement, not {token}{hint}", token
    last = accepted[-1]
    if last.type == "NAME" and (hint := suggestion(last, PREFIX_WORDS)) and last.line == token.line:
        return f"{last} is not an operator{hint}", last
    if "AND" in expected:
        closer = f" or {_CLOSERS[brackets[-1]]}" if brackets else ""
        hint = suggestion(token, BINARY_WORDS + STATEMENT_WORDS) if token.isidentifier() else ""
        return f"expected an operator{closer}, not {token}{hint}", token
    return f"expected {_listed(expected)}, not {token}", token


def _quantifier_advice(token: Token, accepted: list[Token], brackets: list[Token]) -> str | None:
    inside = [each for each in accepted if brackets and (each.start_pos or 0) > (brackets[-1].start_pos or 0)]
    form = "all(p in objects by p.id where p.seen: p.speed < 2)"
    if token == "for" and inside:
        return f"the variable comes first, as in {form}"
    is_quantifier = len(inside) > 1 and inside[1].type == "_IN"
    is_out_of_order = token in ("by", "where", "if") or (token in (")", ",") and ":" not in inside)
    if is_quantifier and is_out_of_order:
        return f"the parts go in this order, with by and where optional: {form}"
    return None


def _listed(terminals: set[str]) -> str:
    words = {"NAME": "a name", "QUOTED": "a name", "STRING": "a string in double quotes", "OR": "|"}
    for name in terminals - words.keys() - {"$END"}:
        pattern = grammar().get_terminal(name).pattern
        words[name] = pattern.value if pattern.type == "str" else name.strip("_").lower().replace("_", " ")
    return " or ".join(sorted({words[name] for name in terminals if name in words}))
