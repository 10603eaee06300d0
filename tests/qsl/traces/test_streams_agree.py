"""A table means the same in a stream as in a file."""

import io
import json

import numpy as np
import pytest

import qsl
from qsl.monitor import Stream

DATED = [
    "time,x\n31/01/2024 23:59:59,1\n01/02/2024 00:00:01,2\n",
    "time,x\n1/31/2024 11:59:59 PM,1\n2/1/2024 12:00:01 AM,2\n",
    'time;x\n31.01.2024 23:59:59,5;1\n"01.02.2024 00:00:01,5";2\n',
    "time,x\n2024-01-31T23:59:59+01:00,1\n2024-01-31T23:00:01Z,2\n",
    "Date,Time,x\n31.01.2024,23:59:59,1\n01.02.2024,00:00:01,2\n",
    "date,time,x\n31/01/2024,23:59:59,1\n01/02/2024,00:00:01,2\n,00:00:02,2\n",
    "date,time,x\n2024-01-31,10:00:00,1\n2024-02-01,10:00:02,2\n",
    "date,time,x\n01/02/2024,10:00:00,1\n01/02/2024,10:00:02,2\n",
    "date,time,x\nMonday,10:00:00,1\nMonday,10:00:02,2\n",
    "date,time,x\n2024-01-31,0,1\n2024-02-01,2,2\n",
    "stamp.sec,stamp.nanosec,x\n1700000000,999999600,1\n1700000003,1500,2\n",
    "time,x\n0,1\n2.5,1\n5,1\n7.5,1\n10,1\n",
    "time,x\n0,1\n12.4,1\n47.9,1\n51.2,1\n140.5,1\n",
    "stamp.sec,stamp.nanosec,x\n5.0,500000000.0,1\n7.0,5e8,2\n",
    '{"date": "31/1/2024", "time": "23:59:59", "x": 1}\n{"date": "1/2/2024", "time": "00:00:01", "x": 2}\n',
]


def streamed_times(text):
    rows = Stream(io.BytesIO(text.encode()), "stdin", [qsl.formula("always(x < 2)").bind])
    return [row.time for row in rows]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "log.txt").write_text(text)
        return tmp_path / "log.txt"

    return save


@pytest.mark.parametrize("text", DATED)
def test_times(saved, text):
    assert streamed_times(text) == qsl.read_trace(saved(text)).time.tolist()


@pytest.mark.parametrize(("bound", "holds"), [("2s", True), ("1999ms", False)])
def test_both_commands_count_two_seconds_across_the_end_of_a_month(cli, saved, bound, holds):
    formula, text = f"eventually[0, {bound}](x == 2)", DATED[0]
    assert json.loads(cli("qsl", "monitor", "-e", formula, "--json", stdin=text).stdout)["holds"] is holds
    assert cli("qsl", "check", "-e", formula, saved(text)).exit_code == (not holds)


def test_a_first_date_is_understood_once_a_later_one_shows_the_order(saved):
    text = "date,time,x\n12/02/2024,23:59:59,1\n13/02/2024,00:00:01,2\n"
    assert np.diff(streamed_times(text)) == np.diff(qsl.read_trace(saved(text)).time) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x\n01/02/2024 10:00,1\n", "could start with the day"),
        ("date,time,x\n01/02/2024,10:00:00,1\n01/03/2024,10:00:01,1\n", "could start with the day"),
        ("time,x\n31/01/2024 10:00,1\n02/13/2024 10:00,1\n", "neither a number nor a date"),
        ("stamp.sec,stamp.nanosec,x\n5,100,1\n5,,1\n6,0,1\n", ":3.*no nanoseconds in stamp.nanosec"),
        ("time,x\n0,1\n33.3,1\n66.7,1\n100,1\n", "unit in doubt"),
        ("time,x\n0.12,1\n5.1,1\n10.2,1\n15.08,1\n", "unit in doubt"),
        ("time,x\n0,1\n33,1\n67,1\n100,1\n134,1\n", "unit in doubt"),
        ("time,x\n0,1\n1,1\n2024-01-31 10:00,1\n", "is not a number"),
    ],
)
def test_both_refuse(saved, text, message):
    with pytest.raises(qsl.Error, match=message):
        qsl.read_trace(saved(text))
    with pytest.raises(qsl.Error, match=message):
        streamed_times(text)
