"""`-D NAME=VALUE`, for every command that reads a .qsl file."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import click

from qsl.errors import Source
from runtime.commands.values import named_texts

define_option = click.option(
    "-D",
    "--define",
    "constants",
    metavar="NAME=VALUE",
    multiple=True,
    callback=named_texts,
    help="Set a constant of the .qsl files. May be repeated.",
)


def with_constants(command: click.Command) -> click.Command:
    """Gives -D to an `acl` command, which may meet .qsl files as guards, as tasks or through a program."""
    assert command.callback
    extended = copy(command)
    extended.params, extended.callback = list(command.params), partial(_run, command.callback)
    return define_option(extended)


def _run(callback: Callable[..., Any], /, constants: dict[str, str], **given: Any) -> Any:
    if not constants:
        return callback(**given)
    import acl
    import qsl
    from qsl.language.constants import Constants

    values = Constants(constants)
    with Source.editing(lambda source: values.edited(source) if _is_qsl(source.name) else source):
        # The files are read once beforehand, so that a misspelt name is refused before the robot moves.
        for file in _files(given):
            (qsl.load if _is_qsl(str(file)) else acl.load)(file)
        values.require_all_set()
        return callback(**given)


def _is_qsl(name: str) -> bool:
    return name.lower().endswith(".qsl")


def _files(given: dict[str, Any]) -> Iterator[Path]:
    """The .acl and .qsl files that a command line names, and the programs in the folders of `acl test`."""
    if click.get_current_context().command.name == "test":
        from runtime.testing.finding import files_in

        for path in given["paths"] or [Path()]:
            yield from files_in(path) if path.is_dir() else [path]
        return
    for option, value in given.items():
        for each in value if isinstance(value, tuple) else [value]:
            if option not in ("output", "export") and str(each).lower().endswith((".acl", ".qsl")):
                yield Path(each)
