import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

import qsl
from qsl import reasoner
from runtime.commands.checking import Overrides, Selection, choice_options
from runtime.commands.constants import define_option
from runtime.commands.group import NOT_SATISFIED
from runtime.commands.options import overwrite_option

_VERDICTS = {True: ("consistent", "green"), False: ("inconsistent", "red"), None: ("undecided", "yellow")}
_FOLLOWS = {True: "follows", False: "does not follow", None: "undecided whether it follows"}


@click.command("reason")
@click.argument("spec", required=False, metavar="(SPEC.qsl | -e FORMULA)")
@choice_options
@define_option
@click.option("--follows", metavar="FACT", multiple=True, help="Ask whether FACT holds in every such scene.")
@click.option(
    "--possible",
    metavar="'CALCULUS(A, B)'",
    multiple=True,
    help="List the relations that occur in some scene, as in 'allen(a, c)' or 'point(x, y)'.",
)
@click.option("--consequences", is_flag=True, help="List what follows about each pair of objects.")
@click.option(
    "--picture",
    "--plot",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Draw the scene: PNG, SVG or PDF.",
)
@overwrite_option
@click.option("--measured", is_flag=True, help="Count ends within the tolerance as equal, as on a trace.")
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=float,
    default=reasoner.TIME_LIMIT,
    show_default=True,
    help="For each question; after it the answer is undecided.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each formula.")
def command(
    spec: str | None,
    expressions: tuple[str, ...],
    names: tuple[str, ...],
    constants: dict[str, str],
    follows: tuple[str, ...],
    possible: tuple[str, ...],
    consequences: bool,
    picture: Path | None,
    overwrite: bool,
    measured: bool,
    time_limit: float,
    as_json: bool,
) -> None:
    """Say whether any scene satisfies a formula.

    Prints the coordinates of a scene, or the constraints that conflict. Exits with 0 if every formula is
    consistent and every --follows fact follows, 1 if not or if that is undecided, and 2 on bad input.
    """
    if spec is None and (names or not expressions):
        raise click.UsageError(f"give a .qsl file{'' if names else ', or a formula with -e'}")
    formulas = Selection(spec, names, expressions, Overrides(constants)).load()
    if not names and not expressions:
        formulas = _about_one_scene(formulas)
    if picture and len(formulas) > 1:
        raise click.UsageError("--picture draws one formula; choose it with -f NAME")
    if picture:
        from qsl.reasoner.picture import picture_output  # loads matplotlib

        picture_output(picture, overwrite=overwrite)
    all_well = True
    for formula in formulas:
        facts = qsl.reason(formula, time_limit=time_limit, measured=measured)
        summary = facts.summary(follows, possible, consequences=consequences)
        click.echo(json.dumps(summary) if as_json else "\n".join(_lines(summary)))
        if picture and facts.consistent:
            facts.draw(picture, overwrite=overwrite)
        elif picture:
            click.echo(f"note: {picture} was not written: there is no scene to draw", err=True)
        all_well &= facts.consistent is True and all(each["follows"] for each in summary["follows"])
    sys.exit(0 if all_well else NOT_SATISFIED)


def _about_one_scene(formulas: list[qsl.Formula]) -> list[qsl.Formula]:
    """A file may also hold formulas about traces. If it has no others, that is the error to report."""
    obstacles = {formula: reasoner.beyond_scenes(formula.bind_scene()) for formula in formulas}
    kept = [formula for formula, obstacle in obstacles.items() if obstacle is None]
    for formula, obstacle in obstacles.items():
        if kept and obstacle is not None:
            click.echo(f"note: skipped {formula.name}: {obstacle.diagnostics[0].message}", err=True)
    return kept or formulas


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    verdict = click.style(*_VERDICTS[summary["consistent"]])
    yield f"{summary['formula']}: {verdict}{'' if summary['consistent'] else ': ' + summary['explanation']}"
    yield from _scene(summary["witness"] or {}, "  ")
    if summary["conflict"] and not summary["conflict_is_minimal"]:
        yield "  some of these may not be part of the conflict:"
    for each in summary["conflict"]:
        yield f"  {each['file']}:{each['line']}:{each['column']}: {' '.join(each['text'].split())}"
    for each in summary["follows"]:
        yield f"{_FOLLOWS[each['follows']]}: {each['fact']}"
        yield from _scene(each["counterexample"] or {}, "  ")
    for each in summary["possible"]:
        yield f"possible for {each['question']}: {_listed(each['relations'])}"
        if each["undecided"]:
            yield f"  undecided: {_listed(each['undecided'])}"
    if summary["consistent"] and "consequences" in summary:
        yield "consequences:" if summary["consequences"] else "consequences: none"
        yield from (f"  {fact}" for fact in summary["consequences"])


def _listed(relations: list[Any]) -> str:
    return " | ".join(each if isinstance(each, str) else ",".join(each) for each in relations) or "none"


def _scene(witness: Mapping[str, float | str], indent: str) -> Iterator[str]:
    """A line for each object, or signal."""
    lines = defaultdict(list)
    for name, value in witness.items():
        shown = json.dumps(value, ensure_ascii=False).removesuffix(".0")
        lines[name.rpartition(".")[0] or name].append(f"{name} = {shown}")
    return (indent + ", ".join(parts) for parts in lines.values())
