"""The paper's formulas on a ball thrown in PyBullet, judged by the engine's own contacts."""

import math

import numpy as np
import pytest

import qsl
from runtime.drivers import create

pybullet = pytest.importorskip("pybullet")

RADIUS, RATE, HELD_ROWS = 0.05, 240, 24


def throw(velocity, start=(0.25, 0, 0.8), bounce=0.6, seconds=2.5):
    """The ball waits at `start`, then flies. Gives the trace and whether the engine had it on the floor."""
    client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    pybullet.setGravity(0, 0, -9.81, **client)
    floor = pybullet.createMultiBody(
        0, pybullet.createCollisionShape(pybullet.GEOM_PLANE, **client), **client
    )
    sphere = pybullet.createCollisionShape(pybullet.GEOM_SPHERE, radius=RADIUS, **client)
    ball = pybullet.createMultiBody(1, sphere, basePosition=start, useMaximalCoordinates=True, **client)
    pybullet.changeDynamics(floor, -1, restitution=1, lateralFriction=1, **client)
    # With no bounce the ball is a bean bag, which stays where it lands.
    grip = {} if bounce else {"lateralFriction": 10, "angularDamping": 1}
    pybullet.changeDynamics(ball, -1, restitution=bounce, **grip, **client)
    pybullet.resetBaseVelocity(ball, velocity, **client)
    positions, contacts = [start] * HELD_ROWS, [False] * HELD_ROWS
    for _ in range(round(seconds * RATE)):
        pybullet.stepSimulation(**client)
        positions.append(pybullet.getBasePositionAndOrientation(ball, **client)[0])
        contacts.append(bool(pybullet.getClosestPoints(ball, floor, 0.002, **client)))
    pybullet.disconnect(**client)
    columns = dict(zip(["ball.x", "ball.y", "ball.z"], np.transpose(positions), strict=True))
    fixed = {f"ball.size_{axis}": 2 * RADIUS for axis in "xyz"}
    fixed |= {"robot.x": 0, "robot.y": 0, "robot.z": 0.6, "robot.heading": 0}
    fixed |= {"robot.size_x": 0.5, "robot.size_y": 0.5, "robot.size_z": 1.2}
    columns |= {name: np.full(len(positions), value) for name, value in fixed.items()}
    return qsl.Trace(columns, time=np.arange(len(positions)) / RATE), np.array(contacts)


@pytest.fixture(scope="module")
def examples(programs):
    return qsl.load(programs / "paper" / "examples.qsl")


@pytest.fixture(scope="module")
def filters(programs):
    return qsl.load(programs / "paper" / "filters.qsl")


def test_example_1_holds_while_the_ball_is_on_the_table(examples):
    trace, _ = throw((1, 0, 2))
    truth = examples["start"].check(trace).truth
    assert truth[:HELD_ROWS].all()
    assert not truth[HELD_ROWS:].any()


def test_a_closed_simulator_leaves_other_scenes_as_they_were():
    before = throw((1, 0, 2))[1]
    with create("sim:pioneer"):
        pass
    assert throw((1, 0, 2))[1].tolist() == before.tolist()


def test_example_2_finds_the_engines_contacts(examples):
    trace, contacts = throw((1, 0, 2))
    assert examples["contact"].check(trace).truth.tolist() == contacts.tolist()
    landings = np.flatnonzero(contacts[1:] & ~contacts[:-1]) + 1
    assert examples["three_bounces"].check(trace).marks == {"third": landings[2]}
    assert examples["three_bounces"].check(throw((1, 0, 2), bounce=0)[0]).holds is False


@pytest.mark.parametrize(
    ("speed", "binned", "too_short"), [(0.8, False, True), (1.9, True, False), (3, False, False)]
)
def test_example_3_tells_a_hit_from_a_short_throw(examples, speed, binned, too_short):
    trace, contacts = throw((speed, 0, 2), bounce=0, seconds=0.9)
    assert (trace["ball.x"][contacts.argmax()] + RADIUS < 1.25) == too_short
    assert examples["too_short"].check(trace).holds is too_short
    assert examples["binned"].check(trace).holds is binned


def test_example_4_marks_the_first_contact(examples):
    trace, contacts = throw((1, 0.5, 2))
    assert examples["landing"].check(trace).marks == {"hit": contacts.argmax()}


@pytest.mark.parametrize(
    ("velocity", "start", "proper"),
    [
        ((2, 0, 1), (0.25, 0, 0.8), True),
        ((0.2, 0, 0), (0.25, 0, 0.8), False),
        ((2, 0, 1), (0.6, 0, 0.8), False),
    ],
    ids=["thrown", "dropped at its feet", "never held"],
)
def test_formula_8(filters, velocity, start, proper):
    assert filters["proper_throw"].check(throw(velocity, start, bounce=0, seconds=0.8)[0]).holds is proper


@pytest.mark.parametrize(
    ("degrees", "frontal"), [(0, True), (25, True), (-25, True), (45, False), (180, False)]
)
def test_formula_10(filters, degrees, frontal):
    angle = math.radians(degrees)
    trace, _ = throw((2 * math.cos(angle), 2 * math.sin(angle), 1))
    assert filters["frontal"].check(trace).holds is frontal
