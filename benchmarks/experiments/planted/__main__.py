import json
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.experiments.planted.bugs import BUGS, SEARCHES
from benchmarks.measure import table


def falsify(name, bug, options):
    """What `acl falsify` says of a copy of the example, with the bug in it if there is one."""
    search = SEARCHES[name]
    with TemporaryDirectory() as folder:
        program = Path(
            shutil.copytree(files("acl.programs") / "pioneer", f"{folder}/pioneer"), search.example
        )
        if bug:
            text = program.read_text()
            assert text.count(bug.right) == 1, f"{search.example} has changed"
            program.write_text(text.replace(bug.right, bug.wrong))
        spec = Path(__file__).with_name(f"{name}.qsl")
        command = [Path(sys.executable).with_name("acl"), "falsify", program, spec, "-o", f"{folder}/found"]
        command += ["--robot", f"sim:pioneer:{search.world}", "--limit", search.limit, "--json"]
        done = subprocess.run(
            list(map(str, [*command, *search.options, *options])), capture_output=True, text=True, check=False
        )
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{name}: {done.stderr}")
    return json.loads(done.stdout)


def finding(answer):
    if not answer["found"]:
        return ["not found", answer["runs"], ""]
    values = [f"{name} = {value:g}" for name, value in answer["parameters"].items()]
    return [
        answer["formula"],
        answer["runs"],
        ", ".join([*values, f"seed {answer['seed']}", *answer["faults"]]),
    ]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SEARCHES)))
@click.option("--unmodified", is_flag=True)
@click.option("--runs", default=100)
@click.option("--seed", default=0)
@click.option("--jobs", default=2)
def main(names, unmodified, runs, seed, jobs):
    options = ["--runs", runs, "--seed", seed, "--jobs", jobs]
    cases = dict.fromkeys(SEARCHES) if unmodified else {bug.search: bug for bug in BUGS}
    rows = []
    for name in names or cases:
        bug = cases[name]
        rows.append([name, bug.slip if bug else "none", *finding(falsify(name, bug, options))])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    table(f"falsifying the examples, seed {seed}", ["example", "bug", "violates", "runs", "shrunk to"], rows)


main()
