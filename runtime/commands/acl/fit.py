from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qsl.outputs import Output
from runtime.commands.options import json_option, overwrite_option

if TYPE_CHECKING:
    from acl.learn import ForwardModel
    from acl.learn.forward import Examples

_FILE = click.Path(dir_okay=False, path_type=Path)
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
    help="Learn only from the trials, or rows, on which this holds. Given several, they are compared with "
    "each other and with none, and the best is used.",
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
@click.option("-o", "--output", metavar="MODEL.json", type=_FILE, help="Store the model for `acl plan`.")
@click.option("--export", metavar="FILE.acl", type=_FILE, help="Write the model as ACL functions.")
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
        click.echo(f"note: {forward.printable(note)}", err=True)
    labels: list[str | None] = list(examples.passes)
    labels = labels if len(labels) == 1 else [None, *labels]
    enough = [label for label in labels if examples.usable(label).sum() >= forward.FEWEST_ROWS]
    models = {
        label: forward.fit_model(examples, label, smooth=not no_smoothing, tree_only=tree_only)
        for label in enough or labels
    }
    model = replace(forward.best_model(list(models.values())), performer=performer, task_sources=task_sources)
    if as_json:
        compared = [_errors(examples, label, models.get(label)) for label in labels]
        click.echo(json.dumps({"examples": len(examples.X), "filter": model.filter, "compared": compared}))
    else:
        click.echo("\n".join([*_trees(model), *_comparison(examples, labels, models, model)]))
    if exported:
        exported.write(forward.export_model(model))
    if output:
        write_model(output, relocated(model, Path(), output.parent), overwrite=overwrite)


def _errors(examples: Examples, label: str | None, model: ForwardModel | None) -> dict[str, Any]:
    errors = model and {
        effect.name: dict(zip(("mae", "rmse"), effect.errors, strict=True)) for effect in model.effects
    }
    return {"filter": label, "rows": int(examples.usable(label).sum()), "errors": errors}


def _trees(model: ForwardModel) -> Iterator[str]:
    from acl.learn import forward

    for effect in model.effects:
        count, name = sum(1 for _ in forward.leaves(effect.tree)), forward.printable(effect.name)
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


def _comparison(
    examples: Examples,
    labels: Sequence[str | None],
    models: dict[str | None, ForwardModel],
    best: ForwardModel,
) -> Iterator[str]:
    from acl.learn.forward import printable

    titles = [f"{printable(name)} {measure}" for name in examples.effects for measure in ("MAE", "RMSE")]
    rows = [["filter", "rows", *titles]]
    for label in labels:
        effects = models[label].effects if label in models else ()
        errors = [f"{error:.4g}" for effect in effects for error in effect.errors]
        rows.append([label or "none", f"{examples.usable(label).sum():,}", *(errors or "-" * len(titles))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"errors by 10-fold cross-validation, of {len(examples.X):,} examples:"
    for first, *rest in rows:
        yield "  " + "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
    if len(labels) > 1:
        yield f"the best filter is {best.filter or 'none'}"
