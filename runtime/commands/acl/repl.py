from __future__ import annotations

import json
import signal
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.options import Connectable, connect_option, setup_options

if TYPE_CHECKING:
    from runtime.control.setup import Setup


@click.command("repl", cls=Connectable)
@click.argument("files", metavar="[FILE]...", nargs=-1)
@setup_options
@connect_option
def command(files: tuple[str, ...], setup: Setup | None, connect: str | None) -> None:
    """Control a robot interactively, after loading each FILE.

    With piped input it exits with 2 if there was an error, and with 1 if a form was cancelled.
    """
    from runtime.daemon import Client
    from runtime.daemon.private import private_daemon
    from runtime.repl import Session

    with ExitStack() as stack:
        path = stack.enter_context(private_daemon(setup)) if setup else connect
        for number in (signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(1)))
        session = Session(stack.enter_context(Client(path)))
        for file in files:
            session.enter(f"(load {json.dumps(file, ensure_ascii=False)})")
        if sys.stdin.isatty():
            from runtime.repl.terminal import Terminal

            Terminal(session).run()
        else:
            session.read_piped(sys.stdin)
            sys.exit(BAD_INPUT if session.had_error else NOT_SATISFIED if session.was_cancelled else 0)
