"""The Pioneer's serial protocol, with no I/O.

A frame is FA FB, a count, a body and a checksum. The count covers the last two. The checksum travels high
byte first, and every integer within a body low byte first. Nothing is escaped and nothing is acknowledged.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from enum import IntEnum

HEADER = b"\xfa\xfb"
SHORTEST, LONGEST = 3, 249  # counts
STOPPED, MOVING = 0x32, 0x33
GRIPPER_PACKET = 0xE0  # the answer to GRIPREQUEST: the port, the state and the grasp time

_POSITIVE, _NEGATIVE, _STRING = 0x3B, 0x1B, 0x2B
_HEAD = struct.Struct("<BHHhhhBBBhHBB")
_SONAR = struct.Struct("<BH")
_TAIL = struct.Struct("<BBBBB")
_OPTIONAL = struct.Struct("<Hbh")


class Op(IntEnum):
    """The first three numbers are the handshake, and after it other commands."""

    SYNC0 = PULSE = 0
    SYNC1 = OPEN = 1
    SYNC2 = CLOSE = 2
    POLLING = 3
    ENABLE = 4
    SETV = 6
    SETO = 7
    VEL = 11
    HEAD = 12
    DHEAD = 13
    RVEL = 21
    SONAR = 28
    STOP = 29
    DIGOUT = 30
    VEL2 = 32
    GRIPPER = 33
    GRIPREQUEST = 37
    E_STOP = 55


def checksum(body: bytes) -> int:
    total = sum(struct.unpack_from(f">{len(body) // 2}H", body)) & 0xFFFF
    return total ^ body[-1] if len(body) % 2 else total


def frame(body: bytes) -> bytes:
    if not SHORTEST <= len(body) + 2 <= LONGEST:
        raise ValueError(f"a body of {len(body)} bytes does not fit a frame")
    return HEADER + bytes([len(body) + 2]) + body + checksum(body).to_bytes(2, "big")


def command(op: int, argument: int | bytes | None = None) -> bytes:
    """The frame of a command. A negative integer travels as its magnitude, under another type byte."""
    if argument is None:
        return frame(bytes([op]))
    if isinstance(argument, bytes):
        return frame(bytes([op, _STRING, len(argument)]) + argument)
    return frame(struct.pack("<BBH", op, _NEGATIVE if argument < 0 else _POSITIVE, abs(argument)))


def argument_of(body: bytes) -> int | bytes | None:
    """An integer comes back as a signed word, which makes the two ways of sending a pair of bytes equal."""
    if len(body) >= 4 and body[1] in (_POSITIVE, _NEGATIVE):
        word = int.from_bytes(body[2:4], "little")
        return wrapped(-word if body[1] == _NEGATIVE else word, 1 << 16)
    if len(body) >= 3 and body[1] == _STRING:
        return body[3 : 3 + body[2]]
    return None


def wrapped(difference: int, modulus: int) -> int:
    """The equivalent that is nearest to zero."""
    return (difference + modulus // 2) % modulus - modulus // 2


class Decoder:
    """Finds the bodies of frames in a stream that may be damaged, and cut anywhere."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> list[bytes]:
        data = self._pending + data
        bodies = []
        position = 0
        unfinished: int | None = None
        while (start := data.find(HEADER, position)) >= 0:
            position = start + 1
            count = data[start + 2] if start + 2 < len(data) else LONGEST
            end = start + 3 + count
            if not SHORTEST <= count <= LONGEST:
                continue
            if end > len(data):
                unfinished = start if unfinished is None else unfinished
                continue
            body = data[start + 3 : end - 2]
            if checksum(body) != int.from_bytes(data[end - 2 : end], "big"):
                continue
            # A damaged count can promise 249 bytes, which is most of a second of status packets. So a whole
            # packet of a known kind overrules an unfinished frame around it. Another may be there by chance.
            if unfinished is None or body[0] == GRIPPER_PACKET or Status.parse(body):
                bodies.append(body)
                position, unfinished = end, None
        if unfinished is not None:
            self._pending = data[unfinished:]
        else:
            self._pending = HEADER[:1] if data[position:].endswith(HEADER[:1]) else b""
        return bodies


@dataclass(frozen=True)
class Identity:
    """The answer to SYNC2."""

    name: str
    family: str
    subclass: str

    @staticmethod
    def parse(body: bytes) -> Identity | None:
        strings = body[1:].decode("ascii", "replace").split("\0")
        return Identity(*strings[:3]) if body[0] == Op.SYNC2 and len(strings) > 3 else None

    def body(self) -> bytes:
        return bytes([Op.SYNC2]) + f"{self.name}\0{self.family}\0{self.subclass}\0".encode()


@dataclass(frozen=True)
class Status:
    """The standard status packet, in the controller's own units."""

    kind: int = STOPPED
    x: int = 0  # 15 bits, which wrap
    y: int = 0
    heading: int = 0
    left: int = 0
    right: int = 0
    battery: int = 0  # tenths of a volt
    left_stall: int = 0  # bit 0; the others are the rear bumpers
    right_stall: int = 0  # bit 0; the others are the front bumpers
    flags: int = 0  # bit 0 is set while the motors are on. PSOS has a servo's pulse width here.
    sonars: tuple[tuple[int, int], ...] = ()  # the index and range of those that are new
    gripper: int = 0  # PSOS has a timer here
    digital_in: int = 0
    digital_out: int = 0
    charge: int | None = None  # negative if unknown
    turn_rate: int | None = None  # tenths of a degree a second

    @staticmethod
    def parse(body: bytes) -> Status | None:
        """None for a packet of another type, and for one that is shorter than it says."""
        if body[0] >> 4 != STOPPED >> 4 or len(body) < _HEAD.size:
            return None
        kind, x, y, heading, left, right, battery, rear, front, _, flags, _, count = _HEAD.unpack_from(body)
        tail = _HEAD.size + count * _SONAR.size
        if len(body) < tail + _TAIL.size:
            return None
        sonars = tuple(_SONAR.iter_unpack(body[_HEAD.size : tail]))
        _, gripper, _, digital_in, digital_out = _TAIL.unpack_from(body, tail)
        charge = turn_rate = None
        if len(body) >= tail + _TAIL.size + _OPTIONAL.size:
            battery, charge, turn_rate = _OPTIONAL.unpack_from(body, tail + _TAIL.size)
        motion = (kind, x & 0x7FFF, y & 0x7FFF, heading, left, right)
        return Status(
            *motion, battery, rear, front, flags, sonars, gripper, digital_in, digital_out, charge, turn_rate
        )

    def body(self) -> bytes:
        motion = (self.kind, self.x, self.y, self.heading, self.left, self.right)
        state = (self.battery, self.left_stall, self.right_stall, self.heading, self.flags, 0)
        body = _HEAD.pack(*motion, *state, len(self.sonars))
        body += b"".join(_SONAR.pack(*sonar) for sonar in self.sonars)
        body += _TAIL.pack(0, self.gripper, 0, self.digital_in, self.digital_out)
        if self.turn_rate is not None:
            body += _OPTIONAL.pack(self.battery, self.charge or 0, self.turn_rate)
        return body
