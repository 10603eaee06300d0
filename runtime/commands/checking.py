"""What the commands that check logs share: choosing formulas, and putting them to many logs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import click

import qsl
from qsl import core
from qsl.errors import Place, Source
from qsl.language import gather, parse_expression, whole
from qsl.language.constants import SUPPLIED, Constants
from qsl.traces import Log
from runtime.commands.constants import define_option
from runtime.commands.group import report
from runtime.commands.logs import Reading
from runtime.commands.progress import progress_bar
from runtime.process.workers import Workers

Answer = TypeVar("Answer")
# Runs in a worker, so it is a module's function and its answer is plain data that holds on to no trace.
Question: TypeAlias = Callable[[qsl.Formula, Log], Answer]


@dataclass(frozen=True)
class Overrides:
    """What options put in place of a file's own statements."""

    constants: Mapping[str, str] = field(default_factory=dict)
    statements: Mapping[str, str] = field(default_factory=dict)  # by `from`, `to` or `stale`


@dataclass(frozen=True)
class Selection:
    """Which formulas to check."""

    spec: str | None = None
    names: tuple[str, ...] = ()
    expressions: tuple[str, ...] = ()
    overrides: Overrides = field(default_factory=Overrides)

    @staticmethod
    def of(
        files: tuple[str, ...], expressions: tuple[str, ...], names: tuple[str, ...], overrides: Overrides
    ) -> tuple[Selection, tuple[str, ...]]:
        """What a command line selects, and the files on it that come after any SPEC.qsl."""
        has_spec = bool(files) and files[0].lower().endswith(".qsl")
        if stray := [name for name in files[1:] if name.lower().endswith(".qsl")]:
            raise click.UsageError(f"{stray[0]} is not a log; give one .qsl file, before the logs")
        if not has_spec and (names or not expressions):
            raise click.UsageError(f"give a .qsl file first{'' if names else ', or a formula with -e'}")
        return Selection(files[0] if has_spec else None, names, expressions, overrides), files[has_spec:]

    def specification(self) -> qsl.Spec:
        """The file, with the values that options give to its constants and settings."""
        constants = Constants(self.overrides.constants)

        def read(path: str, place: Place | None) -> Source:
            return constants.edited(Source.read(path, place))

        scope = gather(Source("<formula>", "") if self.spec is None else read(self.spec, None), read)
        constants.supply(scope, (parse_expression(whole(Source("<formula>", e))) for e in self.expressions))
        constants.require_all_set()
        return qsl.Spec(scope).overruled(self.overrides.statements)

    def load(self) -> list[qsl.Formula]:
        """The formulas that were named or given, or else all those of the file."""
        spec = self.specification()
        chosen = [*(spec[name] for name in self.names), *map(spec.formula, self.expressions)]
        if not chosen and not spec:
            raise qsl.Error(f"{self.spec} has no formulas; write one as: formula NAME = always(x < 5)")
        return chosen or list(spec.values())


def choice_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds -e and -f, which `Selection.of` takes as `expressions` and `names`."""
    expressions = click.option(
        "-e",
        "--expression",
        "expressions",
        metavar="FORMULA",
        multiple=True,
        help="A formula to use instead of a file's. It may use the definitions of a SPEC.qsl given too.",
    )
    names = click.option(
        "-f", "--formula", "names", metavar="NAME", multiple=True, help="Use only this formula of SPEC.qsl."
    )
    return expressions(names(command))


def evidence_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds -D, --from, --to and --stale, and passes them to the command as `overrides`."""
    counted = "this long after its start or, if negative, before its end"

    @define_option
    @click.option("--from", "start", metavar="TIME", help=f"Judge each log from {counted}: 5s, -1min.")
    @click.option("--to", "end", metavar="TIME", help=f"Judge each log up to {counted}.")
    @click.option("--stale", metavar="SPAN", help="How long every silent signal keeps its value: 2s, never.")
    @wraps(command)
    def with_overrides(
        start: str | None, end: str | None, stale: str | None, constants: dict[str, str], **rest: Any
    ) -> Any:
        given = {"from": start, "to": end, "stale": stale}
        statements = {word: text for word, text in given.items() if text is not None}
        return command(overrides=Overrides(constants, statements), **rest)

    return with_overrides


json_lines_option = click.option(
    "--json", "as_json", is_flag=True, help="Print a line of JSON for each trace and formula."
)


def formula_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `(SPEC.qsl | -e FORMULA) LOG...`, and passes it to the command as `selection` and `paths`."""

    @click.argument(
        "files", nargs=-1, metavar="(SPEC.qsl | -e FORMULA) LOG...", type=click.Path(readable=False)
    )
    @choice_options
    @evidence_options
    @wraps(command)
    def with_selection(
        files: tuple[str, ...],
        expressions: tuple[str, ...],
        names: tuple[str, ...],
        overrides: Overrides,
        **rest: Any,
    ) -> Any:
        selection, paths = Selection.of(files, expressions, names, overrides)
        if not paths:
            raise click.UsageError("give at least one log")
        return command(selection=selection, paths=paths, **rest)

    return with_selection


@dataclass(frozen=True)
class Finding(Generic[Answer]):
    trace: str
    formula: str | None  # None if the file could not be opened
    answer: Answer | qsl.Error


@contextmanager
def survey(
    question: Question[Answer],
    formulas: Sequence[qsl.Formula],
    arguments: Sequence[str],
    reading: Reading,
    workers: Workers,
    earlier_output: Path | None = None,
) -> Iterator[Iterator[Finding[Answer]]]:
    """Gives a finding for each trace and formula, in order. Errors are also printed, once a file."""
    found = reading.find(arguments)
    if earlier_output and len(found) > 1:
        found = {
            name: error for name, error in found.items() if Path(name).resolve() != earlier_output.resolve()
        }
    names = [name for name, error in found.items() if error is None]
    if workers.local_count(len(names)) > 1:
        # Forked workers inherit the kernels, so each need not load or compile its own.
        qsl.formula("always(x > 0)").check({"x": [1.0]})
    folder = str(Path.cwd()) if workers.cluster else ""  # its workers have a folder of their own
    work = partial(ask_file, question, formulas, reading, folder)

    def findings(outcomes: Iterator[list[Finding[Answer]] | qsl.Error]) -> Iterator[Finding[Answer]]:
        for name, error in found.items():
            outcome, printed = error or next(outcomes), set()
            if isinstance(outcome, qsl.Error):
                outcome = [Finding[Answer](name, None, outcome)]
            for finding in outcome:
                if isinstance(finding.answer, qsl.Error) and str(finding.answer) not in printed:
                    printed.add(str(finding.answer))
                    report(finding.answer)
                yield finding

    with progress_bar("checking", len(names)) as advance, workers.map(work, names, advance) as outcomes:
        yield findings(outcomes)


def ask_file(
    question: Question[Answer], formulas: Sequence[qsl.Formula], reading: Reading, folder: str, name: str
) -> list[Finding[Answer]]:
    logs = reading.open(Path(folder, name), name)
    _refuse_signals_as_constants(formulas, logs[0], name)
    if len(formulas) > 1:
        _read_once(logs[0], formulas)
    findings = []
    for log in logs:
        for formula in formulas:
            answer: Answer | qsl.Error
            try:
                answer = question(formula, log)
            except (qsl.Error, OSError) as error:
                answer = _as_error(name, error)
            findings.append(Finding(log.name, formula.name, answer))
    return findings


def _refuse_signals_as_constants(formulas: Sequence[qsl.Formula], log: Log, name: str) -> None:
    """-D may supply a name that nothing defines, but must not hide a signal."""
    definitions = formulas[0].spec.scope.definitions if formulas else {}
    for constant, definition in definitions.items():
        if definition.place.source.name == SUPPLIED and log.names.find(constant):
            raise qsl.Error(f"-D {constant}: it is a signal of {name}, not a constant")


def _read_once(log: Log, formulas: Sequence[qsl.Formula]) -> None:
    """Fills the log's cache in one pass. Any error comes up again with the formula that it concerns."""
    roots: list[core.Node] = []
    for formula in formulas:
        with suppress(qsl.Error):
            bound = formula.bind(log.names)
            roots += [bound.root, *(column.term for column in bound.collected)]
    with suppress(qsl.Error, OSError):
        log.read([signal.channel for signal in core.signals(*roots)])


def _as_error(path: str, error: qsl.Error | OSError) -> qsl.Error:
    if isinstance(error, OSError):
        return qsl.Error(f"cannot read {path}: {error.strerror or error}")
    return qsl.Error.of(error.diagnostics)  # a traceback would keep the trace in memory
