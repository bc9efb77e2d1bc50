"""What a strategy declares for tuning, as ranges on one board. It imports the strategy, so it runs in a worker."""

from collections.abc import Sequence
from dataclasses import replace

from clnlu_bench.authoring.ranges import Space, in_effect, range_of
from clnlu_bench.boards.cells import Cell
from clnlu_bench.errors import unknown
from clnlu_bench.running.declaring import declare
from clnlu_bench.settings import Search, TrainSettings
from clnlu_bench.training.loading import imported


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
        key, scale = f"train.{name}", in_effect(cell.setup.base_train, name) if mark.relative else 1
        marks[key] = replace(mark, low=mark.low * scale, high=mark.high * scale)
        fields[key], present[key] = TrainSettings.model_fields[name], in_effect(cell.setup.train, name)
    ranges = {
        key: range_of(key, mark, fields[key], present[key])
        for key, mark in marks.items()
        # A zero outside its range switches a part off, as an ablation does.
        if cell.setup.kind in (mark.problems or [cell.setup.kind]) and (present[key] or mark.low <= 0 <= mark.high)
    }
    return Space(ranges, {key: present[key] for key in ranges}, settings.public())
