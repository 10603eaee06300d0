"""The files through which a robot in another process and its test hear of each other."""

import json
import time


def note(path, value):
    with path.open("a") as file:
        file.write(json.dumps([time.monotonic(), value]) + "\n")


def notes(path, since=0.0):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [value for moment, value in map(json.loads, lines) if moment > since]


def trouble(folder):
    path = folder / "trouble"
    return path.read_text() if path.exists() else ""
