import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from runtime.commands.options import daemon_option, json_option


@click.command("status")
@daemon_option
@click.option("--watch", is_flag=True, help="Then follow what the robot does, until Ctrl-C.")
@json_option
def command(socket_path: Path | None, watch: bool, as_json: bool) -> None:
    """Show what the daemon is doing, and how well it keeps time."""
    from runtime.control.event_log import EventLog
    from runtime.daemon import Client
    from runtime.daemon.protocol import commands_to_json

    with Client(socket_path) as client:
        status = client.status()
        click.echo(json.dumps(status) if as_json else "\n".join(_lines(status)))
        if watch:
            event_log = EventLog(click.echo, endings=True)
            for tick in client.watch():
                if not as_json:
                    event_log(tick)
                    continue
                whole = tick._asdict() | {"commands": commands_to_json(tick.commands)}
                finite = json.loads(json.dumps(whole), parse_constant=lambda _: None)
                click.echo(json.dumps(finite))


def _lines(status: dict[str, Any]) -> Iterator[str]:
    from runtime.control.event_log import state_lines, tree_lines
    from runtime.control.report import Report

    yield f"robot      {status['robot']} at {1 / status['period']:g} Hz"
    program = f" {status['program']}" if status["program"] else ""
    if program and status["detached"]:
        program += ", detached"
    at = f", at {status['paused_at']}" if status["paused_at"] else ""
    yield f"state      {status['state']}{program}{at}"
    yield from (f"           {line}" for line in tree_lines(status["tree"]))
    yield from (f"{label:11}{line}" for label, line in state_lines(status))
    if status["last"]:
        yield f"last       {Report(**status['last']).in_words()}"
    yield f"clients    {int(status['controlled'])} controlling, {status['watchers']} watching"
    for label in ("loaded", "guards"):
        if status[label]:
            yield f"{label:11}{' '.join(status[label])}"
    if status["recording"]:
        yield f"recording  {status['recording']}"
    yield f"ticks      {status['ticks']}, with {status['overruns']} overruns"
    if late := status["lateness"]:
        median, most, worst = (f"{late[key] * 1e3:.2f} ms" for key in ("median", "p99", "worst"))
        yield f"lateness   median {median}, 99th percentile {most}, worst {worst}"
