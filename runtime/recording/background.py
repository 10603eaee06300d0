"""A recorder in a process of its own, so that a slow or full disk cannot delay a tick."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from qsl.errors import Error
from runtime.process.link import BACKGROUND_NICENESS, Child, Link
from runtime.recording.files import FLUSH_EVERY, Recorder
from runtime.recording.signals import Tick

MOST_QUEUED = 32 << 20  # bytes of ticks that may wait for the disk
_BATCH = 0.05  # seconds between the writing process's turns
_PATIENCE = 20.0  # seconds that a stalled disk is given at the end


class BackgroundRecorder:
    """Passes ticks to `recorder` without ever waiting. Once that has failed, a call raises Error."""

    def __init__(self, recorder: Recorder) -> None:
        self._path = recorder.path
        self._child = Child(partial(_write, recorder))
        self._failed = False
        recorder.disown()

    def __call__(self, tick: Tick) -> None:
        self._child.send(tick)
        problems = self._child.receive()
        if self._child.ended:
            problems.append(f"the process that records to {self._path} has died")
        if len(self._child.outbox) > MOST_QUEUED:
            problems.append(f"cannot record to {self._path}: the disk does not keep up")
        if problems:
            self._failed = True
            raise Error(problems[0])

    def close(self) -> None:
        last_words = self._child.finish(_PATIENCE)
        if last_words != [None] and not self._failed:
            raise Error(last_words[0] if last_words else f"the end of {self._path} could not be written")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _write(recorder: Recorder, link: Link) -> None:
    """Ends by sending what went wrong, or None."""
    os.nice(BACKGROUND_NICENESS)
    flushed = time.monotonic()
    try:
        # A slow disk can take seconds over a sync, and what waited for it would be lost to kill -9.
        with ThreadPoolExecutor(1) as disk, recorder:
            syncing = disk.submit(recorder.sync)
            while not link.ended:
                link.wait(FLUSH_EVERY)
                ticks = link.receive()
                recorder.require_in_place()
                for tick in ticks:
                    recorder(tick)
                if time.monotonic() - flushed >= FLUSH_EVERY:
                    recorder.flush()
                    flushed = time.monotonic()
                    if syncing.done():
                        syncing.result()
                        syncing = disk.submit(recorder.sync)
                if ticks and not link.inbox:
                    time.sleep(_BATCH)
        link.send(None)
    except Error as error:
        link.send(str(error))
