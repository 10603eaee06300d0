"""Systems rebuilt from published falsification problems, with their published requirements.

They are integrated here by Euler's method and not by Simulink, so the figures differ from ARCH-COMP's.
"""

import numpy as np
from numba import njit

from benchmarks.experiments.falsifying.problem import Problem, signal

# The automatic transmission: Hoxha, Abbas and Fainekos, ARCH 2014, after MathWorks' example.
_THROTTLES = np.array([0.0, 20, 30, 40, 50, 60, 70, 80, 90, 100])
_TORQUES = np.array(  # by throttle, at 800 to 4800 rpm
    [
        [-40.0, -44, -49, -53, -57, -61, -65, -70, -74, -78, -82],
        [215, 117, 85, 66, 44, 29, 10, -2, -13, -22, -32],
        [245, 208, 178, 148, 122, 104, 85, 66, 48, 33, 18],
        [264, 260, 241, 219, 193, 167, 152, 133, 119, 96, 85],
        [264, 279, 282, 275, 260, 238, 223, 208, 189, 171, 152],
        [267, 290, 293, 297, 290, 275, 260, 256, 234, 212, 193],
        [267, 297, 305, 305, 305, 301, 293, 282, 267, 249, 226],
        [267, 301, 308, 312, 319, 323, 319, 316, 297, 279, 253],
        [267, 301, 312, 319, 327, 327, 327, 327, 312, 293, 267],
        [267, 301, 312, 319, 327, 334, 334, 334, 319, 305, 275],
    ]
)
_SLIPS = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.84, 0.86, 0.88, 0.9, 0.92, 0.94, 2])
_CAPACITIES = np.array(
    [137.5, 135.9, 137.6, 140.4, 145.3, 152.9, 163, 170.1, 175.4, 183.6, 197.7, 215.9, 244.5, 1761]
)
_GAINS = np.array(
    [2.232, 1.975, 1.72, 1.564, 1.409, 1.254, 1.096, 1.028, 1.002, 1.001, 0.999, 1.001, 1.002, 1.055]
)
_GEARS = np.array([2.393, 1.45, 1, 0.677])
# The throttles, and then for each gear the speeds in mph at which it shifts.
_UP = np.array(
    [[0, 25, 35, 50, 90], [10, 10, 15, 23, 40], [30, 30, 30, 41, 70], [50, 50, 50, 60, 100], [1e6] * 5]
)
_DOWN = np.array(
    [[0.0, 5, 40, 50, 90], [0] * 5, [5, 5, 5, 5, 30], [20, 20, 25, 30, 50], [35, 35, 40, 50, 80]]
)


@njit
def _at(x, xs, ys):
    """Interpolates, like np.interp, which is slow to compile."""
    at = 1
    while at < len(xs) - 1 and xs[at] < x:
        at += 1
    return ys[at - 1] + (ys[at] - ys[at - 1]) * min(1.0, (x - xs[at - 1]) / (xs[at] - xs[at - 1]))


@njit
def transmission(inputs, seed):
    """A throttle and a brake for each 5 s."""
    rows, rpm, wheels, gear, waited, step = np.empty((301, 2)), 1000.0, 0.0, 0, 0.0, 0.01
    for tick in range(3001):
        throttle, brake, speed = inputs[min(tick // 500, 5)], inputs[6 + min(tick // 500, 5)], 0.0714 * wheels
        rows[(tick + 9) // 10, 0], rows[(tick + 9) // 10, 1] = speed, rpm
        column = min(max(int((rpm - 800) // 400), 0), 9)
        low, high = (
            _at(throttle, _THROTTLES, _TORQUES[:, column]),
            _at(throttle, _THROTTLES, _TORQUES[:, column + 1]),
        )
        torque = low + (high - low) * ((rpm - 800) / 400 - column)
        slip = _GEARS[gear] * 3.23 * wheels / rpm
        load = (rpm / _at(slip, _SLIPS, _CAPACITIES)) ** 2
        drive = 3.23 * load * _at(slip, _SLIPS, _GAINS) * _GEARS[gear]
        rpm = min(max(rpm + step * (torque - load) / 0.02199, 600.0), 6000.0)
        wheels = max(0.0, wheels + step * 0.08268 * (drive - brake - 40 - 0.02 * speed**2))
        shift = int(speed > _at(throttle, _UP[0], _UP[gear + 1])) - int(
            speed < _at(throttle, _DOWN[0], _DOWN[gear + 1])
        )
        waited = waited + step if shift else 0.0
        if waited >= 0.08:
            gear, waited = gear + shift, 0.0
    return rows


@njit
def chasing_cars(inputs, seed):
    """Hu, Lygeros and Sastry, HSCC 2000. The first car has a throttle and a brake for each 5 s."""
    keeping, chasing, braking, step = 0, 1, 2, 0.05
    rows, y, v, modes = np.empty((201, 5)), np.arange(5) * 10.0, np.zeros(5), np.zeros(5, np.int64)
    for tick in range(2001):
        for car in range(5):
            rows[(tick + 9) // 10, car] = y[car]
        piece = min(tick // 100, 19)
        y[0], v[0] = y[0] + step * v[0], v[0] - step * (inputs[piece] + inputs[20 + piece] * v[0])
        for car in range(1, 5):
            gap, mode = y[car] - y[car - 1], modes[car]
            if (mode == keeping and gap >= 15) or (mode == braking and gap >= 20):
                modes[car] = chasing
            elif mode == chasing and gap <= 10:
                modes[car] = keeping
            elif mode == keeping and gap <= 5:
                modes[car] = braking
            y[car] -= step * v[car]
            v[car] += step * (1.0 if modes[car] == chasing else -v[car] if modes[car] == braking else 0.0)
    return rows


@njit
def aircraft(inputs, seed):
    """Lygeros's point mass, as S-TaLiRo has it: a start, then ten thrusts and ten angles of attack."""
    rows, speed, path, mass, step = np.empty((81, 1)), inputs[0], inputs[1], 74e3, 0.01
    air = 158 * 0.3804 / (2 * mass)
    for tick in range(401):
        rows[(tick + 4) // 5, 0] = speed
        thrust, attack, angle = (
            inputs[3 + min(tick // 40, 9)],
            inputs[13 + min(tick // 40, 9)],
            np.radians(path),
        )
        drag = air * speed**2 * (0.07351 - 1.5e-3 * attack + 6.1e-4 * attack**2)
        path += step * (air * speed * (0.1667 + 0.109 * attack) - 9.81 * np.cos(angle) / speed)
        speed += step * (thrust / mass - drag - 9.81 * np.sin(angle))
    return rows


@njit
def modulator(inputs, seed):
    """The third-order delta-sigma modulator of Dang, Donzé and Maler, FMCAD 2004, with a constant input."""
    rows, a, b, c, level = np.empty((10, 3)), inputs[0], inputs[1], inputs[2], inputs[3]
    for tick in range(10):
        rows[tick, 0], rows[tick, 1], rows[tick, 2] = a, b, c
        error = level - (1.0 if c + level >= 0 else -1.0)
        a, b, c = a + 0.0444 * error, b + a + 0.2881 * error, c + b + 0.7997 * error
    return rows


_AT = (transmission, "speed rpm", 0.1, signal("throttle", 6, 0, 100) | signal("brake", 6, 0, 325))
_CC = (chasing_cars, "y1 y2 y3 y4 y5", 0.5, signal("throttle", 20, 0, 1) | signal("brake", 20, 0, 1))
_START = {"speed": (200, 260), "path": (-10, 10), "height": (120, 150)}

PROBLEMS = [
    Problem("Transmission AT1", *_AT, "always[0, 20s](speed < 120)"),
    Problem("Transmission AT6a", *_AT, "always[0, 30s](rpm < 3000) implies always[0, 4s](speed < 35)"),
    Problem("Chasing cars CC1", *_CC, "always[0, 100s](y5 - y4 <= 40)"),
    Problem(
        "Aircraft",
        aircraft,
        "speed",
        0.05,
        _START | signal("thrust", 10, 34386, 53973) | signal("attack", 10, 0, 16),
        "not (always[0, 4s](speed >= 240 and speed <= 250)"
        " and eventually[3.5s, 4s](speed >= 240 and speed <= 240.1))",
    ),
    Problem(
        "Delta-sigma modulator",
        modulator,
        "a b c",
        1.0,
        dict.fromkeys("abc", (-0.1, 0.1)) | {"level": (-0.35, 0.35)},
        "always(abs(a) <= 1 and abs(b) <= 1 and abs(c) <= 1)",
    ),
]
