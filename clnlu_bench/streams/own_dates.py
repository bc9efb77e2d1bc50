"""Reads a column of dates, however it is spelt, and names the period of each."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

from clnlu_bench.data.rows import Place
from clnlu_bench.errors import ClnluError

_TIME_OF_DAY = re.compile(r"[T ,]+\d{1,2}:\d\d.*")
# Formats as they stand once each separator is a space. `%B`, a month's full name, is tried for `%b` too.
_PLAIN = (
    "%Y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%d %b %y",
    "%Y %b %d",
    "%Y %m",
    "%m %Y",
    "%b %Y",
    "%Y %b",
    "%b %y",
)
_DAY_FIRST = ("%d %m %Y", "%d %m %y", *_PLAIN)
_MONTH_FIRST = ("%m %d %Y", "%m %d %y", *_PLAIN)
_SPREADSHEET_EPOCH, _UNIX_EPOCH = date(1899, 12, 30), date(1970, 1, 1)


def period_of(day: date, period: str) -> str:
    """Names that sort in time order."""
    if period == "quarter":
        return f"{day.year}-Q{(day.month + 2) // 3}"
    return day.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[period])


def is_date(value: str) -> bool:
    return any(_parse(_TIME_OF_DAY.sub("", value), formats) for formats in (_DAY_FIRST, _MONTH_FIRST))


def read_dates(values: Mapping[str, Place], date_format: str | None) -> dict[str, date]:
    """The day of each value, as written: time of day and time zone are ignored."""
    days = {value: _TIME_OF_DAY.sub("", value) for value in values}
    if date_format:
        readings = [{v: _strptime(day, date_format) or _strptime(v, date_format) for v, day in days.items()}]
    else:
        readings = [{v: _parse(day, formats) for v, day in days.items()} for formats in (_DAY_FIRST, _MONTH_FIRST)]
    whole = [{v: day for v, day in reading.items() if day} for reading in readings if all(reading.values())]
    if not whole:
        best = max(readings, key=lambda reading: sum(map(bool, reading.values())))
        value = next(value for value, day in best.items() if day is None)
        raise ClnluError(
            f"{values[value]}: {value!r} is not a date in the form of the others. Mend it, or give the form "
            "with --date-format, as in %d/%m/%Y."
        )
    if doubtful := next((value for value in values if whole[0][value] != whole[-1][value]), None):
        day_first = re.sub(r"\d+(\D+)\d+(\D+)(\d+)", _as_format, days[doubtful], count=1)
        month_first = day_first.translate(str.maketrans("dm", "md"))
        raise ClnluError(
            f"{values[doubtful]}: {doubtful!r} may have the day first or the month first. "
            f"Say which with --date-format {day_first} or --date-format {month_first}."
        )
    return whole[0]


def _as_format(match: re.Match[str]) -> str:
    return f"%d{match[1]}%m{match[2]}%{'Y' if len(match[3]) == 4 else 'y'}"


@lru_cache(maxsize=65536)
def _parse(text: str, formats: tuple[str, ...]) -> date | None:
    if number := re.fullmatch(r"([0-9]+)(\.[0-9]+)?", text):
        digits = number[1]
        match len(digits):
            case 5:
                return _SPREADSHEET_EPOCH + timedelta(days=int(digits))
            case 6 | 8:
                return _strptime(digits.ljust(7, "1"), "%Y%m%d")
            case 10 | 13:  # seconds or milliseconds
                return _UNIX_EPOCH + timedelta(seconds=int(digits[:10]))
    spaced = re.sub(r"[\W_年月日]+", " ", text).strip()
    tries = (_strptime(spaced, each.replace("%b", month)) for each in formats for month in ("%b", "%B"))
    return next(filter(None, tries), None)


@lru_cache(maxsize=65536)
def _strptime(text: str, date_format: str) -> date | None:
    with suppress(ValueError, re.error):
        return datetime.strptime(text, date_format).date()
    return None
