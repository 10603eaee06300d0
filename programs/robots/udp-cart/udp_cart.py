"""`--robot udp-cart:HOST:PORT`: a cart that answers each speed with its range, and stops if none comes."""

import socket
from contextlib import suppress

from acl import Action, Robot
from runtime.drivers import Driver, DriverError, Observation


class UdpCart(Driver):
    robot = Robot(sensors=["range"], actions={"drive": Action("wheels", ["speed"], {"speed": (-1, 1)})})
    period = 0.1

    def __init__(self, argument, options):
        self.host, _, self.port = argument.rpartition(":")
        self.link = None

    def open(self):
        self.link = socket.socket(type=socket.SOCK_DGRAM)
        self.link.connect((self.host, int(self.port)))
        self.link.setblocking(False)
        self.readings, self.unanswered = {}, 0
        self.write({})

    def read(self, now):
        with suppress(BlockingIOError, ConnectionRefusedError):
            while True:
                self.readings, self.unanswered = {"range": float(self.link.recv(64))}, 0
        if self.unanswered > 3:
            raise DriverError("the cart has gone silent")
        return Observation(now, self.readings)

    def write(self, commands):
        self.unanswered += 1
        with suppress(OSError):  # `read` notices when nothing answers
            self.link.send(b"%g" % (commands["wheels"].arguments if commands else 0))

    def close(self):
        if self.link:
            self.write({})
            self.link.close()
        self.link = None
