"""Quantifiers over lists. `by` is tied to checking each identity by itself on the whole log."""

import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qsl
from qsl import Error, Trace
from qsl.checker import verdicts
from qsl.checker.lists import reductions, tracks
from qsl.traces import join_logs, open_log, open_logs
from tests.qsl.traces.bags import EPOCH, write_bag
from tests.qsl.traces.test_messages import opened

NAN = float("nan")
NEVER_STALE = qsl.parse("").overruled({"stale": "never"})


def truths(text, log):
    """On each row: 1, 0, or 0.5 for unknown."""
    holds, fails = (NEVER_STALE.formula(each).check(log).truth for each in (text, f"not ({text})"))
    return np.where(holds, 1, np.where(fails, 0, 0.5))


def random_body(rng, depth, names):
    """With X and Y for the fields of followed objects, and `a` for a signal of the log."""
    x = rng.choice(names)
    if not depth:
        presence = [f"known({x})", f"not known({x})", f"(known({x}) and {x} < 2)"]
        return rng.choice([*presence, f"{x} > 1", f"{x} >= a", "a > 0", f"{names[0]} <= {names[-1]}"])
    f, g = (random_body(rng, rng.randrange(depth), names) for _ in range(2))
    w = rng.choice(["", "", "[0, 2s]", "[1s, 3s]", "[1, 2 steps]", "[2s, inf]", "[300ms, 600ms]"])
    span = rng.choice(["", "", ", 2s", ", 3 steps"])
    time = span.replace("3 steps", "1s")
    statistic = rng.choice(["min_over", "max_over", "mean_over", "integral"])
    return rng.choice(
        [f"{word}{w}({f})" for word in ("always", "eventually", "once", "historically")] * 2
        + [f"(({f}) {word}{w} ({g}))" for word in ("until", "since")]
        + [f"({f} {word} {g})" for word in ("and", "or")]
        + [f"{word}({f})" for word in ("next", "previous", "rises", "not")]
        + [f"count({f}{span}) > 1", f"duration({f}{time}) > 1.2", f"at_last({f}, a) > 0"]
        + [f"{statistic}({x}{time}, while: {f}) > 1.1", f"{statistic}(if({f}, 2, 0){time}) > 0.9"]
        + [f"ago({x}, 2s) < {x}", f"rate({x}, 1s) > 0"]
    )


def random_scene(rng, rows, is_steady):
    times = np.cumsum([1 if is_steady else rng.choice([0.25, 1, 1, 3]) for _ in range(rows)])
    tracks = {}
    for identity in range(3):
        first = rng.randrange(rows)
        lived = range(first, min(first + rng.randint(1, 9), rows))
        tracks[identity] = {row: rng.choice([0, 1, 2, 3, 3]) for row in lived if rng.random() < 0.85}
    frames = [
        [{"id": one, "x": own[row]} for one, own in tracks.items() if row in own] for row in range(rows)
    ]
    for frame in frames:
        rng.shuffle(frame)
    frames[0].append({"id": 3, "x": 1})
    tracks[3] = {0: 1}
    return times, [rng.randrange(3) for _ in range(rows)], frames, tracks


@pytest.mark.parametrize("seed", range(40))
def test_by_means_what_each_identity_does_alone(seed, monkeypatch):
    monkeypatch.setattr(tracks, "_BLOCK", 40)
    monkeypatch.setattr(verdicts, "late_start", lambda *_: 0)  # an object that is born late is no late signal
    rng, rows, is_pair = random.Random(seed), 50, seed % 4 == 3
    times, a, frames, alone = random_scene(rng, rows, is_steady=seed % 3)
    body = random_body(rng, 3, ["X", "Y"] if is_pair else ["X"])
    inner = f"all(q in things by q.id: {body})" if is_pair else body
    whole = f"all(p in things by p.id: {inner})".replace("X", "p.x").replace("Y", "q.x")
    log = Trace({"a": a, "things": frames}, times)

    expected, margins = np.ones(rows), np.full(rows, np.inf)
    for one, other in [(p, q) for p in alone.values() for q in (alone.values() if is_pair else [p])]:
        columns = {
            name: [own.get(row, NAN) for row in range(rows)] for name, own in (("X", one), ("Y", other))
        }
        present, by_itself = [row for row in one if row in other], Trace({"a": a, **columns}, times)
        if present:
            own = NEVER_STALE.formula(body).margin(by_itself)
            margins[present] = np.minimum(margins, own)[present]
            expected[present] = np.minimum(expected, truths(body, by_itself))[present]
    assert truths(whole, log).tolist() == expected.tolist(), whole
    is_known = ~np.isnan(margins)
    assert NEVER_STALE.formula(whole).margin(log)[is_known] == pytest.approx(margins[is_known]), whole


def test_an_identity_is_followed_between_rows():
    log = Trace({"o": [[{"id": 1, "x": x}] for x in (0, 1, 0, 0)]}, [0, 10, 50, 60])
    rule = "eventually(any(p in o by p.id: eventually[0, 2s](p.x == 1) and always[0, 1s](p.x == 0)))"
    assert qsl.formula(rule).check(log)
    assert not qsl.formula(rule.replace("1s]", "3s]")).check(log)


def test_the_work_of_following_is_linear_in_the_entries(monkeypatch):
    rows, sizes = 2000, []
    frames = [
        [{"id": (row + shift) // 4 * 2 + shift, "x": row % 4} for shift in (0, 1)] for row in range(rows)
    ]
    log, begin = Trace({"o": frames}, np.arange(rows) / 10), tracks.Tracks.__init__

    def counting(self, *arguments):
        begin(self, *arguments)
        sizes.append(len(self))

    monkeypatch.setattr(tracks.Tracks, "__init__", counting)
    terms = "max_over(p.x, while: known(p.x))", "at_last(rises(known(p.x)) or now() == 0, p.x)"
    for body in "once(p.x == 3)", "eventually(p.x == 3)", *(f"{term} < 9" for term in terms):
        sizes.clear()
        qsl.formula(f"always(all(p in o by p.id: {body} or known(p.x)))").check(log)
        assert 0 < sum(sizes) < 6 * 2 * rows


def kleene(value):
    return 0.5 if value != value else float(value > 1)


@pytest.mark.parametrize("seed", range(8))
def test_quantifiers_against_their_definitions(seed, monkeypatch):
    monkeypatch.setattr(reductions, "_BLOCK", 16)
    rng = random.Random(seed)
    values = [0, 1, 2, 3] * 4 + [NAN]
    frames = [
        [{"w": rng.choice(values), "x": rng.choice(values)} for _ in range(rng.randrange(4))]
        for _ in range(40)
    ]
    log = Trace({"o": frames})
    pairs = [[(kleene(p["w"]), kleene(p["x"])) for p in frame] for frame in frames]
    every = [min((max(1 - w, x) for w, x in frame), default=1) for frame in pairs]
    some = [max((min(w, x) for w, x in frame), default=0) for frame in pairs]
    assert truths("all(p in o where p.w > 1: p.x > 1)", log).tolist() == every
    assert truths("any(p in o where p.w > 1: p.x > 1)", log).tolist() == some
    for word, reduce in {"min": np.min, "max": np.max, "sum": np.sum, "mean": np.mean}.items():
        expected = []
        for frame in frames:
            kept = [p["x"] if p["w"] > 1 else NAN for p in frame if not p["w"] <= 1]
            expected.append(reduce(kept) if kept or word == "sum" else NAN)
        found = qsl.formula(f"{word}(p in o where p.w > 1: p.x) > 0").margin(log)
        np.testing.assert_allclose(found, expected)
    gaps = [np.max([p["x"] - q["w"] for p in frame for q in frame] or [NAN]) for frame in frames]
    np.testing.assert_allclose(qsl.formula("max(p in o: max(q in o: p.x - q.w)) > 0").margin(log), gaps)


STATUS = [
    [
        {"name": "fan", "level": 0, "values": []},
        {"name": "motor", "level": 1, "values": [{"key": "V", "value": 24}, {"key": "T", "value": 70}]},
    ],
    [],
    [{"name": "motor", "level": 2, "values": [{"key": "T", "value": 90}]}],
]


def status_log(kind, folder):
    records = [{"time": row / 10, "s": {"status": status}} for row, status in enumerate(STATUS)]
    if kind == "mcap":
        return opened(folder, "", [record["s"] for record in records], encoding="json")
    if kind == "python":
        return Trace({"s": [record["s"] for record in records]}, [0, 0.1, 0.2])
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(records), folder / "s.parquet")
        return open_log(folder / "s.parquet")
    for name, part in ("s", records), ("a", records[:1]), ("b", records[1:]):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in part))
    return (
        join_logs([folder / "a.jsonl", folder / "b.jsonl"])
        if kind == "joined"
        else open_log(folder / "s.jsonl")
    )


@pytest.mark.parametrize("kind", ["mcap", "python", "parquet", "jsonl", "joined"])
def test_lists_within_lists_in_every_format(kind, tmp_path):
    log = status_log(kind, tmp_path)
    for term, expected in {
        's.status["motor"].values["T"].value': [70, 70, 90],
        "s.status[-1].values[0].value": [24, NAN, 90],
        "sum(p in s.status: length(p.values))": [2, 0, 1],
        "sum(p in s.status: sum(v in p.values: v.value * p.level))": [94, 0, 180],
        'max(p in s.status where p.level > 0: p.values["T"].value)': [70, NAN, 90],
        'count(p in s.status: any(v in p.values: v.key == "V"))': [1, 0, 0],
    }.items():
        np.testing.assert_allclose(qsl.formula(f"{term} > 0").margin(log), expected, err_msg=term)
    rule = "always(all(p in s.status by p.name: all(v in p.values by v.key: not once(v.value > 80))))"
    [violation] = qsl.formula(rule).check(log).violations
    assert [(one.position, one.identity) for one in violation.offenders] == [(0, "motor"), (0, "T")]
    with pytest.raises(Error, match='no entry "moter"'):
        qsl.formula('s.status["moter"].values["T"].value > 0').check(log)


def test_a_field_that_the_objects_lack_is_unknown_and_a_null_list_is_no_sample(tmp_path):
    lines = ['[{"id": 1, "d": 5}]', '[{"id": 2}]', '[{"id": 3, "d": 0}]', "null", "[]"]
    (tmp_path / "o.jsonl").write_text("".join(f'{{"o": {line}}}\n' for line in lines))
    log = open_log(tmp_path / "o.jsonl")
    assert truths("all(p in o: p.d > 1)", log).tolist() == [1, 0.5, 0, 0, 1]
    assert "p.d is unknown for p = o[0], which is 2" in str(
        qsl.formula("next(all(p in o: p.d > 1))").check(log)
    )


def test_a_silent_list_is_unknown():
    log = Trace({"o": [[]] * 10 + [None] * 40}, np.arange(50) / 10)
    result = qsl.formula("always(all(x in o: x > 1))").check(log)
    assert result.holds is None
    assert "silent" in result.unknown.description


def test_a_failure_names_the_worst_offender():
    log = Trace({"o": [[{"id": "a", "d": 3}], [{"id": "a", "d": 0.4}, {"id": "b", "d": 0.1}]]})
    for rule in "all(p in o: p.d > 0.5)", "not any(p in o: p.d <= 0.5)", "min(p in o: p.d) > 0.5":
        [violation] = qsl.formula(f"always({rule})").check(log).summary()["violations"]
        assert violation["offenders"] == [{"variable": "p", "list": "o", "position": 1, "identity": "b"}]
        assert violation["values"]["p.d"] == 0.1
        json.dumps(violation)


def test_arithmetic_goes_entry_by_entry():
    log = Trace({"a": [[1, 2, 9], [1, 2, 3], [1, 2]], "b": [[1, 5, 9], None, [0, 0, 0]]})
    np.testing.assert_allclose(qsl.formula("max(abs(a - b)) > 0").margin(log), [3, 6, NAN])
    np.testing.assert_allclose(qsl.formula("sum(a[-2:] * b[:2]) > 0").margin(log), [47, 17, 0])
    assert "b[1] = 5" in str(qsl.formula("max(abs(a - b)) < 1").check(log))
    assert "differ in length" in str(qsl.formula("always(max(abs(a - b)) < 9)").check(log))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("all(p in o by p.id: p.n > 0)", "two entries of o have 1"),
        ("all(p in o: p.n)", "2"),
        ("all(p in o: p.word > 0)", "text"),
        ('all(p in o: p.n == "a")', "numbers"),
    ],
)
def test_refusals(rule, message):
    with pytest.raises(Error, match=message):
        qsl.formula(rule).check(Trace({"o": [[{"id": 1, "n": 2, "word": "a"}] * 2]}))


def test_a_table_of_objects_in_any_order(tmp_path):
    path = tmp_path / "o.csv"
    path.write_text("frame,who,x,scene\n2,b,5,1\n0,a,1,1\n1,b,,1\n1,a,2,1\n0,a,7,2\n")
    first, second = open_logs(path, rate=10, objects="who", split_by="scene")
    assert first.whole().time.tolist() == [0, 0.1, 0.2]
    np.testing.assert_allclose(qsl.formula('objects["a"].x > 0').margin(first), [1, 2, NAN])
    np.testing.assert_allclose(qsl.formula("sum(p in objects: p.x) > 0").margin(first), [1, NAN, 5])
    assert qsl.formula("objects[0].x == 7").check(second)
    with pytest.raises(Error, match="same time and who"):
        open_log(path, rate=10, objects="who").whole()
    with pytest.raises(Error, match="--time"):
        open_log(path, objects="who")


def test_identities_may_mix_numbers_and_words(tmp_path):
    (tmp_path / "o.csv").write_text("t,who,x\n0,17,1\n0,18,1\n0,AV,2\n")
    (tmp_path / "o.jsonl").write_text('{"t": 0, "who": 17, "x": 1}\n{"t": 0, "who": "AV", "x": 2}\n')
    for path in tmp_path.iterdir():
        assert qsl.formula('objects["AV"].x == 2 and objects["17"].x == 1').check(
            open_log(path, objects="who")
        )


def test_an_all_that_judged_no_entry_is_doubted():
    log = Trace({"o": [[1, 2], []]})
    assert qsl.formula("always(all(x in o where x > 5: x > 9))").check(log).doubts
    assert not qsl.formula("always(all(x in o where x > 1: x < 9))").check(log).doubts


@pytest.mark.parametrize(
    ("body", "is_doubted"),
    [
        ("always(known(p.x) and p.x > 5 implies p.x > 9)", True),
        ("always(known(p.x) and p.x > 1 implies p.x < 9)", False),
        ("always(not known(p.x) implies once(p.x == 1))", False),
        ("all(q in o: q.x > p.x + 5 implies q.x > 9)", True),
        ("all(q in o: q.x > p.x implies q.x < 9)", False),
        ("p.x < 9 and (p.x > 5 implies p.x > 9)", True),
    ],
)
def test_a_premise_that_held_for_no_entry_is_doubted(body, is_doubted):
    log = Trace({"o": [[{"id": 1, "x": 1}, {"id": 2, "x": 1}], [{"id": 1, "x": 1}, {"id": 2, "x": 2}], []]})
    result = qsl.formula(f"always(all(p in o by p.id: {body}))").check(log)
    assert result.holds and ["never held" in doubt for doubt in result.doubts] == [True] * is_doubted


def test_a_pass_that_rests_on_a_window_past_the_end_is_doubted():
    log = Trace({"o": [[{"id": 1, "x": x}] for x in (0, 0, 0, 0, 1)]}, range(5))
    stays = "eventually(any(p in o by p.id: always[0, 2s](p.x == {})))"
    assert "ran past the end" in qsl.formula(stays.format(1)).check(log).doubts[0]
    assert not qsl.formula(stays.format(0)).check(log).doubts


def test_a_followed_offender_is_shown_when_it_offends():
    log = Trace({"o": [[{"id": 1, "x": x}] for x in (0, 0, 7)]})
    [violation] = qsl.formula("all(p in o by p.id: always(p.x < 5))").check(log).violations
    assert violation.values["p.x at row 2"] == 7


@pytest.mark.parametrize("key", ["", "by p.id"])
def test_an_entry_that_expires_between_rows(key):
    log = Trace({"o": [[{"id": 1, "until": until}] for until in (3, 50, 50)]}, [0, 10, 11])
    late = qsl.formula(f"duration(any(p in o {key}: now() > p.until)) > 0")
    assert late.margin(log)[-1] == pytest.approx(7, abs=1e-5)


@pytest.mark.parametrize("kind", ["ros1", "sqlite"])
def test_markers_beside_odometry_in_a_bag(kind, tmp_path):
    def at(x):
        return {"position": {"x": x}, "orientation": {"w": 1}}

    messages = [
        ("/odom", "nav_msgs/Odometry", step / 50, {"pose": {"pose": at(step / 50)}}) for step in range(150)
    ]
    for step in range(30):
        markers = [{"id": 8, "pose": at(9)}, {"id": 5, "pose": at(3), "points": [{"x": 1}, {"x": step}]}]
        messages.append(
            ("/seen", "visualization_msgs/MarkerArray", step / 10 + 0.01, {"markers": markers[: step // 3]})
        )
    log = open_log(write_bag(tmp_path / "run.bag", kind, sorted(messages, key=lambda message: message[2])))
    gap = "distance(pose(odom.pose.pose), pose(m.pose))"
    rule = f"always(all(m in seen.markers where m.action == ADD: {gap} > 0.51))"
    [violation] = qsl.formula(rule).check(log).violations
    assert (violation.offenders[0].identity, violation.time - EPOCH) == (5, pytest.approx(2.5))
    assert qsl.formula(
        "eventually(any(m in seen.markers by m.id: always[0, 1s](max(m.points.x) > 9)))"
    ).check(log)


def test_a_size_follows_an_identity_into_a_later_quantifier():
    frames = [[{"id": 1, "x": x}, {"id": 2, "x": 0}] for x in (3, 2, 1)]
    rule = "all(p in ps by p.id: eventually[1s, 2s](any(q in ps where q.id != p.id: q.x > p.x)))"
    size = qsl.formula(rule).check(qsl.Trace({"ps": frames}, time=[0, 1, 2])).size
    assert (size.margin, size.time) == (-1, 2)
