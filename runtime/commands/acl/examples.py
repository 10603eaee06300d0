import shutil
from importlib.resources import files
from pathlib import Path

import click

from qsl.outputs import whole_folder


@click.command("examples")
@click.argument("folder", default="programs", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Copy the example programs into a new FOLDER.

    The default is programs, which is where the manual looks for them.
    """
    ignored = shutil.ignore_patterns("__init__.py", "__pycache__")
    with whole_folder(folder) as draft:
        shutil.copytree(str(files("acl.programs")), draft, ignore=ignored, dirs_exist_ok=True)
    click.echo(f"The examples are in {folder}. To see the main job: sh {folder / 'demo.sh'}")
