"""What a Pioneer's world file may say, and the scene that a seed draws from it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from pathlib import Path as FilePath
from random import Random
from typing import Any, NamedTuple

from qsl.errors import Error, Source, suggestion
from runtime.drivers import ImpossibleScene, Setting
from runtime.drivers.pioneer import CHANNELS
from runtime.sim.pioneer import shape
from runtime.sim.worldfile import Uniform, Word, WorldFile
from runtime.tomlfile import Path, Section, Sections

_DRAWS = 200
_WALL_THICKNESS = 0.1
_WALL_HEIGHT = 0.4
_COLOURS = (*CHANNELS.values(), "grey")

_ZERO = Uniform(0, -100, 100, "metres")
_COORDINATE = Uniform(None, -100, 100, "metres")
_ANGLE = Uniform(0, -360, 360, "degrees")
_PLACEMENTS = (("x", "y"), ("ahead", "left"), ("distance", "bearing"))


def _boxes(colour: str, side: float, height: float, mass: float | None) -> Sections:
    keys: dict[str, Uniform | Word] = {
        "name": Word(None),
        **dict.fromkeys(("x", "y", "ahead", "left"), _COORDINATE),
        "distance": Uniform(None, 0, 100, "metres"),
        "bearing": Uniform(None, -360, 360, "degrees"),
        "heading": _ANGLE,
        **dict.fromkeys(("length", "width"), Uniform(side, 0.02, 200, "metres")),
        "height": Uniform(height, 0.03, 5, "metres"),
        "mass": Uniform(mass, 0.05, 100, "kg"),
        "colour": Word(colour, _COLOURS),
    }
    return Sections(Section(keys))


_THINGS = {"object": _boxes("red", 0.07, 0.1, 0.15), "box": _boxes("grey", 0.4, _WALL_HEIGHT, None)}
_SCHEMA = Section(
    {
        "room": Section(
            {
                "x": _ZERO,
                "y": _ZERO,
                "length": Uniform(6, 1, 200, "metres"),
                "width": Uniform(6, 1, 200, "metres"),
                "friction": Uniform(0.6, 0.2, 2),
            }
        ),
        "robot": Section(
            {"x": _ZERO, "y": _ZERO, "heading": _ANGLE, "gripper": Word("down", ("down", "up"))}
        ),
        "battery": Section(
            {"level": Uniform(12.7, 10, 13, "volts"), "drain": Uniform(0.01, 0, 60, "volts a minute")}
        ),
        "noise": Section(
            {
                **dict.fromkeys(("wheels", "sonar", "vision"), Uniform(1, 0, 5)),
                "dropouts": Uniform(0.03, 0, 1),
                "false_blobs": Uniform(0.05, 0, 1),
            }
        ),
        "dock": Sections(
            Section(
                {
                    "x": _ZERO,
                    "y": _ZERO,
                    "size": Uniform(0.6, 0.1, 10, "metres"),
                    "charge": Uniform(0.05, 0, 60, "volts a minute"),
                }
            )
        ),
        **_THINGS,
        "variant": Sections(Section(_THINGS)),
    }
)
_SETTINGS = {
    "friction": ("room", "friction"),
    "wheel_noise": ("noise", "wheels"),
    **{f"{key}_noise": ("noise", key) for key in ("sonar", "vision")},
    **{key: ("noise", key) for key in ("dropouts", "false_blobs")},
    **{f"battery_{key}": ("battery", key) for key in ("level", "drain")},
    **{f"robot_{key}": ("robot", key) for key in ("x", "y", "heading")},
}
_THING_SETTINGS = (
    *(key for pair in _PLACEMENTS for key in pair),
    "heading",
    "length",
    "width",
    "height",
    "mass",
)


class Pose(NamedTuple):
    x: float
    y: float
    heading: float

    def point(self, ahead: float, left: float) -> tuple[float, float]:
        """The world's coordinates of a point given in this frame."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + ahead * cos - left * sin, self.y + ahead * sin + left * cos

    def offset(self, x: float, y: float) -> tuple[float, float]:
        """How far ahead and to the left a point of the world is."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return (x - self.x) * cos + (y - self.y) * sin, (y - self.y) * cos - (x - self.x) * sin


@dataclass(frozen=True)
class Thing:
    """An upright box. One with no mass is fixed; one with no name is left out of the truth."""

    pose: Pose
    size: tuple[float, float, float]
    name: str | None = None
    colour: str = "grey"
    mass: float = 0.0
    path: Path = ()


@dataclass(frozen=True)
class Dock:
    name: str
    x: float
    y: float
    size: float
    charge: float


@dataclass(frozen=True)
class Noise:
    wheels: float
    sonar: float
    vision: float
    dropouts: float
    false_blobs: float


@dataclass(frozen=True)
class Scene:
    room: Thing
    friction: float
    start: Pose
    gripper_up: bool
    battery_level: float
    battery_drain: float
    noise: Noise
    docks: tuple[Dock, ...]
    things: tuple[Thing, ...]


def read_world(argument: str) -> WorldFile:
    """The world in a file, or one that comes with the Pioneer, by its name."""
    worlds = FilePath(str(files("acl.programs") / "pioneer" / "worlds"))
    bundled = {path.stem: path for path in sorted(worlds.glob("*.toml"))}
    name = argument or "default"
    if name not in bundled and name.isidentifier() and not FilePath(name).is_file():
        hint = suggestion(name, bundled) or f"; give a .toml file or one of {', '.join(bundled)}"
        raise Error(f"there is no world {name}{hint}")
    return WorldFile(Source.read(bundled.get(name, name)), _SCHEMA)


def settings_of(world: WorldFile) -> dict[str, Setting]:
    """The numbers of a world that can be chosen in place of what its file says."""
    settings = {}
    for name, (section, table, key) in _adjustable(world.content).items():
        kind = _SCHEMA.keys[section]
        assert isinstance(kind, Section | Sections)
        scalar = (kind if isinstance(kind, Section) else kind.entry).keys[key]
        assert isinstance(scalar, Uniform)
        default = None if isinstance(table[key], list) else table[key]
        settings[name] = Setting(default, scalar.least, scalar.most, scalar.unit)
    return settings


def _adjustable(content: dict[str, Any]) -> dict[str, tuple[str, dict[str, Any], str]]:
    """By the name of each setting: its section, its table and its key there."""
    found = {name: (section, content[section], key) for name, (section, key) in _SETTINGS.items()}
    for kind in _THINGS:
        for index, entry in enumerate(content[kind]):
            if name := _name(kind, index, entry):
                numbers = [key for key in _THING_SETTINGS if entry[key] is not None]
                found |= {f"{name}_{key}": (kind, entry, key) for key in numbers}
    return found


def draw_scene(world: WorldFile, random: Random, settings: Mapping[str, float] | None = None) -> Scene:
    """Draw until nothing that can move starts inside something else, or outside the room."""
    # The variant is chosen once, or those that are easier to lay out would come up more often.
    choice = random.random()
    draws = 0
    while clash := _clash(scene := _scene(world, _draw(world, random, settings or {}), choice)):
        draws += 1
        if draws == _DRAWS:
            path, message = clash
            raise ImpossibleScene(message, world.place(path))
    return scene


def _draw(world: WorldFile, random: Random, settings: Mapping[str, float]) -> dict[str, Any]:
    """A number that is set is drawn all the same, so that the rest of the seed's scene stays as it was."""
    drawn = world.draw(random)
    for name, (_, table, key) in _adjustable(drawn).items():
        table[key] = settings.get(name, table[key])
    return drawn


def _scene(world: WorldFile, drawn: dict[str, Any], choice: float) -> Scene:
    room, robot, variants = drawn["room"], drawn["robot"], drawn["variant"]
    start = Pose(robot["x"], robot["y"], math.radians(robot["heading"]))
    floor = Thing(Pose(room["x"], room["y"], 0), (room["length"], room["width"], 0))
    groups = [drawn, variants[int(choice * len(variants))]] if variants else [drawn]
    docks = [
        Dock(_numbered("dock", index), dock["x"], dock["y"], dock["size"], dock["charge"])
        for index, dock in enumerate(drawn["dock"])
    ]
    things = [*_walls(floor), *_things(world, groups, start)]
    _require_distinct_names(world, things, docks)
    return Scene(
        room=floor,
        friction=room["friction"],
        start=start,
        gripper_up=robot["gripper"] == "up",
        battery_level=drawn["battery"]["level"],
        battery_drain=drawn["battery"]["drain"],
        noise=Noise(**{key: value for key, value in drawn["noise"].items() if key != "path"}),
        docks=tuple(docks),
        things=tuple(things),
    )


def _things(world: WorldFile, groups: list[dict[str, Any]], start: Pose) -> Iterator[Thing]:
    for kind in _THINGS:
        entries = [entry for group in groups for entry in group[kind]]
        for index, entry in enumerate(entries):
            size = (entry["length"], entry["width"], entry["height"])
            pose = _pose(world, entry, start)
            yield Thing(
                pose, size, _name(kind, index, entry), entry["colour"], entry["mass"] or 0, entry["path"]
            )


def _require_distinct_names(world: WorldFile, things: list[Thing], docks: list[Dock]) -> None:
    taken = {"robot", "ground", "command", *(dock.name for dock in docks)}
    for thing in things:
        if thing.name in taken:
            raise Error(f"the name {thing.name} is taken", world.place((*thing.path, "name")))
        if thing.name:
            taken.add(thing.name)


def _name(kind: str, index: int, entry: dict[str, Any]) -> str | None:
    return entry["name"] or (_numbered(kind, index) if kind == "object" else None)


def _numbered(kind: str, index: int) -> str:
    return f"{kind}{index + 1}" if index else kind


def _pose(world: WorldFile, entry: dict[str, Any], robot: Pose) -> Pose:
    given = [pair for pair in _PLACEMENTS if any(entry[key] is not None for key in pair)]
    if len(given) != 1:
        raise Error(
            "give one position: x and y, or from the robot, ahead and left or distance and bearing",
            world.place(entry["path"]),
        )
    first, second = (entry[key] or 0.0 for key in given[0])
    heading = math.radians(entry.get("heading", 0))
    if "x" in given[0]:
        return Pose(first, second, heading)
    if "distance" in given[0]:
        first, second = first * math.cos(math.radians(second)), first * math.sin(math.radians(second))
    return Pose(*robot.point(first, second), robot.heading + heading)


def _walls(room: Thing) -> list[Thing]:
    length, width = (side + _WALL_THICKNESS for side in room.size[:2])
    return [
        Thing(Pose(*room.pose.point(sign * x / 2, sign * y / 2), 0), (*size, _WALL_HEIGHT))
        for sign in (-1, 1)
        for x, y, size in (
            (length, 0, (_WALL_THICKNESS, width + _WALL_THICKNESS)),
            (0, width, (length - _WALL_THICKNESS, _WALL_THICKNESS)),
        )
    ]


def _footprint(robot: Pose, gripper_up: bool) -> list[Thing]:
    paddle = shape.PADDLE_THICKNESS / 2 + (0 if gripper_up else shape.OPENING / 2)
    parts = [
        (-shape.REACH, shape.GRIPPER_BACK, 0.0, shape.WIDTH),
        *((shape.GRIPPER_BACK, shape.REACH, side * paddle, shape.PADDLE_THICKNESS) for side in (-1, 1)),
    ]
    return [
        Thing(
            Pose(*robot.point((back + front) / 2, left), robot.heading),
            (front - back, width, shape.HEIGHT),
            name="the robot",
            path=("robot",),
        )
        for back, front, left, width in parts
    ]


def _clash(scene: Scene) -> tuple[Path, str] | None:
    for mover in (*_footprint(scene.start, scene.gripper_up), *(t for t in scene.things if t.mass)):
        name = mover.name or "this box"
        if not _overlap(mover, scene.room):
            return mover.path, f"{name} starts outside the room"
        for other in scene.things:
            if other is not mover and _overlap(mover, other):
                obstacle = other.name or ("a box" if other.path else "a wall")
                return other.path or mover.path, f"{name} starts inside {obstacle}; move one of them"
    return None


def _overlap(first: Thing, second: Thing) -> bool:
    """Whether two footprints overlap: they do unless the normal of some side separates them."""
    dx, dy = second.pose.x - first.pose.x, second.pose.y - first.pose.y
    normals = (sum(pair) for pair in product((first.pose.heading, second.pose.heading), (0, math.pi / 2)))
    return all(
        abs(dx * math.cos(angle) + dy * math.sin(angle)) < _half(first, angle) + _half(second, angle) - 1e-9
        for angle in normals
    )


def _half(thing: Thing, direction: float) -> float:
    length, width, _ = thing.size
    angle = direction - thing.pose.heading
    return (abs(length * math.cos(angle)) + abs(width * math.sin(angle))) / 2
