"""Quantifiers in monitors give the checker's verdicts, in memory that does not grow with the identities."""

import json
import math
import random
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

import qsl
from benchmarks.monitor import bytes_held
from qsl.monitor.lists import identities
from runtime.commands.qsl.monitor import command

SIGNALS = ["v", "ps[].id", "ps[].x", "ps[].kind", "ps[].parts[].name", "ps[].parts[].y"]
FORMULAS = [
    'always(all(p in ps where p.kind == "a": p.x < 3))',
    "eventually(any(p in ps[1:]: p.x > v + 2))",
    "always(count(p in ps: p.x > v) < 2)",
    'eventually(mean(p in ps where p.kind != "a": p.x) > 2 or sum(p in ps: p.x) > 7)',
    "always(all(p in ps: all(q in ps where q.id != p.id and q.kind == p.kind: q.x != p.x)))",
    "always(all(p in ps: sum(r in p.parts: r.y) < 4))",
    'eventually(any(p in ps: p.parts["hand"].y > p.x + 1))',
    "always(length(ps) == 0 or max(abs(ps.x - ps.id)) < 3)",
    "always(all(p in ps: p.x == 3 implies eventually[0, 300ms](v > 0)))",
    "always(all(p in ps: p.x > 2 implies age(ps.x) < 0.25))",
    "always(all(p in ps by p.id: age(p.x) < 0.42))",
    "always(all(p in ps by p.id where known(frequency(p.x, 300ms)): frequency(p.x, 300ms) > 4))",
    "always(all(p in ps by p.id: known(rate(p.x)) implies rate(p.x) < 25))",
    "eventually(any(p in ps by p.id: historically[0, 250ms](known(p) and p.x > 0)))",
    "always(all(p in ps by p.id: p.x == 3 implies not previous(once(known(p) and p.x == 3))))",
    "always(max(p in ps by p.id: count(known(p), 500ms)) < 5 or length(ps) == 0)",
    "always(all(p in ps by p.id: max_over(p.x, 400ms, while: known(p)) - p.x < 3))",
    "eventually(any(p in ps by p.id: always[0, 250ms](p.x > 0)))",
    "always(all(p in ps by p.id where p.x == 3: eventually[0, 400ms](known(p) and p.x < 3)))",
    "always(not any(p in ps by p.id: p.x == 3 and next(known(p) and p.x == 3)))",
    "eventually(any(p in ps by p.id: p.x == 3 and (known(p) until[200ms, inf] not known(p))))",
    "always(all(p in ps by p.id: p.x == 0 implies always(known(p) implies p.x < 3)))",
    "all(p in ps by p.id: eventually(known(p) and p.x == 3))",
    "always(all(p in ps by p.id: all(q in ps by q.id where q.id > p.id:"
    " eventually[0, 300ms](not known(q) or p.x != q.x))))",
    "eventually(any(p in ps: any(q in ps by q.id: q.x == p.x + 3 and previous(known(q)))))",
]


def stream(rng, is_even):
    time, present, rows = 0, {0}, []
    for row in range(rng.randint(2, 16)):
        present ^= {each for each in range(4) if row and rng.random() < 0.25}
        objects = [
            {
                "id": each,
                "x": None if row and rng.random() < 0.02 else rng.randint(0, 3),
                "kind": rng.choice("ab"),
                "parts": [{"name": name, "y": rng.randint(0, 2)} for name in rng.sample(["hand", "foot"], 2)],
            }
            for each in rng.sample(sorted(present), len(present))
        ]
        rows.append(
            {
                "t": time / 1000,
                "v": rng.randint(0, 1),
                **({"ps": objects} if not row or rng.random() < 0.9 else {}),
            }
        )
        time += 100 if is_even else rng.choice([30, 100, 100, 170, 450])
    return rows


@cache
def streams(is_even):
    rng = random.Random(5 + is_even)
    return [stream(rng, is_even) for _ in range(12)]


@pytest.mark.parametrize("text", FORMULAS)
def test_the_verdict_is_the_checkers(text, tmp_path):
    formula, path = qsl.formula(text), tmp_path / "log.jsonl"
    template = formula.monitor(SIGNALS).template
    for rows in (*streams(True), *streams(False)):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        expected, monitor = formula.check(qsl.open_log(path)).holds, template.start()
        answers = {monitor.step(row["t"], row) for row in rows}
        assert monitor.finish() is expected and answers <= {None, expected}, rows


def test_an_obligation_outlives_the_identity_that_took_it_on():
    monitor = qsl.formula(
        "always(all(p in ps by p.id: eventually[0, 400ms](known(p) and p.x < 3)))"
    ).monitor()
    rows = {0: [{"id": 1, "x": 3}], 0.1: [], 0.2: [], 0.3: [], 0.4: [], 0.55: []}
    assert [monitor.step(time, {"ps": ps}) for time, ps in rows.items()][-1] is False


def test_nested_json_lines_on_the_command_line():
    rows = [{"t": 0, "ps": []}, *({"t": y, "ps": [{"parts": [{"name": "hand", "y": y}]}]} for y in (1, 2, 3))]
    text = 'always(all(p in ps: p.parts["hand"].y < 3 and any(r in p.parts: r.y > 0)))'
    done = CliRunner().invoke(command, ["-e", text], input="\n".join(map(json.dumps, rows)))
    assert done.exit_code == 1 and "at 3.0 s (row 3)" in done.output


def people(*xs):
    return {"people": [{"id": f"p{index}", "at": {"x": x}} for index, x in enumerate(xs)]}


def test_fields_are_learned_from_the_stream_and_the_offender_is_shown():
    monitor = qsl.formula("always(all(p in people by p.id: p.at.x > 1))").monitor()
    assert [monitor.step(time, people(*xs)) for time, xs in enumerate([(), (2,), (3, 0.5)])] == [
        None,
        None,
        False,
    ]
    assert monitor.evidence() == {"people[1].id": "p1", "people[1].at.x": 0.5}


def test_a_list_that_stays_empty_does_not_hold_up_the_rest(monkeypatch):
    monkeypatch.setattr("qsl.monitor.monitor.MOST_ROWS_AWAITING_A_SIGNAL", 5)
    monkeypatch.setattr("qsl.monitor.monitor.MOST_ROWS_AWAITING_A_PART", 5)
    for last in ({"v": 9}, people(0)):
        monitor = qsl.formula("always(v < 5 and all(p in people: p.at.x > 1))").monitor()
        assert not any(monitor.step(time, {"v": 1, **people()}) is False for time in range(20))
        assert monitor.step(20, last) is False


@pytest.mark.parametrize("row", [{"people": [{"id": "p0"}]}, {"people": math.nan}, people(math.nan)])
def test_what_is_missing_is_not_a_pass(row):
    monitor = qsl.formula("always(all(p in people: p.at.x > 1))").monitor()
    monitor.step(0, people(2)), monitor.step(1, row), monitor.step(2, people(2))
    assert monitor.finish() is None


def test_a_misspelt_field_is_an_error():
    monitor = qsl.formula("always(all(p in people: p.speed > 1))").monitor()
    monitor.step(0, people()), monitor.step(1, people(2))
    with pytest.raises(qsl.Error, match=r"no signal people\.speed"):
        monitor.finish()


def test_a_caller_may_fill_one_array_again():
    monitor, ranges = qsl.formula("always(go implies all(r in ranges: r > 1))").monitor(), np.zeros(3)
    monitor.step(0, {"go": 0, "ranges": ranges})
    ranges[:] = 5
    assert monitor.step(1, {"go": 1}) is False


@pytest.mark.parametrize(
    ("text", "row", "message"),
    [
        ("all(p in people by p.at.x: true)", people(1, 1), "two entries of people have the identity 1"),
        ("all(p in people: p.id > 1)", people(1), "needs a number"),
        ('all(p in people: p.at.x == "a")', people(1), "compares it with text"),
        ("count(p in people by p.id: next(p.at.x > 1)) > 1", people(1), "cannot count or reduce"),
    ],
)
def test_refusals(text, row, message):
    with pytest.raises(qsl.Error, match=message):
        qsl.formula(text).monitor().step(0, row)


def passers_by(monitor, rows):
    for row in rows:
        assert (
            monitor.step(row / 10, {"ps": [{"id": each, "x": 1.0} for each in range(row, row + 3)]}) is None
        )


@pytest.mark.parametrize(
    "body",
    [
        "historically[0, 1s](known(p) implies p.x > 0)",
        "always[0, 1s](known(p) implies p.x > 0)",
        "not once(known(p) and p.x > 5)",
        "p.x > 0 until not known(p)",
        "known(rate(p.x)) implies rate(p.x) < 1",
    ],
)
def test_identities_that_have_gone_are_forgotten(body):
    monitor = qsl.formula(f"always(all(p in ps by p.id: {body}))").monitor(["ps[].id", "ps[].x"])
    passers_by(monitor, range(150))
    before = bytes_held(monitor)
    passers_by(monitor, range(150, 450))
    assert bytes_held(monitor) < 1.3 * before


@pytest.mark.parametrize("body", ["once(known(p))", "always(known(p) implies p.x > 0)"])
def test_there_is_a_limit_to_those_that_cannot_be(body, monkeypatch):
    monkeypatch.setattr(identities, "MOST_REMEMBERED", 20)
    monitor = qsl.formula(f"always(all(p in ps by p.id: {body}))").monitor()
    with pytest.raises(qsl.Error, match="must remember more than 20"):
        passers_by(monitor, range(50))


def verdicts(text, rows, path):
    """The checker's and the monitor's."""
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    formula = qsl.parse(text)["f"]
    monitor = formula.monitor(SIGNALS)
    for row in rows:
        monitor.step(row["t"], row)
    return formula.check(qsl.open_log(path)).holds, monitor.finish()


@pytest.mark.parametrize(
    "body", ["once[0, 2 steps](p.x > 0)", "all(q in ps by q.id: max_over(q.x, 2 steps) > 0)"]
)
def test_an_identitys_steps_begin_with_a_from_between_rows(body, tmp_path):
    rows = [{"t": row / 2, "ps": [{"id": 1, "x": 1}]} for row in range(7)]
    text = f"from 550ms formula f = always(all(p in ps by p.id: {body}))"
    assert verdicts(text, rows, tmp_path / "log.jsonl") == (True, True)


@pytest.mark.parametrize(
    "body",
    [
        "historically[0, 1s](p.x > 0)",
        "not once(p.x < 0)",
        "count(p.x < 0, 1s) == 0",
        "min_over(p.x, 1s) > 0",
        "mean_over(p.x) > 0",
    ],
)
@pytest.mark.parametrize(("first", "expected"), [(1, True), (-1, False), (math.nan, None)])
def test_an_identitys_past_passes_over_a_late_start(body, first, expected, tmp_path):
    rows = [{"t": row / 10, "ps": [{"id": 1, "x": first if row == 1 else 1}]} for row in range(1, 20)]
    text = f"formula f = always(all(p in ps by p.id: {body}))"
    assert verdicts(text, [{"t": 0, "v": 0}, *rows], tmp_path / "log.jsonl") == (expected, expected)


@pytest.mark.parametrize("term", ["count(p.x < v, 1s)", "max_over(v - p.x, 1s)"])
@pytest.mark.parametrize(("second", "expected"), [(1, True), (math.nan, None)])
def test_a_late_start_skips_no_unknown_field(term, second, expected, tmp_path):
    rows = [{"t": row / 10, "ps": [{"id": 1, "x": second if row == 1 else 1}]} for row in range(20)]
    rows[4:] = [row | {"v": 0} for row in rows[4:]]
    text = f"formula f = always(all(p in ps by p.id: {term} < 1))"
    assert verdicts(text, rows, tmp_path / "log.jsonl") == (expected, expected)


def test_a_list_that_never_came_is_called_missing():
    monitor = qsl.formula("always(all(p in people: p.x > 0))").monitor()
    monitor.step(0, {"v": 1})
    with pytest.raises(qsl.Error, match="has no list people"):
        monitor.finish()
