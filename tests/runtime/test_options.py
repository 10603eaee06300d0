"""The same kind of value is read the same way by every option."""

import pytest
from click.testing import CliRunner

from runtime.commands.acl import main as acl
from runtime.commands.qsl import main as qsl

RUN = ["run", "a.acl", "--robot", "sim:pioneer"]
OFFER = ["offer", "a.acl", "--action", "/a", "--type", "a/action/A", "--robot", "sim:pioneer"]


@pytest.mark.parametrize(
    "words",
    [[*RUN, "--arg"], [*RUN, "--set"], [*RUN, "-D"], [*OFFER, "--field"]],
    ids=lambda words: words[-1],
)
def test_a_name_needs_one_value(words):
    assert "x is given twice" in CliRunner().invoke(acl, [*words, "x=1", words[-1], "x =2"]).output
    for malformed in "x", "=1":
        result = CliRunner().invoke(acl, [*words, malformed])
        assert result.exit_code == 2 and f"{malformed} is not " in result.output


@pytest.mark.parametrize(
    "words",
    [[*RUN, "--limit"], [*RUN, "--cleanup-limit"], ["serve", "--silence"], ["serve", "--rotate"]],
    ids=lambda words: words[-1],
)
def test_nan_does_not_switch_a_limit_off(words):
    result = CliRunner().invoke(acl, [*words, "nan"])
    assert result.exit_code == 2 and "it must be a number" in result.output


def test_signals_takes_a_folder_as_check_does(tmp_path):
    for name in "a", "b":
        (tmp_path / f"{name}.csv").write_text(f"time,{name}_speed\n0,1\n0.1,2\n")
    result = CliRunner().invoke(qsl, ["signals", str(tmp_path)])
    assert result.exit_code == 0 and "a_speed" in result.output and "b_speed" in result.output
