"""Reads a column of dates, however it is spelt, and names the period of each."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from clnlu_bench.data.rows import Place
from clnlu_bench.errors import ClnluError

# What a date without a year gets. It is a leap year.
NO_YEAR = 1904
NAME_THE_ORDER = "name the experiences from first to last with --order, as in --order "

# A year may follow the time, as in `Wed Oct 10 20:19:24 +0000 2018`.
_TIME_OF_DAY = re.compile(r"[T ,]+\d{1,2}:\d\d.*?( (?:19|20)\d\d)?$")
_THREE_NUMBERS = re.compile(r"(\d+)\W+(\d+)\W+(\d+)\W?")
_MONTH_AND_SHORT_YEAR = re.compile(r"([^\W\d]+\.?)(?:-| ?['’])(\d\d)")  # as Excel shows a month
# The library finds a date in each of `Q1 2024`, `2024-W03`, `v1.10` and `Monday`.
_NO_DATE = re.compile(r".*\b[A-Za-z]\d.*|\D*|\d{1,4}")
_SPREADSHEET_EPOCH, _UNIX_EPOCH = date(1899, 12, 30), date(1970, 1, 1)


def period_of(day: date, period: str) -> str:
    """Names that sort in time order."""
    if period == "quarter":
        return f"{day.year}-Q{(day.month + 2) // 3}"
    return day.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[period])


def month_named(value: str) -> tuple[int, str] | None:
    """The number and the language of a month's name."""
    found = _parser("DMY").get_date_data(value) if re.fullmatch(r"[^\d]{2,20}|\d\d?[月월]", value) else None
    return (found.date_obj.month, found.locale) if found and found.date_obj and found.period == "month" else None


def is_date(value: str) -> bool:
    return any(_parse(_day_part(value), order) for order in ("DMY", "MDY"))


def read_dates(values: Mapping[str, Place], date_format: str | None) -> dict[str, date]:
    """The day of each value, as written: time of day and time zone are ignored."""
    days = {value: _day_part(value) for value in values}
    if date_format:
        readings = [{v: _strptime(day, date_format) or _strptime(v, date_format) for v, day in days.items()}]
    else:
        readings = [{v: _parse(day, order) for v, day in days.items()} for order in ("DMY", "MDY")]
    whole = [{v: day for v, day in reading.items() if day} for reading in readings if all(reading.values())]
    if not whole:
        best = max(readings, key=lambda reading: sum(map(bool, reading.values())))
        value = next(value for value, day in best.items() if day is None)
        raise ClnluError(
            f"{values[value]}: {value!r} is not a date in the form of the others. Mend it, give the form "
            f"with --date-format, as in %d/%m/%Y, or {NAME_THE_ORDER}first,second."
        )
    yearless = [value for value, day in whole[0].items() if day.year in (1900, NO_YEAR)]
    if yearless or (not date_format and _may_lack_years(whole[0])):
        value = next(iter(yearless or values))
        raise ClnluError(
            f"{values[value]}: {value!r} has no year, so the order is unknown. Add the years, say with --date-format "
            f"where they stand, or {NAME_THE_ORDER}first,second."
        )
    if not date_format:
        _refuse_other_readings(values, days, whole)
    return whole[0]


def _may_lack_years(reading: Mapping[str, date]) -> bool:
    """`Jan-24` is a month only among other months that follow one another. Otherwise it may be a day."""
    if not all(map(_MONTH_AND_SHORT_YEAR.fullmatch, reading)):
        return False
    months = sorted({12 * day.year + day.month for day in reading.values()})
    return any(later - earlier > 6 for earlier, later in pairwise(months))


def _refuse_other_readings(values: Mapping[str, Place], days: Mapping[str, str], whole: list[dict[str, date]]) -> None:
    def refuse(value: str, *forms: str) -> ClnluError:
        parts = _THREE_NUMBERS.fullmatch(days[value])
        year = "%Y" if parts and len(parts[3]) == 4 else "%y"
        marks = [*re.findall(r"\W+", days[value]), ""]
        spelt = ["".join(f"%{each}{mark}" for each, mark in zip(form, marks, strict=False)) for form in forms]
        options = " or ".join(f"--date-format {each.replace('%y', year)}" for each in spelt)
        return ClnluError(
            f"{values[value]}: {value!r} can be read as two dates. Say which with {options}, or "
            f"{NAME_THE_ORDER}first,second."
        )

    if doubtful := next((value for value in values if whole[0][value] != whole[-1][value]), None):
        raise refuse(doubtful, "dmy", "mdy")
    year_first = [_strptime(re.sub(r"\W+", " ", day), "%y %m %d") for day in days.values()]
    if all(year_first) and _span(list(filter(None, year_first))) < _span(whole[0].values()):
        raise refuse(next(iter(values)), "ymd", "dmy")


def _span(days: Collection[date]) -> timedelta:
    return max(days) - min(days)


def _day_part(value: str) -> str:
    return _TIME_OF_DAY.sub(r"\1", value)


@cache
def _parser(order: str) -> Any:
    from dateparser.date import DateDataParser

    return DateDataParser(
        settings={"DATE_ORDER": order, "PARSERS": ["absolute-time"], "RELATIVE_BASE": datetime(NO_YEAR, 1, 1)}
    )


@lru_cache(maxsize=65536)
def _parse(text: str, order: str) -> date | None:
    if number := re.fullmatch(r"([0-9]{5,})(\.[0-9]+)?", text):
        return _from_number(number[1])
    if _NO_DATE.fullmatch(text) or len(text) > 60:
        return None
    if short := _MONTH_AND_SHORT_YEAR.fullmatch(text):
        text = f"{short[1]} 20{short[2]}"
    order = "YMD" if re.match(r"\d{4}", text) else order
    if (found := _parser(order).get_date_data(text).date_obj) is None:
        return None
    # The library tries the other orders where this one gives no date.
    if (numbers := _THREE_NUMBERS.fullmatch(text)) and int(numbers[order.index("M") + 1]) != found.month:
        return None
    is_short_year = found.year != NO_YEAR and str(found.year) not in text
    return date(found.year + 100 * (is_short_year and found.year < 1969), found.month, found.day)


def _from_number(digits: str) -> date | None:
    match len(digits):
        case 5:
            return _SPREADSHEET_EPOCH + timedelta(days=int(digits))
        case 6 | 8:
            return _strptime(digits.ljust(7, "1"), "%Y%m%d")
        case 10 | 13:  # seconds or milliseconds
            return _UNIX_EPOCH + timedelta(seconds=int(digits[:10]))
    return None


@lru_cache(maxsize=65536)
def _strptime(text: str, date_format: str) -> date | None:
    with suppress(ValueError, re.error):
        return datetime.strptime(text, date_format).date()
    return None
