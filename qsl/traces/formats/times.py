"""Finding the time column, and turning what it holds into whole microseconds."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error
from qsl.traces.formats.text import cells
from qsl.traces.names import Names, fold
from qsl.traces.series import Integers, Series

Where: TypeAlias = Callable[[int], str]  # a row's place, in words

SECOND = 10**9  # units are counted in nanoseconds
WRITTEN = 1000  # the unit that `from_date` gives
_SPELLINGS = {
    1: "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
    10**3: "us μs usec usecs micros microsec microsecond microseconds",
    10**6: "ms msec msecs millis millisec millisecond milliseconds",
    SECOND: "s sec secs second seconds",
    60 * SECOND: "min mins minute minutes",
    3600 * SECOND: "h hr hrs hour hours",
    86400 * SECOND: "day days",
}
_UNITS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_USUAL = ("__time", "%time", "time", "timestamp", "time_stamp", "stamp", "t", "datetime", "date_time")
_BRACKETED = re.compile(r"[(\[]\s*([^()\[\]]*?)\s*[)\]]\s*$")
_SUFFIXED = re.compile(r"(.*?)[_.]+(?:in_)?([a-zμ]+)|(time|timestamp)([mun]s|sec)")
_WHOLE_SECONDS = re.compile(r"(.+[_.])secs?")
_SLOWEST_STEP = 1000  # seconds: a longer one is more likely counted in a smaller unit
_EPOCH_SECONDS = (9e8, 4.2e9)  # 1998 to 2103
_SPREADSHEET_DAYS = (36_526, 73_051)  # 2000 to 2100
_LATEST = 4e17  # microseconds: sums of a few times must fit in 64 bits
_DAY = 86_400 * 10**6
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_DATED = re.compile(
    r"(\d{1,4})([-./])(\d\d?)\2(\d{1,4})(?:[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?)?", re.I
)


def _split(name: str) -> tuple[str, int | None]:
    """A column's name without its unit, and that unit."""
    bare = fold(name)
    if bracketed := _BRACKETED.search(name):
        return bare, _UNITS.get(bracketed[1].casefold())
    if (match := _SUFFIXED.fullmatch(bare)) and (match[2] or match[4]) in _UNITS:
        return match[1] or match[3], _UNITS[match[2] or match[4]]
    return bare, 1 if bare == "%time" else None  # rostopic writes nanoseconds


def _has_other_unit(name: str) -> bool:
    bracketed = _BRACKETED.search(name)
    return bracketed is not None and bracketed[1] not in ("", "-") and _split(name)[1] is None


def is_time_name(name: str) -> bool:
    bare = _split(name)[0]
    return bare in _USUAL and not (bare == "t" and _has_other_unit(name))  # T (°C)


def time_column(names: Names, wanted: str | None = None) -> str | None:
    """The column that `--time` names, else the one with the most usual name."""
    if wanted is not None:
        return named_column(names, wanted) or names.require(wanted)
    found = [name for name in names.all if name not in names.arrays and is_time_name(name)]
    fractions = [fraction_column(names, name) for name in found]
    return min(
        (name for name in found if name not in fractions),
        key=lambda name: (_USUAL.index(_split(name)[0]), not name.islower()),
        default=None,
    )


def named_column(names: Names, wanted: str) -> str | None:
    return next(filter(None, (names.find(wanted + end) for end in ("", ".sec", ".secs"))), None)


def fraction_column(names: Names, column: str) -> str | None:
    """The nanoseconds that go with a column of whole seconds, as ROS splits its stamps."""
    if not (match := _WHOLE_SECONDS.fullmatch(fold(column))):
        return None
    return next(filter(None, (names.find(match[1] + end) for end in ("nanosec", "nsec", "nsecs"))), None)


def stated_unit(column: str, wanted: str | None) -> int | None:
    return _split(wanted or column)[1] or _split(column)[1]


def epoch_unit(stamp: float) -> int | None:
    low, high = _EPOCH_SECONDS
    return next((size for size in (1, 10**3, 10**6, SECOND) if low <= stamp * size / SECOND <= high), None)


def unit(column: str, wanted: str | None, first: float, step: float = 0) -> int:
    """The nanoseconds in a unit of the column: by `--time`, by its header, or by the size of its values.

    A count from boot passes through the range of epoch stamps in a larger unit; only its step tells.
    """
    if stated := stated_unit(column, wanted):
        return stated
    epoch = epoch_unit(first)
    size = epoch or SECOND
    counts_days = _SPREADSHEET_DAYS[0] <= first <= _SPREADSHEET_DAYS[1] and 0 < step < 9e-4
    is_other = _has_other_unit(column) or _has_other_unit(wanted or "")
    fits = epoch or (abs(first) < _EPOCH_SECONDS[0] and not counts_days and not is_other)
    if fits and (step * size < _SLOWEST_STEP * SECOND or step * size % (3600 * SECOND) == 0):
        return size
    likely = "days" if counts_days else "ns" if step >= 10**6 else "us" if first > 10**6 else "ms"
    raise cells.AmbiguousError(
        f"{column} starts at {first:.15g}{f' and steps by {step:.15g}' if step else ''}, which leaves its "
        f"unit in doubt; give it (s, ms, us, ns or days), as in --time '{with_unit(column, likely)}'"
    )


def with_unit(column: str, symbol: str) -> str:
    return f"{_BRACKETED.sub('', column).strip()}[{symbol}]"


def scaled(values: Any, size: int) -> Any:
    """A number, or an array, in units of `size` nanoseconds as microseconds. Integers stay exact."""
    if np.asarray(values).dtype.kind == "i":
        return values * (size // 1000) if size >= 1000 else (values + 500) // 1000
    product = np.asarray(values * (size / 1000))
    return np.rint(product, out=product).astype(np.int64)


def from_numbers(values: NDArray[Any], size: int, where: Where) -> Integers:
    limit = _LATEST * 1000 / size
    if len(values) and not -limit <= values.min() <= values.max() <= limit:
        row = int(np.argmin(np.abs(values.astype(np.float64)) <= limit))
        problem = "is out of range" if math.isfinite(values[row]) else "is not a time"
        raise Error(f"{where(row)}: the time {values[row]} {problem}")
    microseconds: Integers = scaled(values, size)
    return microseconds


def from_python(time: Any, where: Where) -> Integers:
    """Seconds, or numpy dates or durations, checked."""
    try:
        values = np.asarray(time)
        dated = values.dtype.kind in "Mm"
        if not dated:
            values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise Error("time must be a sequence of numbers, in seconds") from None
    if values.ndim != 1:
        raise Error("time must be a sequence with one number of seconds a row")
    if dated and np.isnat(values).any():
        raise Error(f"{where(int(np.isnat(values).argmax()))}: the time is missing")
    if dated:
        return in_order(scaled(values.astype(f"{values.dtype.kind}8[ns]").view(np.int64), 1), where)
    return in_order(from_numbers(values, SECOND, where), where)


def with_fractions(seconds: Integers, nanoseconds: NDArray[Any]) -> Integers:
    """Two columns that are not a split stamp are the same time in two units, and the first will do."""
    if (seconds % 10**6).any() or not ((nanoseconds >= 0) & (nanoseconds < SECOND)).all():
        return seconds
    joined: Integers = seconds + scaled(nanoseconds.astype(np.int64), 1)
    return joined


def with_fraction(seconds: Any, nanoseconds: Any) -> Any:
    """`with_fractions` for one row of a stream, as written."""
    is_split = re.fullmatch(r"\d+ \d{1,9}", f"{seconds} {nanoseconds}")
    return f"{seconds}.{int(nanoseconds):09}" if is_split else seconds


def on_days(microseconds: Integers, dates: Series, where: Where) -> Integers:
    """Times of day, on the dates that another column gives."""
    labels = dates.labels or ()
    if not labels or microseconds.max() >= _DAY:
        return microseconds
    if (dates.values < 0).any():
        raise Error(f"{where(int(dates.values.argmin()))}: the row has no date")
    day_first = day_comes_first(labels)
    days: list[int] = []
    for code, label in enumerate(labels):
        try:
            days.append(from_date(label, day_first) // _DAY * _DAY)
        except ValueError as error:
            if len(labels) == 1:  # which day it is makes no difference
                return microseconds
            raise Error(f"{where(int((dates.values == code).argmax()))}: {error}") from None
    dated: Integers = microseconds + np.array(days)[dates.values]
    return dated


def at_rate(rows: int, rate: float) -> Integers:
    return from_numbers(np.arange(rows) / rate, SECOND, lambda row: f"row {row} at --rate {rate}")


def in_order(microseconds: Integers, where: Where, hint: str = "") -> Integers:
    backwards = microseconds[1:] < microseconds[:-1]
    if backwards.any():
        row = int(backwards.argmax()) + 1
        before, after = (microseconds[row - 1 : row + 1] / 1e6).tolist()
        raise Error(f"{where(row)}: time runs backwards, from {before} s to {after} s{hint}")
    return microseconds


def is_date(cell: str) -> bool:
    return bool(_DATED.match(cell.strip()) or _CLOCK.fullmatch(cell.strip()))


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 01/02/2024 start with the day, if one of them shows it."""
    for text in texts:
        if (match := _DATED.match(text.strip())) and len(match[1]) <= 2:
            if match[2] == "." or int(match[1]) > 12:
                return True
            if int(match[3]) > 12:
                return False
    return None


def from_date(text: str, day_first: bool | None = None) -> int:
    """The microseconds of a date, in UTC unless it says otherwise, or of a time of day. Raises ValueError."""
    text = text.strip()
    if clock := _CLOCK.fullmatch(text):
        return (int(clock[1]) * 60 + int(clock[2])) * 60_000_000 + _seconds(clock[3])
    match = _DATED.fullmatch(text)
    if match and len(match[1]) < 4 and day_first is None:
        day_first = day_comes_first([text])
        if day_first is None and int(match[1]) != int(match[3]):
            raise cells.AmbiguousError(
                f"{text} could start with the day or with the month; save dates as year-month-day"
            )
    try:
        if match:
            year, month, day = _calendar_day(match[1], match[3], match[4], bool(day_first))
            hour = int(match[5] or 0)
            if match[8]:
                hour = hour % 12 + 12 * (match[8].upper() == "PM")
            moment = datetime(year, month, day, hour, int(match[6] or 0), tzinfo=UTC)
            rest = _seconds(match[7] or "0")
        else:
            moment = datetime.fromisoformat(re.sub(r" (?=[+-][\d:]+$)", "", re.sub(r" ?UTC$", "Z", text)))
            rest = bool(re.search(r"[.,]\d{6}[5-9]", text))  # fromisoformat cuts nanoseconds off
    except ValueError:
        raise ValueError(
            f"{text!r:.50} is neither a number nor a date such as 2024-01-31 14:30:00.5"
        ) from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) + rest


def _calendar_day(first: str, second: str, third: str, day_first: bool) -> tuple[int, int, int]:
    if len(first) == 4:
        return int(first), int(second), int(third)
    day, month = (first, second) if day_first else (second, first)
    return int(third) + (2000 if len(third) <= 2 else 0), int(month), int(day)


def _seconds(text: str) -> int:
    whole, _, fraction = text.replace(",", ".").partition(".")
    return int(whole) * 10**6 + (int(fraction.ljust(7, "0")[:7]) + 5) // 10


class TimeReader:
    """Reads a time column a value at a time, for streams. The first two values settle its unit."""

    def __init__(self, column: str, wanted: str | None = None, decimal: str = ".") -> None:
        self._column, self._wanted, self._decimal = column, wanted, decimal
        self._unit: int | None = None
        self._first: float | None = None  # until a step from it has been seen

    def __call__(self, cell: str | float) -> int:
        """Microseconds. Raises ValueError, whose message lacks only the place."""
        found = exact_number(cell, self._decimal) if isinstance(cell, str) else cell
        if found is None:
            return from_date(str(cell))
        if self._unit is None and math.isfinite(found):
            self._unit, self._first = unit(self._column, self._wanted, found), found
        elif self._first is not None and self._first < found < math.inf:
            unit(self._column, self._wanted, self._first, found - self._first)
            self._first = None
        if self._unit is None or not abs(found) * self._unit <= _LATEST * 1000:
            raise ValueError(f"{cell} is not a time")
        if isinstance(found, int):
            return (found * self._unit + 500) // 1000
        return round(found * (self._unit / 1000))


def exact_number(cell: str, decimal: str) -> float | None:
    """As `cells.number`, but an int where it can be: a float cannot hold a nanosecond stamp."""
    cell = cell.strip()
    return int(cell) if cell.isascii() and cell.isdigit() and len(cell) <= 19 else cells.number(cell, decimal)
