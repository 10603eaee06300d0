"""Guards with text, lists and moving statistics see what they should, or stop the robot."""

import math

import pytest

import acl
import qsl
from qsl.traces.columns import Layout
from tests.runtime.test_guards import run


@pytest.mark.parametrize(
    "formula",
    [
        "always(frequency(wall_range, 300ms) > 5)",
        "always(mean_over(rate(position), 200ms) < 9)",
        "always(max_over(rate(position), while: known(rate(position))) < 9)",
        "always(max_over(rate(position)) < 9 and duration(rate(position, 200ms) > 9) < 1s)",
        "always(max_over(mean_over(rate(position), 200ms)) < 9)",
        "always(percentile_over(position, 90, 1s) < 9)",
        "always(if(position > 0.5, log(position - 0.5), 0) < 9)",
        "always(integral(sqrt(position - 0.5), while: position > 0.5) < 9)",
        'always(not contains(activity, "dock") and count(position < 0) == 0)',
    ],
)
def test_what_is_known_in_time_lets_the_robot_run(formula):
    assert run(formula)[0].outcome == "timeout"


@pytest.mark.parametrize(
    ("formula", "outcome"),
    [
        ("always(duration(position > 0.15) < 250ms)", "cancelled"),
        ("always(max_over(rate(position)) < 0.01)", "cancelled"),
        ("always(max_over(rate(sqrt(position - 9))) < 9)", "error"),
        ("always(max_over(sqrt(-1 - abs(rate(position)))) < 9)", "error"),
        ("always(now() < 500ms)", "cancelled"),
        ('always(not contains(command.wheels, "dri"))', "cancelled"),
        ("always(log(0.35 - position) < 9)", "error"),
        ("always(if(position < 0.35, 0, log(-position)) + 1 < 9)", "error"),
        ("always(mean_over(position, 1s, while: position > 9) < 1)", "error"),
        ("always(number(activity) < 1)", "error"),
        ("always(not bit(position, 3))", "error"),
    ],
)
def test_what_fails_or_has_no_value_stops_it(formula, outcome):
    report, written = run(formula)
    assert (report.outcome, written[-1]) == (outcome, 0)


def watched(text, *frames):
    """The first tick on which a guard over `tracks` fires or is in doubt, and which."""
    lists = dict.fromkeys(["tracks.id", "tracks.x"], ("tracks",))
    layout = Layout(lists, lists, "the robot")
    watcher = acl.Watcher(acl.Watch(qsl.formula(text).bind(layout.names), "violated", layout))
    for tick, frame in enumerate(frames):
        fires = watcher.fires(tick / 10, {"tracks.id": list(frame), "tracks.x": list(frame.values())})
        if fires or watcher.doubt:
            return tick, "fires" if fires else "doubt"
    return None


@pytest.mark.parametrize(
    ("text", "last", "expected"),
    [
        ("all(p in tracks: p.x > 0)", {}, None),
        ("all(p in tracks: p.x > 0)", {1: -1}, (3, "fires")),
        ("all(p in tracks: p.x > 0)", {1: math.nan}, (3, "doubt")),
        ("all(p in tracks where p.id == 1: p.x > 0)", {2: math.nan}, None),
        ("all(p in tracks: sqrt(p.x) < 9)", {1: -1}, (3, "doubt")),
        ("all(p in tracks where p.x > 0: sqrt(p.x) < 9)", {1: -1}, None),
        ("min(p in tracks: p.x) > 0", {}, (3, "doubt")),
        ("all(p in tracks by p.id: rate(p.x) < 9)", {1: 1, 2: 5}, None),
        ("all(p in tracks by p.id: rate(p.x) < 9)", {1: 5}, (3, "fires")),
        ("all(p in tracks by p.id: rate(p.x) < 9)", {1: math.nan}, (3, "doubt")),
        ("all(p in tracks by p.id: weak_next(p.x > 0))", {1: -1}, (3, "fires")),
        ("all(p in tracks by p.id: weak_next(p.x > 0))", {1: math.nan}, (3, "doubt")),
    ],
)
def test_a_guard_over_a_list_never_goes_blind(text, last, expected):
    assert watched(f"always({text})", {1: 1}, {1: 1}, {1: 1}, last) == expected


def test_a_guard_with_nested_windows_fires_on_the_first_tick_past_its_deadline():
    """With `received`, no two ticks are steady."""
    text = "always(received(x) implies eventually[0, 4s](always[0, 2s](x > 0)))"
    watcher = acl.Watcher(acl.Watch(qsl.formula(text).bind(Layout(["x"], (), "it").names), "violated"))
    fired = [watcher.fires(tick / 100, {"x": float(tick < 500)}) for tick in range(720)]
    # From 3 s on, x cannot stay positive for 2 s. The window from there closes at 7 s.
    assert fired.index(True) == 701


def test_a_guard_of_the_first_rows_entries_is_refused():
    with pytest.raises(acl.Error, match="inside always"):
        watched("all(p in tracks by p.id: always(p.x > 0))")
