from contextlib import ExitStack
from pathlib import Path

import click

from qsl.errors import Error
from runtime.commands.options import gui_option, seed_option


@click.command("emulate")
@click.argument("world", default="")
@click.option(
    "--firmware",
    type=click.Choice(["psos", "p2os", "aros", "arcos"], case_sensitive=False),
    default="psos",
    show_default=True,
    help="The controller to play: of a Pioneer 1, a Pioneer 2, or an early or late Pioneer 3.",
)
@click.option("--link", type=click.Path(path_type=Path), help="Give the port this name too, while it lasts.")
@seed_option(help="The scene and its noise.")
@gui_option
def command(world: str, firmware: str, link: Path | None, seed: int, gui: bool) -> None:
    """Play a Pioneer on a pseudo-terminal, and print the port.

    The simulated Pioneer, in WORLD if given, answers its serial protocol in real time until Ctrl-C.
    Drive it with --robot pioneer:PORT.
    """
    from runtime.control.loop import on_signals
    from runtime.drivers import Options, create
    from runtime.drivers.pioneer.controller import Controller
    from runtime.sim.pioneer.emulator import Emulator

    signals: list[str] = []
    with ExitStack() as stack:
        body = stack.enter_context(create(f"sim:pioneer:{world}", Options(seed, gui)))
        emulator = stack.enter_context(Emulator(Controller(firmware), body))
        stack.enter_context(on_signals(lambda _, name: signals.append(name)))
        if link:
            try:
                link.symlink_to(emulator.port)
            except OSError as error:
                raise Error(f"cannot make the link {link}: {error.strerror}") from None
            stack.callback(link.unlink, missing_ok=True)
        click.echo(emulator.port)
        click.echo(f"playing {firmware.upper()}; use --robot pioneer:{link or emulator.port}", err=True)
        while not signals:
            emulator.tick()
