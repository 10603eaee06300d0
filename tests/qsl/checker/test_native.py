"""Machine code is used again only while it is whole, and was made from the same source for this machine."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

from qsl.checker import native

SOURCE = """
import numpy as np
from qsl.checker.native import kernel

@kernel()
def total(values: np.ndarray, start: int) -> int:
    for value in values:
        start += {factor} * value
    return start
"""


class Sums:
    """A kernel's file and its cache, with each import and call standing for a process."""

    def __init__(self, folder):
        self.folder, self.path, self.compilations = folder, folder / "sums.py", 0

    def write(self, factor):
        self.path.write_text(SOURCE.format(factor=factor))

    def imported(self):
        native._version_at_import.cache_clear()
        native._engine.cache_clear()
        return runpy.run_path(str(self.path))["total"]

    def run(self, total=None):
        return (total or self.imported())(np.arange(10)[::2], -(2**40)) + 2**40, self.compilations

    @property
    def stored(self):
        (path,) = self.folder.rglob("*.kernel")
        return path


@pytest.fixture
def sums(tmp_path, monkeypatch):
    sums, compile_kernel = Sums(tmp_path), native._Kernel._compile

    def counted(*arguments):
        sums.compilations += 1
        return compile_kernel(*arguments)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(native._Kernel, "_compile", counted)
    # The real engine holds the code of every other test's kernels, and must outlive this one.
    monkeypatch.setattr(native, "_engine", native.cache(native._engine.__wrapped__))
    sums.write(1)
    assert sums.run() == (20, 1)
    return sums


def test_a_later_process_needs_no_numba(sums):
    script = "import sys, numpy, sums; print(sums.total(numpy.arange(5), 0), 'numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=sums.folder) == b"10 False\n"


def test_an_edited_source_is_compiled_again(sums):
    assert sums.run() == (20, 1)
    sums.write(2)
    assert sums.run() == (40, 2)


def test_a_process_that_outlives_an_upgrade_stores_nothing_for_the_new_source(sums):
    sums.stored.unlink()
    old = sums.imported()
    sums.write(2)
    native._version_at_import.cache_clear()
    assert sums.run(old) == (20, 2)
    assert sums.run() == (40, 3)


def test_a_read_only_install_caches_in_the_users_folder_or_not_at_all(sums, monkeypatch):
    sums.stored.unlink()
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(sums.folder / "home"))
    for folder in "__pycache__", "home":  # not even root can write into a file
        (sums.folder / folder).touch()
    assert sums.run() == (20, 2)
    (sums.folder / "home").unlink()
    assert [sums.run(), sums.run()] == [(20, 3), (20, 3)]
    assert sums.stored.is_relative_to(sums.folder / "home")


def test_a_torn_file_is_not_loaded(sums):
    whole = sums.stored.read_bytes()
    for count, torn in enumerate([b"", whole[:-100], whole[:-100] + b"\1" * 100], 2):
        sums.stored.write_bytes(torn)
        assert sums.run() == (20, count)


def test_code_for_another_processor_is_not_loaded_even_under_this_ones_name(sums, monkeypatch):
    foreign, (triple, _, features) = sums.stored, native._processor()
    monkeypatch.setattr(native, "_processor", lambda: (triple, "generic", features))
    assert sums.run() == (20, 2)
    foreign.replace(next(path for path in foreign.parent.iterdir() if path != foreign))
    assert sums.run() == (20, 3)
