"""Finding the time column, and turning what it holds into whole microseconds."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error
from qsl.traces import leaps
from qsl.traces.formats import cells
from qsl.traces.formats.dates import DAY, DateReader
from qsl.traces.names import Names, fold
from qsl.traces.series import Integers, Series
from qsl.traces.timeaxis import LATEST, SECOND, Where, scaled

WRITTEN = 1000  # the unit that a `DateReader` gives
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
_MANY_STEPS = 20
_MANY_EVENTS = 100
_SLOW_FRACTIONAL_STEP = 3  # seconds: loggers that write fractions of one are seldom slower
SLOW_STEP = 10  # seconds
_EPOCH_SECONDS = (9e8, 4.2e9)  # 1998 to 2103
_SPREADSHEET_DAYS = (36_526, 73_051)  # 2000 to 2100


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


@dataclass(frozen=True)
class Timing:
    """Where the times of a table or a stream come from: a column, a rate, or nowhere."""

    column: str | None = None
    wanted: str | None = None  # as `--time` wrote it, perhaps with a unit
    rate: float | None = None
    fraction: str | None = None  # the column with the time's nanoseconds
    date: str | None = None  # or with its day
    notes: tuple[str, ...] = ()

    @property
    def rest(self) -> str | None:
        return self.fraction or self.date


def find_timing(names: Names, wanted: str | None, rate: float | None) -> Timing:
    """A column that `--time` names comes first, then `--rate`, then the column with the most usual name."""
    if rate is not None and not 0 < rate < math.inf:
        raise Error(f"--rate must be a positive number of rows a second, not {rate}")
    named = None if wanted is None else _first_found(names, wanted, ("", ".sec", ".secs"))
    if rate is not None and not named:
        return Timing(rate=rate, notes=_rate_notes(names, wanted, rate))
    column = _usual_column(names) if wanted is None else named or names.require(wanted)
    if column is None:
        return Timing()
    if column in names.arrays:
        raise Error(f"{column} of {names.owner} is an array, so it cannot be the time")
    fraction = _fraction_column(names, column)
    rest = fraction or names.find("date")
    if rest == column or rest in names.arrays:
        return Timing(column, wanted)
    return Timing(column, wanted, fraction=rest) if fraction else Timing(column, wanted, date=rest)


def _rate_notes(names: Names, wanted: str | None, rate: float) -> tuple[str, ...]:
    if own := _usual_column(names):
        return (f"--rate {rate:g} replaces the times in {own}; to keep them, add --time '{own}'",)
    if wanted is not None:
        return (f"there is no column {wanted}, so the rows are timed by --rate {rate:g}",)
    return ()


def _usual_column(names: Names) -> str | None:
    found = [name for name in names.all if name not in names.arrays and is_time_name(name)]
    fractions = [_fraction_column(names, name) for name in found]
    return min(
        (name for name in found if name not in fractions),
        key=lambda name: (_USUAL.index(_split(name)[0]), not name.islower()),
        default=None,
    )


def _first_found(names: Names, start: str, endings: Iterable[str]) -> str | None:
    return next(filter(None, (names.find(start + ending) for ending in endings)), None)


def _fraction_column(names: Names, column: str) -> str | None:
    """The nanoseconds that go with a column of whole seconds, as ROS splits its stamps."""
    match = _WHOLE_SECONDS.fullmatch(fold(column))
    return _first_found(names, match[1], ("nanosec", "nsec", "nsecs")) if match else None


def stated_unit(column: str, wanted: str | None) -> int | None:
    return _split(wanted or column)[1] or _split(column)[1]


def epoch_unit(stamp: float) -> int | None:
    low, high = _EPOCH_SECONDS
    return next((size for size in (1, 10**3, 10**6, SECOND) if low <= stamp * size / SECOND <= high), None)


def resembles_milliseconds(stamps: NDArray[Any]) -> bool:
    """Whether stamps rise as those of a quick logger would in a small unit. Occasional changes do not."""
    steps = np.diff(stamps)
    steps = steps[steps > 0]
    if len(steps) < 2:
        return False
    usual, are_many = np.median(steps), len(steps) >= _MANY_STEPS
    if (stamps % 1).any():
        jitter = usual / 2 if are_many else usual / 4
        return len(steps) >= 3 and usual > _SLOW_FRACTIONAL_STEP and _are_mostly_within(steps, jitter)
    if not are_many:
        return _are_steady_counts(steps)
    if usual > 1 and _are_mostly_within(steps, usual):
        return True
    if usual >= SLOW_STEP and len(steps) >= _MANY_EVENTS:
        return True
    # Rows may come in bursts. Then it is the time from one to the next that is steady.
    bursts = np.diff(np.cumsum(steps)[steps > steps.mean()])
    return len(bursts) >= 3 and steps.mean() >= 2 and _are_steady_counts(bursts)


def _are_steady_counts(steps: NDArray[Any]) -> bool:
    usual = float(np.median(steps))
    return usual > 1 and _are_mostly_within(steps, max(1, usual / 4))


def _are_mostly_within(steps: NDArray[Any], jitter: float) -> bool:
    return bool(np.mean(np.abs(steps - np.median(steps)) <= jitter) >= 0.75)


def unit(column: str, wanted: str | None, first: float, step: float = 0, is_count: bool = False) -> int:
    """The nanoseconds in a unit of the column: by `--time`, by its header, or by the size of its values.

    A count from boot passes through the range of epoch stamps in a larger unit; only its step tells.
    """
    if stated := stated_unit(column, wanted):
        return stated
    epoch = epoch_unit(first)
    size = epoch or SECOND
    counts_days = _resembles_days(first, step)
    is_other = _has_other_unit(column) or _has_other_unit(wanted or "")
    fits = epoch or (abs(first) < _EPOCH_SECONDS[0] and not (counts_days or is_other or is_count))
    is_usual_step = step * size < _SLOWEST_STEP * SECOND or step * size % (3600 * SECOND) == 0
    if fits and is_usual_step:
        return size
    likely = "days" if counts_days else _likely_unit(first, step)
    raise cells.AmbiguousError(
        f"{column} starts at {first:.15g}{f' and steps by {step:.15g}' if step else ''}, which leaves its "
        f"unit in doubt; give it (s, ms, us, ns or days), as in --time '{with_unit(column, likely)}'"
    )


def _resembles_days(first: float, step: float) -> bool:
    """A spreadsheet counts its dates in days, and its elapsed times and times of day too."""
    if _SPREADSHEET_DAYS[0] <= first <= _SPREADSHEET_DAYS[1]:
        return 0 < step < 9e-4
    microseconds = step * 1e6
    return 0 <= first < 1 and 0 < step < 1.1 / 86_400 and not math.isclose(microseconds, round(microseconds))


def _likely_unit(first: float, step: float) -> str:
    if step >= 10**6:
        return "ns"
    return "us" if first > 10**6 else "ms"


def with_unit(column: str, symbol: str) -> str:
    return f"{_BRACKETED.sub('', column).strip()}[{symbol}]"


def _is_split(seconds: Any, nanoseconds: Any) -> Any:
    """Two columns that are not a split stamp are the same time in two units, and the first will do."""
    return (seconds % 10**6 == 0) & (nanoseconds < SECOND)


def with_fractions(seconds: Integers, nanoseconds: Series, column: str, where: Where) -> Integers:
    values = nanoseconds.values
    is_given = values >= 0 if nanoseconds.labels is None else np.zeros(len(values), bool)
    if not _is_split(seconds, np.where(is_given, values, 0)).all():
        return seconds
    if not is_given.all():
        raise Error(f"{where(int(is_given.argmin()))}: {_no_fraction(column)}")
    joined: Integers = seconds + scaled(values.astype(np.int64), 1)
    return joined


def _no_fraction(column: str) -> str:
    return f"the row has no nanoseconds in {column}"


def on_days(microseconds: Integers, dates: Series, where: Where) -> Integers:
    """Times of day, on the dates that another column gives."""
    labels = dates.labels or ()
    if not labels or microseconds.max() >= DAY:
        return microseconds
    if (dates.values < 0).any():
        raise Error(f"{where(int(dates.values.argmin()))}: the row has no date")
    reader = DateReader(labels)
    days: list[int] = []
    for code, label in enumerate(labels):
        try:
            days.append(reader.midnight(label))
        except ValueError as error:
            if len(labels) == 1:  # which day it is makes no difference
                return microseconds
            raise Error(f"{where(int((dates.values == code).argmax()))}: {error}") from None
    dated: Integers = microseconds + np.array(days)[dates.values]
    return dated


class TimeReader:
    """A time column a row at a time, for streams. Its first values settle the unit."""

    def __init__(self, timing: Timing, decimal: str = ".") -> None:
        self._timing, self._decimal = timing, decimal
        self._column = timing.column or ""
        self._dates = DateReader()
        self._is_numeric: bool | None = None
        self._unit: int | None = None
        self._start: list[float] = []  # the first few that differ
        self._latest: int | None = None
        self._date: str | None = None  # the latest in the date column
        self._unread_date: str | None = None  # the first, if it could not be read by itself
        self._midnight = 0

    def __call__(self, cell: str | float, rest: Any = None) -> int:
        """Microseconds, given the row's `Timing.rest` too. Raises ValueError, which lacks only the place."""
        before, self._latest = self._latest, self._read(cell, rest)
        if before is not None and self._latest - before > leaps.LONGEST_PAUSE:
            raise ValueError(leaps.jump(before / 1e6, self._latest / 1e6))
        return self._latest

    def _read(self, cell: str | float, rest: Any) -> int:
        number = exact_number(cell, self._decimal) if isinstance(cell, str) else cell
        time = self._dates.read(str(cell)) if number is None else self._scaled(number)
        if self._is_numeric is None:
            self._is_numeric = number is not None
        elif self._is_numeric != (number is not None):
            raise ValueError(f"the time {cell!r:.50} is not a {'number' if self._is_numeric else 'date'}")
        if number is None:
            return time + self._start_of_day(rest) if self._timing.date and time < DAY else time
        if not self._timing.fraction or not _is_split(time, 0):
            return time
        nanoseconds = cells.number(str(rest), self._decimal)
        if nanoseconds is None or not nanoseconds >= 0:
            raise ValueError(_no_fraction(self._timing.fraction))
        return time + int(scaled(int(nanoseconds), 1)) if _is_split(time, nanoseconds) else time

    def _scaled(self, number: float) -> int:
        if self._unit is None and math.isfinite(number):
            self._unit, self._start = unit(self._column, self._timing.wanted, number), [number]
        elif 0 < len(self._start) <= _MANY_STEPS and self._start[-1] < number < math.inf:
            self._start.append(number)
            first, second, *_ = self._start
            is_count = resembles_milliseconds(np.array(self._start, np.float64))
            unit(self._column, self._timing.wanted, first, second - first, is_count)
        if self._unit is None or not abs(number) * self._unit <= LATEST * 1000:
            raise ValueError(f"{number} is not a time")
        if isinstance(number, int):
            return (number * self._unit + 500) // 1000
        return round(number * (self._unit / 1000))

    def _start_of_day(self, cell: Any) -> int:
        """A first date that cannot be read yet is day 0: until it changes, it makes no difference."""
        date = cell.strip() if isinstance(cell, str) and not cells.is_number(cell) else ""
        if self._date is None:
            self._date = date
            try:
                self._midnight = self._dates.midnight(date)
            except ValueError:
                self._unread_date = date
        elif date and date != self._date:
            self._date, self._midnight = date, self._dates.midnight(date)
            if self._unread_date is not None:
                self._midnight -= self._dates.midnight(self._unread_date)
        return self._midnight


def exact_number(cell: str, decimal: str) -> float | None:
    """As `cells.number`, but an int where it can be: a float cannot hold a nanosecond stamp."""
    cell = cell.strip()
    if cells.HEXADECIMAL.fullmatch(cell):
        return int(cell, 16)
    return int(cell) if cell.isascii() and cell.isdigit() and len(cell) <= 19 else cells.number(cell, decimal)
