"""The line protocol, with no I/O. docs/serial.md describes it, and AclLink.h is its other end."""

from __future__ import annotations

import math
import re
from binascii import crc_hqx
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

VERSION = 1
LONGEST_COMMAND = 160  # bytes, which is the board's buffer
LONGEST_LINE = 4096
DIGITS = 9  # significant ones, which tell any two of a board's 32-bit floats apart
FEWEST_DIGITS = 6

_LARGEST_WHOLE = 2.0**53
_SHOWN = 80
_LINE = re.compile(rb"([ -~]*)\*([0-9A-Fa-f]{4})\r?")
_REPORT = re.compile(r"R (\d{1,10}) (new|ok|late|halted)((?: [^ =]+=[^ ]*)*) ?")
_GREETING = re.compile(r"I (\d{1,10})((?: [^ =]+=\d{1,3})*) ?")


def line(text: str) -> bytes:
    payload = text.encode("ascii")
    return b"$%s*%04X\n" % (payload, crc_hqx(payload, 0xFFFF))


def hello(period: float, watchdog: float) -> bytes:
    return line(f"H {VERSION} {round(period * 1000)} {round(watchdog * 1000)}")


def command(clock: int, setpoints: Mapping[str, Sequence[float]], digits: int = DIGITS) -> bytes:
    """`clock` is that of the newest report. The board obeys until its watchdog's time after that."""
    actions = (
        f"{name}={','.join(_spelt(value, digits) for value in values)}" for name, values in setpoints.items()
    )
    return line(" ".join(["C", str(clock), *actions]))


def widest(low: float, high: float, digits: int) -> float:
    """A number that takes as many bytes as any between these limits can."""
    largest = min(max(abs(low), abs(high)), _LARGEST_WHOLE)
    return max(-1e-5 / 3, -largest, key=lambda value: len(_spelt(value, digits)))


def _spelt(value: float, digits: int) -> str:
    """With so many significant digits, or as many as its whole part has."""
    whole = len(f"{abs(value):.0f}") if abs(value) <= _LARGEST_WHOLE else 0
    return f"{value:.{max(digits, whole)}g}"


@dataclass(frozen=True)
class Report:
    clock: int
    state: str
    values: Mapping[str, str]


@dataclass(frozen=True)
class Greeting:
    version: int
    actions: Mapping[str, int]  # how many arguments each takes


def number(text: str) -> float | None:
    """None for what a board prints when it has no value, such as nan or ovf."""
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def parse(text: str) -> Report | Greeting | None:
    if report := _REPORT.fullmatch(text):
        return Report(int(report[1]), report[2], _pairs(report[3]))
    if greeting := _GREETING.fullmatch(text):
        return Greeting(int(greeting[1]), {name: int(count) for name, count in _pairs(greeting[2]).items()})
    return None


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=", 1) for pair in text.split())


class Decoder:
    """Finds the sound lines in a stream. Anything else, such as a sketch's own printing, is passed over."""

    def __init__(self) -> None:
        self._pending = b""
        self.latest = b""  # the last few bytes, whatever they were

    def feed(self, data: bytes) -> list[str]:
        self.latest = (self.latest + data)[-_SHOWN:]
        *lines, rest = (self._pending + data).split(b"\n")
        self._pending = rest[-LONGEST_LINE:]
        texts = []
        for each in lines:
            _, start, content = each[-LONGEST_LINE:].rpartition(b"$")
            if (
                start
                and (match := _LINE.fullmatch(content))
                and crc_hqx(match[1], 0xFFFF) == int(match[2], 16)
            ):
                texts.append(match[1].decode())
        return texts
