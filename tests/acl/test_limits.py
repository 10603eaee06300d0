import random

import pytest

import acl
from acl.language import limits
from tests.acl.robots import ROBOT


def chain(template, count):
    return "\n".join(template.format(this=index, next=index + 1) for index in range(count))


def main(body):
    return f"(define-control-program main {body})"


REFUSED = {
    "brackets": ("(" * 100_000 + ")" * 100_000, "brackets nest more than 500"),
    "open brackets": ("(" * 100_000, "brackets nest more than 500"),
    "forms": (main("(repeat " * 200 + "(wait 1)" + ")" * 200), "nest more than 100"),
    "calls": (chain("(define-control-program p{this} p{next})", 2000), "nests more than"),
    "constants": (chain("(define k{this} k{next})", 2000), "nests more than"),
    "doubling calls": (
        chain("(define-control-program p{this} p{next} p{next})", 40) + "(define-control-program p40)",
        "more than 200,000 parts",
    ),
    "doubling functions": (
        chain("(define (f{this}) (+ (f{next}) (f{next})))", 60) + "(define (f60) x)",
        "expand to more than",
    ),
    "doubling arguments": (
        "(define (f v) (* v v))" + main(f"(turn {'(f ' * 60} x {')' * 60})"),
        "more than 200,000 parts",
    ),
    "doubling macros": (
        chain("(define-macro (m{this} v) (m{next} (+ v v)))", 60)
        + "(define-macro (m60 v) (turn v))"
        + main("(m0 x)"),
        "expand to more than",
    ),
    "doubling rest": (
        chain("(define-macro (m{this} &rest v) (m{next} v v))", 60) + main("(m0 x)"),
        "expand to more than",
    ),
    "endless macro": ("(define-macro (m v) (v v))" + main("(m m)"), "expand into one another"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_briefly(name):
    text, message = REFUSED[name]
    with pytest.raises(acl.Error, match=message) as raised:
        acl.parse(text).check(ROBOT)
    assert raised.value.diagnostics[0].place and len(str(raised.value)) < 400


def test_a_chain_of_loads():
    files = {f"{index}.acl": f'(load "{index + 1}.acl")' for index in range(1000)}
    with pytest.raises(acl.Error, match="load one another more than"):
        acl.load("0.acl", read=acl.reader(files))


def test_the_deepest_program_allowed_runs_and_is_cancelled():
    depth = limits.NESTING - 5
    text = f"(define (deep) {'(+ 1 ' * depth} x {')' * depth})"
    text += chain("(define-control-program p{this} p{next})", limits.FORM_DEPTH - 4)
    text += f"(define-control-program p{limits.FORM_DEPTH - 4}"
    text += " (unwind-protect (turn 1) (wait-until (> (deep) 500))))"
    run = acl.parse(acl.reformat(text)).start("p0", ROBOT)
    assert run.tick(0, {"x": 0}) and run.tree() and run.activity == "p1"
    run.cancel()
    assert run.tick(1, {"x": 0}) == {} and run.tree()
    run.tick(2, {"x": 9})
    assert (run.outcome, run.error) == ("cancelled", None)


def test_a_model_tree_of_hundreds_of_leaves():
    rng = random.Random(0)
    leaves = [[rng.uniform(-1, 1) for _ in range(3)] for _ in range(400)]
    tree = 0
    for edge, (p, q, r) in reversed(list(enumerate(leaves, 1))):
        tree = acl.form("if", ("<", "u", edge), ("+", ("*", p, "u"), ("*", q, "v"), r), tree)
    text = acl.write(acl.form("define", ("model", "u", "v"), tree))
    run = acl.parse(text).start_form("(turn (model x (* 2 y)))", ROBOT)
    for x in (0.5, 200.5, 399.5):
        p, q, r = leaves[int(x)]
        assert run.tick(x, {"x": x, "y": 3})["steering"].arguments == (p * x + q * 6 + r,)
