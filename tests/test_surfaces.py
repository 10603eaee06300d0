"""What a package's __init__.py lists is there, whichever package is imported first."""

import subprocess
import sys

import pytest

PACKAGES = ["qsl.language", "qsl.calculi", "acl", "runtime", "runtime.daemon", "runtime.drivers.pioneer"]


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_alone_and_without_kernels(package):
    script = f"from {package} import *; import sys; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
