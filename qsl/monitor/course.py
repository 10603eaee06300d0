"""One evaluation of a stream, piece by piece, with pauses cut wherever a value changes.

The present values say for themselves when they will next change. A nested future operator cannot, since
that depends on rows still to come. So pieces wait in a backlog until all that can cut them is known.
Meanwhile a copy of the circuit runs through the backlog, to give answers early; it is made afresh when a
new row cuts a piece that it has passed. A future operator is judged at a piece's last instant, where least
is settled, so the copy never settles what a later cut could change.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from qsl.monitor.circuit import copied
from qsl.monitor.engine import Engine, Frame, Program
from qsl.monitor.gates import PENDING, VERDICTS
from qsl.monitor.inputs import Samples

# A copy is paid for, in pieces, out of what rows and time have earned. That bounds the cost of a step.
_EARNED_BY_A_ROW, _MICROSECONDS_TO_EARN_ONE, _MOST_SAVED = 50, 1000, 10_000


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
        self._backlog: list[Piece] = []
        self._changes: list[int] = []  # the instants at which present values changed, in order
        self._copy: Engine | None = None
        self._copied = 0  # the pieces of the backlog that the copy has passed
        self._savings = _MOST_SAVED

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
        for index in self._program.held_steps:
            state[index] = rehearsed[index]
        self.engine.load(state, of_ahead)

    def row(self, row: int, now: int, samples: Samples) -> None:
        first = self._latest is None
        _, frame = self.engine.present(row, now, now, True, first, samples)
        self._add(Piece(row, now, now, True, first, frame))
        self._savings += _EARNED_BY_A_ROW

    def pause(self, row: int, now: int, last: int, is_alone: bool) -> None:
        """The instants from `now` to `last` have no row, and no signal goes stale after the first.

        If `from` and `to` leave the pause alone, its first instant stands in for a row.
        """
        self._savings += max(0, last - now) // _MICROSECONDS_TO_EARN_ONE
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
        if self._backlog and self.verdict is None and (copy := self._current_copy()):
            self.verdict = self._run(copy, self._cut(self._backlog[self._copied :]))
            self._copied = len(self._backlog)
            if self.verdict is not None:
                self.engine.settle(self.verdict)
        if self.verdict is not None or not self._backlog:
            self._backlog, self._copy = [], None

    def close(self) -> None:
        """No piece will follow."""
        self.catch_up()
        self.verdict, self.is_closed = self.finish(), True

    def finish(self) -> bool | None:
        if self.is_closed:
            return self.verdict
        engine = self.engine
        if self._backlog:
            engine, _ = self._fresh_copy()
            self._run(engine, self._cut(self._backlog))
        root, circuit = engine.circuit()
        return VERDICTS[circuit.ending(root)]

    def is_open(self) -> bool:
        root, _ = self.engine.circuit()
        return not self.is_closed and root.value == PENDING

    def could_be(self, verdict: bool) -> bool:
        if self.is_closed:
            return self.verdict is verdict
        root, circuit = self.engine.circuit()
        return VERDICTS[circuit.supposing(root, VERDICTS.index(verdict))] is verdict

    def _add(self, piece: Piece) -> None:
        previous, self._latest, shifts = self._latest, piece, self._program.shifts
        if not shifts.offsets or self.verdict is not None:
            self.verdict = self.engine.ahead(*piece)
            return
        is_next = previous is not None and previous.end + 1 == piece.now
        if previous and not is_next:  # steady rows stand for themselves, with nothing in between
            self._note_change(previous.end + 1)
        is_same = previous is not None and is_next and previous.frame == piece.frame
        if not is_same or (shifts.every_row_matters and piece.real):
            self._note_change(piece.now)
        self._backlog.append(piece)

    def _note_change(self, instant: int) -> None:
        self._changes.insert(bisect_left(self._changes, instant), instant)
        for offset in self._program.shifts.offsets if self._copy else ():
            cut = instant + offset
            before = bisect_left(self._backlog, cut, hi=self._copied, key=attrgetter("now"))
            if before and cut <= self._backlog[before - 1].end:
                self._copy = None
                return

    def _commit(self) -> None:
        """Give the engine the pieces that no later row can cut."""
        backlog, shifts = self._backlog, self._program.shifts
        now, ready = backlog[-1].end, 0
        for piece in backlog:
            if piece.now < piece.end and piece.end + shifts.reach >= now:
                break
            ready += 1
        if ready:
            self.verdict = self._run(self.engine, self._cut(backlog[:ready]))
            del backlog[:ready]
            self._copied -= ready
            if self._copied < 0:
                self._copy = None
            oldest = backlog[0].now if backlog else now
            del self._changes[: bisect_left(self._changes, oldest - shifts.memory)]

    def _current_copy(self) -> Engine | None:
        self._savings = min(self._savings, _MOST_SAVED)
        if self._copy is None and self._savings > 0:
            self._copy, gates = self._fresh_copy()
            self._copied = 0
            self._savings -= (
                gates + len(self._backlog) + len(self._changes) * len(self._program.shifts.offsets)
            )
        return self._copy

    def _fresh_copy(self) -> tuple[Engine, int]:
        of_present, of_ahead = self.engine.save()
        copy, (state, gates) = self._program.start(), copied(of_ahead, *self.engine.circuit())
        copy.load(of_present, state)
        return copy, gates

    def _cut(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        changes, offsets = self._changes, self._program.shifts.offsets
        unseen = self._backlog[-1].end + 1
        for piece in pieces:
            if piece.now == piece.end:
                yield piece
                continue
            cuts = {unseen + offset for offset in offsets if piece.now < unseen + offset <= piece.end}
            for offset in offsets:
                low, high = (bisect_right(changes, edge - offset) for edge in (piece.now, piece.end))
                cuts.update(change + offset for change in changes[low:high])
            for start, stop in pairwise([piece.now, *sorted(cuts), piece.end + 1]):
                yield Piece(piece.row, start, stop - 1, False, False, piece.frame)

    @staticmethod
    def _run(engine: Engine, pieces: Iterable[Piece]) -> bool | None:
        verdict = None
        for piece in pieces:
            verdict = engine.ahead(*piece)
        return verdict
