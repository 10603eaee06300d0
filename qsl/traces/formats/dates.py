"""Dates, times of day and elapsed times, as people write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from qsl.traces.formats.cells import AmbiguousError

DAY = 86_400 * 10**6
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_ISO_DURATION = re.compile(r"P(?:(\d+)D)?T(?=\d)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:[.,]\d+)?)S)?")
_DATED = re.compile(
    r"(\d{1,4})([-./])(\d\d?)\2(\d{1,4})(?:[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?)?", re.I
)


class DateReader:
    """The dates of one column. The first that shows whether the day comes first settles it for all.

    A file gives its whole column at the start; a stream learns from the rows so far.
    """

    def __init__(self, column: Iterable[str] = ()) -> None:
        self._day_first = _day_comes_first(column)

    def read(self, text: str) -> int:
        if self._day_first is None:
            self._day_first = _day_comes_first([text])
        return _from_date(text, self._day_first)

    def midnight(self, text: str) -> int:
        return self.read(text) // DAY * DAY


def is_date(cell: str) -> bool:
    return bool(_DATED.match(cell.strip()) or _CLOCK.fullmatch(cell.strip()))


def _day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 01/02/2024 start with the day, if one of them shows it."""
    for text in texts:
        if (match := _DATED.match(text.strip())) and len(match[1]) <= 2:
            if match[2] == "." or int(match[1]) > 12:
                return True
            if int(match[3]) > 12:
                return False
    return None


def _from_date(text: str, day_first: bool | None) -> int:
    """The microseconds of a date, in UTC unless it says otherwise, or of a time of day. Raises ValueError."""
    text = text.strip()
    if elapsed := _CLOCK.fullmatch(text) or _ISO_DURATION.fullmatch(text):
        days, hours, minutes, seconds = elapsed.groups("0")
        return int(days) * DAY + (int(hours) * 60 + int(minutes)) * 60_000_000 + _seconds(seconds)
    match = _DATED.fullmatch(text)
    if match and len(match[1]) < 4 and day_first is None and int(match[1]) != int(match[3]):
        raise AmbiguousError(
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
