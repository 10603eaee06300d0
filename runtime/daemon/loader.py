"""The daemon's process that parses and checks, however long that takes."""

from __future__ import annotations

import os
import pickle
import sys
from dataclasses import replace

import acl
from acl import CLEANUP_LIMIT, Robot
from acl.language.syntax import walk
from qsl.errors import Error
from runtime.control.breakpoints import Breakpoint
from runtime.control.jobs import Job, Script
from runtime.daemon.protocol import Message, refusal
from runtime.process.link import BACKGROUND_NICENESS, Link

_PICKLING_DEPTH = 5000  # several calls for each bracket that a program may nest


def serve(robot: Robot, link: Link) -> None:
    """Answer each (ticket, request) with (ticket, answer). A start's answer has the job, pickled."""
    os.nice(BACKGROUND_NICENESS)
    sys.setrecursionlimit(_PICKLING_DEPTH)
    latest = Script()
    while not link.ended:
        link.wait()
        for ticket, request in link.receive():
            answer: Message
            try:
                latest = Script.rebuild(request["sources"], robot, latest)
                if request["request"] == "load":
                    answer = {"programs": list(latest.module.programs)}
                elif request["request"] == "break":
                    answer = {"breakpoints": pickle.dumps(_checked_breakpoints(request, latest, robot))}
                else:
                    answer = {"job": pickle.dumps(_checked_job(request, latest, robot))}
            except Error as error:
                answer = refusal(error)
            except Exception as error:  # whatever a load runs into, the program that is running goes on
                answer = refusal(Error(f"cannot load the program: {error!r}"))
            link.send((ticket, answer))


def _checked_job(request: Message, script: Script, robot: Robot) -> Job:
    defaults: Message = {"program": None, "arguments": {}, "form": None, "cleanup_limit": CLEANUP_LIMIT}
    job = Job.from_json(defaults | request, script)
    name = job.start(robot).program
    module = _needed(script.module, robot, [name if job.form is None else job.form])
    program = name if job.form is None else None
    return replace(job, script=replace(script, module=module), program=program, defined=job.names(robot))


def _checked_breakpoints(request: Message, script: Script, robot: Robot) -> tuple[list[str], acl.Module]:
    texts = request["breakpoints"]
    for text in texts:
        Breakpoint(text, script.module, robot)
    return texts, _needed(script.module, robot, texts)


def _needed(module: acl.Module, robot: Robot, texts: list[str]) -> acl.Module:
    """The module without the programs that `texts` cannot reach, which the engine need not unpack."""
    library = acl.parse("").visible(robot)
    unused = {key: program for key, program in module.programs.items() if key not in library}
    nodes = [node for text in texts for node in walk(acl.code(acl.read(text)))]
    nodes += [node for key, each in module.definitions.items() if key not in unused for node in each.nodes()]
    while nodes:
        node = nodes.pop()
        if isinstance(node, acl.Symbol) and node.key in unused:
            nodes += unused.pop(node.key).nodes()
    kept = {key: each for key, each in module.definitions.items() if key not in unused}
    return replace(module, definitions=kept)
