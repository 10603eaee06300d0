"""One evaluation of a stream, piece by piece, with pauses cut wherever a value changes.

The present values say for themselves when they will next change. A nested future operator cannot, since
that depends on rows still to come. So pieces wait in a backlog until all that can cut them is known.

An answer must not wait for that. A copy of the circuit that is run through the backlog gives it: a future
operator is judged at a piece's last instant, where least is settled, so the copy never settles what a later
cut could change. But the next row may cut the backlog anew, and a copy for each row is dear. So one is made
only when an alarm goes off. That is a copy that takes each piece once, uncut, with a bias towards one verdict
(see operators.py). It may reach that verdict wrongly, but never late.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from qsl.monitor.circuit import Circuit, copied
from qsl.monitor.engine import Engine, Frame, Program
from qsl.monitor.gates import PENDING, VERDICTS, Gate
from qsl.monitor.inputs import Samples
from qsl.monitor.lists.identities import take_steps


class Piece(NamedTuple):
    row: int
    now: int
    end: int
    real: bool
    first: bool
    frame: Frame


class Course:
    def __init__(self, program: Program, engine: Engine) -> None:
        self.engine = engine
        self.verdict: bool | None = None
        self.is_closed = False
        self._program = program
        self._no_samples: Samples = [None] * len(program.signals)
        self._latest: Piece | None = None
        self._backlog: deque[Piece] = deque()
        self._changes: list[int] = []  # the instants at which present values changed, in order
        self._alarms: list[Engine] | None = None
        self._caught_up = -math.inf  # the latest instant that `catch_up` has seen

    @property
    def is_level(self) -> bool:
        """Whether the engine may take steady rows by itself."""
        return not (self.is_closed or self._backlog or self._program.shifts.memory)

    def resume(self, now: int) -> None:
        """The engine has taken rows by itself, up to this time."""
        assert self._latest
        self._latest = self._latest._replace(now=now, end=now, frame=(object(),))

    def begin_with_steps_of(self, rehearsal: Course) -> None:
        (state, of_ahead), (rehearsed, _) = self.engine.save(), rehearsal.engine.save()
        take_steps(state, rehearsed, self._program.held_steps)
        self.engine.load(state, of_ahead)

    def row(self, row: int, now: int, samples: Samples) -> None:
        first = self._latest is None
        _, frame = self.engine.present(row, now, now, True, first, samples)
        self._add(Piece(row, now, now, True, first, frame))

    def pause(self, row: int, now: int, last: int, is_alone: bool) -> None:
        """The instants from `now` to `last` have no row, and no signal goes stale after the first.

        If `from` and `to` leave the pause alone, its first instant stands in for a row.
        """
        while now <= last:
            first = self._latest is None
            limit = now if first else last
            real = first and is_alone
            end, frame = self.engine.present(row, now, limit, real, first, self._no_samples)
            self._add(Piece(row, now, end, real, first, frame))
            now = end + 1

    def catch_up(self) -> None:
        """Bring `verdict` up to date with the pieces so far."""
        if self._backlog:
            self._commit()
        if self._backlog and self.verdict is None and self._may_be_settled():
            self._alarms = None
            self.verdict = self._past_the_backlog().verdict()
            if self.verdict is not None:
                self.engine.settle(self.verdict)
        if self.verdict is not None or not self._backlog:
            self._backlog.clear()
            self._alarms = None
        else:
            self._caught_up = self._backlog[-1].end

    def close(self) -> None:
        """No piece will follow."""
        self.catch_up()
        self.verdict, self.is_closed = self.finish(), True

    def finish(self) -> bool | None:
        if self.is_closed:
            return self.verdict
        root, circuit = self.circuit()
        return VERDICTS[circuit.ending(root)]

    def circuit(self) -> tuple[Gate, Circuit]:
        """As it stands after every piece so far."""
        return self._past_the_backlog().circuit()

    def is_open(self) -> bool:
        root, _ = self.engine.circuit()
        return not self.is_closed and root.value == PENDING

    def could_be(self, verdict: bool) -> bool:
        if self.is_closed:
            return self.verdict is verdict
        root, circuit = self.circuit()
        return VERDICTS[circuit.supposing(root, VERDICTS.index(verdict))] is verdict

    def _add(self, piece: Piece) -> None:
        previous, self._latest, shifts = self._latest, piece, self._program.shifts
        if not shifts.offsets or self.verdict is not None:
            self.verdict = self.engine.ahead(*piece)
            return
        is_next = previous is not None and previous.end + 1 == piece.now
        if previous and not is_next:  # steady rows stand for themselves, with nothing in between
            insort(self._changes, previous.end + 1)
        is_same = previous is not None and is_next and previous.frame == piece.frame
        if not is_same or (shifts.every_row_matters and piece.real):
            insort(self._changes, piece.now)
        self._backlog.append(piece)
        for alarm in self._alarms or ():
            alarm.ahead(*piece)

    def _commit(self) -> None:
        """Give the engine the pieces that no later row can cut."""
        backlog, shifts = self._backlog, self._program.shifts
        now = backlog[-1].end
        while backlog and (backlog[0].now == backlog[0].end or backlog[0].end + shifts.reach < now):
            for part in self._cut(backlog.popleft(), now + 1):
                self.verdict = self.engine.ahead(*part)
        oldest = backlog[0].now if backlog else now
        del self._changes[: bisect_left(self._changes, oldest - shifts.memory)]

    def _may_be_settled(self) -> bool:
        biases: Sequence[bool | None] = self._program.early_verdicts
        # A term may rise or fall with its formula, so no bias fits. A plain copy serves until a pause is cut.
        if self._program.shifts.has_lagging_terms:
            if self._is_cut_anew():
                return True
            biases = [None]
        if self._alarms is None:
            self._alarms = list(map(self._past_the_backlog, biases))
        return any(alarm.verdict() is not None for alarm in self._alarms)

    def _is_cut_anew(self) -> bool:
        """Whether the instants since the last `catch_up` have a pause, or bear on one in the backlog."""
        backlog = self._backlog
        for offset in (0, *self._program.shifts.offsets):
            first = bisect_left(backlog, self._caught_up + offset, key=attrgetter("end"))
            stop = bisect_right(backlog, backlog[-1].end + 1 + offset, key=attrgetter("now"))
            if any(backlog[index].now < backlog[index].end for index in range(first, stop)):
                return True
        return False

    def _past_the_backlog(self, bias: bool | None = None) -> Engine:
        """An engine that has taken every piece so far."""
        if not self._backlog:
            return self.engine
        of_present, of_ahead = self.engine.save()
        copy = self._program.start()
        copy.load(of_present, copied(of_ahead, *self.engine.circuit()))
        if bias is not None:
            _, circuit = copy.circuit()
            for operator in circuit.operators:
                operator.set_bias(VERDICTS.index(bias))
        for piece in self._backlog:
            for part in self._cut(piece, self._backlog[-1].end + 1):
                copy.ahead(*part)
        return copy

    def _cut(self, piece: Piece, unseen: int) -> list[Piece]:
        """Wherever a value may change, or cease to be settled by the instants before `unseen`."""
        if piece.now == piece.end:
            return [piece]
        changes, offsets = self._changes, self._program.shifts.offsets
        cuts = {unseen + offset for offset in offsets if piece.now < unseen + offset <= piece.end}
        for offset in offsets:
            low, high = bisect_right(changes, piece.now - offset), bisect_right(changes, piece.end - offset)
            cuts.update(change + offset for change in changes[low:high])
        edges = pairwise([piece.now, *sorted(cuts), piece.end + 1])
        return [Piece(piece.row, start, stop - 1, False, False, piece.frame) for start, stop in edges]
