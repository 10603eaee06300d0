"""Each calculus from its definition, by angles and exact fractions, with none of the product's tricks."""

import math
from fractions import Fraction

CONVERSE = {"b": "bi", "m": "mi", "o": "oi", "s": "si", "d": "di", "f": "fi"}


def allen(x, y, tolerance=0):
    (a, b), (c, d) = (map(Fraction, ends) for ends in (x, y))
    slack = min(Fraction(tolerance), (b - a) / 4, (d - c) / 4)

    def same(p, q):
        return abs(p - q) <= slack

    def less(p, q):
        return p < q and not same(p, q)

    cases = {
        "b": less(b, c),
        "m": same(b, c),
        "o": less(a, c) and less(c, b) and less(b, d),
        "s": same(a, c) and less(b, d),
        "d": less(c, a) and less(b, d),
        "f": less(c, a) and same(b, d),
        "eq": same(a, c) and same(b, d),
    }
    return next((name for name, holds in cases.items() if holds), None) or CONVERSE[allen(y, x, tolerance)]


def rcc8(per_axis):
    found = set(per_axis)
    cases = {
        "dc": found & {"b", "bi"},
        "ec": found & {"m", "mi"},
        "eq": found == {"eq"},
        "ntpp": found == {"d"},
        "ntppi": found == {"di"},
        "tpp": found <= {"s", "d", "f", "eq"},
        "tppi": found <= {"si", "di", "fi", "eq"},
    }
    return next((name for name, holds in cases.items() if holds), "po")


def turns(radians, sectors):
    """An angle in sector widths, put on a boundary if it is within 1e-9 rad of one."""
    widths = radians * sectors / math.tau
    return (round(widths) if abs(widths - round(widths)) * math.tau / sectors < 1e-9 else widths) % sectors


def star(lines, a, b, full=False):
    if a == b:
        return "same"
    bearing = turns(math.atan2(b[0] - a[0], b[1] - a[1]), 2 * lines)
    return f"s{2 * int(bearing) + (bearing != int(bearing))}" if full else f"s{int(bearing)}"


def starvars(sectors, a, heading, b):
    return "same" if a == b else f"v{int(turns(math.atan2(b[1] - a[1], b[0] - a[0]) - heading, sectors))}"


def tpcc(a, b, c):
    if a == b:
        return "tri" if b == c else "dou"
    if b == c:
        return "sam"
    angle = 45 * turns(math.atan2(c[1] - b[1], c[0] - b[0]) - math.atan2(b[1] - a[1], b[0] - a[0]), 8)
    zones = {
        "sb": angle == 0,
        "lb": angle <= 45,
        "bl": angle < 90,
        "sl": angle == 90,
        "fl": angle < 135,
        "lf": angle < 180,
        "sf": angle == 180,
        "rf": angle <= 225,
        "fr": angle < 270,
        "sr": angle == 270,
        "br": angle < 315,
        "rb": True,
    }
    squared = [(p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2 for p, q in ((b, c), (a, b))]
    return ("c" if squared[0] < squared[1] else "d") + next(name for name, holds in zones.items() if holds)
