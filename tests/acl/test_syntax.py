import math
import random
from pathlib import Path

import pytest

import acl
from tests.acl.robots import ROBOT

TIDY = """\
; Heading.
(define k 1.50)  ; kept as written

(define-control-program (Go (speed 100))
  ; First.
  (retry 3 :on (missed)
    (initiate (move speed)
      (termination-conditions
        (missed (> elapsed 2))))

    (log "a ; b"))
  (conditional
    (:missed (finish lost))  ; give up
    (else (wait 1))))
"""
UNTIDY = "\n".join(line.strip() for line in TIDY.splitlines()).replace("\n(termination", "   (termination")


def test_layout():
    assert acl.reformat(UNTIDY) == TIDY


def test_a_planner_builds_what_the_parser_reads():
    built = acl.form("log", acl.String('say "hi"\\\n'), ("if", True, -1e-7, 40.15), ":done", 3)
    assert acl.write(built) == '(log "say \\"hi\\"\\\\\\n" (if true -1e-07 40.15) :done 3)\n'
    assert acl.read(acl.write(built)) == (built,)


def test_a_planners_text_stays_text():
    assert acl.write(acl.Comment("one\n(move 400)")) == "; one\n; (move 400)\n"
    for name in ("x) (move 400", "", "12", "a;b"):
        with pytest.raises(acl.Error, match="cannot be written as a name"):
            acl.write(acl.form("log", name))
    with pytest.raises(acl.Error, match="finite"):
        acl.form("move", math.inf)


@pytest.mark.parametrize("text", ["(wait", '(log "a', "(a (b) ; )", "(a) ("])
def test_unfinished(text):
    assert acl.is_unfinished(text)


@pytest.mark.parametrize("text", ["", "(wait 1)", "(a))", ") (", "(a 'b", "(" * 1000, "; ("])
def test_finished_or_wrong(text):
    assert not acl.is_unfinished(text)


def test_literals():
    assert list(map(acl.literal, ["-1.5", "TRUE", "dock", '"1"', "a (b"])) == [
        -1.5,
        True,
        "dock",
        "1",
        "a (b",
    ]


def test_damaged_programs_give_errors_and_never_crash():
    rng = random.Random(0)
    files = sorted((Path(__file__).parent / "language").glob("*/*.acl"))
    programs = [(path, acl.read(path.read_text())) for path in files if path.parent.name != "refused"]
    spares = acl.read(
        '() (()) x 1 "s" :on :success elapsed else &rest main (wait 1) (rate x) (let ((v x)) v)'
    )

    def damaged(node):
        if rng.random() < 0.04:
            return rng.choice([[], [node, node], [rng.choice(spares)], [acl.form(node)]])
        if isinstance(node, acl.List):
            return [acl.form(*(part for item in node.code for part in damaged(item)))]
        return [node]

    ran = 0
    for path, nodes in programs * 4:
        try:
            text = acl.write(*(part for node in nodes for part in damaged(node)))
            run = acl.parse(text, str(path)).start(None, ROBOT)
        except acl.Error:
            continue
        for time in range(4):
            run.tick(time, dict.fromkeys(ROBOT.sensors, time % 2))
        assert "internal" not in (run.error or ""), text
        ran += 1
    assert 100 < ran < 4 * len(programs) - 100


def test_fmt_rewrites_in_place(cli, tmp_path):
    path, link = tmp_path / "go.acl", tmp_path / "link.acl"
    path.write_text(UNTIDY)
    path.chmod(0o640)
    link.symlink_to(path)
    checked = cli("acl", "fmt", "--check", link)
    assert (checked.exit_code, path.read_text()) == (1, UNTIDY) and "would reformat" in checked.output
    assert cli("acl", "fmt", link).exit_code == 0
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (TIDY, 0o640, True)
    assert cli("acl", "fmt", "--check", path).exit_code == 0


def test_fmt_leaves_a_bad_file_and_goes_on(cli, tmp_path):
    texts = {"bad.acl": "(wait\n 1", "rules.qsl": "formula f = x < 1", "good.acl": UNTIDY}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    result = cli("acl", "fmt", tmp_path / "absent.acl", *(tmp_path / name for name in texts))
    assert result.exit_code == 2 and "bad.acl:1:1: this parenthesis is never closed" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == texts | {"good.acl": TIDY}


def test_fmt_filters_standard_input(cli):
    assert cli("acl", "fmt", "-", stdin=UNTIDY).stdout == TIDY
