"""Hexadecimal cells, other encodings, tables with no header, and JSON lines whose keys vary."""

import gzip
import json
import multiprocessing
import tracemalloc

import pytest

import qsl
from qsl import Error
from qsl.traces import open_log, read_trace, summarize
from qsl.traces.formats.text import blocks, large
from tests.qsl.traces.reading import samples


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "log.txt").write_bytes(text.encode(encoding))
        return tmp_path / "log.txt"

    return save


def test_hexadecimal_cells(saved, cli):
    text = "time_ms,flags,id\n0x0,0x1F,1\n0xA,0X1e,0x20000000000001\n0x14,-0xff,1\n0x1E,7,1\n"
    trace = read_trace(saved(text))
    assert (trace.time.tolist(), trace["flags"].tolist()) == ([0, 0.01, 0.02, 0.03], [31, 30, -255, 7])
    with pytest.raises(Error, match=f"log.txt:3 .*{2**53 + 1} is too large"):
        trace["id"]
    assert cli("qsl", "monitor", "-e", "eventually(flags == -255)", stdin=text).exit_code == 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize("form", ["Time;Größe;Tür\n{rows}", "{objects}"])
def test_an_encoding_is_named(saved, cli, monkeypatch, encoding, form):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 101)
    rows = "".join(f"{row};1;geöffnet\n" for row in range(30))
    objects = "".join(f'{{"time": {row}, "Größe": 1, "Tür": "geöffnet"}}\n' for row in range(30))
    path = saved(form.format(rows=rows, objects=objects), encoding)
    packed = path.with_suffix(".csv.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    for each in (path, packed):
        assert read_trace(each, encoding=encoding)["Tür"].tolist() == ["geöffnet"] * 30
    formula = 'always(`Tür` == "geöffnet")'
    assert (
        cli("qsl", "monitor", "-e", formula, "--encoding", encoding, stdin=path.read_bytes()).exit_code == 0
    )


@pytest.mark.parametrize(
    ("encoding", "given", "line"), [("cp1252", None, 3), ("utf-16", None, 1), ("utf-8", "ascii", 3)]
)
def test_other_bytes_are_refused_with_the_option(saved, cli, encoding, given, line):
    path = saved("time,mode\n0,a\n1,é\n", encoding)
    with pytest.raises(Error, match="--encoding"):
        read_trace(path, encoding=given)
    options = ["--encoding", given] if given else []
    result = cli("qsl", "monitor", "-e", 'always(mode != "b")', *options, stdin=path.read_bytes())
    assert f"stdin:{line}: " in result.stderr and "--encoding" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "0.5 9 1\n1.5 2 1\n",
        "# ground truth trajectory\n# file: 'a.bag'\n# timestamp tx ty\n0.5 9 1\n# later\n1.5 2 1\n",
        "# made by hand\n0.5  9\t1\n1.5 2 1\n",
        "Run 7\n\n0,5;9;1\r\n1,5;2;1\r\n",
        "0.5,9,idle\n1.5,2,turn left\n",
        "0.5,9,,\n1.5,2,1,\n",
        "t,x,y\n0.5,9,1\n1.5,2,1\n",
        "time,y,x\n0.5,1,9\n1.5,1,2\n",
    ],
)
def test_columns_name_a_table_with_no_header(saved, cli, text):
    trace = read_trace(saved(text), columns=["t", "x", "y"])
    assert (trace.time.tolist(), trace["x"].tolist()) == ([0.5, 1.5], [9, 2])
    assert bool(trace.notes) == text.startswith("t")
    formula = "x == 9 and next(x == 2)"
    assert cli("qsl", "monitor", "-e", formula, "--columns", "t,x,y", stdin=text).exit_code == 0


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("9\n2\n", "x", 9),
        ("go,a\nstop,b\n", "x,y", "go"),
        ("#1,9\n2,3\n", "id,x", 9),
        ("0,5,9\n1,5,2\n", "t,,x", 9),
    ],
)
def test_columns_lose_no_first_row(saved, text, columns, first):
    found = samples(open_log(saved(text), columns=columns), "x")
    assert (found[0], len(found)) == (first, 2)


@pytest.mark.parametrize("columns", ["t,x", "t,x,y,z", None])
def test_columns_must_fit(saved, columns):
    with pytest.raises(Error, match=r"log\.txt:1: .*--columns"):
        read_trace(saved("0.5 9 1\n1.5 2 1\n"), columns=columns)


@pytest.mark.parametrize("split_by", [None, "run"])
def test_a_summary_of_varying_keys_needs_no_cell_for_each_row_and_key(saved, split_by):
    lines = (
        {"t": row, "run": row // 1000, f"k{row // 2}": row, "a": {str(row % 2): 1}} for row in range(2000)
    )
    logs = qsl.open_logs(saved("".join(json.dumps(line) + "\n" for line in lines)), split_by=split_by)
    tracemalloc.start()
    found = {signal.name: signal for signal in summarize(logs[-1]).signals}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    key, array = found["k700"], found["a"]
    assert (key.low, key.high, key.samples, key.rate) == (1400, 1401, 2, 1)
    assert (array.kind, array.length, array.samples) == ("array", 2, 2000 // len(logs))
    assert peak < 2000 * 1500


def test_a_summary_of_json_lines_is_that_of_its_trace(saved):
    lines = ['"a": [{"x": 1}], "m": "go"', '"a": [], "b": "NaN"', '"b": 2, "m": null, "c": 1', '"c": "x"']
    path = saved("".join(f'{{"t": {row}, {line}}}\n' for row, line in enumerate(lines)))
    assert summarize(open_log(path)).signals == summarize(read_trace(path)).signals


def test_a_large_table_is_read_after_a_fork(saved, monkeypatch):
    monkeypatch.setattr(large, "SIZE", 0)
    log = open_log(saved("t,x,y\n0,1,2\n1,3,4\n"))
    assert (samples(log, "x"), len(log.fetch(["y"], None).columns["y"])) == ([1, 3], 2)
    child = multiprocessing.get_context("fork").Process(target=log.whole, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
