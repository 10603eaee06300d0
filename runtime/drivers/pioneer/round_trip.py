"""Whether a Pioneer hears its commands in time. None is acknowledged, but a question travels with them."""

from runtime.drivers.pioneer.codec import Op, command
from runtime.drivers.pioneer.description import PERIOD

QUESTION = command(Op.GRIPREQUEST, 1)
LONGEST = 0.8  # seconds


class RoundTrip:
    """Time is counted in ticks, so that a pause of this process is not held against the line."""

    def __init__(self) -> None:
        self._unanswered = self._quiet = 0

    @property
    def is_too_long(self) -> bool:
        return self._unanswered > round(LONGEST / PERIOD)

    def question(self) -> bytes:
        """What to send on this tick. It is repeated until it is answered, since any packet may be lost."""
        if self._quiet:
            self._quiet -= 1
            return b""
        self._unanswered += 1
        return QUESTION

    def answered(self) -> None:
        """Answers are all alike, so those to the repeats must pass before the next question."""
        if self._unanswered:
            self._quiet, self._unanswered = min(self._unanswered, round(LONGEST / PERIOD)), 0
