"""A file or a folder that holds several traces."""

from collections.abc import Iterable, Mapping
from typing import NoReturn

from qsl.core.channels import Channel
from qsl.errors import Error
from qsl.traces.names import fold
from qsl.traces.trace import Log


class Episodes(Log):
    """`open_logs` gives its traces. `keys` are the words by which it is split already, such as "sheet"."""

    def __init__(self, name: str, logs: Mapping[str, Log], *keys: str) -> None:
        self.name, self.logs, self.keys = name, logs, keys
        self.names = next(iter(logs.values())).names

    def read(self, channels: Iterable[Channel]) -> NoReturn:
        raise Error(
            f"{self.name} holds {len(self.logs):,} traces, one for each {self.keys[0]}; "
            "they cannot be joined, and from Python qsl.open_logs gives them"
        )

    def split(self, column: str) -> Mapping[str, Log]:
        if fold(column) in self.keys:
            return self.logs
        return {
            f"{value} ({self.keys[0]} {label})": part
            for label, log in self.logs.items()
            for value, part in log.split(column).items()
        }
