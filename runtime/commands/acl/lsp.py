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
def command(robot: str) -> None:
    """Run the language server on standard input and output."""
    require("pygls", "editor", "the language server")
    from runtime.editor.server import serve

    serve(robot)
