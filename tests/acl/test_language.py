"""Runs every file under language/. Its comments say what must happen.

    ;> 0.1 x=5 y=? cancel => move 100, grip 1, log hello, ends success

is one tick: its time, the readings that change (? is missing) and any request, then all the commands, reports
and the outcome. `#1=success,x:3` is a result of goal 1, and `go 5 #1` its command.
`;why TEXT` is part of a run's error, and `;error TEXT` a static error on that line.
"""

import re
from pathlib import Path

import pytest

import acl
from tests.acl.robots import ROBOT

FOLDER = Path(__file__).parent / "language"
FILES = sorted(FOLDER.glob("*/*.acl"))
UNWRITABLE = {"?": None, "nan": float("nan"), "inf": float("inf")}


def expectations(text, mark):
    lines = enumerate(text.splitlines(), 1)
    return [(number, found.strip()) for number, line in lines for found in line.split(f";{mark} ")[1:]]


def observed(run, commands):
    said = [
        " ".join([each.action, *map(acl.show, each.arguments), *[f"#{each.goal}"] * bool(each.goal)])
        for each in commands.values()
    ]
    for event in run.events:
        if event.kind in ("log", "clamped"):
            said.append(f"{event.kind} {event.text}")
        elif event.kind == "cleanup-failed":
            said.append(f"cleanup-failed {event.outcome}")
    return sorted(said[: len(commands)]) + said[len(commands) :] + [f"ends {run.outcome}"] * bool(run.outcome)


def play(text, path):
    run = acl.parse(text, str(path)).start(None, ROBOT)
    readings = {}
    for _, line in expectations(text, ">"):
        given, expected = line.split("=>")
        time, *changes = given.split()
        results = {}
        for change in changes:
            name, _, value = change.partition("=")
            if name.startswith("#"):
                outcome, *fields = value.split(",")
                values = {key: acl.literal(text) for key, text in (each.split(":") for each in fields)}
                results[int(name[1:])] = acl.Result(outcome, values)
            elif value:
                readings[name] = UNWRITABLE[value] if value in UNWRITABLE else acl.literal(value)
            else:
                getattr(run, name)()
        commands = run.tick(float(time), readings, results)
        assert ", ".join(observed(run, commands)) == expected.strip(), (line, run.error)
    return run


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_file(path):
    text = path.read_text()
    if expected := expectations(text, "error"):
        with pytest.raises(acl.Error) as raised:
            acl.parse(text, str(path)).check(ROBOT)
        found = [(each.place.line, each.message) for each in raised.value.diagnostics]
        assert len(found) == len(expected), raised.value
        for (line, message), (expected_line, part) in zip(found, expected, strict=True):
            assert line == expected_line and part in message, raised.value
        return
    assert expectations(text, ">")
    run = play(text, path)
    assert bool(run.error) == bool(expectations(text, "why"))
    for _, part in expectations(text, "why"):
        assert part in run.error
    formatted = acl.reformat(text)
    assert re.findall(";.*", formatted) == re.findall(";.*", text)
    play(formatted, path)
