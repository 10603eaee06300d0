"""The standard layout of a QSL file. Spacing and indentation are fixed; where lines break is the author's."""

from dataclasses import dataclass, field

from lark import Token

from qsl.errors import Source
from qsl.language.parser import STATEMENT_WORDS, tokens
from qsl.language.scope import whole

_INDENT = "    "
_OPERAND_ENDS = {"NAME", "QUOTED", "NUMBER", "STRING", "FIELD", "UNIT", "RPAR", "RSQB"}


def reformat(text: str, name: str = "<text>") -> str:
    """The same tokens and comments in the standard layout. Text that does not parse is an error."""
    source = Source(name, text.removeprefix("\ufeff"))
    page, position = _Page(), 0
    for token in tokens(whole(source)):
        page.add(source.text[position : token.start_pos], token)
        position = token.end_pos or 0
    page.add_comments(source.text[position:], "")
    return "".join(f"{line}\n" for line in page.lines).strip("\n") + "\n" if page.lines else ""


@dataclass
class _Bracket:
    opener: Token
    after: Token  # the token before it
    indent: str  # of the line on which it opened


@dataclass
class _Page:
    lines: list[str] = field(default_factory=list)
    brackets: list[_Bracket] = field(default_factory=list)
    last: Token = field(default_factory=lambda: Token("", ""))
    indent: str = ""
    binds_next: bool = False  # the last token takes no space after it
    ends_operand: bool = False

    def add(self, gap: str, token: Token) -> None:
        is_statement = token in STATEMENT_WORDS and token.type != "NAME"
        if is_statement or "\n" in gap or not self.lines:
            inner = self.brackets[-1].indent + _INDENT if self.brackets else _INDENT
            if is_statement and token != "collect":
                inner = ""
            self.add_comments(gap, inner)
            self.indent = self.brackets[-1].indent if token in (")", "]", "}") else inner
            self.lines.append(self.indent + token)
        else:
            self.lines[-1] += token if self.binds_next or self._binds_last(token) else f" {token}"
        self._follow(token)

    def add_comments(self, gap: str, indent: str) -> None:
        """`gap` is what stood between two tokens: its comments, and whether lines were left empty."""
        parts = [part.strip() for part in gap.split("\n")]
        if self.lines and (trailing := parts.pop(0)):
            self.lines[-1] += f"  {trailing}"
        for index, comment in enumerate(parts):
            if comment:
                self.lines.append(indent + comment)
            elif index < len(parts) - 1 and self.lines and self.lines[-1]:
                self.lines.append("")

    def _within(self, opener: str) -> bool:
        return bool(self.brackets) and self.brackets[-1].opener == opener

    def _binds_last(self, token: Token) -> bool:
        if token.type == "UNIT":
            return self.last.type == "NUMBER" and not token.startswith("step")
        if token in ("(", "[", "{"):
            takes_bounds = token == "[" and self.last.type == "BINARY_TEMPORAL"
            return self.ends_operand or takes_bounds or self.last.type in ("UNARY_TEMPORAL", "RBRACE")
        if token.type == "FIELD":
            return self.last.type != "NUMBER"
        return token in (")", "]", "}", ",", ":") or (
            token.type == "OR" and self._within("{") and token != "or"
        )

    def _follow(self, token: Token) -> None:
        is_sign = token.type in ("PLUS", "MINUS") and not self.ends_operand
        is_symbol = token.type in ("NOT", "UNARY_TEMPORAL") and not token[0].isalpha()
        in_list = (token == ":" and self._within("[")) or (token in ("|", "||", "∨") and self._within("{"))
        self.binds_next = is_sign or is_symbol or in_list or token in ("(", "[", "{")
        self.ends_operand = token.type in _OPERAND_ENDS
        if token in ("(", "[", "{"):
            self.brackets.append(_Bracket(token, self.last, self.indent))
        elif token in (")", "]", "}"):
            before = self.brackets.pop().after
            if token == "]" and before.type.endswith("TEMPORAL"):
                # Bounds are part of their operator, so what follows is spaced as after the bare word.
                self.ends_operand, token = False, before
        self.last = token
