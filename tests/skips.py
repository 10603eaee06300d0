"""With FAIL_ON_SKIP set, as in CI, a skipped test fails, so a missing tool hides no untested feature."""

import os

import pytest

# The reason that a test gives, and why CI accepts it.
ALLOWED = {
    "the reference data is not beside this checkout": "its licences keep it out of the repository",
    "DDS must not run on this machine's network": "another test runs these in a network namespace",
}


def refuse_skip(report):
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        is_skip = isinstance(report.longrepr, tuple)  # an expected failure counts as skipped too
        reason = report.longrepr[2].removeprefix("Skipped: ") if is_skip else "it is expected to fail"
        if reason not in ALLOWED:
            report.outcome = "failed"
            report.longrepr = f"skipped for a reason that tests/skips.py does not allow: {reason}"
            vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return refuse_skip((yield))
