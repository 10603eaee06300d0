"""Skills, variables and tables, as Python sees them."""

import json
from dataclasses import replace

import pytest

import acl
from acl.language.definitions import standard
from tests.acl.robots import ROBOT

ROUTE = '(define-control-program main (for-each ((room x) (table "route.csv")) (log room (+ x 0))))'


def logged(module):
    run, texts = module.start(None, ROBOT), []
    while run.outcome is None:
        run.tick(0, {})
        texts += [event.text for event in run.events if event.kind == "log"]
    return texts


def with_table(text, program=ROUTE):
    return acl.parse(program, "main.acl", acl.reader({"route.csv": text}))


def test_a_run_shows_its_goals_variables_and_programs():
    module = acl.parse("""
        (define-variable seen 0)
        (define-control-program find (with-result (x y) (detect 3) (increment! seen) (finish success x y)))
        (define-control-program main (with-result (x y) find (finish found (+ x y) "m")))""")
    prepared = module.prepare("main", ROBOT)
    run = prepared.start()
    assert run.tick(0.0, {}) == {"camera": acl.Command("detect", (3.0,), goal=1)}
    assert run.goals == {1: acl.Command("detect", (3.0,), goal=1)} and run.variables == {"seen": 0}
    assert run.running == set(run.callable) == {"main", "find", "detect"}
    assert run.activities == (("main", "find", "detect"),)
    assert run.tick(0.1, {}, results={1: acl.Result("success", {"x": 0.5, "y": 1})}) == {}
    assert (run.outcome, run.values, run.variables, run.goals) == ("found", (1.5, "m"), {"seen": 1}, {})
    assert prepared.start().variables == {"seen": 0}


@pytest.mark.parametrize("results", [{1: "success"}, {1: acl.Result(None)}, [acl.Result("success")]])
def test_a_malformed_result_is_explained(results):
    run = acl.parse("").start_form("(go 1)", ROBOT)
    run.tick(0, {})
    assert run.tick(1, {}, results) == {} and "must be" in run.error and "internal" not in run.error


def test_a_robot_with_skills_survives_json():
    robot = replace(ROBOT, text_sensors=["mode"], library=None)
    data = json.loads(json.dumps(robot.to_data(), allow_nan=False))
    again = acl.Robot.from_data(data)
    assert again.to_data() == data and again.skills["go"].resumable and again.text_sensors == ["mode"]


@pytest.mark.parametrize("test", ["(> mode 1)", "(= mode 1)", '(= x "dock")', "(= x mode)"])
def test_the_kinds_of_sensors_are_checked(test):
    with pytest.raises(acl.Error, match="expected a"):
        acl.parse("").start_form(f"(wait-until {test})", replace(ROBOT, text_sensors=["mode"]))


def test_a_robots_names_hide_new_built_ins():
    robot = acl.Robot(["every", "pi"], {"while": acl.Action("a", ["v"]), "check": acl.Action("b")})
    run = acl.parse("").start_form("(repeat every (parallel (while pi) check))", robot)
    assert run.tick(0, {"every": 1, "pi": 2}) == {"a": acl.Command("while", (2,)), "b": acl.Command("check")}


def test_editors_know_the_standard_library():
    assert standard().keys() <= (acl.FORMS | acl.FUNCTIONS).keys()


def test_a_list_can_be_an_argument():
    run = acl.parse("(define-control-program (main stops) (for-each ((x y) stops) (go y)))").start(
        None, ROBOT, [[(1, 2), (3, 4)]]
    )
    assert run.tick(0, {})["wheels"].arguments == (2.0,)


def test_a_prepared_program_names_the_sensors_that_it_can_read():
    module = acl.parse("""
        (define (near) (< x 1))
        (define-control-program other (move y))
        (define-control-program inner (wait-until (or (near) (violated "always(bump == 0)"))))
        (define-control-program main inner (log (known a)))""")
    assert module.prepare("main", ROBOT).sensors == {"x", "bump", "a"}


def test_a_table_travels_with_the_sources(tmp_path):
    (tmp_path / "main.acl").write_text(ROUTE)
    (tmp_path / "route.csv").write_text("room,x\nlab,1\n", encoding="utf-8-sig")
    module = acl.load(tmp_path / "main.acl")
    (tmp_path / "route.csv").unlink()
    assert logged(module) == logged(acl.load(module.name, acl.reader(module.sources))) == ["lab 1"]
    with pytest.raises(acl.Error, match=r"main.acl:1:\d+: cannot read"):
        acl.load(tmp_path / "main.acl")


@pytest.mark.parametrize(
    "text",
    [
        "room,x\nlab,1.5\nhall,-2\n",
        "lab,1.5\nhall,-2",
        "Room;X\r\nlab;1,5\r\n;\r\nhall;-2\r\n",
        "sep=;\nroom;x\nlab;1,500\nhall;−2\n",
        "room\tx\nlab\t1.5\nhall\t-2\n",
        'Morning round,\n\n# by Ann, in May\nroom, x,\n"lab", 1.5,\n\nhall, -2,\n',
    ],
)
def test_a_table_as_people_save_it(text):
    assert logged(with_table(text)) == ["lab 1.5", "hall -2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "this table is empty"),
        ("room,x\nlab,1\nhall,2.o\n", "route.csv:3:1: 2.o is not a number"),
        ("room,x\nlab,1\nhall,\n", "route.csv:3:1: this row needs a value in each of 2 columns"),
        ("x,room\n1,lab\n", "room is out of order"),
        ("room,x\nlab,far\n", "expected a number"),
        ("room,x,y\nlab,1,2\n", "has 3 values, not 2"),
        ("room\tx\nlab\t1,200\n", "route.csv:2:1: 1,200 could be 1200"),
        ("room;x\nlab;1.200\nhall;2,5\n", "route.csv:2:1: 1.200 could be 1200"),
        ("lab,near\nhall,far\n", "route.csv:1:1: this table is all text"),
        ("lab,near\n", "route.csv:1:1: this table is all text"),
        ("room,x\n" + "a,1\n" * 60_000, "at most 100,000"),
    ],
    ids=range(11),
)
def test_a_bad_table_is_refused_before_anything_moves(text, message):
    with pytest.raises(acl.Error, match=message):
        with_table(text).check(ROBOT)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Room\nlab\nhall\n", ""),
        ("name\nlab\nhall\n", ""),
        ("place\nlab\nhall\n", ":header true"),
        ("2025\nlab\nhall\n", ":header true"),
        ("lab\nhall\n", ":header false"),
    ],
)
def test_a_table_of_text_loses_no_row(text, options):
    rooms = f'(define rooms (table "route.csv" {options}))'
    program = f"{rooms} (define-control-program main (for-each (room rooms) (log room)))"
    assert logged(with_table(text, program)) == ["lab", "hall"]


def test_one_column_is_a_plain_list_and_may_be_text():
    program = '(define-control-program main (for-each (room (table "route.csv" :text (room))) (log room)))'
    assert logged(with_table("room\n007\n12\nlobby\n", program)) == ["007", "12", "lobby"]
