import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import acl
from tests.acl.robots import ROBOT

LOADS_QSL = Path(__file__).parent / "language" / "qsl" / "loaded_formulas.acl"
APPROACH = """
; Drive up to a wall.
; Then stop.
(define-control-program (approach gap (speed 100) (loud false))
  (conditional (loud (log "going")))
  (initiate (move speed) (termination-conditions (success (<= x gap)))))
"""


def test_a_robot_needs_only_sensors_and_actions():
    robot = acl.Robot(
        sensors=["range"], actions={"drive": acl.Action(actuator="wheels", parameters=["speed"])}
    )
    text = (
        "(define-control-program go (initiate (drive 100) (termination-conditions (success (< range 300)))))"
    )
    run = acl.parse(text).start("go", robot)
    assert run.tick(0.0, {"range": 812.0}) == {"wheels": acl.Command(action="drive", arguments=(100.0,))}
    assert run.outcome is None
    assert run.tick(0.1, {"range": 12}) == {} and run.outcome == "success"


@pytest.mark.parametrize("arguments", [{"GAP": 3, "speed": np.int64(50)}, [3, 50.0]])
def test_arguments_by_name_or_position(arguments):
    assert acl.parse(APPROACH).start(None, ROBOT, arguments).tick(0, {"x": 9}) == {
        "wheels": acl.Command("move", (50,))
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (None, "needs a value for its parameter gap"),
        ({"gap": 1, "sped": 1}, "no parameter sped; did you mean speed"),
        ([1, 2, True, 4], "too many arguments"),
        ({"gap": "near"}, 'gap must be a number, not "near"'),
        ({"gap": math.nan}, "finite"),
        ({"gap": 1, "loud": 1}, "loud must be true or false"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(acl.Error, match=message):
        acl.parse(APPROACH).start("approach", ROBOT, arguments)


@pytest.mark.parametrize(
    ("text", "program", "message"),
    [
        ("", None, "no program here"),
        (
            "(define-control-program p) (define-control-program q)",
            None,
            "none is called main; name one of: p, q",
        ),
        (APPROACH, "aproach", "no program aproach; did you mean approach"),
    ],
)
def test_no_such_program(text, program, message):
    with pytest.raises(acl.Error, match=message):
        acl.parse(text).start(program, ROBOT)


def test_an_empty_file_does_not_pass_the_checks():
    with pytest.raises(acl.Error, match=r"empty\.acl:1:1: there is no program here"):
        acl.parse("; nothing yet", "empty.acl").check(ROBOT)


def test_definitions_have_signatures_help_and_places():
    module = acl.parse(APPROACH, "approach.acl")
    approach = module.programs["approach"]
    assert approach.signature == "(approach gap (speed 100) (loud false))"
    assert (approach.help, str(approach.place)) == ("Drive up to a wall. Then stop.", "approach.acl:4:26")
    assert module.visible(ROBOT)["move+100"].help == "Drive ahead until told to stop."


def test_a_lacking_sensor_matters_only_where_it_can_be_reached():
    module = acl.parse("(define-control-program main (move+100)) (define-control-program other (look))")
    module.check(ROBOT, "main")
    for program in ("other", "look", None):
        with pytest.raises(acl.Error, match=r"library\.acl:.*no camera is fitted"):
            module.check(ROBOT, program)


def test_a_module_loads_from_its_sources_alone():
    sources = acl.load(LOADS_QSL).sources
    assert [Path(name).name for name in sources] == ["loaded_formulas.acl", "safety.qsl", "limits.qsl"]
    moved = {f"/nowhere{name}": text for name, text in sources.items()}
    module = pickle.loads(pickle.dumps(acl.load(next(iter(moved)), read=acl.reader(moved))))
    run = module.start(None, ROBOT)
    assert run.tick(0, {"x": 9, "y": 0}) == {} and run.outcome == "success"
    with pytest.raises(acl.Error, match="not among the program's sources"):
        acl.parse(f'(load "{LOADS_QSL}")', read=acl.reader({}))


def test_byte_order_mark_and_crlf(tmp_path):
    path = tmp_path / "saved.acl"
    path.write_bytes(b"\xef\xbb\xbf" + APPROACH.replace("\n", "\r\n").encode())
    assert acl.load(path).default_program() == "approach"


def test_a_robot_survives_strict_json():
    actions = {**ROBOT.actions, "lift": acl.Action("arm", ["height"], {"height": (0, math.inf)}, "Lifts.")}
    robot = acl.Robot(ROBOT.sensors, actions, "r2", ROBOT.library, {"arm": "holds"}, ROBOT.unavailable)
    again = acl.Robot.from_data(json.loads(json.dumps(robot.to_data(), allow_nan=False)))
    assert again.to_data() == robot.to_data()
    assert again.actions["lift"].limits == {"height": (0, math.inf)}
    with pytest.raises(acl.Error, match="not the description of a robot"):
        acl.Robot.from_data({"sensors": []})


@pytest.mark.parametrize(
    ("limits", "message"), [({"sped": (0, 1)}, "mean speed"), ({"speed": (1, 0)}, "order")]
)
def test_limits_that_could_not_apply_are_refused(limits, message):
    with pytest.raises(acl.Error, match=message):
        acl.Action("wheels", ["speed"], limits)


def test_extending_replaces_definitions_and_leaves_the_old_module():
    old = acl.parse("").extended("(define k 1) (define-control-program go (move k))", ROBOT)
    new = old.extended("(define k 2)", ROBOT)
    with pytest.raises(acl.Error, match="outside the limits"):
        new.extended("(define k 999)", ROBOT)
    speeds = [module.start_form("go", ROBOT).tick(0, {})["wheels"].arguments for module in (old, new)]
    assert speeds == [(1,), (2,)]


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("definitions", ["", "(define k 1)", '(load "x.acl")']),
        ("expression", ["1", "x", "cruise", "(+ x 1)", '"text"', "elapsed"]),
        ("form", ["(wait 1)", "move+100", "(move 1)", "(nonsense)"]),
    ],
)
def test_classify(kind, texts):
    assert {acl.parse("").classify(text, ROBOT) for text in texts} == {kind}


def test_evaluate():
    module = acl.parse("(define (twice v) (* 2 v))")
    assert module.evaluate("(twice x)", ROBOT, {"x": np.float32(4)}) == 8
    assert module.evaluate('(holds "x > 3")', ROBOT, {"x": 4}) is True
    for text, message in [
        ("x", "reading of x is missing"),
        ("vision", "no camera"),
        ("1 2", "one expression"),
    ]:
        with pytest.raises(acl.Error, match=message):
            module.evaluate(text, ROBOT, {"x": np.float32("nan")})


def test_every_built_in_name_is_in_the_reference():
    reference = (Path(__file__).parents[2] / "docs" / "acl-reference.md").read_text()
    assert [
        each.signature for each in (acl.FORMS | acl.FUNCTIONS).values() if each.signature not in reference
    ] == []


def test_running_imports_neither_numba_nor_scipy():
    script = (
        "import sys, acl; from tests.acl.robots import ROBOT;"
        f"acl.load({str(LOADS_QSL)!r}).start(None, ROBOT).tick(0, {{'x': 9, 'y': 0}});"
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
