"""What the commands that check logs share: choosing formulas, and checking one file against them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import qsl
from qsl import core
from qsl.traces import Log
from runtime.commands.logs import Reading

if TYPE_CHECKING:
    from qsl.checker import Result

NOT_SATISFIED = 1


@dataclass(frozen=True)
class Selection:
    """Which formulas to check. It can be sent to another process."""

    spec: str | None = None
    names: tuple[str, ...] = ()
    expressions: tuple[str, ...] = ()

    def load(self) -> list[qsl.Formula]:
        """The formulas that were named or given, or else all those of the file."""
        if self.spec is None:
            return [qsl.formula(text) for text in self.expressions]
        spec = qsl.load(self.spec)
        chosen = [*(spec[name] for name in self.names), *map(spec.formula, self.expressions)]
        if not chosen and not spec:
            raise qsl.Error(f"{self.spec} has no formulas; write one as: formula NAME = always(x < 5)")
        return chosen or list(spec.values())


def formula_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `(SPEC.qsl | -e FORMULA) TRACE...`, and passes it to the command as `selection` and `paths`."""

    @click.argument(
        "files", nargs=-1, metavar="(SPEC.qsl | -e FORMULA) TRACE...", type=click.Path(readable=False)
    )
    @click.option(
        "-e",
        "--expression",
        "expressions",
        metavar="FORMULA",
        multiple=True,
        help="A formula to use instead of a file's. It may use the definitions of a SPEC.qsl given too.",
    )
    @click.option(
        "-f", "--formula", "names", metavar="NAME", multiple=True, help="Use only this formula of SPEC.qsl."
    )
    @wraps(command)
    def with_selection(
        files: tuple[str, ...], expressions: tuple[str, ...], names: tuple[str, ...], **rest: Any
    ) -> Any:
        has_spec = bool(files) and files[0].lower().endswith(".qsl")
        if not has_spec and (names or not expressions):
            raise click.UsageError(f"give a .qsl file first{'' if names else ', or a formula with -e'}")
        if not (paths := files[has_spec:]):
            raise click.UsageError("give at least one trace")
        return command(
            selection=Selection(files[0] if has_spec else None, names, expressions), paths=paths, **rest
        )

    return with_selection


def results(path: str, formulas: Sequence[qsl.Formula], reading: Reading) -> Iterator[Result | qsl.Error]:
    """A result for each trace of a file and each formula, or the error that prevents it, each error once."""
    try:
        logs = reading.open(path)
    except (qsl.Error, OSError) as error:
        yield _as_error(path, error)
        return
    if len(formulas) > 1:
        _read_once(logs[0], formulas)
    reported = set()
    for log in logs:
        for formula in formulas:
            try:
                yield formula.check(log)
            except (qsl.Error, OSError) as error:
                if str(error) not in reported:
                    reported.add(str(error))
                    yield _as_error(path, error)


def check_file(
    path: str, formulas: Sequence[qsl.Formula], reading: Reading
) -> list[dict[str, Any] | qsl.Error]:
    """`results` as plain data, which holds on to no trace and can be sent to another process."""
    return [
        each if isinstance(each, qsl.Error) else each.summary() for each in results(path, formulas, reading)
    ]


def passes(summary: dict[str, Any], strict: bool) -> bool:
    return summary["holds"] is True and not (strict and summary["vacuous"])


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
    return error.with_traceback(None)
