"""No output replaces a file that is the user's, and none is left half written."""

import errno
import os
from pathlib import Path

import pytest

import qsl
from qsl.outputs import Output, provenance, whole_folder

PLAN = ("acl", "plan", "move.json", "--goal", "(= gap 0)", "--start", "gap=800", "-o")
COMMANDS = {
    "out.acl": PLAN,
    "learned.json": ("acl", "learn", "move.csv", "-o"),
    "plot.svg": ("acl", "learn", "move.csv", "--plot"),
    "fitted.json": ("acl", "fit", "table.csv", "--target", "y", "-o"),
    "export.acl": ("acl", "fit", "table.csv", "--target", "y", "--export"),
    "scene.png": ("qsl", "reason", "-e", "x > 0", "--picture"),
    "out.html": ("qsl", "report", "-e", "gap > 0", "move.csv", "-o"),
    "report.xml": ("qsl", "report", "-e", "gap > 0", "move.csv", "--junit"),
    "check.xml": ("qsl", "check", "-e", "gap > 0", "move.csv", "--junit"),
    "out.csv": ("qsl", "collect", "-e", "eventually(@near gap < 900)", "move.csv", "-o"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["attributes", "none"])
def file_system(request, monkeypatch):
    if request.param == "none":
        monkeypatch.setattr(provenance, "attach", lambda *_: False)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_only_its_own_unchanged_output(cli, name):
    rows = (
        f"{tick / 10},{'move' if 10 <= tick < 40 else 'idle'},{1000 - 10 * min(max(tick - 10, 0), 30)}\n"
        for tick in range(60)
    )
    Path("move.csv").write_text("time,activity,gap\n" + "".join(rows))
    Path("table.csv").write_text("x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(30)))
    if COMMANDS[name] is PLAN:
        cli("acl", "learn", "move.csv", "-o", "move.json")
    command, output = (*COMMANDS[name], name), Path(name)
    output.write_text("; mine\n")
    refused = cli(*command)
    assert (refused.exit_code, refused.stdout, output.read_text()) == (2, "", "; mine\n")
    assert "--overwrite" in refused.stderr
    assert cli(*command, "--overwrite").exit_code == 0 and output.read_bytes() != b"; mine\n"
    assert cli(*command).exit_code == 0
    edited = output.read_bytes() + b"\n"
    output.write_bytes(edited)
    assert "has been changed" in cli(*command).stderr and output.read_bytes() == edited


def test_an_output_is_known_by_its_kind_and_content(file_system):
    for text in "one", "two":
        Output("new/a.txt", "plan").write(text)
    with pytest.raises(qsl.Error, match="not an earlier model"):
        Output("new/a.txt", "model")
    output = Output("new/a.txt", "plan")
    Path("new/a.txt").write_text("owt")
    with pytest.raises(qsl.Error, match="has been changed"):
        output.write("three")
    assert Path("new/a.txt").read_text() == "owt"


def test_a_full_disk_leaves_the_earlier_output_and_nothing_else(file_system, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Output("a.txt", "plan").write("earlier")
    before = set(Path().iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for name in "a.txt", "b.txt":
            with pytest.raises(qsl.Error, match=f"cannot write to {name}: No space"):
                Output(name, "plan").write("later")
        with pytest.raises(qsl.Error, match="No space"), whole_folder(Path("examples")) as draft:
            (draft / "first").touch()
            full(draft)
    assert Path("a.txt").read_text() == "earlier" and set(Path().iterdir()) == before
    Output("a.txt", "plan").write("later")


def test_links_permissions_and_devices_stay_what_they_are():
    Path("real").touch(0o640)
    Path("link").symlink_to("real")
    for text in "one", "two":
        Output("link", "plan").write(text)
    assert Path("link").is_symlink() and Path("real").read_text() == "two"
    assert Path("real").stat().st_mode & 0o777 == 0o640
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    Output("pipe", "plan").write("text")
    assert os.read(reader, 9) == b"text" and Path("pipe").is_fifo()
    os.close(reader)


def test_python_keeps_a_file_too():
    facts, picture = qsl.reason("x > 0"), Path("mine.png")
    picture.write_text("mine")
    with pytest.raises(qsl.Error, match="not an earlier picture"):
        facts.draw(picture)
    facts.draw(picture, overwrite=True)
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd"])
def test_an_open_file_goes_on_after_an_output_that_was_written_to_it(tmp_path, folder):
    with (tmp_path / "page").open("wb", buffering=0) as file:
        file.write(b"before ")
        Output(f"{folder}/{file.fileno()}", "report", overwrite=True).write("the page")
        file.write(b" after")
    assert (tmp_path / "page").read_text() == "before the page after"
