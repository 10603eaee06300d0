import pytest

from tests.conftest import ROOT

SKIPPING = {
    "test_marked": "import pytest\n@pytest.mark.skip(reason='no tool')\ndef test(): pass",
    "test_module": "import pytest\npytest.importorskip('absent_package')",
    "test_expected": "import pytest\n@pytest.mark.xfail\ndef test(): assert False",
    "test_listed": "import pytest\ndef test(): pytest.skip('the reference data is not beside this checkout')",
}


@pytest.mark.parametrize(
    ("setting", "outcomes"),
    [("1", {"skipped": 1, "errors": 2, "failed": 1}), ("", {"skipped": 3, "xfailed": 1})],
)
def test_only_listed_skips_pass_in_ci(pytester, monkeypatch, setting, outcomes):
    monkeypatch.setenv("FAIL_ON_SKIP", setting)
    pytester.makeconftest((ROOT / "tests" / "skips.py").read_text())
    pytester.makepyfile(**SKIPPING)
    pytester.runpytest("--continue-on-collection-errors", "-pno:timeout").assert_outcomes(**outcomes)
