"""The files under language/. Pytest collects their `define-test` forms by itself.

One that must be refused has none: `;error TEXT` is a static error on that line.
"""

import re
from pathlib import Path

import pytest

import acl
from tests.acl.robots import ROBOT

TEXTS = {path: path.read_text() for path in sorted((Path(__file__).parent / "language").glob("*/*.acl"))}
REFUSED = [path for path, text in TEXTS.items() if "(define-test " not in text]


@pytest.mark.parametrize("path", REFUSED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_refusal(path):
    lines = enumerate(TEXTS[path].splitlines(), 1)
    expected = [(number, found.strip()) for number, line in lines for found in line.split(";error ")[1:]]
    with pytest.raises(acl.Error) as raised:
        acl.parse(TEXTS[path], str(path)).check(ROBOT)
    found = [(each.place.line, each.message) for each in raised.value.diagnostics]
    assert len(found) == len(expected), raised.value
    for (line, message), (expected_line, part) in zip(found, expected, strict=True):
        assert line == expected_line and part in message, raised.value


def test_formatting_keeps_the_code_and_the_comments():
    for path in TEXTS.keys() - REFUSED:
        text = TEXTS[path]
        formatted = acl.reformat(text)
        assert re.findall(";.*", formatted) == re.findall(";.*", text)
        before, after = (list(map(acl.one_line, acl.code(acl.read(each)))) for each in (text, formatted))
        assert before == after


def test_a_result_that_is_early_late_or_repeated_ends_no_goal():
    run = acl.parse("(define-control-program main (go 1) (go 2))").start(None, ROBOT)
    success = acl.Result("success")
    results = [{1: success}, {1: success}, {1: success, 3: acl.Result("odd")}]
    assert [run.tick(time, {}, each)["wheels"].goal for time, each in enumerate(results)] == [1, 2, 2]


def test_time_cannot_run_backwards_and_an_ended_run_stays_so():
    run = acl.parse("(define-control-program main (move 1))").start(None, ROBOT)
    assert [bool(run.tick(time, {})) for time in (1, 0.9, 2)] == [True, False, False]
    assert run.outcome == "error" and "time ran backwards" in run.error
