"""The wheel, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXTRAS = ["pybullet", "pygls", "distributed"]
HOMES = {
    "acl": "acl",
    "qsl": "qsl",
    "runtime": "runtime",
    "grammars": "qsl/grammars",
    "programs": "acl/programs",
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaging")
    for name in HOMES:
        shutil.copytree(ROOT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "source")
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        folder,
        folder / "source",
    ]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def run(installed, tmp_path):
    """Runs a command from the wheel as if no extra were installed. -S keeps the checkout off the path."""

    def run(name, *arguments):
        script = (
            f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}));"
            f"from runtime.commands.{name} import main; main()"
        )
        environment = {**os.environ, "PYTHONPATH": f"{installed}{os.pathsep}{sysconfig.get_path('purelib')}"}
        command = [sys.executable, "-S", "-c", script, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_the_wheel_has_every_file_under_three_names(installed):
    assert {path.name for path in installed.iterdir() if path.suffix != ".dist-info"} == {
        "acl",
        "qsl",
        "runtime",
    }
    source = installed.parent / "source"
    for name, home in HOMES.items():
        files = [path.relative_to(source / name) for path in (source / name).rglob("*") if path.is_file()]
        assert [path for path in files if not (installed / home / path).exists()] == []


def test_the_examples_are_copied_out_and_pass_their_checks(run):
    assert run("acl", "examples").returncode == 0
    checked = run("acl", "check", "programs/pioneer/examples/patrol.acl", "--robot", "sim:pioneer")
    assert (checked.returncode, checked.stderr) == (0, "")
    again = run("acl", "examples")
    assert again.returncode == 2
    assert "already there" in again.stderr


def test_a_missing_extra_is_named_with_its_install_command(run, programs):
    commands = {
        "sim": ("acl", "run", programs / "pioneer" / "grasp.acl", "--robot", "sim:pioneer"),
        "editor": ("acl", "lsp"),
    }
    for extra, command in commands.items():
        result = run(*command)
        assert result.returncode == 2
        assert f"pip install 'acl-qsl[{extra}]'" in result.stderr


def test_a_table_is_checked_without_what_windows_lacks(tmp_path):
    (tmp_path / "run.csv").write_text("time,speed\n0,0.5\n1,0.7\n")
    script = (
        "import logging, os, random, signal, sys, concurrent.futures.thread;"  # these look before they use it
        "del os.register_at_fork, os.sched_getaffinity, os.getuid, signal.SIGHUP, signal.SIGKILL;"
        "sys.modules.update(fcntl=None, termios=None);"
        "from runtime.commands.qsl import main; main()"
    )
    command = [sys.executable, "-c", script, "check", "-e", "always(speed < 1)", "run.csv"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
