import threading
from contextlib import suppress
from pathlib import Path

import click

from qsl.errors import Error
from runtime.commands.checking import Overrides, Selection, choice_options
from runtime.commands.options import connect_option, overwrite_option


@click.command("view")
@click.argument("files", metavar="[RECORDING [SPEC.qsl]]", nargs=-1)
@click.option(
    "-o",
    "--output",
    metavar="FILE.html",
    type=click.Path(path_type=Path),
    help="Where to write.  [default: view.html]",
)
@choice_options
@overwrite_option
@connect_option
@click.option("--port", type=click.IntRange(0, 65535), help="The port for --connect.  [default: a free one]")
def command(
    files: tuple[str, ...],
    output: Path | None,
    expressions: tuple[str, ...],
    names: tuple[str, ...],
    overwrite: bool,
    connect: str | None,
    port: int | None,
) -> None:
    """Draw a recorded run as one HTML file.

    It shows the timeline, source, signals and scene, and the formulas that fail.
    With --connect, show the daemon's run live, at an address on this machine, until Ctrl-C.
    """
    if connect is not None:
        if files or output or expressions or names:
            raise click.UsageError("--connect takes no recording, formula or output")
        _serve(connect or None, port or 0)
        return
    specs = tuple(name for name in files if name.lower().endswith(".qsl"))
    recordings = [name for name in files if name not in specs]
    if len(recordings) != 1 or port is not None:
        raise click.UsageError(
            "give one recording, or --connect" if port is None else "--port needs --connect"
        )

    from qsl.outputs import Output
    from runtime.view.recorded import recording_page

    formulas = []
    if specs or expressions or names:
        selection, _ = Selection.of(specs, expressions, names, Overrides())
        formulas = selection.load()
    path = output or Path("view.html")
    if any(path.resolve() == Path(name).resolve() for name in files):
        raise Error(f"{path} is one of the files to read; choose another name")
    destination = Output(path, "view", overwrite=overwrite)
    html, notes = recording_page(recordings[0], formulas)
    destination.write(html)
    for note in notes:
        click.echo(f"note: {note}", err=True)
    click.echo(f"wrote {path}")


def _serve(socket: str | None, port: int) -> None:
    from runtime.daemon import Client
    from runtime.view.live import Server

    with Client(socket) as client, Server(client, port) as server, suppress(KeyboardInterrupt):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        click.echo(server.address)
        server.feed.follow()
        click.echo(f"{server.feed.lost}; the page stays until Ctrl-C", err=True)
        threading.Event().wait()
