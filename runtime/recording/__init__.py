"""What a robot sensed and was told on every tick: in memory, as CSV or as MCAP."""

from pathlib import Path

from runtime.drivers.driver import REST, Driver
from runtime.recording.background import BackgroundRecorder
from runtime.recording.files import Recorder
from runtime.recording.model import IDLE, Header, Layout
from runtime.recording.reading import header_of_copy, read_header, read_ticks
from runtime.recording.signals import CommandColumns, Defined, Event, Tick, Value
from runtime.recording.table import Table

__all__ = [
    "IDLE",
    "REST",
    "BackgroundRecorder",
    "CommandColumns",
    "Defined",
    "Event",
    "Header",
    "Layout",
    "Recorder",
    "Table",
    "Tick",
    "Value",
    "header_of_copy",
    "read_header",
    "read_ticks",
    "recorder",
]


def recorder(
    path: str | Path,
    driver: Driver,
    *,
    realtime: bool = False,
    overwrite: bool = False,
    rotate: int | None = None,
) -> Recorder | BackgroundRecorder:
    """A sink for a loop that writes a .csv or .mcap file. Make it before the driver is opened."""
    writer = Recorder(path, Header.of(driver), overwrite=overwrite, rotate=rotate, dated=True)
    return BackgroundRecorder(writer) if realtime or not driver.simulated else writer
