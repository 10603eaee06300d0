import random
import re

import pytest

import qsl
from qsl.errors import Source
from qsl.language.parser import tokens
from qsl.language.scope import whole

STANDARD = """\
# A heading.

use "other.qsl"
object bin = box(x: -2.0, y: 0, size: (0.3, 0.3))  # why
formula a = always[0, 300ms](x - -1 < -y ^ 2 implies !p until[1, n steps] (q or not (r)))
formula b =
    # first the floor
    block{d|s, *, mi}(can, desk) and @hit on(object, ground) and eventually(
        min(scan.ranges[1:-2]) > status[0].level
        and ◇`odd name`.x > 0
    )
    collect can.x, far = abs(can.y) at hit

stale scan after 1s
parameter vx in [-1, 3]
rule far: range > goal ~> vx' < vx
"""


def words(text):
    return [str(token) for token in tokens(whole(Source("text", text)))]


def test_the_standard_layout_is_left_alone():
    assert qsl.reformat(STANDARD) == STANDARD


@pytest.mark.parametrize(
    ("text", "formatted"),
    [
        ("", ""),
        ("\n\n#only", "#only\n"),
        ("const a=1 const b=2 s", "const a = 1\nconst b = 2s\n"),
        (
            "\ufeff  formula f=\r\nx<-1#no\r\n\r\n\r\n\r\n# end\r\n\r\n",
            "formula f =\n    x < -1  #no\n\n# end\n",
        ),
        ('formula f = m=="# no comment"', 'formula f = m == "# no comment"\n'),
        ("formula f = allen { b or m } ( a,b )", "formula f = allen{b or m}(a, b)\n"),
    ],
)
def test_layout(text, formatted):
    assert qsl.reformat(text) == formatted


def test_any_spacing_keeps_its_tokens_and_comments(programs):
    rng = random.Random(0)
    gaps = [" ", " ", " ", "\t ", "\n", "\n\n\n", " #c{}\n", "\n  #c{}\n"]
    for text in [*[STANDARD] * 5, *(path.read_text() for path in sorted(programs.rglob("*.qsl")))]:
        written = words(text)
        messy = "".join(word + rng.choice(gaps).format(n) for n, word in enumerate(written))
        formatted = qsl.reformat(messy)
        assert words(formatted) == written
        assert re.findall(r"#c\d+", formatted) == re.findall(r"#c\d+", messy)
        assert qsl.reformat(formatted) == formatted


def test_the_command_rewrites_good_files_and_leaves_bad_ones(cli, tmp_path):
    good, bad = tmp_path / "good.qsl", tmp_path / "bad.qsl"
    good.write_text("formula f=a")
    bad.write_text("formula f=(a")
    assert cli("qsl", "fmt", "--check", good).exit_code == 1
    result = cli("qsl", "fmt", bad, good)
    assert (result.exit_code, good.read_text(), bad.read_text()) == (2, "formula f = a\n", "formula f=(a")
    assert "bad.qsl:1:11" in result.stderr


def test_the_shipped_files_are_in_the_standard_layout(cli, programs):
    result = cli("qsl", "fmt", "--check", *programs.rglob("*.qsl"))
    assert (result.exit_code, result.output) == (0, "")
