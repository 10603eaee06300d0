import subprocess
import sys

CHECK = """
import qsl
assert set(qsl.__all__) <= set(dir(qsl))
assert qsl.core.Signal and not hasattr(qsl, "nothing")
from qsl import *
assert formula is qsl.spec.formula and Trace is qsl.traces.Trace
"""


def test_every_public_name_and_submodule_is_there_on_first_use():
    subprocess.run([sys.executable, "-c", CHECK], check=True)
