import os
import shutil
import subprocess
import sys
from pathlib import Path

import qsl.checker


def run_installed(folder, cache, code):
    """Runs a copy of the checker in which nothing can be written, even by root: __pycache__ is a file."""
    copy = folder / "site" / "checker"
    shutil.copytree(Path(qsl.checker.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__pycache__").touch()
    prelude = f"import qsl; qsl.__path__.insert(0, {str(copy.parent)!r}); from qsl.checker import bits; "
    environment = os.environ | {"HOME": str(cache), "XDG_CACHE_HOME": str(cache)}
    environment.pop("NUMBA_CACHE_DIR", None)
    script = f"{prelude}assert bits.__file__.startswith({str(copy)!r}); {code}"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_read_only_install_caches_in_the_users_folder(tmp_path):
    run_installed(tmp_path, tmp_path / "home", "assert bits.Bits(64).between(0, 1)[0] == 2**63")
    assert list((tmp_path / "home").rglob("*.kernel"))


def test_it_works_with_nowhere_to_cache(tmp_path):
    (tmp_path / "home").touch()
    run_installed(tmp_path, tmp_path / "home", "assert qsl.formula('x > 1').check({'x': [1, 2]}).first == 1")
