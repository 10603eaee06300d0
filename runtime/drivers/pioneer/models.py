"""The units and the sonars of each model, by the subclass that its controller gives."""

from dataclasses import dataclass, replace

from runtime.drivers.pioneer.description import SONARS

ODOMETER = 1 << 15  # counts, after which x and y wrap


@dataclass(frozen=True)
class Model:
    is_psos: bool
    distance: float  # mm a count of x and y
    turn: int  # counts of heading in a full turn
    speed: float  # mm/s a count
    range: float  # mm a count
    spin: float  # rad/s for each mm/s by which a wheel outruns the robot
    wheel_setpoint: float  # mm/s a count of VEL2
    sonars: tuple[int, ...]  # where each faces, in degrees anticlockwise
    # For each of the Pioneer 1's sonars, those of this model that face most nearly its way. None at the
    # front is left out, so a program that watches all seven misses no echo.
    counterparts: tuple[tuple[int, ...], ...]


_ONE = Model(
    is_psos=True,
    distance=0.05066,
    turn=1024,
    speed=2.5332,
    range=0.1734,
    spin=1 / 300,
    wheel_setpoint=4,
    sonars=tuple(degrees for _, _, degrees in SONARS),
    counterparts=tuple((index,) for index in range(len(SONARS))),
)
_DX = Model(
    is_psos=False,
    distance=1,
    turn=4096,
    speed=1,
    range=1,
    spin=0.0056,
    wheel_setpoint=20,
    sonars=(90, 50, 30, 10, -10, -30, -50, -90, -90, -130, -150, -170, 170, 150, 130, 90),
    counterparts=((0,), (1, 2), (3,), (3, 4), (4,), (5, 6), (7,)),
)
_AT = replace(_DX, spin=0.0034)

MODELS = {
    **dict.fromkeys(("pion1m", "pion1x", "psos1m", "psos1x", "psos43m"), _ONE),
    "pionat": replace(_ONE, distance=0.07),
    "p2dx": replace(_DX, distance=0.84, range=0.268),
    "p2de": replace(_DX, distance=0.969, range=0.268),
    "p2at": replace(_AT, distance=1.32, range=0.268),
    "p3dx": replace(_DX, distance=0.485),
    "p3at": replace(_AT, distance=0.465),
    "p3dx-sh": _DX,
    "p3at-sh": _AT,
}
# The model that the emulator plays for each firmware.
FIRMWARES = {"psos": "pion1m", "p2os": "p2dx", "aros": "p3dx", "arcos": "p3dx-sh"}
