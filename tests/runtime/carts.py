"""Robots for testing the runtime: a cart on a line, simulated or in real time."""

import json
import time
from pathlib import Path

from acl import Action, Robot
from runtime.drivers import Driver, DriverError, Observation, Options

CART = Robot(
    name="cart",
    sensors=["position", "wall-range"],
    actions={"drive": Action("wheels", ["speed"], {"speed": (-10, 10)}), "beep": Action("horn")},
)

PROGRAMS = """
(define-control-program (main (goal 1))
  (initiate (drive 2) (termination-conditions (success (>= position goal)))))
(define-control-program (forever (speed 1)) (initiate (drive speed)))
(define-control-program tidy
  (unwind-protect (drive 1) (with-timeout 0.3 (drive -1))))
(define-control-program slow-to-tidy
  (unwind-protect (drive 1) (drive -1)))
(define-control-program careful
  (initiate (drive 1) (termination-conditions (near (< wall-range 0)))))
(define-control-program fails (finish missed))
"""


class Cart(Driver):
    """Simulated. `changes` replaces readings on the ticks that it names."""

    robot = CART
    period = 0.1
    simulated = True

    def __init__(self, argument="", options=Options(), changes=None):  # noqa: B008
        self.changes = changes or {}
        self.written = []
        self.open()

    def open(self):
        self.position = self.ticks = 0

    def read(self, now):
        readings = {"position": self.position, "wall-range": 1e6 - self.position}
        readings |= self.changes.get(self.ticks, {})
        return Observation(self.ticks * self.period, readings, truth={"cart.x": self.position / 3})

    def write(self, commands):
        self.written.append(speed(commands))
        self.position += speed(commands) * self.period
        self.ticks += 1


class WiredCart(Driver):
    """`wired:FOLDER[@HZ]`, in real time. It notes each speed in FOLDER/journal, and obeys FOLDER/trouble."""

    robot = CART

    def __init__(self, argument, options):
        folder, _, rate = argument.partition("@")
        self.folder = Path(folder)
        self.period = 1 / float(rate or 10)
        self.position = 0.0

    def open(self):
        self.write({})

    def read(self, now):
        trouble = self.folder / "trouble"
        match trouble.exists() and trouble.read_text():
            case "unplugged":
                raise DriverError("the cart is unplugged")
            case "hung":
                time.sleep(60)
        ages = {"wall-range": 5.0} if trouble.exists() else {}
        return Observation(now, {"position": self.position, "wall-range": 1e6}, ages)

    def write(self, commands):
        self.position += speed(commands) * self.period
        with (self.folder / "journal").open("a") as journal:
            journal.write(json.dumps([time.monotonic(), speed(commands)]) + "\n")

    def close(self):
        self.write({})


def speed(commands):
    return commands["wheels"].arguments[0] if "wheels" in commands else 0
