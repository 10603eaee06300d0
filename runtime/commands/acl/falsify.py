from __future__ import annotations

import json
import math
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qsl.wording import counted
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.options import argument_option, json_option, set_option, trial_options
from runtime.commands.parallel import worker_options
from runtime.commands.progress import progress_bar
from runtime.commands.startup import start_quickly
from runtime.process.workers import Workers

if TYPE_CHECKING:
    from runtime.trials.falsifying.campaign import Outcome
    from runtime.trials.falsifying.subject import Subject

_MOST_LISTED = 20


@click.command("falsify")
@click.argument("file", metavar="PROGRAM.acl")
@click.argument("spec_file", metavar="SPEC.qsl")
@trial_options(
    output="Where violations are saved. Those that are there run first.",
    limit="Cancel a run after this long.",
)
@click.option(
    "--runs",
    metavar="N",
    type=click.IntRange(1, 100_000),
    default=300,
    show_default=True,
    help="The most runs to search with. Shrinking a violation takes more.",
)
@click.option("--program", metavar="NAME", help="[default: the only one in PROGRAM.acl, or main]")
@click.option(
    "-f", "--formula", "formulas", metavar="NAME", multiple=True, help="Only this one. May be repeated."
)
@click.option(
    "--fault",
    "faults",
    metavar="FAULT",
    multiple=True,
    help="Faults to inject: all, a kind (dropout, stuck, lag, bias, fail, late, cancel), or one with its "
    "limits, such as 'lag front by 0.5 for 2'. May be repeated.",
)
@click.option(
    "--most-faults", metavar="N", type=click.IntRange(1, 6), default=2, show_default=True, help="In one run."
)
@argument_option
@set_option(help="Fix a setting of the simulator. May be repeated.")
@worker_options
@json_option
def command(
    file: str,
    spec_file: str,
    robot: str,
    output: Path,
    seed: int,
    guards: tuple[str, ...],
    limit: float,
    runs: int,
    program: str | None,
    formulas: tuple[str, ...],
    faults: tuple[str, ...],
    most_faults: int,
    arguments: dict[str, Any],
    settings: dict[str, float],
    workers: Workers,
    as_json: bool,
) -> None:
    """Search for a simulated run that violates a formula.

    It varies the scene's seed and each `parameter` of SPEC.qsl, which goes to the program's parameter of
    that name, or else to a setting of the simulator. Exits with 1 for a violation, with 2 if runs crashed
    or could not be judged, and otherwise with 0.
    """
    start_quickly()
    import acl
    import qsl
    from runtime.trials.falsifying.campaign import Campaign
    from runtime.trials.falsifying.folder import Folder
    from runtime.trials.falsifying.scenarios import hazards
    from runtime.trials.falsifying.subject import Subject
    from runtime.trials.runner import Runner

    runner = Runner.of(robot, seed, map(qsl.load, guards))
    subject = Subject.of(runner, acl.load(file), program, qsl.load(spec_file), formulas, arguments, settings)
    subject = replace(subject, constants=click.get_current_context().params.get("constants", {}))
    possible = hazards(faults, runner.driver().robot, subject.used())
    with _resumable(), progress_bar("searching", runs) as advance:
        outcome = Campaign(
            subject,
            workers,
            budget=runs,
            seed=seed,
            limit=limit,
            hazards=possible,
            most_faults=most_faults,
            advance=advance,
        ).run(Folder(output))
    for why in outcome.skipped:
        click.echo(f"skipped {why}", err=True)
    summary = _summary(subject, outcome)
    lines = (
        _violation_lines(summary, outcome, subject)
        if outcome.violation
        else _evidence_lines(summary, outcome)
    )
    click.echo(json.dumps(summary) if as_json else "\n".join(lines))
    if outcome.violation:
        sys.exit(NOT_SATISFIED)
    if not outcome.evidence.is_sound:
        gap = outcome.evidence.trouble or next(iter(outcome.evidence.gaps.values()))
        click.echo(f"error: not every run could be judged: {gap.why}", err=True)
        sys.exit(BAD_INPUT)


@contextmanager
def _resumable() -> Iterator[None]:
    """Click would exit with 1, which here means a violation."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo("stopped; the same command goes on from here", err=True)
        sys.exit(128 + signal.SIGINT)


def _summary(subject: Subject, outcome: Outcome) -> dict[str, Any]:
    from runtime.trials.falsifying.folder import RECORDING, REPORT

    evidence, violation = outcome.evidence, outcome.violation
    summary: dict[str, Any] = {"found": violation is not None, "runs": evidence.runs}
    if violation and outcome.saved:
        shown = ("formula", "parameters", "seed", "faults", "command", "explanation", "confirmed")
        files = {"recording": str(outcome.saved / RECORDING), "report": str(outcome.saved / REPORT)}
        return summary | {key: getattr(violation, key) for key in shown} | files
    summary |= dict.fromkeys(("formula", "parameters", "seed", "recording"))
    summary["closest"] = [
        {
            "formula": call.formula,
            "conjunct": call.conjunct,
            "margin": call.margin if math.isfinite(call.margin) else None,
            "premise": call.is_premise,
            "fails_at_rest": call.formula in outcome.coasting,
            "parameters": call.scenario.parameters,
            "seed": call.scenario.seed,
            "faults": list(map(str, call.scenario.faults)),
            "command": subject.command(call.scenario),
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
        "unreached_outcomes": sorted(subject.prepared.program.outcomes - evidence.outcomes.keys()),
        "unreached_branches": [
            str(branch) for at, branch in enumerate(subject.branches()) if at not in evidence.reached
        ],
    }


def _violation_lines(summary: dict[str, Any], outcome: Outcome, subject: Subject) -> Iterator[str]:
    violation, runs = outcome.violation, summary["runs"]
    assert violation is not None
    yield (
        "a saved violation is still there"
        if runs <= outcome.regressions
        else f"found a violation in {counted(runs, 'run')}"
    )
    yield f"with {violation.scenario}"
    yield violation.explanation
    if not violation.confirmed:
        yield "it did not happen again: the simulator does not keep to its seed"
    yield from (f"{key}: {summary[key]}" for key in ("recording", "report"))
    spec = [subject.spec_sources[0][0], *subject.definitions(subject.spec_sources)]
    view = ["acl", "view", summary["recording"], *spec, "-f", violation.formula, "-o", "run.html"]
    yield f"to see it: {shlex.join(view)}"
    yield f"to repeat it: {violation.command}"


def _evidence_lines(summary: dict[str, Any], outcome: Outcome) -> Iterator[str]:
    from runtime.trials.falsifying.campaign import COASTING
    from runtime.trials.falsifying.evidence import CONFIDENCE

    earlier = f", {outcome.resumed:,} of them made earlier" if outcome.resumed else ""
    yield f"found no violation in {counted(summary['runs'], 'run')}{earlier}"
    if outcome.regressions:
        yield f"saved violations that no longer happen: {outcome.mended} of {outcome.regressions}"
    for call in summary["closest"]:
        what = "its premise was missed" if call["premise"] else "it held"
        margin = "" if call["margin"] is None else f": {what} by {call['margin']:.3g}"
        yield f"closest call for {call['formula']}, `{call['conjunct']}`{margin}\n  {call['command']}"
        if call["fails_at_rest"]:
            yield f"  within {COASTING:g} s of the program's end it fails; if that matters, end with a wait"
    for what, gap in summary["inconclusive"].items():
        yield f"{counted(gap['runs'], 'run')} {what}, such as: {gap['why']}\n  {gap['command']}"
    if outcomes := summary["unreached_outcomes"]:
        yield f"outcomes never reached: {', '.join(outcomes)}"
    if branches := summary["unreached_branches"]:
        more = [f"and {len(branches) - _MOST_LISTED} more"] if len(branches) > _MOST_LISTED else []
        yield "\n  ".join(["branches never reached:", *branches[:_MOST_LISTED], *more])
    for name, bound in summary["bounds"].items():
        if bound is None:
            yield f"{name}: no bound, since no uniformly random run tested it and passed"
            continue
        unjudged = f", taking {bound['unjudged']} with no verdict as violations" if bound["unjudged"] else ""
        share = f"under {math.ceil(1000 * bound['chance']) / 1000:.1%} of uniformly random runs"
        basis = f"from {bound['runs']:,}{unjudged}"
        yield f"{name}: with {CONFIDENCE:.0%} confidence, {share} violate it ({basis})"
