"""The formats of logs: how each is recognised, and opened. A reader is imported when it is first needed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from qsl.errors import Error
from qsl.extras import require
from qsl.traces.formats import own, recognition
from qsl.traces.formats.bags import layout, signatures
from qsl.traces.formats.merged import Merged
from qsl.traces.formats.options import ReadOptions
from qsl.traces.formats.table import TabularLog
from qsl.traces.trace import Log

_DATAFLASH = b"\xa3\x95\x80"  # the message that defines a format
_MOST_NAMED = 10


@dataclass(frozen=True)
class Format:
    open: Callable[[Path, str, ReadOptions], Log]  # given the path, and its name for messages
    endings: tuple[str, ...] = ()  # in lower case; a folder is searched for these
    compressions: tuple[str, ...] = ()  # endings that may follow those
    magic: tuple[bytes, ...] = ()  # how its files start, which counts for more than their names
    fits: Callable[[bytes], bool] = lambda _: False  # the same, where no fixed bytes tell
    shared_endings: tuple[str, ...] = ()  # other files have these too, so a search goes by the content
    parts: Callable[[Path], list[Path]] = lambda _: []  # the files of a folder that is one log

    def has_ending(self, path: Path) -> bool:
        name = path.stem if path.suffix.lower() in self.compressions else path.name
        return name.lower().endswith(self.endings)

    def starts(self, start: bytes) -> bool:
        return start.startswith(self.magic) or self.fits(start)


def _open_bag(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.bags.bag import Bag
    from qsl.traces.formats.bags.files import Files

    bag = Bag(Files.open(path, name), options.clock)
    if path.is_dir():
        bag.notes += _other_logs_note(path, name)
    given = {"--time": options.time, "--rate": options.rate}
    if unused := " and ".join(option for option, value in given.items() if value is not None):
        sources = {"log": "when they were logged (see --clock)", "header": "their stamps", "sim": "/clock"}
        source = sources[options.clock]
        bag.notes += (f"a bag does not use {unused}; its messages are timed by {source}",)
    return bag


def _other_logs_note(folder: Path, name: str) -> tuple[str, ...]:
    parts = set(map(layout.unpacked_name, layout.bag_parts(folder)))
    others = [
        path.name
        for path in sorted(folder.iterdir())
        if not path.name.startswith(".") and layout.unpacked_name(path) not in parts and _holds_a_log(path)
    ]
    if not others:
        return ()
    more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
    return (f"{name} also holds {', '.join(others[:_MOST_NAMED])}{more}: not part of the bag, so not read",)


def _holds_a_log(path: Path) -> bool:
    return any(map(format_by_ending, path.rglob("*") if path.is_dir() else [path]))


def _open_parquet(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.frames import Parquet

    return _noting_clock(Parquet(path, name, options.time, options.rate), options)


def _open_text(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.text.opening import open_text

    return _noting_clock(open_text(path, name, options), options)


def _noting_clock(log: Log, options: ReadOptions) -> Log:
    if options.clock != "log" and options.time is None and isinstance(log, TabularLog):
        log.notes += ("a table does not use --clock; name the column of its stamps with --time",)
    return log


def _open_feather(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.feather import Feather

    return _noting_clock(Feather(path, name, options.time, options.rate), options)


def _open_hdf5(path: Path, name: str, options: ReadOptions) -> Log:
    require("h5py", "hdf5", f"{name} is an HDF5 file, and reading it")
    from qsl.traces.formats.hdf5 import open_hdf5

    return _noting_clock(open_hdf5(path, name, options), options)


def _open_workbook(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.excel import open_workbook

    return _noting_clock(open_workbook(path, name, options), options)


def _lerobot_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("data/*/*.parquet")) if (folder / "meta" / "info.json").is_file() else []


def _open_lerobot(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.lerobot import open_data_set

    return open_data_set(path, _lerobot_files(path), name, options)


def _open_ulog(path: Path, name: str, options: ReadOptions) -> Log:
    require("pyulog", "drones", f"{name} is a PX4 ULog, and reading it")
    from qsl.traces.formats.drones.ulog import open_ulog

    return _noting_options(open_ulog(path, name), options)


def _open_dataflash(path: Path, name: str, options: ReadOptions) -> Log:
    require("pymavlink", "drones", f"{name} is an ArduPilot DataFlash log, and reading it")
    from qsl.traces.formats.drones.dataflash import open_dataflash

    return _noting_options(open_dataflash(path, name, not _start(path).startswith(_DATAFLASH)), options)


def _open_telemetry(path: Path, name: str, options: ReadOptions) -> Log:
    require("pymavlink", "drones", f"{name} is a MAVLink telemetry log, and reading it")
    from qsl.traces.formats.drones.telemetry import open_telemetry

    return _noting_options(open_telemetry(path, name), options)


def _noting_options(flight: Merged, options: ReadOptions) -> Log:
    given = {"--time": options.time, "--rate": options.rate, "--clock": options.clock != "log"}
    if unused := " and ".join(option for option, value in given.items() if value):
        flight.notes += (f"a flight log has its own clock, and does not use {unused}",)
    return flight


_BAG = Format(_open_bag, layout.ENDINGS, layout.COMPRESSIONS, signatures.MAGIC, parts=layout.bag_parts)
_TEXT = Format(_open_text, (".csv", ".tsv", ".jsonl", ".ndjson"), tuple(recognition.CODECS))
FORMATS = {
    "ROS bags and MCAP": _BAG,
    "CSV and JSON lines": _TEXT,
    "Parquet": Format(_open_parquet, (".parquet",), magic=(b"PAR1\x15",)),
    "Feather": Format(
        _open_feather,
        (".feather", ".arrow"),
        magic=(b"ARROW1\0\0", b"FEA1\0"),
        fits=recognition.is_arrow_stream,
    ),
    "HDF5": Format(_open_hdf5, (".h5", ".hdf5"), fits=recognition.is_hdf5),
    "Excel": Format(_open_workbook, (".xlsx", ".xls", ".ods"), fits=recognition.is_workbook),
    "LeRobot": Format(_open_lerobot, parts=_lerobot_files),
    "PX4 ULog": Format(_open_ulog, (".ulg",), magic=(b"ULog\x01\x12\x35",)),
    "ArduPilot DataFlash": Format(
        _open_dataflash,
        magic=(_DATAFLASH,),
        fits=recognition.is_dataflash_text,
        shared_endings=(".bin", ".log"),
    ),
    "MAVLink telemetry": Format(_open_telemetry, (".tlog",), fits=recognition.is_telemetry),
}


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(recognition.START)


def _own_formats() -> list[Format]:
    return [
        Format(each.open, tuple(map(str.lower, each.endings)), magic=(each.magic,) if each.magic else ())
        for each in own.installed().values()
        if not isinstance(each, Error)
    ]


def format_of_file(path: Path, name: str, options: ReadOptions) -> Format:
    """By its first bytes, else by its ending, else text. Users' formats are slow to find, so come late."""
    start = _start(path)
    by_content = next((format for format in FORMATS.values() if format.starts(start)), None)
    by_ending = next((format for format in FORMATS.values() if format.has_ending(path)), None)
    other = recognition.other_format(start)
    if by_ending and by_ending is (by_content or _TEXT) and not other and not recognition.is_binary(start):
        return by_ending
    if by_content and by_content is by_ending:
        return by_content
    for format in _own_formats():
        if format.starts(start) if format.magic else format.has_ending(path):
            return format
    if by_content:
        return by_content
    if other:
        raise Error(f"{name} is {other}")
    if by_ending:
        return by_ending
    if recognition.is_compressed(start) and format_by_ending(path.with_suffix("")) not in (None, _TEXT):
        raise Error(f"{name} is compressed; unpack it first")
    if recognition.is_binary(start) and options.encoding is None:
        raise _unknown(name)
    return _TEXT


def _unknown(name: str) -> Error:
    added = own.installed()
    known = [*FORMATS, *(title for title, each in added.items() if not isinstance(each, Error))]
    broken = "".join(f"; {each.diagnostics[0].message}" for each in added.values() if isinstance(each, Error))
    return Error(
        f"{name} is in none of the formats that can be read: {', '.join(known)}; "
        f"if it is text that is not UTF-8, give --encoding{broken}"
    )


def format_by_ending(path: Path) -> Format | None:
    """What a search of a folder takes a file for."""
    if path.name.startswith("~$"):  # the lock file of an open spreadsheet
        return None
    for format in FORMATS.values():
        is_shared = (
            path.suffix.lower() in format.shared_endings and path.is_file() and os.access(path, os.R_OK)
        )
        if format.has_ending(path) or (is_shared and format.starts(_start(path))):
            return format
    return next((format for format in _own_formats() if format.has_ending(path)), None)


def format_of_folder(folder: Path) -> Format | None:
    """None unless the folder is one log."""
    return next((format for format in FORMATS.values() if format.parts(folder)), None)


def is_bag(path: Path) -> bool:
    return format_of_folder(path) is _BAG if path.is_dir() else path.is_file() and _BAG.starts(_start(path))
