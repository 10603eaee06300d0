"""No pass without evidence: the same facts give the same verdict, whatever holds them."""

import random
import re

import pytest
from click.testing import CliRunner

import qsl
from qsl.traces import pace
from runtime.commands.qsl import check as check_command
from runtime.commands.qsl import find as find_command
from tests.qsl.test_cookbook import link
from tests.qsl.traces.bags import EPOCH, write_bag


def steady(value, hertz=10, start=0, end=60):
    return [(start + count / hertz, value) for count in range(round((end - start) * hertz) + 1)]


def in_order(topics):
    samples = ((round(time, 6), name, value) for name, own in topics.items() for time, value in own)
    return sorted(samples, key=lambda sample: sample[0])


def as_bag(folder, topics):
    """A value of None is a message with no fields."""
    messages = [
        (f"/{name}", "std_msgs/Empty", time, {})
        if value is None
        else (f"/{name}", "std_msgs/Float64", time, {"data": float(value)})
        for time, name, value in in_order(topics)
    ]
    return write_bag(folder / "run.mcap", "mcap", messages, chunk_size=1 << 20)


def as_trace(topics):
    samples = in_order(topics)
    columns = {name: [value if own == name else None for _, own, value in samples] for name in topics}
    return qsl.Trace(columns, time=[time for time, _, _ in samples])


def as_table(folder, topics):
    rows = [
        [time, *(value if own == name else "" for name in topics)] for time, own, value in in_order(topics)
    ]
    path = folder / "run.csv"
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [["time_s", *topics], *rows]))
    return path


def check(text, log, settings=""):
    return qsl.parse(settings).formula(text).check(log)


SPEED = {"speed": steady(0.5)}
DOOR = SPEED | {"door": [(0, 0), (10, 1), (50, 0)]}
DIES = SPEED | {"range": steady(2, end=4.9)}
LATE = SPEED | {"range": steady(2, start=55)}
BURSTS = [(burst / 10 + count / 2000, 2) for burst in range(100) for count in range(3)]
HOLE = {"speed": [*steady(0.5, end=0.6), (600, 0.5)]}
HOLD = {"pressed": [(0, 0), (1, 1), (1.9, 0), (20, 0)]}

CASES = [
    ("always(not (door since[5s, inf] door))", DOOR, "", False),
    ("always[20s, 30s](not door)", DOOR, "", False),
    ("eventually[20s, 30s](door)", DOOR, "", True),
    ("eventually[20s, 30s](door) and always(speed < 1)", DOOR, "", True),
    ("always[51s, inf](not door)", DOOR, "", True),
    ("eventually[20s, 30s](rises(door))", DOOR, "", False),
    ("always(door and not previous(door) implies eventually[39s, 39s](door))", DOOR, "", True),
    (
        "eventually(historically[0, 300ms](pressed))",
        {"pressed": [(0, 0), (1, 1), (1.2, 0), (20, 0)]},
        "",
        False,
    ),
    ("eventually(not pressed and once[500ms, 500ms](pressed))", HOLD, "", True),
    ("eventually(pressed since[300ms, inf] pressed)", HOLD, "", True),
    ("always(pressed implies previous(not pressed))", HOLD, "", True),
    ("eventually[0, 5s](ready)", SPEED | {"ready": [(50, 1)]}, "", None),
    ("always(range > 1)", DIES, "", None),
    ("always(count(range < 1, 10s) < 3)", DIES, "", None),
    ("always(not rises(range < 1))", DIES, "", None),
    ("always[1 steps, inf](range > 1)", DIES, "", None),
    ("always(range > 1)", SPEED | {"range": steady(2, end=0.2)}, "", None),
    ("always(range > 1)", LATE, "", None),
    ("always(age(range) < 200ms)", LATE, "", False),
    ("always(speed > 0 implies range > 1)", SPEED | {"range": BURSTS}, "", None),
    ("always(speed < 1)", HOLE, "", None),
    ("always[10s, 20s](speed > 100)", HOLE, "", None),
    (
        "always(range > 1 and fix > 0 and speed < limit)",
        SPEED | {"range": steady(2, start=0.6), "fix": steady(1, 1, 1.8, 59.8), "limit": [(0.3, 1)]},
        "",
        True,
    ),
    ("always[1s, inf](once[0, 300ms](received(fix)))", SPEED | {"fix": steady(1, 1)}, "", False),
    ("always[1s, inf](once[0, 1s](received(fix)))", SPEED | {"fix": steady(1, 1)}, "", True),
    ("always(range > 1)", DIES, "to 5s", True),
    ("always(range > 1)", DIES, "from -20s", None),
    ("always(range > 1)", LATE, "from -5s", True),
    ("always(range > 1)", DIES, "stale after 2min", True),
    ("always(range > 1)", DIES, "stale never stale range after 2s", None),
    ("always(door)", DOOR, "from 20s to 30s", True),
    (
        "always[5s, inf](speed > 0.1 implies count(known(fix), 5s) >= 45)",
        SPEED | {"fix": steady(1, 1)},
        "",
        False,
    ),
    ("always(door implies eventually[0, 45s](not door))", DOOR, "to 40s", False),
    ("always(door implies weak_eventually[0, 45s](not door))", DOOR, "to 40s", True),
    ("always(door implies weak_eventually[0, 29s](not door))", DOOR, "to 40s", False),
]


@pytest.mark.parametrize(("text", "topics", "settings", "holds"), CASES)
def test_a_case_in_each_container(text, topics, settings, holds, tmp_path):
    for log in (as_bag(tmp_path, topics), as_table(tmp_path, topics), as_trace(topics)):
        result = check(text, log, settings)
        assert result.holds is holds, result.explanation


@pytest.mark.parametrize("name", ["{}", "received({})"])
@pytest.mark.parametrize(("last_pong", "holds"), [(5.5, True), (6.5, False)])
def test_messages_are_events(name, last_pong, holds, tmp_path):
    topics = {
        "ping": [(1, None), (3, None), (5, None)],
        "pong": [(1.2, None), (3.2, None), (last_pong, None)],
    }
    text = f"always({name.format('ping')} implies eventually[0, 1s]({name.format('pong')}))"
    assert check(text, as_bag(tmp_path, SPEED | topics)).holds is holds


def test_weak_eventually_passes_strictly():
    result = check("always(door implies weak_eventually[0, 45s](not door))", as_trace(DOOR), "to 40s")
    assert result.holds and not result.doubts


@pytest.mark.parametrize("topics", [DIES, LATE, HOLE | {"range": [(0, 2)]}])
def test_each_remedy_settles_the_verdict(topics, tmp_path):
    text, path = "always(range > 1 and speed < 1)", as_bag(tmp_path, topics)
    gap = check(text, path).unknown
    remedies = re.findall("`(.*?)`", " ".join(gap.remedies).replace("VALUE", "2"))
    assert len(remedies) >= 2 and gap.start_time < gap.end_time and 0 < gap.held < 0.1
    for remedy in remedies:
        if remedy.startswith("--"):
            assert (
                CliRunner().invoke(check_command.command, ["-e", text, str(path), *remedy.split()]).exit_code
                == 0
            )
        else:
            assert check(text, path, remedy).holds


def test_what_holds_only_between_rows_is_found_and_marked(tmp_path):
    path = as_bag(tmp_path, DOOR)
    found = CliRunner().invoke(
        find_command.command, ["-e", "door since[5s, inf] door", str(path), "--to", "30s"]
    )
    assert found.exit_code == 0 and f"from {EPOCH + 15} s to {EPOCH + 30} s (row 1)" in found.output
    found = CliRunner().invoke(find_command.command, ["-e", "door", str(path)])
    assert f"(row 1), and held until {EPOCH + 50} s" in found.output
    result = check("eventually(@long (door since[5s, inf] door))", path)
    assert (result.marks, result.mark_times) == ({"long": 1}, {"long": EPOCH + 15})
    assert result.truth.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("settings", "holds"), [("", None), ("stale tf after 10s", True), ("stale tf never", True)]
)
def test_each_link_goes_silent_by_itself(settings, holds, tmp_path):
    links = [(time, link("odom", "base")) for time, _ in steady(0, end=8)]
    links += [(time, link("map", "odom")) for time, _ in steady(0, end=0.2)]
    messages = [("/tf", "tf2_msgs/TFMessage", *each) for each in sorted(links, key=lambda each: each[0])]
    path = write_bag(tmp_path / "run.mcap", "mcap", messages)
    assert check('always(tf("map", "base").x < 1)', path, settings).holds is holds
    assert check('always(tf("odom", "base").x < 1)', path, settings).holds


def test_new_words_leave_names_alone():
    spec = qsl.parse(
        "const to = 2 relation received(x) = x > to formula from = received(weak_eventually + from_)"
    )
    assert spec["from"].check({"weak_eventually": [2], "from_": [1]}).holds
    assert check("from < to and received", {"from": [1], "to": [2], "received": [1]}).holds


@pytest.mark.parametrize("settings", ["from 5", "to 3 steps", "from 40s to 20s", "from 2min", "to 1s to 2s"])
def test_a_senseless_stretch_is_refused(settings):
    with pytest.raises(qsl.Error, match=r"unit of time|leave nothing|already set"):
        check("always(door)", as_trace(DOOR), settings)


@pytest.mark.parametrize(
    ("milliseconds", "limit"),
    [
        ([0, 200], None),
        ([0, 200, 400], 2),
        ([0, 10_000, 50_000], None),
        ([0, 1000, 1900], None),
        ([0, 70, 200], 1),
        ([0, 960, 2000], 10),
        ([0, 1100, 1950, 3000], 10),
        ([0, 1, 100, 101], 1),
        ([0, 0, 500, 500], 5),
        ([0, 1, 2, 440, 441, 442, 1000], 5),
        ([0, 1, 5000, 5001, 10_000], 50),
        ([0, 1, 7000, 7001], None),
        ([0, 100, 150, 300, 400, 500], 1),
        ([burst * 2000 + count for burst in range(4) for count in range(2)], 20),
        ([burst * 2000 + count for burst in range(4) for count in range(40)], 20),
        ([*range(0, 5000, 100), *range(20_000, 22_000, 100)], 1),
    ],
)
def test_the_limit_on_silence(milliseconds, limit):
    assert pace.silence_limit([time * 1000 for time in milliseconds]) == (limit or float("inf")) * 1e6


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "not a", "rises(b)", "ago(a, 700ms) == b", "age(b) < 2s"])
    low = rng.choice([0, 0, rng.randrange(30)])
    bounds = rng.choice(["", *[f"[{low / 10}s, {(low + rng.randrange(30)) / 10}s]"] * 3])
    left, right = (random_formula(rng, rng.randrange(depth)) for _ in range(2))
    word = rng.choice(["always", "eventually", "once", "historically", "until", "since", "implies"])
    if word in ("until", "since", "implies"):
        return f"({left}) {word}{bounds * (word != 'implies')} ({right})"
    return f"{word}{bounds}({left})"


def on_change(rng):
    """Steps that are all unlike, so that no five of them are steady."""
    times = [0, 0.1, 0.4, 1.3, 2.0, 3.9, 4.4, 7.5, 7.7, 12]
    topics = {"a": [(0, rng.randrange(2))], "b": [(0, rng.randrange(2))]}
    for time in times[1:]:
        topics[rng.choice("ab")].append((time, rng.randrange(2)))
    return topics


def test_a_verdict_survives_its_container_and_unrelated_topics(tmp_path):
    for seed in range(60):
        rng = random.Random(seed)
        text, topics = random_formula(rng, 3), on_change(rng)
        crowded = topics | {"other": steady(1, end=12)}
        logs = [as_trace(topics), as_table(tmp_path, topics), qsl.read_trace(as_bag(tmp_path, crowded))]
        logs.append(as_trace(topics | {"other": [(0.77, 1), (5.01, 1), (9.3, 1)]}))
        assert len({check(text, log).holds for log in logs}) == 1, text


def test_a_verdict_survives_filled_in_pauses():
    for seed in range(80):
        rng = random.Random(seed)
        text, topics = random_formula(rng, 3).replace("age(b) < 2s", "b"), on_change(rng)
        filled = {name: list(own) for name, own in topics.items()}
        for time in (0.23, 1.01, 2.95, 5.5, 10.9):
            own = filled[rng.choice("ab")]
            own.append((time, max(sample for sample in own if sample[0] < time)[1]))
        verdicts = {check(text, as_trace(each), "stale never").holds for each in (topics, filled)}
        assert len(verdicts) == 1, text


def test_cutting_out_a_failure_never_gives_a_pass():
    texts = ["always(x < 1)", "not eventually(x > 1)", "always(historically[0, 1s](x < 1))"]
    texts += ["always(count(x > 1, 2s) < 1)", "always(not rises(x > 1))", "x < 1 weak_until x < 0"]
    for seed in range(60):
        rng = random.Random(seed)
        first = rng.randrange(3, 150)
        stop = rng.choice([201, first + rng.randrange(12, 40)])
        spike, text = rng.randrange(first, stop), rng.choice(texts)
        samples = [(count / 10 + rng.uniform(0, 0.01), 2 * (count == spike)) for count in range(201)]
        others = {"other": steady(1, end=20)}
        assert check(text, as_trace(others | {"x": samples})).holds is False
        assert check(text, as_trace(others | {"x": samples[:first] + samples[stop:]})).holds is None, seed


def window_formula(rng, depth):
    """Steady rows are exact only to one interval, so no window is nearly as long as a run of its operand."""
    if not depth:
        return rng.choice(["a", "b", "not a", "a and b"])
    low = rng.choice([0, rng.randrange(4)])
    word = rng.choice(["always", "eventually", "once", "historically"])
    inner = f"{word}[{low}s, {low + rng.randrange(4)}.{3 * depth - 1}s]({window_formula(rng, depth - 1)})"
    return rng.choice([inner, f"not {inner}", f"b implies {inner}"])


def test_steady_stretches_among_pauses_give_the_verdict_of_an_even_table():
    for seed in range(40):
        rng = random.Random(seed)
        formula = qsl.parse("stale never").formula(window_formula(rng, 2))
        seconds = [{"a": 0, "b": 1}]
        for _ in range(15):
            seconds.append({name: value ^ (rng.random() < 0.3) for name, value in seconds[-1].items()})
        is_steady = [rng.random() < 0.4 for _ in seconds]
        changes = [0, *(10 * each for each in range(1, 16) if seconds[each] != seconds[each - 1]), 150]
        even = range(151)
        mixed = [tick for tick in even if is_steady[tick // 10] or tick in changes]
        expected, found = (
            formula.check(
                qsl.Trace(
                    {name: [seconds[tick // 10][name] for tick in ticks] for name in "ab"},
                    time=[tick / 10 for tick in ticks],
                )
            )
            for ticks in (even, mixed)
        )
        assert found.truth.tolist() == expected.truth[mixed].tolist(), seed
        monitor = formula.monitor()
        for tick in mixed:
            monitor.step(tick / 10, seconds[tick // 10])
        assert monitor.finish() is expected.holds, seed


def test_ago_may_wait_for_the_next_steady_row_after_a_late_start():
    formula = qsl.formula("always(ago(a, 700ms) == b)")
    topics = {"a": steady(1, 25, 1, 4), "b": steady(1, 25, 0, 4)}
    monitor = formula.monitor()
    for time, name, value in in_order(topics):
        monitor.step(time, {name: value})
    assert formula.check(as_trace(topics)).holds is monitor.finish() is True
