"""The daemon's process that parses and checks, however long that takes."""

from __future__ import annotations

import os
import pickle
import sys

from acl import CLEANUP_LIMIT, Robot
from qsl.errors import Error
from runtime.daemon.protocol import Message, refusal
from runtime.jobs import Job, Script
from runtime.link import Link

_NICENESS = 5
_PICKLING_DEPTH = 5000  # several calls for each bracket that a program may nest


def serve(robot: Robot, link: Link) -> None:
    """Answer each (ticket, request) with (ticket, answer). A start's answer has the job, pickled."""
    os.nice(_NICENESS)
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
                else:
                    answer = {"job": pickle.dumps(_checked_job(request, latest, robot))}
            except Error as error:
                answer = refusal(error)
            except (RecursionError, UnicodeError, OverflowError) as error:
                answer = refusal(Error(f"cannot load the program: {error}"))
            link.send((ticket, answer))


def _checked_job(request: Message, script: Script, robot: Robot) -> Job:
    defaults: Message = {"program": None, "arguments": {}, "form": None, "cleanup_limit": CLEANUP_LIMIT}
    job = Job.from_json(defaults | request, script)
    job.start(robot)
    return job
