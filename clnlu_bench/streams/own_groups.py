"""Turns the values of the `stream_by` column into experiences, and puts those in order."""

import calendar
import re
from collections.abc import Collection, Mapping
from itertools import islice
from typing import NamedTuple

from clnlu_bench.data.columns import DATE_NAMES, PERIODS, plain
from clnlu_bench.data.rows import Place
from clnlu_bench.streams.own_dates import is_date, period_of, read_dates
from clnlu_bench.streams.own_settings import OwnDataSettings

# Under these names, numbers are only names. Elsewhere, as in `release` or `batch`, they tell the time.
_TIMELESS_NAMES = {"task", "domain", "experience", "group", "intent", "label", "category", "class"}
_NUMBER = re.compile(r"[0-9]{1,18}")
_MONTHS = {
    name.casefold(): number for names in (calendar.month_name, calendar.month_abbr) for number, name in enumerate(names)
}


class Grouping(NamedTuple):
    """`names` gives each value its experience, and lists them in the stream's order."""

    names: dict[str, str]
    in_time: bool


def group_values(values: Mapping[str, Place], settings: OwnDataSettings) -> Grouping:
    """`values` come in the file's order, each with the place where it first stands."""
    words = plain(settings.stream_by).split("_")
    period = next((name for name in (settings.period, *words) if name in PERIODS), None)
    is_timeless = not _TIMELESS_NAMES.isdisjoint(words)
    is_named_for_time = bool(period) or not {*DATE_NAMES.split(), "at"}.isdisjoint(words)
    if settings.period or settings.date_format or _are_dates(values, is_named_for_time):
        days = read_dates(values, settings.date_format)
        return Grouping({v: period_of(days[v], period or "month") for v in sorted(days, key=days.__getitem__)}, True)
    if all(value.casefold() in _MONTHS for value in values):
        return Grouping(_by_month_name(values), True)
    if len({_NUMBER.sub("0", value.casefold()) for value in values}) == 1 or all(map(_is_version, values)):
        return Grouping({value: value for value in sorted(values, key=_numbers)}, not is_timeless)
    return Grouping({value: value for value in values}, is_named_for_time)


def _are_dates(values: Collection[str], is_named_for_time: bool) -> bool:
    """`2024-03` may be a month or a week, and is in order as it is. Most dates, not all, show a typo."""
    if all(re.fullmatch(r"[0-9]{4}\W?[0-9]{2}", value) for value in values):
        return False
    sample = list(islice(values, 100))
    dates = (v for v in sample if is_named_for_time or re.search(r"\b(19|20)\d\d(\D|$)", v))
    return 2 * sum(map(is_date, dates)) > len(sample)


def _by_month_name(values: Collection[str]) -> dict[str, str]:
    """The stream starts after the longest gap, so November, December and January stay in that order."""
    months = sorted({_MONTHS[value.casefold()] for value in values})
    first = max(months, key=lambda month: (month - months[months.index(month) - 1]) % 12)
    ordered = sorted(values, key=lambda value: (_MONTHS[value.casefold()] - first) % 12)
    return {value: calendar.month_name[_MONTHS[value.casefold()]] for value in ordered}


def _is_version(value: str) -> bool:
    return re.fullmatch(r"v?[0-9]+(\.[0-9]+)*", value, re.IGNORECASE) is not None


def _numbers(value: str) -> list[int]:
    """The numbers in a value, with a year first even in `Q1 2024`."""
    numbers = list(map(int, _NUMBER.findall(value)))
    return sorted(numbers, key=lambda number: not 1900 < number < 2100)
