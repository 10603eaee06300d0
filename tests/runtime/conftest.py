from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.runtime.bench import Bench


@pytest.fixture
def bench(monkeypatch):
    # Not under tmp_path, which can be too long for the name of a socket.
    with TemporaryDirectory(prefix="acl-") as folder, monkeypatch.context() as patch:
        bench = Bench(Path(folder))
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        patch.setenv("ACL_SOCKET", str(bench.socket))
        yield bench
        bench.close()
