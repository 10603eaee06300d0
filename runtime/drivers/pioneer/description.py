"""What programs know of a Pioneer, whether it is real, simulated or replayed."""

from importlib.resources import files

from acl import Action, Readings, Robot
from qsl.errors import Source

PERIOD = 0.1
_LIBRARY = "pioneer/library.acl"  # messages and recordings give this name, not the place of installation
NO_ECHO = 5201.0
NO_BLOB = 10000.0
CHANNELS = {"a": "red", "b": "green", "c": "blue"}
# Millimetres ahead of the axle, millimetres to the left, and degrees anticlockwise.
SONARS = (
    (100, 100, 90),
    (120, 80, 30),
    (130, 40, 15),
    (130, 0, 0),
    (130, -40, -15),
    (120, -80, -30),
    (100, -100, -90),
)
# What the camera reads, in millimetres, for an object against the back of the gripper.
CAMERA_TO_GRIPPER = 145.0


def _facing(degrees: int) -> str:
    return f"{abs(degrees)}° to the {'left' if degrees > 0 else 'right'}" if degrees else "ahead"


def _blob_help(channel: str, colour: str) -> dict[str, str]:
    blob = f"the largest {colour} blob"
    return {
        f"vis-{channel}-x": f"pixels from the image's middle to {blob}, + right; missing with none",
        f"vis-{channel}-y": f"pixels from the image's top to {blob}; missing with none",
        f"vis-{channel}-width": f"pixels across {blob}; 0 with none",
        f"vis-{channel}-height": f"pixels up {blob}; 0 with none",
        f"vis-{channel}-dist": f"mm from the camera to {blob}; 10000 with none, 0 inside the gripper",
    }


_SENSORS = {
    **{
        f"sonar-{index}": f"mm to the nearest echo {_facing(degrees)}; 5201 with none"
        for index, (_, _, degrees) in enumerate(SONARS)
    },
    "l-wheel-vel": "the left wheel's speed, mm/s",
    "r-wheel-vel": "the right wheel's speed, mm/s",
    "trans-vel": "forward speed by the wheels, mm/s",
    "rot-vel": "turn rate by the wheels, deg/s, + anticlockwise",
    "heading": "heading by odometry, 0 to 360 degrees anticlockwise",
    "odom-x": "position by odometry, mm",
    "odom-y": "position by odometry, mm",
    "stall-a": "1 while the left wheel is driven and does not turn",
    "stall-b": "1 while the right wheel is driven and does not turn",
    "bump": "1 while any bumper is pressed",
    "grip-bumper": "1 while a paddle's bumper is pressed",
    "grip-front-beam": "1 while something breaks the gripper's outer beam",
    "grip-rear-beam": "1 while something breaks the gripper's inner beam",
    "gripper-beam": "1 while an object is deep enough to lift (the inner beam)",
    "grip-position": "0 down and open, 1 closed and up",
    **{name: text for channel in CHANNELS.items() for name, text in _blob_help(*channel).items()},
    "distance-to-object": "mm from the back of the gripper to the red blob; 10000 with none",
    "battery-level": "volts",
    "charging": "1 while on the dock",
}

PIONEER = Robot(
    name="pioneer",
    sensors=tuple(_SENSORS),
    sensor_help=_SENSORS,
    actions={
        "move": Action("drive", ("speed",), {"speed": (-400, 400)}, "drive at mm/s, + forward"),
        "turn": Action("steering", ("rate",), {"rate": (-100, 100)}, "turn at deg/s, + anticlockwise"),
        "grip": Action(
            "gripper", ("direction",), {"direction": (-1, 1)}, "1 closes and lifts, -1 lowers and opens"
        ),
    },
    at_rest={"drive": "stops", "steering": "stops", "gripper": "holds"},
    library=Source(_LIBRARY, files("acl.programs").joinpath(_LIBRARY).read_text(encoding="utf-8")),
)


def derive(readings: Readings) -> dict[str, float | str | None]:
    """The robot's own readings, with those added that are computed from them."""
    derived = dict(readings)
    for name, source in (("bump", "grip-bumper"), ("gripper-beam", "grip-rear-beam")):
        if source in readings:
            derived.setdefault(name, readings[source])
    for channel in CHANNELS:
        # The robot reports a position off the image when it sees nothing.
        if readings.get(f"vis-{channel}-width") == 0:
            derived[f"vis-{channel}-x"] = derived[f"vis-{channel}-y"] = None
    distance = readings.get("vis-a-dist")
    if isinstance(distance, float | int):
        gap = distance if distance >= NO_BLOB else round(max(distance - CAMERA_TO_GRIPPER, 0.0), 1)
        derived.setdefault("distance-to-object", gap)
    return derived
