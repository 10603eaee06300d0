"""Runs the examples of each page, top to bottom, in a folder that has a copy of programs/.

A fence with title="NAME" is written to that file. ACL and QSL must parse, Python is executed, and in a
console fence each `$ command` must exit 0 (or as `# exits N` says) and print the lines under it.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import acl
import qsl
from qsl.language.parser import STATEMENT_WORDS
from tests.browser import browser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run(command, cli):
    """In this process where no shell is needed, which saves a start-up for each."""
    lexer = shlex.shlex(command.replace("\\\n", " "), punctuation_chars=True)
    lexer.whitespace_split = True
    needs_shell = any(re.search(r"""^[^'"]*[|&;<>*$]""", word) for word in lexer)
    words = shlex.split(command.replace("\\\n", " "), comments=True)
    if words[0] in ("acl", "qsl") and not needs_shell:
        result = cli(*words)
        return result.exit_code, result.output
    done = subprocess.run(
        ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=200
    )
    return done.returncode, done.stdout


def check_console(text, cli):
    for command, expected in COMMAND.findall(text):
        status, output = run(command, cli)
        wanted = re.search(r"# exits (\d+)$", command)
        assert status == (int(wanted[1]) if wanted else 0), f"$ {command}\n{output}"
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
        assert not expected.strip() or re.fullmatch(pattern, " ".join(output.split())), (
            f"$ {command}\n{output}"
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, cli, programs, tmp_path, monkeypatch):
    shutil.copytree(programs, tmp_path / "programs")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": page.stem}
    for language, title, text in FENCE.findall(page.read_text()):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text)
        if language == "acl":
            acl.read(text)
        elif language == "qsl":
            is_file = re.search(rf"^({'|'.join(STATEMENT_WORDS)}) ", text, re.MULTILINE)
            qsl.parse(text) if is_file else qsl.formula(text)
        elif language == "python" and not title:
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "console":
            check_console(text, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The build fails on a page that is not in the menu, and on a broken anchor."""
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    built = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


def test_the_site_is_searched_from_disk_with_no_network(site, tmp_path):
    assert 'src="http' not in (site / "index.html").read_text()
    with browser(tmp_path) as page:
        page.open(f"{(site / 'index.html').as_uri()}?q=at_last")
        while not (titles := page.texts(".md-search-result__item h1")):
            assert page.complaints == []
        assert "QSL reference" in titles
