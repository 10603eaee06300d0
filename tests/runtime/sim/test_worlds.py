import math

import pytest

from qsl.errors import Error
from runtime.drivers import Options, create


def scene(world, seed=0):
    return create(f"sim:pioneer:{world}", Options(seed=seed)).scene


def named(scene):
    return {thing.name: thing for thing in scene.things if thing.name}


def test_the_default_world_has_one_object_within_reach_and_often_out_of_view():
    offsets = []
    for seed in range(100):
        drawn = scene("", seed)
        (thing,) = named(drawn).values()
        offsets.append(drawn.start.offset(*thing.pose[:2]))
    assert all(0.7 <= math.hypot(*offset) <= 1.4 for offset in offsets)
    assert 30 < sum(abs(math.atan2(left, ahead)) > math.radians(30) for ahead, left in offsets) < 70


def test_three_ways_to_give_a_position(world):
    text = """
        robot = { x = 1, y = 1, heading = 90 }
        object = [{ x = -1 }, { ahead = 1, left = 0.5 }, { distance = 1, bearing = -90, name = "cup" }]
    """
    things = named(scene(world(text)))
    assert things["object"].pose == (-1, 0, 0)
    assert things["object2"].pose == pytest.approx((0.5, 2, math.pi / 2))
    assert things["cup"].pose[:2] == pytest.approx((2, 1))


def test_ranges_lists_and_variants_are_drawn_by_the_seed(world):
    path = world("""
        robot.gripper = ["up", "down"]
        object = [{ x = [1, 2] }]
        variant = [{ box = [{ y = 1, name = "a" }] }, { box = [{ y = -1, name = "b" }] }]
    """)
    scenes = [scene(path, seed) for seed in range(20)]
    assert {drawn.gripper_up for drawn in scenes} == {True, False}
    assert {tuple(named(drawn)) for drawn in scenes} == {("object", "a"), ("object", "b")}
    places = {named(drawn)["object"].pose.x for drawn in scenes}
    assert len(places) == 20 and 1 <= min(places) < max(places) <= 2


def test_a_draw_that_overlaps_is_drawn_again(world):
    path = world("[[object]]\nx = [-1, 5]")
    for seed in range(30):
        x = named(scene(path, seed))["object"].pose.x
        assert x < -0.26 - 0.035 or 0.17 + 0.035 < x < 3 - 0.035


def test_a_byte_order_mark_and_crlf_change_nothing(world):
    path = world()
    path.write_bytes(b"\xef\xbb\xbf[robot]\r\nx = 1\r\n")
    assert scene(path).start.x == 1


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("[rom]\n", "1:2", "unknown key rom; did you mean room?"),
        ("[room]\n  lenght = 3", "2:3", "did you mean length?"),
        ("[robot]\nzzz = 3", "2:1", "the keys here are x, y, heading, gripper"),
        (
            "[[object]]\nx = 1\n[[object]]\nx = 2\nmass = -1",
            "5:1",
            "mass must be from 0.05 to 100 kg, not -1",
        ),
        ("[[variant]]\n[[variant]]\n[[variant.box]]\nx = 1\ncolor = 1", "5:1", "did you mean colour?"),
        ("[[variant]]\nbox = [{ x = 1, color = 1 }]", "2:1", "did you mean colour?"),
        ("[[object]]\nx = 1500", "2:1", "from -100 to 100 metres"),
        ("[robot]\nx = nan", "2:1", "not nan"),
        ('[robot]\nx = "1"', "2:1", "must be a number, or a range"),
        ("[robot]\nx = true", "2:1", "must be a number"),
        ("[robot]\nx = [1, 2, 3]", "2:1", "must be a number"),
        ("[robot]\nx = [2, 1]", "2:1", "write [1, 2]"),
        ("[robot]\ngripper = []", "2:1", "must be one of down, up"),
        ('[[object]]\nx = 1\ncolour = "gren"', "3:1", "did you mean green?"),
        ('[[object]]\nx = 1\nname = "a b"', "3:1", "must be a name"),
        ('[[object]]\nx = 1\nname = "robot"', "3:1", "the name robot is taken"),
        ("[object]\nx = 1", "1:2", "write [[object]]"),
        ("[[room]]", "1:3", "write [room]"),
        ("[[object]]", "1:3", "give one position"),
        ("[[object]]\nx = 1\nbearing = 3", "1:3", "give one position"),
        ("\n[[object]]\nx = 0", "2:3", "the robot starts inside object"),
        ("[[object]]\nx = 9", "1:3", "object starts outside the room"),
        ("[robot]\nx = 2.9", "1:2", "the robot starts inside a wall"),
        ("[robot]\nx = = 1", "2:5", "this is not TOML"),
        ("[robot]\nx = [1,", "2:8", "this is not TOML"),
        pytest.param("x = " + "[" * 100_000, "1:1", "nested too deeply", id="deep"),
        pytest.param("[[box]]\nx = 1\n" * 201, "1:3", "at most 200", id="many"),
    ],
)
def test_a_mistake_is_named_with_its_place(world, text, place, message):
    path = world(text)
    with pytest.raises(Error) as raised:
        scene(path)
    assert str(raised.value).startswith(f"{path}:{place}: ")
    assert message in str(raised.value)


def test_mistakes_are_reported_together(world):
    with pytest.raises(Error) as raised:
        scene(world("[room]\nlenght = 3\nwidht = 3"))
    assert len(raised.value.diagnostics) == 2


@pytest.mark.parametrize(
    ("name", "message"), [("patrl", "did you mean patrol"), ("absent.toml", "cannot read absent.toml")]
)
def test_a_world_that_is_not_there(name, message):
    with pytest.raises(Error, match=message):
        scene(name)
