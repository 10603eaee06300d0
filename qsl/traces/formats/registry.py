"""The formats of logs: how each is recognised, and opened. A reader is imported when it is first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from qsl.errors import Error
from qsl.traces.formats.bags import layout, signatures
from qsl.traces.formats.options import ReadOptions
from qsl.traces.formats.table import TabularLog
from qsl.traces.trace import Log

_LONGEST_MAGIC = 16
_MOST_NAMED = 10


@dataclass(frozen=True)
class Format:
    open: Callable[[Path, str, ReadOptions], Log]  # given the path, and its name for messages
    endings: tuple[str, ...] = ()  # in lower case; a folder is searched for these
    compressions: tuple[str, ...] = ()  # endings that may follow those
    magic: tuple[bytes, ...] = ()  # how its files start, which counts for more than their names
    parts: Callable[[Path], list[Path]] = lambda _: []  # the files of a folder that is one log

    def has_ending(self, path: Path) -> bool:
        name = path.stem if path.suffix.lower() in self.compressions else path.name
        return name.lower().endswith(self.endings)


def _open_bag(path: Path, name: str, options: ReadOptions) -> Log:
    from qsl.traces.formats.bags.bag import Bag

    bag = Bag(path, name, options.clock)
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


def _noting_clock(table: TabularLog, options: ReadOptions) -> Log:
    if options.clock != "log" and options.time is None:
        table.notes += ("a table does not use --clock; name the column of its stamps with --time",)
    return table


def _refuse_spreadsheet(path: Path, name: str, options: ReadOptions) -> Log:
    raise Error(f"{name} is a spreadsheet or an archive; save the table as CSV")


FORMATS = {
    "bag": Format(_open_bag, layout.ENDINGS, layout.COMPRESSIONS, signatures.MAGIC, layout.bag_parts),
    "text": Format(_open_text, (".csv", ".tsv", ".jsonl", ".ndjson"), (".gz", ".bz2", ".zst", ".lz4")),
    "parquet": Format(_open_parquet, (".parquet",), magic=(b"PAR1\x15",)),
    "spreadsheet": Format(_refuse_spreadsheet, magic=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0")),
}


def format_of_file(path: Path) -> Format:
    """By its first bytes, else by its ending, else text."""
    with path.open("rb") as file:
        start = file.read(_LONGEST_MAGIC)
    by_magic = (format for format in FORMATS.values() if start.startswith(format.magic))
    return next(by_magic, None) or format_by_ending(path) or FORMATS["text"]


def format_by_ending(path: Path) -> Format | None:
    return next((format for format in FORMATS.values() if format.has_ending(path)), None)


def format_of_folder(folder: Path) -> Format | None:
    """None unless the folder is one log."""
    return next((format for format in FORMATS.values() if format.parts(folder)), None)
