"""What a strategy declares for tuning, as ranges on one board. It imports the strategy, so it runs in a worker."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pydantic.fields import FieldInfo

from clnlu_bench.authoring.proposals import Space, along, rounded
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.records.search import Range
from clnlu_bench.running.loading import declare, imported
from clnlu_bench.running.plan import Cell
from clnlu_bench.settings import Search, TrainSettings

# Widening adds this share of a range at one end.
WIDENING = 0.5


def search_spaces(cells: Sequence[Cell]) -> list[Space]:
    declare(cells)
    return [_space(cell) for cell in cells]


def _space(cell: Cell) -> Space:
    with imported(cell.strategy) as loaded:
        settings = loaded.make(cell.strategy_settings).settings
    fields = dict(type(settings).model_fields)
    marks = {name: mark for name, field in fields.items() for mark in field.metadata if isinstance(mark, Search)}
    present = settings.public()
    for name, mark in getattr(settings, "train_search", {}).items():
        if name not in TrainSettings.model_fields:
            raise unknown("setting in `train_search`", name, TrainSettings.model_fields)
        key, scale = f"train.{name}", _in_effect(cell.setup.base_train, name) if mark.relative else 1
        marks[key] = replace(mark, low=mark.low * scale, high=mark.high * scale)
        fields[key], present[key] = TrainSettings.model_fields[name], _in_effect(cell.setup.train, name)
    ranges = {
        key: _range(key, mark, fields[key], present[key])
        for key, mark in marks.items()
        # A zero outside its range switches a part off, as an ablation does.
        if cell.setup.kind in mark.kinds and (present[key] or mark.low <= 0 <= mark.high)
    }
    return Space(ranges, {key: present[key] for key in ranges}, settings.public())


def _in_effect(train: TrainSettings, name: str) -> float:
    value: float | None = getattr(train, name)
    return train.lr if value is None else value  # only `head_lr` can be unset


def _range(key: str, mark: Search, field: FieldInfo, present: float | None) -> Range:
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
