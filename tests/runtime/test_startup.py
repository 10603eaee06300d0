import subprocess
import sys

SCRIPT = """
import gc, sys, qsl
from runtime.commands.startup import load_numba
load_numba()
assert qsl.formula("always(x > 0)").check({"x": [1.0]}).holds
assert "scipy.linalg" not in sys.modules and gc.isenabled()
import scipy.linalg.cython_blas
"""


def test_a_check_does_without_scipy_linalg_and_leaves_it_usable():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
