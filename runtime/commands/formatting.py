"""The `fmt` command of either language."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import click

from qsl.errors import Error, Source
from qsl.outputs import replace_file
from runtime.commands.group import BAD_INPUT, report

# From a text and its name to the text in the standard layout.
Reformat: TypeAlias = Callable[[str, str], str]


def fmt_command(language: str, reformat: Reformat) -> click.Command:
    @click.command(
        help=f"Rewrite {language.upper()} files in the standard layout, keeping their comments.\n\n"
        "With - for a file, format standard input to standard output."
    )
    @click.argument(
        "files", nargs=-1, required=True, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path)
    )
    @click.option("--check", is_flag=True, help="Change nothing; exit with 1 if any file would change.")
    def fmt(files: tuple[Path, ...], check: bool) -> None:
        status = 0
        for path in files:
            try:
                if _format(path, language, reformat, check) and check:
                    status = max(status, 1)
            except (Error, OSError) as error:
                report(error)
                status = BAD_INPUT
        sys.exit(status)

    return fmt


def _format(path: Path, language: str, reformat: Reformat, check: bool) -> bool:
    """Whether the layout was not the standard one."""
    if (other := path.suffix.lower()[1:]) in ("acl", "qsl") and other != language:
        raise Error(f"{path} is {other.upper()}; format it with {other} fmt")
    is_piped = str(path) == "-"
    source = Source("<stdin>", sys.stdin.read()) if is_piped else Source.read(path)
    formatted = reformat(source.text, source.name)
    differs = formatted != source.text
    if check:
        if differs:
            click.echo(f"would reformat {source.name}")
    elif is_piped:
        click.echo(formatted, nl=False)
    elif differs:
        replace_file(path, formatted)
        click.echo(f"reformatted {path}")
    return differs
