from __future__ import annotations

import sys
from contextlib import suppress

import click

from qsl.errors import Error
from qsl.traces.formats.options import ReadOptions, column_names
from runtime.commands.checking import Overrides, Selection, choice_options, evidence_options
from runtime.commands.logs import table_options
from runtime.commands.monitoring import Interruption, Judge, are_decided, exit_status, finish_all
from runtime.commands.ros import python_option

_INPUT = "stdin"


@click.command("monitor")
@click.argument("files", nargs=-1, metavar="(SPEC.qsl | -e FORMULA)")
@choice_options
@evidence_options
@table_options
@click.option(
    "--signal",
    "signals",
    metavar="NAME",
    multiple=True,
    help="Declare the signals of JSON lines, one option each, so that a misspelt name is an error at once.",
)
@click.option(
    "--ros", is_flag=True, help="Watch live ROS 2 topics, and publish the verdicts to /diagnostics."
)
@python_option
@click.option("--sim-time", is_flag=True, help="With --ros: take the time from /clock.")
@click.option("--exit-early", is_flag=True, help="Exit at the first failure, or once all formulas hold.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each verdict.")
def command(
    files: tuple[str, ...],
    expressions: tuple[str, ...],
    names: tuple[str, ...],
    overrides: Overrides,
    time: str | None,
    rate: float | None,
    encoding: str | None,
    columns: str | None,
    signals: tuple[str, ...],
    ros: bool,
    python: list[str],
    sim_time: bool,
    exit_early: bool,
    as_json: bool,
) -> None:
    """Check formulas live, on standard input or ROS topics.

    Standard input may be CSV or JSON lines. Each verdict is printed as soon as it is certain, and the rest
    at the end of the input or on Ctrl-C. Exits with 0 if every formula holds, 1 if one fails or is unknown,
    and 2 on bad input.
    """
    from qsl.monitor import Stream

    selection, logs = Selection.of(files, expressions, names, overrides)
    if logs:
        raise click.UsageError(f"rows come from standard input, as in: < {logs[0]}")
    if time is not None and rate is not None:
        raise click.UsageError("give --time or --rate, not both")
    if ros and (time is not None or rate is not None or signals or encoding or columns):
        raise click.UsageError(
            "--time, --rate, --encoding, --columns and --signal are for standard input, not for --ros"
        )
    if not ros and (python or sim_time):
        raise click.UsageError("--python and --sim-time need --ros")
    text = ReadOptions(encoding=encoding, columns=column_names(columns))
    formulas = selection.load()
    if ros:
        from runtime.commands.live_topics import watch

        sys.exit(watch(formulas, python, sim_time, exit_early, as_json))
    judges: list[Judge] = []
    with Interruption() as interruption, suppress(KeyboardInterrupt):
        binds = [formula.bind for formula in formulas]
        stream = Stream(sys.stdin.buffer, _INPUT, binds, time, rate, signals, text.encoding, text.columns)
        pairs = zip(formulas, stream.monitors, strict=True)
        judges = [Judge(formula.name, monitor, _INPUT, as_json) for formula, monitor in pairs]
        for row in stream:
            with interruption.deferred():
                for judge in judges:
                    judge.step(row)
            if exit_early and are_decided(judges):
                sys.exit(exit_status(judges))
    if not judges:
        raise Error(f"{_INPUT} has no rows of data")
    finish_all(judges)
    sys.exit(exit_status(judges))
