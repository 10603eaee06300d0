import json
import re

import pytest
from pygments.lexers import get_lexer_for_filename
from pygments.token import Error, Keyword, Name, Number

import acl
from acl.language.vocabulary import TEST_CLAUSES, TEST_STEPS
from qsl.language.calls import FUNCTIONS
from qsl.language.parser import BINARY_WORDS, PREFIX_WORDS, STATEMENT_WORDS
from qsl.language.vocabulary import KEYWORDS

_LINKS = ("at", "in", "after", "never")


def test_pygments_reads_every_example(programs):
    paths = [*programs.rglob("*.acl"), *programs.rglob("*.qsl")]
    assert len(paths) > 5
    for path in paths:
        tokens = list(get_lexer_for_filename(path.name).get_tokens(path.read_text()))
        assert [text for kind, text in tokens if kind is Error] == [], path


@pytest.mark.parametrize(
    ("name", "text", "kinds"),
    [
        ("a.acl", "(WAIT (max -1.5 move+100))", [Keyword, Name.Builtin, Number, Name]),
        (
            "a.qsl",
            "object o = always.x until[0, 2s] object",
            [Keyword.Declaration, Name, Name, Keyword, Number, Number, Name],
        ),
        (
            "a.acl",
            "(define-test run (at 0 (given (a 1))) (run at)) (run)",
            [Keyword, Name, Keyword, Number, Keyword, Name, Number, Keyword, Name, Name],
        ),
        ("a.qsl", "to -2s", [Keyword.Declaration, Number]),
        (
            "a.qsl",
            "all(p in xs where p < 0x1F: where)",
            [Name.Builtin, Name, Keyword, Name, Keyword, Name, Number, Name],
        ),
    ],
)
def test_pygments_tells_words_apart(name, text, kinds):
    tokens = get_lexer_for_filename(name).get_tokens(text)
    assert [kind for kind, word in tokens if re.search(r"\w", word)] == kinds


@pytest.mark.parametrize(
    ("language", "scope", "template", "words"),
    [
        ("acl", "keyword.control", "({} x)", acl.FORMS),
        ("acl", "support.function", "({} x)", acl.FUNCTIONS),
        ("acl", "keyword.other.test", "({} x)", TEST_CLAUSES | TEST_STEPS),
        ("qsl", "storage.type", "{} x", STATEMENT_WORDS),
        ("qsl", "keyword.control", "x {} y", PREFIX_WORDS + BINARY_WORDS + _LINKS),
        ("qsl", "keyword.other", "xs {} p", ("by", "where")),
        ("qsl", "support.function", "{}(x)", FUNCTIONS),
    ],
)
def test_the_textmate_grammars_know_every_word(programs, language, scope, template, words):
    path = programs.parent / "editors" / "vscode" / "syntaxes" / f"{language}.tmLanguage.json"
    grammar = json.loads(path.read_text())
    groups = [grammar, *grammar.get("repository", {}).values()]
    rules = {rule.get("name"): rule for group in groups for rule in group["patterns"]}
    for word in words:
        assert re.findall(rules[f"{scope}.{language}"]["match"], template.format(word)) == [word]


def test_every_keyword_has_help():
    assert KEYWORDS.keys() == {
        *STATEMENT_WORDS,
        *PREFIX_WORDS,
        *BINARY_WORDS,
        *_LINKS,
        "by",
        "where",
        "while",
    }
