"""The ranges in which settings are searched."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from pydantic.fields import FieldInfo

from clnlu_bench.boards.search import Range, Values
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.settings import Search, TrainSettings

# Widening adds this share of a range at one end.
WIDENING = 0.5

Point = dict[str, int | float]


class Space(NamedTuple):
    """`present` has the row's value for each range, and `settings` all of the strategy's own."""

    ranges: dict[str, Range]
    present: Point
    settings: Values


def along(low: float, high: float, share: float, log: bool) -> float:
    return float(low * (high / low) ** share if log else low + (high - low) * share)


def rounded(value: float, integer: bool) -> int | float:
    """Three digits are as many as a search can tell apart."""
    return round(value) if integer else float(f"{value:.3g}")


def in_effect(train: TrainSettings, name: str) -> float:
    value: float | None = getattr(train, name)
    return train.lr if value is None else value  # only `head_lr` can be unset


def range_of(key: str, mark: Search, field: FieldInfo, present: float | None) -> Range:
    """The declared range, stretched to hold the present value. Widening keeps to the values that the field allows."""
    if present is None or mark.low >= mark.high or (mark.log and min(mark.low, present) <= 0):
        raise ClnluError(f"Cannot search {key}: it needs a value, a low below its high and, for log, both above 0.")
    low, high, integer = min(mark.low, present), max(mark.high, present), field.annotation is int
    limits = {
        name: getattr(each, name) for each in field.metadata for name in ("ge", "gt", "le", "lt") if hasattr(each, name)
    }
    floor, ceiling = limits.get("ge", 0 if low >= 0 else -math.inf), limits.get("le", math.inf)
    if "gt" in limits and not (mark.log and limits["gt"] == 0):
        floor = (limits["gt"] + low) / 2
    if "lt" in limits:
        ceiling = (limits["lt"] + high) / 2
    lowest, highest = (along(low, high, share, mark.log) for share in (-WIDENING, 1 + WIDENING))
    widest = rounded(max(lowest, floor), integer), rounded(min(highest, ceiling), integer)
    return Range(low=rounded(low, integer), high=rounded(high, integer), widest=widest, log=mark.log, integer=integer)


def capped(space: Space, at_most: Mapping[str, float]) -> Space:
    ranges = dict(space.ranges)
    for key, cap in at_most.items():
        if key not in ranges:
            raise unknown("searched setting", key, ranges)
        if cap < space.present[key] or cap <= (span := ranges[key]).low:
            raise ClnluError(f"`at_most` puts {key} under {cap}, which leaves out the row's value or its whole range.")
        ranges[key] = span.model_copy(
            update={"high": min(span.high, cap), "widest": (span.widest[0], min(span.widest[1], cap))}
        )
    return space._replace(ranges=ranges)
