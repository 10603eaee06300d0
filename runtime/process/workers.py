"""Mapping a function over jobs: in this process, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from qsl.errors import Error
from qsl.extras import require

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 3
# How far, in jobs for each worker, work may run ahead of the oldest job whose outcome is still awaited.
_LEAD = 64
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Workers:
    """Where jobs run. The default is a process for each core."""

    processes: int | None = None
    cluster: str | None = None

    def local_count(self, jobs: int) -> int:
        """How many processes of this machine would share so many jobs."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return 0 if self.cluster else min(jobs, self.processes or cores)

    @contextmanager
    def map(
        self,
        function: Callable[[Job], Outcome],
        jobs: Sequence[Job],
        advance: Callable[[], object] = lambda: None,
        name: Callable[[Job], str] = str,
    ) -> Iterator[Iterator[Outcome | Error]]:
        """Gives the outcomes in the order of the jobs, each as soon as it and those before it are there.

        A job that raises, or whose worker dies, gives an Error, and the rest go on. `advance` is called
        when any job ends. Leaving the block stops all work. The function, jobs and outcomes must pickle.
        """
        pool = self._start(function, len(jobs))
        with closing(pool), closing(_in_order(pool, jobs, advance, name)) as outcomes:
            yield outcomes

    @contextmanager
    def pool(
        self, function: Callable[[Job], Outcome], name: Callable[[Job], str] = str
    ) -> Iterator[Callable[[Sequence[Job]], Iterator[Outcome | Error]]]:
        """Gives a `map` that keeps its workers. Take all its outcomes before calling it again."""
        with closing(self._start(function, sys.maxsize)) as pool:
            yield lambda jobs: _in_order(pool, jobs, lambda: None, name)

    def _start(self, function: Callable[[Any], Any], jobs: int) -> _Pool:
        if self.cluster:
            return _Cluster(function, self.cluster)
        count = self.local_count(jobs)
        return _Processes(function, count) if count > 1 else _Here(function)


class Lost(Error):
    """A job has no outcome, and that is not the user's mistake: its worker died, say."""


@dataclass(frozen=True)
class _Fault:
    """Why a job has no outcome, when it is not the user's mistake."""

    reason: str


class _Pool(Protocol):
    width: int  # jobs that it takes at once

    def submit(self, index: int, job: Any) -> None: ...
    def take(self) -> tuple[int, Any]: ...
    def close(self) -> None: ...


def _in_order(
    pool: _Pool, jobs: Sequence[Job], advance: Callable[[], object], name: Callable[[Job], str]
) -> Generator[Any]:
    ready: dict[int, Any] = {}
    submitted = running = 0
    for awaited, job in enumerate(jobs):
        while awaited not in ready:
            while running < pool.width and submitted < min(len(jobs), awaited + _LEAD * pool.width):
                pool.submit(submitted, jobs[submitted])
                submitted, running = submitted + 1, running + 1
            index, outcome = pool.take()
            ready[index], running = outcome, running - 1
            advance()
        outcome = ready.pop(awaited)
        yield Lost(f"{name(job)}: {outcome.reason}") if isinstance(outcome, _Fault) else outcome


def _attempt(function: Callable[[Any], Any], job: Any) -> Any:
    try:
        return function(job)
    except Error as error:
        return error.with_traceback(None)
    except MemoryError:
        return _Fault("out of memory; a lower --jobs leaves more for each")
    except OSError as error:
        return _Fault(str(error))
    except Exception:
        return _Fault(f"internal fault\n{traceback.format_exc().rstrip()}")


class _Here:
    width = 1

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def submit(self, index: int, job: Any) -> None:
        self._index, self._job = index, job

    def take(self) -> tuple[int, Any]:
        return self._index, _attempt(self._function, self._job)

    def close(self) -> None:
        pass


class _Processes:
    """Each process has its own pipe and one job, so a death is pinned on that job.

    The standard library's pools fail every job, or hang, when one process dies.
    """

    def __init__(self, function: Callable[[Any], Any], width: int) -> None:
        self._function, self.width = function, width
        self._processes: dict[Connection, multiprocessing.Process] = {}
        self._busy: dict[Connection, int] = {}

    def submit(self, index: int, job: Any) -> None:
        pipe = next((pipe for pipe in self._processes if pipe not in self._busy), None) or self._start()
        self._busy[pipe] = index
        with suppress(OSError):  # `take` finds that it has died
            pipe.send(job)

    def take(self) -> tuple[int, Any]:
        ready = wait(self._busy)
        pipe = next(pipe for pipe in self._busy if pipe in ready)
        index = self._busy.pop(pipe)
        try:
            return index, pipe.recv()
        except (EOFError, OSError):
            process = self._processes.pop(pipe)
            pipe.close()
            process.join()
        status = process.exitcode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        hint = "; if memory ran out, try a lower --jobs" if status == -signal.SIGKILL else ""
        return index, _Fault(f"its worker process died ({str(how).lower()}){hint}")

    def close(self) -> None:
        for pipe, process in self._processes.items():
            pipe.close()
            if pipe in self._busy:
                process.terminate()
        try:
            for process in self._processes.values():
                process.join(0.5)
        finally:
            for process in self._processes.values():
                process.kill()
                process.join()

    def _start(self) -> Connection:
        # A fork shares what has been imported and compiled, but is safe only on Linux.
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        ours, theirs = multiprocessing.Pipe()
        process = context.Process(
            target=_serve, args=(self._function, theirs, [ours, *self._processes]), daemon=True
        )
        process.start()
        self._processes[ours] = process
        theirs.close()
        return ours


def _serve(function: Callable[[Any], Any], pipe: Connection, inherited: list[Connection]) -> None:
    """Ends when the parent closes its end of the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # not through the parent's progress bar
    for other in inherited:
        other.close()
    gc.freeze()  # the parent's objects are not ours to finalise
    with suppress(EOFError, OSError):
        while True:
            pipe.send(_attempt(function, pipe.recv()))
    gc.collect()  # a child skips exit handlers, which would remove the jobs' temporary files


def _attempt_alone(function: Callable[[Any], Any], job: Any) -> Any:
    """A Dask worker may have several threads, but a simulator is process-wide."""
    with _ONE_AT_A_TIME:
        return _attempt(function, job)


class _Cluster:
    """The scheduler gives a dead worker's jobs to another, and gives up on one that kills several."""

    def __init__(self, function: Callable[[Any], Any], address: str) -> None:
        require("distributed", "cluster", "--cluster")
        import distributed

        for logger in ("distributed", "distributed.client"):  # every failure is reported here instead
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        self._attempt, self._address = partial(_attempt_alone, function), address
        self._futures: dict[Any, int] = {}
        self._done: SimpleQueue[Any] = SimpleQueue()
        self._is_deserted = False
        try:
            connect: Any = distributed.Client
            self._client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise Error(f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s") from None
        except (ValueError, TypeError, RuntimeError) as error:
            raise Error(f"cannot use the cluster at {address}, as tcp://HOST:PORT: {error}") from None
        self._measure()

    def submit(self, index: int, job: Any) -> None:
        self._require_scheduler()
        future = self._client.submit(self._attempt, job, pure=False)
        self._futures[future] = index
        future.add_done_callback(self._done.put)

    def take(self) -> tuple[int, Any]:
        from distributed import KilledWorker

        while True:
            try:
                future = self._done.get(timeout=1)
                index = self._futures.pop(future)
                return index, future.result()
            except Empty:
                self._measure()
            except KilledWorker:
                return index, _Fault("every worker that tried it died")
            except Exception as error:
                self._require_scheduler()
                return index, _Fault(f"the cluster could not run it ({error!r}); is acl-qsl on its workers?")

    def close(self) -> None:
        self._client.close(timeout=CONNECT_SECONDS)

    def _measure(self) -> None:
        """Workers come and go. Each thread gets a job in hand, and an adaptive cluster a reason to grow."""
        self._require_scheduler()
        threads = sum(self._client.nthreads().values())
        if not threads and not self._is_deserted:
            print(f"waiting for a worker to join {self._address}", file=sys.stderr)
        self._is_deserted, self.width = not threads, 2 * threads + 4

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise Error(f"lost the Dask scheduler at {self._address}")
