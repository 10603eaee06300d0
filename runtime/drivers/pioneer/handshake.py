"""Getting a Pioneer's attention, in whatever state its last client left it."""

from runtime.drivers.driver import DriverError
from runtime.drivers.live import polling
from runtime.drivers.pioneer.codec import Decoder, Identity, Op, command
from runtime.drivers.wire import Wire

# A controller that its watchdog has stopped goes back to its old speeds on the next packet of any kind, so
# these come before any other. They are the only way to stop a Pioneer 1, which has no STOP.
HALT = command(Op.VEL, 0) + command(Op.RVEL, 0)
# A later model stays at the rate that a crashed client moved it to.
BAUDS = (9600, 9600, 38400, 19200, 115200, 57600, 9600)

_SETTLING = 0.3
_ANSWER = 0.5


def identify(wire: Wire) -> Identity:
    """Leave the controller at rest and ready for OPEN."""
    for attempt, baud in enumerate(BAUDS):
        wire.set_baud(baud)
        # One whose client died between the handshake and OPEN must be opened before it can be closed.
        reopening = command(Op.OPEN) if attempt else b""
        wire.send(HALT + HALT + reopening + command(Op.CLOSE))
        for _ in polling(_SETTLING):
            wire.receive()
        if _ask(wire, Op.SYNC0) and _ask(wire, Op.SYNC1):
            answer = _ask(wire, Op.SYNC2)
            if identity := answer and Identity.parse(answer):
                return identity
    rates = ", ".join(map(str, sorted(set(BAUDS))))
    raise DriverError(f"no Pioneer answers on {wire.url} at {rates} baud; is it switched on?")


def _ask(wire: Wire, op: Op) -> bytes | None:
    decoder = Decoder()
    wire.send(command(op))
    for _ in polling(_ANSWER):
        for body in decoder.feed(wire.receive()):
            if body[0] == op:
                return body
    return None
