import pkgutil
import re
from importlib import import_module

import pytest


@pytest.mark.parametrize("name", ["acl", "qsl"])
def test_help_lists_every_command_once_with_a_whole_sentence(cli, name):
    modules = pkgutil.iter_modules(import_module(f"runtime.commands.{name}").__path__)
    output = cli(name, "--help").output
    assert sorted(re.findall(r"^  ([a-z]+)  ", output, re.MULTILINE)) == sorted(m.name for m in modules)
    assert "..." not in output.partition("Options:")[2]


def test_a_misspelt_command_is_answered_with_the_nearest(cli):
    result = cli("acl", "falsfy")
    assert result.exit_code == 2 and "did you mean falsify?" in result.output
