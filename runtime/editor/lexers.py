"""Pygments lexers, which Sphinx, MkDocs and `pygmentize` find once the package is installed."""

import re
from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, include, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

import acl
from acl.language.vocabulary import TEST_CLAUSES, TEST_STEPS
from qsl.language.calls import FUNCTIONS
from qsl.language.parser import BINARY_WORDS, PREFIX_WORDS, STATEMENT_WORDS

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SYMBOL_END = r'(?![^\s()";])'
_NAME_END = r"(?![\w.'])"
_TEST_WORDS = [*TEST_CLAUSES, *TEST_STEPS]


class AclLexer(RegexLexer):  # type: ignore[misc]
    name = "ACL"
    aliases = ("acl",)
    filenames = ("*.acl",)
    flags = re.IGNORECASE
    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            (r"\s+", Whitespace),
            (r";.*", Comment.Single),
            (r'"(?:\\[\s\S]|[^"\\])*"?', String),
            (rf"(\()(\s*)(define-test){_SYMBOL_END}", bygroups(Punctuation, Whitespace, Keyword), "test"),
            (r"[()]", Punctuation),
            (rf"[+-]?(?:0x[\da-f]+|{_NUMBER}){_SYMBOL_END}", Number),
            (r':[^\s()";]+', String.Symbol),
            (words([*acl.FORMS, "else"], suffix=_SYMBOL_END), Keyword),
            (words(list(acl.FUNCTIONS), suffix=_SYMBOL_END), Name.Builtin),
            (r'[^\s()";]+', Name),
        ],
        # Outside a test, the names of its clauses are free for programs.
        "test": [
            (words(_TEST_WORDS, prefix=r"(?<=\()", suffix=_SYMBOL_END), Keyword),
            (r"\(", Punctuation, "#push"),
            (r"\)", Punctuation, "#pop"),
            include("root"),
        ],
    }


class QslLexer(RegexLexer):  # type: ignore[misc]
    name = "QSL"
    aliases = ("qsl",)
    filenames = ("*.qsl",)
    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            # Elsewhere than at a line's start, these words are names like any other.
            (
                rf"^([ \t]*)({'|'.join(STATEMENT_WORDS)})(?= +[-\w`\"])",
                bygroups(Whitespace, Keyword.Declaration),
            ),
            (r"\n|[^\S\n]+", Whitespace),
            (r"#.*", Comment.Single),
            (r'"(?:\\.|[^"\\\n])*"?', String),
            (r"`[^`\n]*`?", Name),
            (r"@\w+", Name.Label),
            (rf"(?:0[xX][\da-fA-F]+|{_NUMBER})(?: ?(?:us|ms|s|min|h|steps?)\b)?", Number),
            (words([*PREFIX_WORDS, *BINARY_WORDS, "at", "in", "after", "never"], suffix=_NAME_END), Keyword),
            # These too are names, unless they follow an operand or lead a keyword argument.
            (r"(?<=[\w)\]`\"] )(?:by|where)(?= +[\w(`!-])|while(?=:)", Keyword),
            (words(["true", "false", "inf", "pi"], suffix=_NAME_END), Keyword.Constant),
            (words(list(FUNCTIONS), suffix=r"(?=\()"), Name.Builtin),
            (r"(\w+)(\{)([^{}\n]*)(\})", bygroups(Name.Builtin, Punctuation, Name.Constant, Punctuation)),
            (r"[^\W\d]\w*(?:\.\w+)*'?", Name),
            (r"[-+*/^<>=!&|~¬∧∨→↔⇝○◇□]+", Operator),
            (r"[()\[\]{},:.]", Punctuation),
        ]
    }
