from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qsl.outputs import Output
from qsl.wording import printable
from runtime.commands.options import json_option, overwrite_option
from runtime.commands.values import OUTPUT_FILE

if TYPE_CHECKING:
    from acl.learn import ForwardModel
    from acl.learn.forward import Examples, Fitted

_MOST_LEAVES_SHOWN = 60


@click.command("fit")
@click.argument(
    "paths",
    metavar="[TASK.qsl] (FOLDER... | TABLE)",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path),
)
@click.option(
    "--filter",
    "filters",
    metavar="FORMULA",
    multiple=True,
    help="Learn only from the trials, or rows, on which this holds. Given several, it uses the one that "
    "most improves the predictions of what it keeps, or none.",
)
@click.option("--target", "targets", metavar="COLUMN", multiple=True, help="What to predict, with no task.")
@click.option(
    "--input",
    "inputs",
    metavar="COLUMN",
    multiple=True,
    help="What to predict it from.  [default: every other column of numbers]",
)
@click.option(
    "--no-smoothing", is_flag=True, help="Use each leaf's own model: better for data with no noise."
)
@click.option("--tree-only", is_flag=True, help="Learn the paper's M5' tree alone, with no Gaussian process.")
@click.option(
    "-o", "--output", metavar="MODEL.json", type=OUTPUT_FILE, help="Store the model for `acl plan`."
)
@click.option("--export", metavar="FILE.acl", type=OUTPUT_FILE, help="Write the model as ACL functions.")
@overwrite_option
@json_option
def command(
    paths: tuple[Path, ...],
    filters: tuple[str, ...],
    targets: tuple[str, ...],
    inputs: tuple[str, ...],
    no_smoothing: bool,
    tree_only: bool,
    output: Path | None,
    export: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Learn a forward model from trials or a table.

    A FOLDER is one that `acl babble` wrote. Prints the model and its cross-validated errors.
    """
    from acl.learn import forward, write_model
    from acl.learn.model_files import model_output
    from runtime.commands.forward_models import gather, relocated

    if output:
        model_output(output, forward.ForwardModel, overwrite=overwrite, suffix=".json")
    exported = Output(export, "exported model", overwrite=overwrite, suffix=".acl") if export else None
    examples, performer, task_sources = gather(paths, filters, targets, inputs)
    for note in examples.notes:
        click.echo(f"note: {printable(note)}", err=True)
    fits = forward.fit_filters(examples, smooth=not no_smoothing, tree_only=tree_only)
    model = replace(forward.best_model(list(fits.values())), performer=performer, task_sources=task_sources)
    compared = [_Scores.of(examples, label, fits) for label in dict.fromkeys([*fits, *examples.passes])]
    if as_json:
        listed = list(map(asdict, compared))
        click.echo(json.dumps({"examples": len(examples.X), "filter": model.filter, "compared": listed}))
    else:
        click.echo("\n".join([*_trees(model), *_comparison(examples, compared)]))
        if len(compared) > 1:
            click.echo(f"the best filter is {model.filter or 'none'}")
    if exported:
        exported.write(forward.export_model(model, examples.X[examples.usable(model.filter)]))
    if output:
        write_model(output, relocated(model, Path(), output.parent), overwrite=overwrite)


@dataclass(frozen=True)
class _Scores:
    """One filter's, as --json prints them."""

    filter: str | None
    rows: int
    errors: dict[str, dict[str, float]] | None  # by effect and measure; None with too few rows

    @staticmethod
    def of(examples: Examples, label: str | None, fits: Mapping[str | None, Fitted]) -> _Scores:
        from acl.learn.forward import errors_on_rows_of

        rows = int(examples.usable(label).sum())
        if label not in fits:
            return _Scores(label, rows, None)
        errors = {}
        for column, effect in enumerate(fits[label].model.effects):
            errors[effect.name] = dict(zip(("mae", "rmse"), effect.errors, strict=True))
            if None in fits and len(fits) > 1:
                errors[effect.name]["unfiltered"] = errors_on_rows_of(fits[label], fits[None])[column]
        return _Scores(label, rows, errors)


def _trees(model: ForwardModel) -> Iterator[str]:
    from acl.learn import forward

    for effect in model.effects:
        count, name = sum(1 for _ in forward.leaves(effect.tree)), printable(effect.name)
        size = f"{count:,} leaves, depth {forward.depth(effect.tree)}" if count > 1 else "one leaf"
        yield f"{name}, seen from {effect.low:.4g} to {effect.high:.4g}: {size}"
        if count <= _MOST_LEAVES_SHOWN:
            yield from forward.tree_lines(effect.tree, [each.name for each in model.inputs], "  ")
        else:
            yield "  (too many to print; --export writes them all)"
        if effect.process:
            chosen = (
                "the tree, corrected by a Gaussian process"
                if effect.process.corrects_tree
                else "a Gaussian process"
            )
            yield f"  plans use {chosen}: RMSE {effect.process.rmse:.3g} (the tree alone: {effect.rmse:.3g})"
        yield ""


def _comparison(examples: Examples, compared: Sequence[_Scores]) -> Iterator[str]:
    measures = {"mae": "MAE", "rmse": "RMSE", "unfiltered": "unfiltered"}
    first = compared[0].errors or {}
    columns = [(effect, measure) for effect in first for measure in first[effect]]
    rows = [["filter", "rows", *(f"{printable(effect)} {measures[measure]}" for effect, measure in columns)]]
    for each in compared:
        errors = [
            f"{each.errors[effect][measure]:.4g}" if each.errors else "-" for effect, measure in columns
        ]
        rows.append([each.filter or "none", f"{each.rows:,}", *errors])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"errors by 10-fold cross-validation, of {len(examples.X):,} examples:"
    for label, *rest in rows:
        yield "  " + "  ".join([label.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
    if any(measure == "unfiltered" for _, measure in columns):
        yield "a filter must beat `unfiltered`: the MAE, on the same rows, of the model with no filter"
