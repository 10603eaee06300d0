"""Polars and Arrow give what `Header.rows` gives, whatever a table's lines are like."""

import random

import pytest

from qsl import Error
from qsl.traces import open_log
from qsl.traces.formats.text import blocks, delimited
from tests.qsl.traces.reading import read_by_polars, samples

ODD_CELLS = [
    *["", "", " ", " 2", "2 ", "+2", "-0", ".5", "5.", "1e3", "1E-3", "1e", "0x1F", "1_0", "1d3", "1e999"],
    *["nan", "NaN", "-nan", "nan(1)", "inf", "-Infinity", "N/A", "-", "True", "word", "é", "\t3", "3\0"],
    *['"4"', '""', '" "', '"a ""b"""', '5"', '"4"5', ' "4"', "1.234", "1.5", "#3", "#N/A", "'=1", "a\rb"],
]


def random_table(rng, separator):
    decimal = rng.choice(".,") if separator == ";" else "."
    names = rng.sample(["t", "x", "y", "mode"], 4)
    lines = [separator.join(names)]
    for row in range(20):
        cells = {"t": f"{row}{decimal}5", "x": f"{rng.randrange(99)}{decimal}25", "y": "7", "mode": "go"}
        is_odd = row > 10 and rng.random() < 0.2
        if is_odd and rng.random() < 0.5:
            cells[rng.choice(names)] = rng.choice(ODD_CELLS)
            is_odd = False
        line = separator.join(cells[name] for name in names)
        comments = [mark + line for mark in ("#", "# ", " # ", "//", "// ", "% ")]
        blanks = ["", " ", *(separator.join([cell] * 4) for cell in ("", " ", '""'))]
        others = [lines[0], line + separator, " " + line, line + " ", line.replace(separator, "\t", 1)]
        lines.append(rng.choice(comments + blanks + others) if is_odd else line)
    ending = rng.choice(["\n", "\r\n"])
    return ending.join(lines) + ending


def outcome(path, name, rate):
    try:
        log = open_log(path, rate=rate)
        return repr(samples(log, name)), log.read([]).microseconds.tolist()
    except Error as error:
        return str(error)


@pytest.mark.parametrize("separator", ",;\t ")
def test_parsers_agree(tmp_path, monkeypatch, separator):
    rng, path = random.Random(separator), tmp_path / "log.csv"
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 160)
    for _ in range(20):
        path.write_bytes(random_table(rng, separator).encode())
        asked = path, rng.choice(["x", "mode"]), rng.choice([None, 1])
        with monkeypatch.context() as patch:
            by_arrow = outcome(*asked)
            read_by_polars(patch)
            by_polars = outcome(*asked)
            patch.setattr(delimited.Delimited, "_needs_each_line_read", lambda *_: True)
            assert by_arrow == by_polars == outcome(*asked), path.read_bytes()
