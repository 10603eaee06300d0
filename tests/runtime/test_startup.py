import subprocess
import sys

SCRIPT = """
import sys
from runtime.commands.qsl import main
try:
    main(["check", "-e", "always(x > 0 implies eventually[0, 1s](rate(x) < 5))", sys.argv[1]])
finally:
    print(*{"numba", "polars", "scipy", "pandas"} & set(sys.modules), file=sys.stderr)
"""


def test_a_second_check_imports_no_heavy_library(tmp_path):
    (tmp_path / "log.csv").write_text("time,x\n0,0\n0.5,1\n")
    for _ in range(2):  # the first may have to compile
        done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "log.csv"], capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (0, b"")
