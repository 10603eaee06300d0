"""JUnit XML: a suite for each trace, and a test for each formula."""

from collections.abc import Sequence
from itertools import groupby

from qsl.report.verdicts import Verdict, tally, visible

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'


def junit_xml(verdicts: Sequence[Verdict]) -> str:
    """An unknown verdict is a failure, since CI servers let a skipped test pass."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("testsuites", {"name": "qsl", **_counts(verdicts)})
    for trace, group in groupby(verdicts, lambda verdict: visible(verdict.trace)):
        cases = list(group)
        suite = SubElement(root, "testsuite", {"name": trace, **_counts(cases)})
        for verdict in cases:
            case = SubElement(
                suite, "testcase", classname=trace, name=visible(verdict.formula or "(reading)")
            )
            text = visible(verdict.explanation)
            if verdict.outcome == "held":
                SubElement(case, "system-out").text = text
            else:
                message = ": ".join(
                    line.strip() for line in text.split("\n")[: 1 + (verdict.outcome != "error")]
                )
                tag = "error" if verdict.outcome == "error" else "failure"
                SubElement(case, tag, message=message, type=verdict.outcome).text = text
    indent(root)
    return f"{_DECLARATION}\n{tostring(root, encoding='unicode')}\n"


def _counts(verdicts: Sequence[Verdict]) -> dict[str, str]:
    counts = tally(verdicts)
    failures = counts.get("failed", 0) + counts.get("unknown", 0)
    return {"tests": str(len(verdicts)), "failures": str(failures), "errors": str(counts.get("error", 0))}
