"""Generated code against the expressions' own evaluation, faults included."""

import math
import random

import acl
from tests.acl.robots import ROBOT

READINGS = [0.0, -0.0, 1, -2.5, 3.0, 700.0, True, 1e308, math.inf, math.nan, None, "text"]
COUNTS = {"+": 3, "-": 2, "*": 2, "/": 2, "min": 2, "atan2": 2, "sqrt": 1, "sin": 1, "clamp": 3}


def number(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "x", "y", 2, 0])
    if rng.random() < 0.2:
        return ("if", condition(rng, depth - 1), number(rng, depth - 1), number(rng, depth - 1))
    name = rng.choice(list(COUNTS))
    count = rng.randint(1, 3) if name in "+-*/" else COUNTS[name]
    return (name, *(number(rng, rng.randrange(depth)) for _ in range(count)))


def condition(rng, depth):
    if depth and rng.random() < 0.4:
        return (rng.choice(["and", "or"]), ("not", condition(rng, depth - 1)), condition(rng, depth - 1))
    return (rng.choice(["<", "<=", "=", "/=", ">"]), number(rng, depth), number(rng, depth))


def test_compiled_code_agrees_with_plain_evaluation():
    rng, module, endings = random.Random(0), acl.parse(""), []
    for _ in range(120):
        test, value = condition(rng, 2), ("+", "x", number(rng, 3))
        text = acl.write(acl.form("initiate", ("turn", value), ("termination-conditions", ("held", test))))
        prepared = acl.parse(f"(define-control-program main {text})").prepare("main", ROBOT)
        run = prepared.start()
        for _ in range(4):
            readings = {name: rng.choice(READINGS[: rng.choice([6, 12])]) for name in "xy"}
            run = prepared.start() if run.outcome else run  # a command is compiled only from its second tick
            commands = run.tick(0, readings)
            endings.append(run.outcome)
            try:
                if module.evaluate(acl.write(acl.form(*test)), ROBOT, readings):
                    assert run.outcome == "held"
                elif math.isfinite(expected := module.evaluate(acl.write(acl.form(*value)), ROBOT, readings)):
                    assert commands == {"steering": acl.Command("turn", (expected,))}
                else:
                    assert "not finite" in run.error
            except acl.Error as error:
                assert error.diagnostics[0].message in run.error
    assert min(map(endings.count, [None, "held", "error"])) > 40
