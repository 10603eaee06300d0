"""Small robots of our own, each with a kind of requirement that is hard on a search."""

import numpy as np
from numba import njit

from benchmarks.experiments.falsifying.problem import Problem, signal


@njit
def cruise(inputs, seed):
    """It follows a car that has an acceleration for each 3 s. Its brake is always just within its limit."""
    rows, gap, speed, lead, braking = np.empty((180, 2)), inputs[0], inputs[1], inputs[1], 0.0
    for tick in range(180):
        rows[tick, 0], rows[tick, 1] = gap, braking
        wanted = min(max(0.25 * (gap - 5 - 1.2 * speed) + 0.6 * (lead - speed), -4.0), 2.5)
        braking += 0.2 * (-wanted - braking)
        speed, lead = max(0.0, speed - 0.1 * braking), max(0.0, lead + 0.1 * inputs[2 + tick // 30])
        gap += 0.1 * (lead - speed)
    return rows


@njit
def crane(inputs, seed):
    """It moves a load in two legs. Only one rhythm makes the rope swing far."""
    length, first, pause, second = inputs[0], inputs[1], inputs[2], inputs[3]
    rows, angle, rate, speed = np.empty((200, 1)), 0.0, 0.0, 0.0
    for tick in range(2000):
        time = tick * 0.01
        wanted = 0.5 if time < first or first + pause < time < first + pause + second else 0.0
        push = min(max(8 * (wanted - speed), -1.0), 1.0)
        speed += 0.01 * push
        rate -= 0.01 * ((9.81 * np.sin(angle) + push * np.cos(angle)) / length + 0.1 * rate)
        angle += 0.01 * rate
        rows[tick // 10, 0] = angle
    return rows


@njit
def docking(inputs, seed):
    """It steers for a dock against a current, and seldom gets into the narrow slot."""
    x, y, heading, current, top = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
    rows = np.empty((150, 3))
    for tick in range(150):
        speed = top * min(1.0, 0.3 + 0.5 * np.hypot(x, y))
        rows[tick, 0], rows[tick, 1], rows[tick, 2] = x, y, speed
        error = np.arctan2(-y, 1.5) - heading
        heading += 0.1 * min(max(error, -0.3), 0.3)
        x, y = x + 0.1 * speed * np.cos(heading), y + 0.1 * (speed * np.sin(heading) + current)
    return rows


@njit
def shuttle(inputs, seed):
    """It turns back at a beacon that the seed makes noisy. The requirement sees only the bumper."""
    np.random.seed(seed)
    top, grip, delay, load = inputs[0], inputs[1], inputs[2], inputs[3]
    rows, position, speed, noticed = np.empty((150, 3)), 0.0, 0.0, np.inf
    for tick in range(150):
        rows[tick, 0], rows[tick, 1], rows[tick, 2] = position, speed, position > 6.4
        if position + np.random.normal(0, 0.15) > 4:
            noticed = min(noticed, tick * 0.1)
        wanted, most = 0.0 if tick * 0.1 > noticed + delay else top, 0.1 * grip / (1 + load * (1 - load) * 3)
        speed += min(max(wanted - speed, -most), most)
        position += 0.1 * speed
    return rows


@njit
def heater(inputs, seed):
    """A thermostat with a slow element, and a door that stands open by some share for each minute."""
    rows, room, element, is_on = np.empty((240, 2)), 20.0, 0.0, False
    for tick in range(240):
        is_on = room < 19.5 or (is_on and room < 20.5)
        rows[tick, 0], rows[tick, 1] = room, is_on
        element += 0.08 * (is_on - element)
        room += 0.5 * element - (0.004 + 0.014 * inputs[1 + tick // 24]) * (room - inputs[0])
    return rows


PROBLEMS = [
    Problem(
        "Cruise: a small constant conjunct",
        cruise,
        "gap braking",
        0.1,
        {"gap": (30, 60), "speed": (10, 20)} | signal("push", 6, -3, 2),
        "always(gap > 1 and braking < 4.01)",
    ),
    Problem(
        "Crane: many local optima",
        crane,
        "angle",
        0.1,
        {"length": (1, 6), "first": (0.5, 5), "pause": (0.5, 5), "second": (0.5, 5)},
        "always(abs(angle) < 0.4)",
    ),
    Problem(
        "Docking: a rare premise",
        docking,
        "x y speed",
        0.1,
        {"x": (-6, -3), "y": (-3, 3), "heading": (-1, 1), "current": (-0.3, 0.3), "top": (0.3, 1.2)},
        "always(abs(x) < 0.1 and abs(y) < 0.01 implies speed < 0.38)",
    ),
    Problem(
        "Shuttle: a Boolean, and seeds",
        shuttle,
        "position speed bumped",
        0.1,
        {"top": (0.5, 1.5), "grip": (1, 3), "delay": (0, 0.4), "load": (0, 1)},
        "always(bumped < 0.5)",
    ),
    Problem(
        "Heater: a deadline",
        heater,
        "room on",
        2.5,
        {"outside": (-5, 15)} | signal("door", 10, 0, 1),
        "always[0, 350s](room > 21 implies eventually[0, 215s](room < 21))",
    ),
]
