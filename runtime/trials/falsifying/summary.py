"""What a search found, as JSON and in words."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qsl.wording import counted
from runtime.trials.falsifying.campaign import Outcome
from runtime.trials.falsifying.evidence import CONFIDENCE, Bound
from runtime.trials.falsifying.folder import RECORDING, REPORT, Violation
from runtime.trials.falsifying.subject import Subject

_MOST_LISTED = 20


def as_json(subject: Subject, outcome: Outcome) -> dict[str, Any]:
    evidence, violation = outcome.evidence, outcome.violation
    summary: dict[str, Any] = {"found": violation is not None, "runs": evidence.runs}
    if violation and outcome.saved:
        shown = ("formula", "parameters", "seed", "faults", "command", "explanation", "confirmed")
        files = {"recording": str(outcome.saved / RECORDING), "report": str(outcome.saved / REPORT)}
        return summary | {key: vars(violation)[key] for key in shown} | files
    summary |= dict.fromkeys(("formula", "parameters", "seed", "recording"))
    summary["closest"] = [
        {
            "formula": call.formula,
            "conjunct": call.conjunct,
            "margin": call.margin if math.isfinite(call.margin) else None,
            "premise": call.is_premise,
            "parameters": call.scenario.parameters,
            "seed": call.scenario.seed,
            "faults": list(map(str, call.scenario.faults)),
            "command": subject.command(call.scenario, call.coast),
        }
        for call in outcome.closest.values()
    ]
    bounds = {name: evidence.bound(name) for name in subject.formulas}
    return summary | {
        "bounds": {name: bound and bound._asdict() for name, bound in bounds.items()},
        "inconclusive": {
            what: {"runs": gap.runs, "why": gap.why, "command": subject.command(gap.scenario)}
            for what, gap in evidence.gaps.items()
        },
        "fails_uncontrolled": dict(+evidence.excused),
        "unreached_outcomes": sorted(subject.prepared.program.outcomes - evidence.outcomes.keys()),
        "unreached_branches": [
            str(branch) for at, branch in enumerate(subject.branches()) if at not in evidence.reached
        ],
    }


def in_words(subject: Subject, outcome: Outcome) -> str:
    if outcome.violation and outcome.saved:
        return "\n".join(_violation_lines(subject, outcome, outcome.violation, outcome.saved))
    return "\n".join(_evidence_lines(as_json(subject, outcome), outcome))


def _violation_lines(subject: Subject, outcome: Outcome, violation: Violation, folder: Path) -> Iterator[str]:
    if outcome.evidence.runs <= outcome.regressions:
        yield "a saved violation is still there"
    else:
        yield f"found a violation in {counted(outcome.evidence.runs, 'run')}"
    yield f"with {violation.scenario}"
    yield violation.explanation
    if not violation.confirmed:
        yield "it did not happen again: the simulator does not keep to its seed"
    yield f"recording: {folder / RECORDING}"
    yield f"report: {folder / REPORT}"
    spec = [subject.spec.sources[0].name, *subject.definitions(subject.spec_sources)]
    view = ["acl", "view", str(folder / RECORDING), *spec, "-f", violation.formula, "-o", "run.html"]
    yield f"to see it: {shlex.join(view)}"
    yield f"to repeat it: {violation.command}"


def _evidence_lines(summary: dict[str, Any], outcome: Outcome) -> Iterator[str]:
    earlier = f", {outcome.resumed:,} of them made earlier" if outcome.resumed else ""
    yield f"found no violation in {counted(summary['runs'], 'run')}{earlier}"
    if outcome.regressions:
        yield f"saved violations that no longer happen: {outcome.mended} of {outcome.regressions}"
    for call in summary["closest"]:
        what = "its premise was missed" if call["premise"] else "it held"
        margin = "" if call["margin"] is None else f": {what} by {call['margin']:.3g}"
        yield f"closest call for {call['formula']}, `{call['conjunct']}`{margin}\n  {call['command']}"
    for name, runs in summary["fails_uncontrolled"].items():
        yield (
            f"in {counted(runs, 'run')}, {name} fails after the program's end, by the plant's own dynamics; "
            "to count that, give --coast"
        )
    for what, gap in summary["inconclusive"].items():
        yield f"{counted(gap['runs'], 'run')} {what}, such as: {gap['why']}\n  {gap['command']}"
    if outcomes := summary["unreached_outcomes"]:
        yield f"outcomes never reached: {', '.join(outcomes)}"
    if branches := summary["unreached_branches"]:
        more = [f"and {len(branches) - _MOST_LISTED} more"] if len(branches) > _MOST_LISTED else []
        yield "\n  ".join(["branches never reached:", *branches[:_MOST_LISTED], *more])
    for name in summary["bounds"]:
        yield f"{name}: {_bound_in_words(outcome.evidence.bound(name))}"


def _bound_in_words(bound: Bound | None) -> str:
    if bound is None:
        return "no bound, since no uniformly random run tested it and passed"
    unjudged = f", taking {bound.unjudged} with no verdict as violations" if bound.unjudged else ""
    share = f"under {math.ceil(1000 * bound.chance) / 1000:.1%} of uniformly random runs"
    return f"with {CONFIDENCE:.0%} confidence, {share} violate it (from {bound.runs:,}{unjudged})"
