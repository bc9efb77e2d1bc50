"""Turns the values of the `stream_by` column into experiences, and puts those in order."""

import calendar
import csv
import io
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from clnlu_bench.data.columns import DATE_NAMES, PERIODS, plain
from clnlu_bench.data.rows import Place
from clnlu_bench.errors import ClnluError
from clnlu_bench.streams.own_dates import NAME_THE_ORDER, is_date, month_named, period_of, read_dates
from clnlu_bench.streams.own_settings import OwnDataSettings

# Under these names, numbers are only names. Elsewhere, as in `release` or `batch`, they tell the time.
_TIMELESS_NAMES = {"task", "domain", "experience", "group", "intent", "label", "category", "class"}
_VERSION_NAMES = {"version", "release", "build"}
_TIME_NAMES = {*DATE_NAMES.split(), *PERIODS, "at", "datum", "fecha", "дата", "日付", "날짜"}
# After how many their numbers start again, by the words for them in a column's name or in its values.
_CYCLES = {
    12: "month monat mois mes mês mese maand месяц 月 月份 m",
    52: "week woche kw cw semaine semana settimana неделя 周 wk w",
    4: "quarter quartal trimestre квартал 季度 q",
    31: "day",
}
_NUMBER = re.compile(r"[0-9]{1,18}")
# Without a column's name to go by, a date needs a year or a word, or the marks that only dates have.
_LIKE_A_DATE = re.compile(r"\b(19|20)\d\d(\D|$)|[^\W\d]{3}|^\d\d?([-/.])\d\d?\3\d\d\b")


class Grouping(NamedTuple):
    """`names` gives each value its experience, and lists them in the stream's order."""

    names: dict[str, str]
    in_time: bool


def group_values(values: Mapping[str, Place], settings: OwnDataSettings) -> Grouping:
    """`values` come in the file's order, each with the place where it first stands."""
    if not settings.order:
        return _by_themselves(values, settings)
    places = {name.casefold(): place for place, name in enumerate(settings.order)}
    names = {value: value for value in values}
    is_by_period = places.keys().isdisjoint(map(str.casefold, values))
    if is_by_period and (settings.date_format or all(map(is_date, islice(values, 20)))):
        names = _by_themselves(values, settings).names
    for value, name in names.items():
        if name.casefold() not in places:
            raise ClnluError(f"{values[value]}: --order lacks {name!r}.")
    if absent := places.keys() - {name.casefold() for name in names.values()}:
        raise ClnluError(f"--order names {settings.order[places[min(absent)]]!r}, which no row has.")
    ordered = sorted(values, key=lambda value: places[names[value].casefold()])
    return Grouping({value: settings.order[places[names[value].casefold()]] for value in ordered}, True)


def _by_themselves(values: Mapping[str, Place], settings: OwnDataSettings) -> Grouping:
    words = set(plain(settings.stream_by).split("_"))
    period = next((name for name in (settings.period, *sorted(words)) if name in PERIODS), None)
    is_timeless, is_named_for_time = bool(words & _TIMELESS_NAMES), bool(words & _TIME_NAMES)
    if settings.period or settings.date_format or _are_dates(values, words):
        days = read_dates(values, settings.date_format)
        return Grouping({v: period_of(days[v], period or "month") for v in sorted(days, key=days.__getitem__)}, True)
    months = [] if is_timeless and len(values) > 24 else list(takewhile(bool, map(month_named, values)))
    if len(months) == len(values):
        return Grouping(_by_month_name(dict(zip(values, filter(None, months), strict=True)), settings), True)
    if len({_NUMBER.sub("0", value.casefold()) for value in values}) == 1 or all(map(_is_version, values)):
        if not is_timeless:
            _refuse_a_new_year(list(values), words, settings)
        return Grouping({value: value for value in sorted(values, key=_numbers)}, not is_timeless)
    if is_named_for_time and not is_timeless:
        raise _unknown_order(values, settings, "they are not all dates, months or numbers of one form")
    return Grouping({value: value for value in values}, False)


def _are_dates(values: Collection[str], words: set[str]) -> bool:
    """`2024-03` may be a month or a week, and is in order as it is. Most dates, not all, show a typo."""
    if all(re.fullmatch(r"[0-9]{4}\W?[0-9]{2}", value) for value in values):
        return False
    sample = list(islice(values, 30))
    if not words & _TIME_NAMES:
        has_years = [value for value in sample if re.search(r"\b(19|20)\d\d(\D|$)", value)]
        likely = has_years if words & (_TIMELESS_NAMES | _VERSION_NAMES) else filter(_LIKE_A_DATE.search, sample)
        return 2 * sum(map(is_date, likely)) > len(sample)
    return 2 * sum(is_date(value) and month_named(value) is None for value in sample) >= len(sample)


def _by_month_name(months: Mapping[str, tuple[int, str]], settings: OwnDataSettings) -> dict[str, str]:
    """An English month gets its full name, and any other its first spelling."""
    is_english = all(language == "en" for _, language in months.values())
    names: dict[int, str] = {}
    for value, (number, _) in months.items():
        names.setdefault(number, calendar.month_name[number] if is_english else value)
    order, gap = _after_longest_gap(list(names), 12)
    if gap <= 6 and _starts_elsewhere(list(names), order):
        raise _unknown_order(
            months, settings, "they have no year, and the file does not start where the calendar would"
        )
    return {value: names[number] for number in order for value in months if months[value][0] == number}


def _refuse_a_new_year(values: Sequence[str], words: set[str], settings: OwnDataSettings) -> None:
    """The months 11, 12, 1, 2 are most likely not in the order of their numbers."""
    words = words | set(re.findall(r"[^\W\d_]+", values[0].casefold()))
    cycle = next((cycle for cycle, names in _CYCLES.items() if words & set(names.split())), 0)
    numbers = list(dict.fromkeys(number for value in values for number in _numbers(value)))
    if not cycle or len(_numbers(values[0])) != 1 or max(numbers) > cycle + (cycle == 52):
        return
    order, gap = _after_longest_gap(numbers, cycle)
    across_new_year = min(numbers) + cycle - max(numbers)
    if (gap > across_new_year <= 2) or (len(numbers) > 2 and _starts_elsewhere(numbers, sorted(numbers))):
        by_number = {_numbers(value)[0]: value for value in values}
        likely = order if gap > across_new_year else numbers
        raise _unknown_order(map(by_number.__getitem__, likely), settings, "they have no year, and seem to cross one")


def _after_longest_gap(numbers: list[int], cycle: int) -> tuple[list[int], int]:
    """November, December and January stay in that order. Gives the gap too."""
    rising = sorted(numbers)
    gaps = [number - rising[place - 1] + cycle * (place == 0) for place, number in enumerate(rising)]
    start = gaps.index(max(gaps))
    return rising[start:] + rising[:start], max(gaps)


def _starts_elsewhere(met: list[int], order: list[int]) -> bool:
    """Whether a file runs through the year, forwards or backwards, from another start than `order` does."""
    turns = [order[start:] + order[:start] for start in range(1, len(order))]
    return order not in (met, met[::-1]) and (met in turns or (len(met) > 3 and met[::-1] in turns))


def _unknown_order(values: Iterable[str], settings: OwnDataSettings, reason: str) -> ClnluError:
    example = io.StringIO()
    csv.writer(example, lineterminator="").writerow(islice(values, 60))
    return ClnluError(
        f"The values of {settings.stream_by!r} leave their order open: {reason}. Use a column of dates, or "
        f"{NAME_THE_ORDER}{shlex.quote(example.getvalue())}"
    )


def _is_version(value: str) -> bool:
    return re.fullmatch(r"v?[0-9]+(\.[0-9]+)*", value, re.IGNORECASE) is not None


def _numbers(value: str) -> list[int]:
    """The numbers in a value, with a year first even in `Q1 2024`."""
    numbers = list(map(int, _NUMBER.findall(value)))
    return sorted(numbers, key=lambda number: not 1900 < number < 2100)
