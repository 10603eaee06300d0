"""How kernels are compiled and given memory, and paths of theirs that only long traces take."""

import sys

import numba
import numpy as np
import pytest

import qsl
from qsl import kernel
from qsl.checker.bits import Bits


def test_someone_at_a_terminal_is_told_once_of_compiling(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(kernel._NOTICE, "is_given", False)
    for module, notes in ((__name__, 0), ("qsl.kernel", 1), ("qsl.kernel", 0)):

        def function():
            return 1

        function.__module__ = module
        numba.njit(function)()
        assert capsys.readouterr().err.count("compiling") == notes


def test_a_planes_memory_is_used_again_only_when_nothing_sees_it():
    bits = Bits(200)
    view = bits.between(0, 200)[1:]
    address = bits.between(0, 0).ctypes.data
    assert bits.between(0, 0).ctypes.data == address
    assert view.all()


@pytest.mark.parametrize("share", [0.02, 0.2, 0.7])
@pytest.mark.parametrize(("low", "high"), [(1, 1), (2, 3), (5, 12), (300, 304), (3, 150)])
def test_windows_that_start_later(low, high, share):
    rng = np.random.default_rng(0)
    steps = rng.choice([0, 1, 2, 40], 5000, p=[0.1, 0.6, 0.29, 0.01])
    steps[3000:3200] = 0
    time, held = np.cumsum(steps), rng.random(5000) < share
    trace = qsl.Trace({"x": held}, time=time / 1e6)
    for word, first, last in (("eventually", low, high), ("once", -high, -low)):
        found = np.searchsorted(time[held], time + last, "right") - np.searchsorted(time[held], time + first)
        assert (qsl.formula(f"{word}[{low}, {high} us](x)").check(trace).truth == (found > 0)).all()
