"""A Pioneer's controller on a line, with a body that needs no physics."""

import math
import os
import select
import termios
from contextlib import suppress
from random import Random

from runtime.control.pace import Pace
from runtime.drivers.pioneer.codec import Decoder, Op, argument_of
from runtime.drivers.pioneer.controller import Phase
from runtime.drivers.pioneer.description import PERIOD, PIONEER
from tests.runtime.drivers.peers.notes import note, trouble


class Body:
    def __init__(self, gripper_wiring=1):
        self.wiring = gripper_wiring
        self.readings = dict.fromkeys(PIONEER.sensors, 0.0) | {"battery-level": 12.5, "grip-rear-beam": 1}
        self.readings |= {f"sonar-{index}": 1000 + 100 * index for index in range(7)}

    def move(self, commands):
        asked = {action: value for action, (value,), _ in commands.values()}
        speed, rate, now = asked.get("move", 0), asked.get("turn", 0), self.readings
        spin = math.radians(rate) / 0.0056
        now |= {"l-wheel-vel": speed - spin, "r-wheel-vel": speed + spin, "rot-vel": rate}
        now["odom-x"] += speed * PERIOD * math.cos(math.radians(now["heading"]))
        now["odom-y"] += speed * PERIOD * math.sin(math.radians(now["heading"]))
        now["heading"] = (now["heading"] + rate * PERIOD) % 360
        now["grip-position"] = round(
            max(0, min(1, now["grip-position"] + asked.get("grip", 0) * self.wiring / 5)), 1
        )
        return now


def _in_tune(line, baud):
    return baud is None or termios.tcgetattr(line)[4] == baud


def _note_packet(folder, packet):
    note(folder / "packets", packet.hex())
    if packet[0] == Op.VEL:
        note(folder / "journal", argument_of(packet))


def play(line, folder, controller, body, baud=None, prompt=True):
    """Notes each packet in `packets`, each VEL in `journal`, and what the body does in `motion`.

    A `prompt` one has every sonar's first echo as soon as it is opened, which saves waiting for them.
    """
    pace, decoder, random = Pace(PERIOD), Decoder(), Random(1)
    os.set_blocking(line, False)

    def send(data):
        if trouble(folder) == "noise":
            data = b"\xfa\xfb" + random.randbytes(random.randrange(1, 9)) + data
        if _in_tune(line, baud) and trouble(folder) != "silent":
            with suppress(BlockingIOError):
                os.write(line, data)

    while trouble(folder) != "unplugged":
        while trouble(folder) != "deaf" and select.select([line], [], [], max(pace.remaining(), 0))[0]:
            if not (data := os.read(line, 4096)):
                return
            for packet in decoder.feed(data if _in_tune(line, baud) else b""):
                _note_packet(folder, packet)
                was_synced = controller.phase == Phase.SYNCED
                send(controller.obey(packet))
                if prompt and was_synced:
                    send(b"".join(controller.tick(body.readings) for _ in range(3)))
        pace.wait()
        if trouble(folder) == "stop button":
            controller.motors_on = False
        commands = controller.commands
        note(folder / "motion", {action: value for action, (value,), _ in commands.values()})
        send(controller.tick(body.move(commands)))
