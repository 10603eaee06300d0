import shutil
import sys
import tempfile
from pathlib import Path

import click

import acl
from qsl.errors import Error, Source
from runtime.commands.group import BAD_INPUT, report


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 if any file would change.")
def command(files: tuple[Path, ...], check: bool) -> None:
    """Rewrite ACL files in the standard layout, keeping their comments.

    With - for a file, format standard input to standard output.
    """
    status = 0
    for path in files:
        try:
            if _format(path, check) and check:
                status = max(status, 1)
        except (Error, OSError) as error:
            report(error)
            status = BAD_INPUT
    sys.exit(status)


def _format(path: Path, check: bool) -> bool:
    """Whether the layout was not the standard one."""
    if path.suffix.lower() == ".qsl":
        raise Error(f"{path} is QSL, and this command formats ACL")
    is_piped = str(path) == "-"
    source = Source("<stdin>", sys.stdin.read()) if is_piped else Source.read(path)
    formatted = acl.reformat(source.text, source.name)
    differs = formatted != source.text
    if check:
        if differs:
            click.echo(f"would reformat {source.name}")
    elif is_piped:
        click.echo(formatted, nl=False)
    elif differs:
        _replace(path.resolve(), formatted)
        click.echo(f"reformatted {path}")
    return differs


def _replace(path: Path, text: str) -> None:
    """Swap the new text in whole, so that a full disk or an interruption cannot lose the program."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        draft.write_text(text, encoding="utf-8")
        shutil.copymode(path, draft)
        draft.replace(path)
