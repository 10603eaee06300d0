"""Machine code is used again only while it is whole, and its source is the same."""

import os
import subprocess
import sys

SOURCE = """
import sys
import numpy as np
from qsl.checker.native import kernel

@kernel()
def total(values: np.ndarray, start: int) -> int:
    for value in values:
        start += {factor} * value
    return start

print(total(np.arange(10)[::2], -(2**40)) + 2**40, "numba" in sys.modules)
"""


def test_a_kernel_is_compiled_again_only_when_it_must_be(tmp_path):
    def run(factor):
        (tmp_path / "sums.py").write_text(SOURCE.format(factor=factor))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, tmp_path / "sums.py"], env=environment).split()

    assert [run(1), run(1), run(2)] == [[b"20", b"True"], [b"20", b"False"], [b"40", b"True"]]
    (stored,) = tmp_path.rglob("*.kernel")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert run(2) == [b"40", b"True"]
