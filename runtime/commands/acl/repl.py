from __future__ import annotations

import json
import signal
import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.options import Connectable, cleanup_limit_option, connect_option, setup_options

if TYPE_CHECKING:
    from runtime.control.setup import Setup


@click.command("repl", cls=Connectable)
@click.argument("files", metavar="[FILE]...", nargs=-1)
@setup_options
@connect_option
@cleanup_limit_option
def command(files: tuple[str, ...], setup: Setup | None, connect: str | None, cleanup_limit: float) -> None:
    """Control a robot interactively, after loading each FILE.

    With piped input it exits with 2 if there was an error, and with 1 if a form was cancelled.
    """
    from runtime.daemon import Client
    from runtime.daemon.private import private_daemon
    from runtime.repl import Session

    status = NOT_SATISFIED  # if a signal ends it
    with ExitStack() as stack:
        path = stack.enter_context(private_daemon(setup)) if setup else connect
        stack.enter_context(suppress(SystemExit))  # or a fault in closing the robot would go untold
        for number in (signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(1)))
        session = Session(stack.enter_context(Client(path)), cleanup_limit)
        for file in files:
            session.enter(f"(load {json.dumps(file, ensure_ascii=False)})")
        if sys.stdin.isatty():
            from runtime.repl.terminal import Terminal

            Terminal(session).run()
            status = 0
        else:
            session.read_piped(sys.stdin)
            status = BAD_INPUT if session.had_error else NOT_SATISFIED if session.was_cancelled else 0
    sys.exit(status)
