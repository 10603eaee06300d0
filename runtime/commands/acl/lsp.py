import click

from qsl.extras import require


@click.command("lsp")
@click.option(
    "--robot",
    metavar="ROBOT",
    default="sim:pioneer",
    show_default=True,
    help="The robot for files that name none in a comment.",
)
@click.option(
    "--run-drivers",
    is_flag=True,
    help="Run the Python of any FILE.py:CLASS driver that an opened file names.",
)
def command(robot: str, run_drivers: bool) -> None:
    """Run the language server on standard input and output."""
    require("pygls", "editor", "the language server")
    from runtime.editor.server import serve

    serve(robot, run_drivers)
