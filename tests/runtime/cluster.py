"""A Dask scheduler and two worker processes on 127.0.0.1, with no dashboard. Import `cluster` to use it."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

_WORKER = """
import asyncio, sys, distributed
async def main():
    async with distributed.Worker(
        sys.argv[1], nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", dashboard=False,
        memory_limit=0, local_directory=".", death_timeout=60,
    ) as worker:
        await worker.finished()
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Has `.address`, and `.workers`, which are processes that run in a folder of their own."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as local:
        workers = [
            subprocess.Popen(
                [sys.executable, "-c", _WORKER, local.scheduler_address],
                cwd=tmp_path_factory.mktemp("worker"),
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
                stderr=subprocess.DEVNULL,
            )
            for _ in range(2)
        ]
        try:
            with distributed.Client(local, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            yield SimpleNamespace(address=local.scheduler_address, workers=workers)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
