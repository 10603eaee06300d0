import sys
from pathlib import Path
from textwrap import indent

import click

from qsl.errors import Error
from qsl.outputs import Output
from qsl.report import Verdict, junit_xml, visible
from runtime.commands.options import overwrite_option
from runtime.commands.verdicts import exit_status, junit_option, summary
from runtime.testing.finding import files_in

_WORDS = {"held": ("passed", "green"), "failed": ("failed", "red"), "error": ("error", "red")}


@click.command("test")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("-k", "part", metavar="TEXT", default="", help="Run only the tests with this in their names.")
@junit_option
@overwrite_option
def command(paths: tuple[Path, ...], part: str, junit: Path | None, overwrite: bool) -> None:
    """Run define-test forms, and list untested branches.

    A PATH is a file or a folder, by default this one. Exits with 0 if every test passes, 1 if one fails,
    and 2 on a mistake or if there is no test.
    """
    from acl import Coverage
    from runtime.testing.suite import Suite

    results = Output(junit, "JUnit report", overwrite=overwrite) if junit else None
    files = [file for path in paths or [Path()] for file in (files_in(path) if path.is_dir() else [path])]
    verdicts: list[Verdict] = []
    coverage = Coverage()
    for file in dict.fromkeys(files):
        try:
            suite = Suite(file)
        except Error as error:
            verdicts.append(_shown(Verdict(str(file), None, "error", str(error))))
            continue
        chosen = [test for test in suite.tests if part.casefold() in test.name.casefold()]
        verdicts += (_shown(suite.run(test)) for test in chosen)
        coverage |= suite.coverage()
    if not verdicts:
        where = ", ".join(map(str, paths)) or "this folder"
        raise Error(f"there is no define-test{part and f' with {part} in its name'} in {where}")
    if coverage.branches:
        click.echo(f"{len(coverage.reached)} of {len(coverage.branches)} branches covered")
        for branch in coverage.missed:
            click.echo(visible(f"  not reached: {branch}"))
    click.echo(summary(verdicts).replace("held", "passed"))
    if results:
        results.write(junit_xml(verdicts))
    sys.exit(exit_status(verdicts))


def _shown(verdict: Verdict) -> Verdict:
    name = visible(": ".join(filter(None, [verdict.trace, verdict.formula])))
    click.echo(f"{name}: {click.style(*_WORDS[verdict.outcome])}")
    if verdict.outcome != "held":
        click.echo(indent(visible(verdict.explanation), "  "))
    return verdict
