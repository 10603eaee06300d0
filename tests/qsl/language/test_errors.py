"""Each mistake gets its place and its cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qsl
from qsl.traces import Names

NAMES = Names(["a", "b", "speed", "jar.x", "jar.y"], arrays=["ranges"], owner="run.csv")


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", 1, "the formula is empty"),
        ("always(speed < (5)", 7, "this ( is never closed"),
        ("(a))", 4, "this ) closes nothing"),
        ("a and", 3, "something is missing after and"),
        ("a adn b", 3, "did you mean and?"),
        ("speed = 3", 7, "write == to compare"),
        ("a == 'idle'", 6, "double quotes"),
        ('a == "idle', 6, "never closed"),
        ("/odom/x > 1", 1, "with dots"),
        ("alwys a", 1, "did you mean always?"),
        ("Always(a)", 1, "did you mean always?"),
        ("always a implies b", 1, "either always(a implies b) or always(a) implies b"),
        ("b and not once[0, 1s] a or b", 11, "either once[0, 1s](a or b) or once[0, 1s](a) or b"),
        ("always eventually(a) until b", 1, "two ways"),
        ("eventually[0, 3](a)", 11, "[0, 3s] or [0, 3 steps]"),
        ("eventually[1s, 3 steps](a)", 11, "one bound is in time"),
        ("eventually[2, 1s](a)", 11, "lower bound is greater"),
        ("eventually[-1, 1s](a)", 12, "cannot be negative"),
        ("eventually[0, 1.5 steps](a)", 15, "whole number"),
        ("eventually[0, 1e300s](a)", 15, "too long"),
        ("eventually[0, speed](a)", 15, "must be a constant"),
        ("next[0, 1s](a)", 5, "next takes no bounds"),
        ("ago(a, 2) > 0", 8, "needs a unit"),
        ("rate(a, 0s) > 0", 1, "longer than zero"),
        ("sped > 1", 1, "run.csv has no signal sped; did you mean speed?"),
        ("jar > 1", 1, "it has jar.x, jar.y"),
        ("jar.z > 1", 1, "jar has no height"),
        ("left_of(jra, jar)", 9, "did you mean jar?"),
        ("starvars8{v0}(jar, jar)", 1, "jar has no heading"),
        ("(a < b) + 1 > 2", 2, "this is a formula"),
        ('a < "idle"', 1, "only with == and !="),
        ("1 / 0 > a", 1, "has no value"),
        ("sqrt(a, b)", 1, "write sqrt(x)"),
        ("ranges > 1", 1, "is an array"),
        ("min(speed) > 1", 5, "is not an array"),
        ("alen{b}(a, b)", 1, "did you mean allen?"),
        ("star4{s8}(a, b)", 7, "star4 has no relation s8"),
        ("star9999{s0}(a, b)", 1, "from 1 to 360"),
        ("tpcc{cbl}(a, b)", 1, "relates 3 objects"),
        ("block{d}(a, b)", 1, "two or three axes"),
        ("star4{s0}(a, b, plane: zz)", 24, "one of xy, yz, xz"),
        ("touches(jar)", 1, "takes 2 arguments, not 1"),
        ("inside(jar, box(x: 1, y: 2))", 13, "needs size"),
        ("inside(jar, box(x: 1, y: 2, sise: 1))", 29, "did you mean size?"),
        ("rcc8{dc}(jar, polygon((0, 0), (1, 0), (0, 1)))", 1, "is a polygon"),
        ("distance(jar, ground) > 1", 1, "no "),
        *(
            (f"{a}@m a{b}", len(a) + 1, "no single row")
            for a, b in [("not ", ""), ("always(", ")"), ("b iff ", "")]
        ),
        *((f"@m a {word} b", 1, "no single row") for word in ["implies", "until", "since", "weak_until"]),
        ("b release @m a", 11, "no single row"),
        ("count(@m a, 1s) > 1", 7, "no single row"),
    ],
)
def test_formula(text, column, message):
    with pytest.raises(qsl.Error) as raised:
        qsl.formula(text).bind(NAMES)
    assert str(raised.value).startswith(f"<formula>:1:{column}: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("always(a)", "1:1", "name a formula"),
        ("fromula f = a", "1:1", "did you mean formula?"),
        ("formula f = always(a\nformula g = b", "1:19", "never closed"),
        ("formula f = a and\nformula g = b", "1:15", "missing after and"),
        ("formula f a", "1:11", "expected ="),
        ("formula f = a\nconst f = 1", "2:7", "already defined at <text>:1:9"),
        ("formula f = g\nformula g = f", "1:13", "in terms of itself"),
        ("relation r(p) = r(p)\nformula f = r(a)", "1:17", "in terms of itself"),
        ("const c = speed", "1:7", "define it with signal"),
        ("const tolerance = 1", "1:7", "built in"),
        ("tolerance -1", "1:11", "not negative"),
        ("signal jar.x = a", "1:8", "cannot have a dot"),
        ("formula f = @hit a collect b at hti", "1:33", "it has hit"),
        ("signal s = a + b\ndefault s = 0", "2:9", "is computed"),
        ('use "absent.qsl"', "1:5", "cannot read absent.qsl"),
        ("formula f = a\nformula g = not reech\nconst reach = 1", "2:17", "did you mean reach?"),
    ],
)
def test_file(text, place, message):
    with pytest.raises(qsl.Error) as raised:
        for formula in qsl.parse(text).values():
            formula.bind(NAMES)
    assert str(raised.value).startswith(f"<text>:{place}: ")
    assert message in str(raised.value)


def test_a_files_mistakes_come_together():
    with pytest.raises(qsl.Error) as raised:
        qsl.parse("formula f = alwys(a)\nformula g = sqrt(a, b)")
    assert [problem.place.line for problem in raised.value.diagnostics] == [1, 2]


def test_an_unknown_formula_is_both_kinds_of_error():
    spec = qsl.parse("formula safe = a")
    assert "sage" not in spec
    with pytest.raises(qsl.Error, match="did you mean safe"):
        spec["sage"]


CHAIN = "formula f0 = a\n" + "".join(f"formula f{n + 1} = next(f{n})\n" for n in range(500))
DOUBLING = "relation r0(p) = p\n" + "".join(
    f"relation r{n + 1}(p) = r{n}(p) and r{n}(not p)\n" for n in range(40)
)


@pytest.mark.parametrize(
    "text",
    [
        "formula f = " + "(" * 100_000 + "a" + ")" * 100_000,
        "formula f = " + "not " * 2_000 + "a",
        "formula f = a" + " + a" * 2_000,
        CHAIN,
        "\n".join(reversed(CHAIN.splitlines())),
        DOUBLING + "formula f = r40(a)",
        "#" * 2_000_000,
    ],
    ids=["brackets", "prefixes", "sums", "names", "names backwards", "relations", "length"],
)
def test_input_past_a_limit_gets_a_short_refusal(text):
    with pytest.raises(qsl.Error, match=r"^<text>:\d+:\d+: .*(more|longer) than") as raised:
        qsl.parse(text)
    assert len(str(raised.value)) < 400


def test_input_within_the_limits_works():
    assert qsl.formula("next(" * 140 + "a" + ")" * 140).check({"a": [1] * 141}).holds is True
    assert qsl.formula(" and ".join(f"a < {n + 1}" for n in range(1000))).check({"a": [0]}).holds is True


WORDS = """
    a b jar jar.x ranges ground 0 1 2.5 1e999 "s" ( ( ) ) [ ] { } , , : | * + - / ^ < == = s steps @m not
    and implies until always next once rises count ago rate age known min abs hypot distance on inside gap
    every_axis box point pose polygon interval tf allen block rcc8 star4 tpcc d s0 plane: xy size: x: true
    inf formula const signal object relation default stale after collect at tolerance
"""


@settings(max_examples=500)
@given(
    st.sampled_from(["", "formula f = ", "object o = ", "signal s = "]),
    st.lists(st.sampled_from(WORDS.split()), max_size=14),
)
def test_any_text_is_read_or_refused_with_a_place(start, words):
    try:
        for formula in qsl.parse(start + " ".join(words)).values():
            formula.bind(NAMES)
    except qsl.Error as error:
        assert all(problem.place for problem in error.diagnostics)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("first", "link", "use"),
    [
        ("signal s0 = x", "signal s{} = s{}", "s{} > 0"),
        ("const s0 = 1s", "const s{} = s{} + 1s", "eventually[0, s{}](x)"),
        ("relation s0(p) = p > 0", "relation s{}(p) = s{}(p)", "s{}(x)"),
        ("relation s0(p, q) = gap(p, q) < 1", "relation s{}(p, q) = every_axis(s{}, p, q)", "s{}(a, a)"),
    ],
)
def test_a_long_chain_of_definitions_is_refused_in_either_order(first, link, use, order):
    def chain(length):
        lines = [first, *(link.format(index + 1, index) for index in range(length))]
        return "\n".join([*lines[::order], f"formula f = {use.format(length)}"])

    assert "f" in qsl.parse(chain(50))
    with pytest.raises(qsl.Error, match="nested more than 150 deep"):
        qsl.parse(chain(500))
