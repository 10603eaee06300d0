from __future__ import annotations

from pathlib import Path

import click

from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.progress import progress_bar
from runtime.commands.values import OUTPUT_FILE


@click.command("learn")
@click.argument("logs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", metavar="MODEL.json", type=OUTPUT_FILE, help="Where to keep the model.")
@click.option(
    "--sensors",
    "groups",
    metavar="NAME,NAME...",
    multiple=True,
    help="A group of sensors to cluster together. May be repeated.  [default: found from the data]",
)
@click.option(
    "--rule",
    type=click.Choice(["silhouette", "paper"]),
    default="silhouette",
    show_default=True,
    help="How to find the number of outcomes.",
)
@click.option(
    "--linkage",
    type=click.Choice(["average", "ward", "complete", "single"]),
    default="average",
    show_default=True,
    help="How to measure the distance between two clusters.",
)
@click.option(
    "--plot",
    "--picture",
    "plot",
    metavar="PICTURE",
    type=OUTPUT_FILE,
    help="Draw prototypes and their pieces (.png, .svg, .pdf).",
)
@click.option("--pieces", is_flag=True, help="Also print each group's outcomes, with every piece.")
@overwrite_option
@log_options
def command(
    logs: tuple[Path, ...],
    output: Path | None,
    groups: tuple[str, ...],
    rule: str,
    linkage: str,
    plot: Path | None,
    pieces: bool,
    overwrite: bool,
    reading: Reading,
) -> None:
    """Learn what each activity does, and print a summary.

    LOGS are folders from `acl explore`, or any logs with an `activity` column that names the running
    activity and reads `idle` when there is none.
    """
    from acl import learn
    from acl.learn.model_files import model_output
    from acl.learn.operators.plot import plot_output
    from runtime.trials.experiences import Sources, find_logs, relocated

    paths = find_logs(logs)
    if output:
        model_output(output, learn.Operators, overwrite=overwrite, suffix=".json")
    if plot:
        plot_output(plot, overwrite=overwrite)
    sources = Sources(paths, reading.open)
    with progress_bar("reading", len(paths)) as advance:
        experiences = learn.cut_experiences(sources.traces(advance))
    with progress_bar("learning", len(experiences.all)) as advance:
        model = learn.learn_operators(
            experiences,
            groups=[[name.strip() for name in group.split(",")] for group in groups],
            notes=sources.notes(one.activity for one in experiences.all),
            linkage=linkage,
            rule=rule,
            advance=advance,
        )
    if output:
        learn.write_model(output, relocated(model, Path(), output.parent), overwrite=overwrite)
    if plot:
        learn.plot_operators(model, plot, overwrite=overwrite)
    click.echo(learn.summarize(model, every_group=pieces))
