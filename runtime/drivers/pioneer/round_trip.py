"""Whether a Pioneer hears its commands in time. None is acknowledged, but a question travels with them."""

from runtime.drivers.pioneer.codec import Op, command
from runtime.drivers.pioneer.description import PERIOD

QUESTION = command(Op.GRIPREQUEST, 1)
LONGEST = 0.8  # seconds
_PATIENCE = round(LONGEST / PERIOD)  # ticks


class RoundTrip:
    """Time is counted in ticks, so that a pause of this process is not held against the line."""

    def __init__(self) -> None:
        self._unanswered = 0
        self._repeats = 0  # of the last question, whose answers may yet come
        self._since_question = self._since_answer = 0
        self._least_delay = 0  # of the last answer

    @property
    def is_too_long(self) -> bool:
        return max(self._unanswered, self._least_delay) > _PATIENCE

    def question(self) -> bytes:
        """What to send on this tick. It is repeated until it is answered, since any packet may be lost.

        Answers are all alike, so those to the repeats must pass before the next question.
        """
        self._since_question += 1
        self._since_answer += 1
        if self._since_answer <= (_PATIENCE if self._repeats else 1):
            return b""
        self._unanswered += 1
        self._since_question = 0
        return QUESTION

    def answered(self) -> None:
        self._repeats = max(0, (self._unanswered or self._repeats) - 1)
        self._least_delay = self._since_question + 1
        self._unanswered = self._since_answer = 0
