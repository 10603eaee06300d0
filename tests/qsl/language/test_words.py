"""Lists, text and moving statistics as they are written; and no built-in name takes a user's own."""

import math

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.language.calls import FUNCTIONS
from qsl.traces import Names

WORDS = [word for word in (*FUNCTIONS, "by", "where", "while", "in") if word != "tolerance"]
FRAMES = {
    "tracks": [
        [{"id": 1, "label": "person", "x": 2.0, "y": 0.0}, {"id": 2, "label": "car", "x": 0.5, "y": 0.0}],
        [{"id": 2, "label": "car", "x": 1.5, "y": 0.0}, {"id": 1, "label": "person", "x": 1.0, "y": 0.0}],
        [],
    ],
    "wanted": [[1.0, 2.0], [1.0, math.nan], [0.0, 0.0]],
    "reached": [[1.5, 1.0], [1.25, 0.0], [0.0, 0.0]],
    "limit": [1.0, 1.0, 1.0],
    "p": [7.0, 7.0, 7.0],
    "said": ["error 42", "12.5", "ok"],
}


def truths(text, columns=FRAMES, spec="", period=1.0):
    rows = len(next(iter(columns.values())))
    trace = qsl.Trace(columns, time=np.arange(rows) * period)
    formulas = qsl.parse(spec)
    holds, fails = (formulas.formula(each).check(trace).truth for each in (text, f"not ({text})"))
    return "".join("T" if yes else "F" if no else "?" for yes, no in zip(holds, fails, strict=True))


@pytest.mark.parametrize("word", WORDS)
def test_a_users_own_name_keeps_its_meaning(word):
    columns = {"x": [1.0, 3.0]}
    assert truths(f"{word} > 2", {word: [1.0, 3.0]}, f"default {word} = 0 stale {word} never") == "FT"
    assert truths(f"{word}.x > 2", {f"{word}.x": [1.0, 3.0]}) == "FT"
    for spec, text in [
        (f"const {word} = 2", f"x > {word}"),
        (f"signal {word} = x - 2", f"{word} > 0"),
        (f"formula {word} = x > 2", word),
        (f"object {word} = point(x: x, y: 0)", f"{word}.x > 2"),
        (f"relation over({word}) = {word} > 2", "over(x)"),
        (f"relation {word}(a, b) = a > b  signal high = {word}(x, 2)", "high"),
    ]:
        assert qsl.parse(spec).formula(f"not ({text}) and next({text})").check(columns).holds, spec


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('all(p in tracks where p.label == "person": p.x > 1.5)', "TFT"),
        ("any(p in tracks: p.x < limit)", "TFF"),
        ("count(p in tracks: p.x > 0.7) == 1", "TFF"),
        ("min(p in tracks: p.x) == 1", "FT?"),
        ("sum(p in tracks: p.x) == 0", "FFT"),
        ("length(tracks) == 2", "TTF"),
        ("any(a in tracks: any(b in tracks where a.id < b.id: distance(a, b) < 1))", "FTF"),
        ("any(p in tracks by p.id: p.x == 2 and next(p.x == 1))", "TFF"),
        ("any(p in tracks by p.id: next(not known(p)))", "FTF"),
        ("known(tracks[1]) and all(p in tracks: known(p))", "TTF"),
        ("any(p in tracks: is_seven())", "TTF"),
        ("all(p in tracks: has_follower(p))", "FFT"),
        ("any(p in tracks: has_follower(p))", "TTF"),
        ("tracks[0].x == 2 and pose(tracks[1]).x == 0.5", "TF?"),
        ("max(abs(wanted - reached)) == 1", "T?F"),
        ("max(abs(error)) == 1", "T?F"),
        ("max(valid(wanted - reached)) < 0", "FTF"),
        ("sum(nonzero(wanted - reached)) < 9", "TT?"),
        ("sum(2 * reached + limit) == 7", "TFF"),
        ("sum(if(reached > 1, 1, 0)) == 1", "TTF"),
        ("max(wanted[:1] - reached[1:]) == 0", "TFT"),
        ("all(r in valid(wanted): r > 0.5)", "TTF"),
        ("any(r in reached[1:]: r == 1)", "TFF"),
        ("any(e in wanted - reached: e > 0)", "T?F"),
        (r'matches(said, "^error \d+$") and matches(said, "\\d")', "TFF"),
        ('contains(said, "2.")', "FTF"),
        ("number(said) > 0xC", "?T?"),
        ("duration(limit > 0) == now()", "TTT"),
        ("count(limit > 0) == 2", "FTF"),
        ("integral(p, while: now() < 1) == 7", "FTT"),
    ],
)
def test_meaning(text, expected):
    spec = """
        signal error = wanted - reached
        relation is_seven() = p == 7
        relation has_follower(a) = any(p in tracks: p.x < a.x)
    """
    assert truths(text, spec=spec) == expected


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("all(p in tracks: eventually(p.x > 1))", 18, "all(p in tracks by p.id: ...)"),
        ("max(p in tracks: rate(p.x)) > 1", 18, "by p.id"),
        ("all(a in tracks: all(b in tracks by b.id: once(a.x > b.x)))", 43, "the same a"),
        ("all(p in tracks by limit: p.x > 1)", 20, "identifies an entry"),
        ("all(p in tracks where p.x > 1 by p.id: true)", 31, "in this order"),
        ("all(p in tracks, p.x > 1)", 16, "in this order"),
        ("all(p.x > 1 for p in tracks)", 13, "the variable comes first"),
        ("every(p in tracks: p.x > 1)", 1, "does not go through a list"),
        ("all(reached > 1)", 1, "as in all(r in"),
        ("all(p in limit: p > 1)", 10, "limit is not an array"),
        ("all(p in traks: p.x > 1)", 10, "no signal traks"),
        ("all(p in tracks: p.lable == 1)", 18, "did you mean tracks.label?"),
        ("all(p in tracks: @here p.x > 1)", 18, "no single row"),
        ("all(p in tracks: p.x) > 1", 1, "expected a number"),
        ("tracks[0].x[1] > 1", 1, "more lists than"),
        ("max(limit + 1) > 1", 5, "expected an array"),
        ("max(reached[1:] - reached[:-1]) > 1", 19, "two different slices"),
        ("max(rate(reached)) > 1", 5, "expected an array"),
        ("max(reachd - 1) > 1", 5, "did you mean reached?"),
        ('contains("a", said)', 15, "and then a string"),
        ('matches(said, "(")', 15, "not a pattern"),
        (r'contains(said, "\n")', 16, "may follow a backslash"),
        ("bit(p, 64)", 1, "from 0 to 63"),
        ("p < 0x20000000000000", 5, "2^53"),
        ("log(-1) < p", 1, "has no value"),
        ("frequency(p, 5 steps) > 1", 14, "needs a time"),
        ("integral(p, 5 steps) > 1", 13, "needs a time"),
        ("mean_over(p, 5) > 1", 14, "needs a unit"),
        ("mean_over(p, 5s, where: true) > 1", 18, "did you mean while?"),
        ("max(p, 2s) > 1", 8, "max_over"),
    ],
)
def test_mistakes(text, column, message):
    with pytest.raises(qsl.Error) as raised:
        qsl.formula(text).bind(qsl.Trace(FRAMES).names)
    assert message in str(raised.value)
    assert f":1:{column}:" in str(raised.value)


def test_a_list_that_is_always_empty_has_any_fields():
    text = "all(p in people by p.id: once(p.x > 1)) and count(p in people: p.near) == 0"
    assert truths(text, {"people": [[], []]}) == "TT"


class Constants(Names):
    def constants(self, name):
        return {"WARN": 30, "LOG": 1, "NAME": "base"} if name.startswith("rosout.") else {}


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("rosout.level >= WARN", "rosout.level >= 30"),
        ("rosout.WARN + 1 > rosout.level", "30 + 1 > rosout.level"),
        ("Log.WARN == rosout.level", "30 == rosout.level"),
        ("rosout.name != NAME", 'rosout.name != "base"'),
        ("rosout.level == LOG", "rosout.level == log"),
    ],
)
def test_a_messages_constants(text, same):
    names, share = Constants(["rosout.level", "rosout.name", "log"]), core.Sharing()
    assert share(qsl.formula(text).bind(names).root) is share(qsl.formula(same).bind(names).root)
    with pytest.raises(qsl.Error, match="no signal WARN"):
        qsl.formula("log == WARN").bind(names)


def test_layout():
    text = (
        "formula f = all(p in tracks.objects[1:] by p.id where not (p.a[0] < -0x1F):\n"
        '    -mean_over(p.x, 2s, while: p.on) < now() and any(q in (a - b): matches(m["k"].s, "\\d")))\n'
    )
    assert qsl.reformat(text) == text
    assert qsl.reformat(text.replace(": ", " :").replace("(", " ( ").replace("in  (", "in(")) == text.replace(
        "in  (", "in ("
    )


def test_reasoning_says_what_it_does_not_cover():
    for text in ("floor(x) > 1", "if(x > 0, 1, 2) > 1", 'contains(m, "a")', 'a == b and a == "on"'):
        with pytest.raises(qsl.Error, match="reasoning"):
            qsl.reason(text)
    with pytest.raises(qsl.Error, match="needs a log"):
        qsl.reason("all(p in tracks: p.x > 1)")


@pytest.mark.parametrize(
    "text",
    [
        'a == b and b != "off" and a == "on" and b == "on"',
        "floor(p) == 7 and mod(p, 2) == 1",
        'any(t in tracks: t.label == "car" and t.label != "bus" and t.x < 1)',
    ],
)
def test_what_can_hold_is_not_called_impossible(text):
    from qsl.reasoner.impossible import impossible_parts

    names = qsl.Trace(FRAMES | {"a": ["on"] * 3, "b": ["on"] * 3}).names
    assert impossible_parts(qsl.formula(text).bind(names)) == ()
