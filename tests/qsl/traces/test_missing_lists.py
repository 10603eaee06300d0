"""A list that an entry lacks is unknown, and one that is always empty is still a list."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mcap.writer import Writer

import qsl


def in_memory(rows, _):
    return qsl.Trace({"log.objects": [row["objects"] for row in rows]}, time=range(len(rows)))


def json_lines(rows, folder):
    path = folder / "log.jsonl"
    path.write_text("".join(json.dumps({"t": t, "log": row}) + "\n" for t, row in enumerate(rows)))
    return qsl.read_trace(path)


def parquet(rows, folder):
    path = folder / "log.parquet"
    pq.write_table(pa.Table.from_pylist([{"t": t, "log": row} for t, row in enumerate(rows)]), path)
    return qsl.read_trace(path)


def json_topic(rows, folder):
    with (path := folder / "log.mcap").open("wb") as stream:
        writer = Writer(stream)
        writer.start()
        channel = writer.register_channel("/log", "json", 0)
        for time, row in enumerate(rows):
            writer.add_message(channel, time * 10**8, json.dumps(row).encode(), time * 10**8)
        writer.finish()
    return qsl.open_log(path)


@pytest.mark.parametrize("store", [in_memory, json_lines, parquet, json_topic])
@pytest.mark.parametrize(("entry", "holds"), [({"points": []}, True), ({"points": None}, None), ({}, None)])
@pytest.mark.parametrize("body", ["all(q in p.points: q.x < 5)", "length(p.points) < 3"])
def test_an_inner_list(tmp_path, store, entry, holds, body):
    full = {"id": 1, "points": [{"x": 1.0}, {"x": 2.0}]}
    rows = [{"objects": [full]}, {"objects": [{"id": 2, **entry}, full]}]
    formula = qsl.formula(f"always(all(p in log.objects: {body}))")
    assert formula.check(store(rows, tmp_path)).holds is holds
    monitor = formula.monitor()
    for time, row in enumerate(rows):
        monitor.step(time, {"log": row})
    assert monitor.finish() is holds


@pytest.mark.parametrize(("last", "holds"), [([], True), ([{"x": 9}], False)])
def test_a_json_topic_whose_list_is_empty_for_long(tmp_path, last, holds):
    log = json_topic([{"objects": [], "n": 0}] * 150 + [{"objects": last, "n": 0}], tmp_path)
    result = qsl.formula("always(all(p in log.objects: p.x < 5))").check(log)
    assert (result.holds, bool(result.doubts)) == (holds, holds)


def test_the_remedy_for_a_list_that_starts_late_works():
    trace = qsl.Trace({"goals": [None, [{"status": 2}]]}, time=[0, 5])
    body = "all(g in goals: g.status != 6)"
    assert "known(LIST) implies" in qsl.formula(f"always({body})").check(trace).unknown.remedies[0]
    assert qsl.formula(f"always(known(goals) implies {body})").check(trace).holds
