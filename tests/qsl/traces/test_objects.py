"""A table with a row for each object and time, where some frames have no rows."""

import pytest

import qsl

SOMEONE = "always(any(p in objects: p.x > 0))"


@pytest.fixture
def table(tmp_path):
    def open_table(times, column="time", extra="", **options):
        rows = "".join(f"{time},{who},1\n" for time in times for who in "ab")
        (tmp_path / "a.csv").write_text(f"{column},who,x\n{rows}{extra}")
        return qsl.open_log(tmp_path / "a.csv", objects="who", **options)

    return open_table


def holds(text, log):
    return qsl.formula(text).check(log).holds


@pytest.mark.parametrize(
    "text",
    [
        SOMEONE,
        "always(count(p in objects: true) == 2)",
        'always(objects["a"].x == 1)',
        "any(p in objects by p.who: always(p.x == 1))",
        "eventually(not any(p in objects: p.x > 0))",
    ],
)
def test_a_missing_frame_is_unknown(table, text):
    assert holds(text, table([0, 0.1, 0.2, 0.4, 0.5])) is None
    assert holds(text, table([0, 1, 3], "frame", rate=10)) is None
    assert holds(text, table([0, 1, 2], "frame", rate=10)) is not None


def test_the_gap_is_given_with_a_remedy_that_works(table, cli, tmp_path):
    gap = qsl.formula(SOMEONE).check(table([0, 0.1, 0.2, 0.5, 0.6])).unknown
    assert (gap.start_time, gap.end_time) == (0.3, 0.5)
    assert "--stale 0.3s" in gap.remedies[0]
    check = ("qsl", "check", "-e", SOMEONE, "--objects", "who", tmp_path / "a.csv")
    assert [cli(*check, *more).exit_code for more in ([], ["--stale", "0.3s"])] == [1, 0]


def test_late_frames_and_every_tenth_frame_leave_no_gap(table):
    assert holds(SOMEONE, table([0, 0.1, 0.2, 0.37, 0.4, 0.51, 0.6])) is True
    assert holds(SOMEONE, table([780, 790, 800], "frame", rate=25)) is True
    assert holds(SOMEONE, table([780, 790, 800, 820], "frame", rate=25)) is None


def test_a_row_with_only_a_time_is_an_empty_frame(table):
    log = table([0, 0.1, 0.3], extra="0.2,,\n")
    assert [holds(text, log) for text in (SOMEONE, "always(all(p in objects: p.x > 0))")] == [False, True]
    assert holds("eventually(any(p in objects: p.x == 7))", table([0, 0.1, 0.3], extra="0.2,,7\n")) is True


def test_a_gap_survives_a_join_and_a_slice(table, tmp_path):
    log = table([0, 0.1, 0.2, 0.4, 0.5])
    assert [holds(SOMEONE, log.whole()[start:]) for start in (1, 3)] == [None, True]
    (tmp_path / "b.csv").write_text("time,y\n" + "".join(f"{7 + step / 20},1\n" for step in range(11)))
    files = {"": tmp_path / "a.csv", "b": tmp_path / "b.csv"}
    joined = qsl.join_logs(files, {files[""]: 7}, objects="who")
    gap = qsl.formula("always(any(p in objects: p.x == b.y))").check(joined).unknown
    assert (gap.start_time, gap.end_time) == (7.3, 7.4)


@pytest.mark.parametrize("skews", [[0.05] * 12, [0, 0.001] * 6])
def test_objects_on_clocks_of_their_own_are_refused(skews, tmp_path):
    path = tmp_path / "fleet.csv"
    rows = (f"{row / 10},a,{row}\n{row / 10 + skew},b,{10 - row}\n" for row, skew in enumerate(skews))
    path.write_text("time,who,x\n" + "".join(rows))
    apart = "always(all(p in objects: all(q in objects where q.who != p.who: p.x != q.x)))"
    with pytest.raises(qsl.Error, match=r"fleet.csv:\d .* not in one frame"):
        holds(apart, qsl.open_log(path, objects="who"))
    each = qsl.open_logs(path, objects="who", split_by="who")
    assert [holds("always(all(p in objects: p.x < 11))", log) for log in each] == [False, True]


def test_frames_that_come_early_or_flicker_are_not_split(table):
    log = table([0, 1, 2, 2.1, 4, 5, 5.1, 7, 8, 9], extra="10,a,1\n11,b,1\n12,a,1\n13,b,1\n")
    assert qsl.formula("always(length(objects) > 0)").check(log).violations == []
