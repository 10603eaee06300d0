"""JUnit XML: a suite for each trace, with its metrics as properties and a test for each formula."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qsl.report.verdicts import Verdict, visible

if TYPE_CHECKING:
    from qsl.checker.measuring import Measurement

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'


def junit_xml(verdicts: Sequence[Verdict], measurements: Sequence[Measurement] = ()) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    cases_of: dict[str, list[Verdict]] = defaultdict(list)
    metrics_of: dict[str, list[Measurement]] = defaultdict(list)
    for verdict in verdicts:
        cases_of[verdict.trace].append(verdict)
    for measurement in measurements:
        metrics_of[measurement.trace].append(measurement)
    root = Element("testsuites", {"name": "qsl", **_counts(verdicts)})
    for trace in {**cases_of, **metrics_of}:
        cases, metrics = cases_of[trace], metrics_of[trace]
        suite = SubElement(root, "testsuite", {"name": visible(trace), **_counts(cases)})
        if metrics:
            properties = SubElement(suite, "properties")
            for name, value in (pair for metric in metrics for pair in _properties(metric).items()):
                SubElement(properties, "property", name=visible(name), value=visible(value))
        for verdict in cases:
            name, text = visible(verdict.formula or "(reading)"), visible(verdict.explanation)
            case = SubElement(suite, "testcase", classname=visible(trace), name=name)
            SubElement(case, _tag(verdict), _attributes(verdict, text)).text = text
    indent(root)
    return f"{_DECLARATION}\n{tostring(root, encoding='unicode')}\n"


def _tag(verdict: Verdict) -> str:
    """An unknown verdict is a failure, since CI servers let a skipped test pass."""
    tags = {"held": "system-out", "error": "error"}
    return tags.get(verdict.outcome, "skipped" if verdict.allowed else "failure")


def _attributes(verdict: Verdict, text: str) -> dict[str, str]:
    if verdict.outcome == "held":
        return {}
    headline, *reasons = map(str.strip, text.split("\n"))
    message = f"{headline}: {reasons[0]}" if reasons and verdict.outcome != "error" else headline
    if _tag(verdict) == "skipped":
        return {"message": f"allowed: {message}"}
    return {"message": message, "type": verdict.outcome}


def _properties(metric: Measurement) -> dict[str, str]:
    found = {metric.name: repr(metric.value)}
    if metric.coverage < 1:
        found[f"{metric.name}.coverage"] = repr(metric.coverage)
    if metric.gap:
        found[f"{metric.name}.gap"] = metric.gap
    return found


def _counts(verdicts: Sequence[Verdict]) -> dict[str, str]:
    tags = Counter(map(_tag, verdicts))
    counts = {"tests": len(verdicts), "failures": tags["failure"], "errors": tags["error"]}
    if tags["skipped"]:
        counts["skipped"] = tags["skipped"]
    return {name: str(count) for name, count in counts.items()}
