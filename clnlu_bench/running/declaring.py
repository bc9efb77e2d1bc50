"""Asks each cell's strategy, in a worker, what the scheduler needs to know of it."""

from collections.abc import Sequence

from clnlu_bench.boards.cells import Cell
from clnlu_bench.errors import ClnluError
from clnlu_bench.running.job import Declaration
from clnlu_bench.settings import PredictionOnly
from clnlu_bench.streams.splits import grouped
from clnlu_bench.training.loading import Imported, explain, imported
from clnlu_bench.training.strategy import Strategy


def declare(cells: Sequence[Cell]) -> list[Declaration]:
    declarations: dict[int, Declaration] = {}
    for source, members in grouped(cells, lambda cell: cell.strategy).items():
        with imported(source) as loaded:
            declarations |= {id(cell): _declare(cell, loaded) for cell in members}
        loaded.code.note_unkeyed()
    return [declarations[id(cell)] for cell in cells]


def _declare(cell: Cell, loaded: Imported) -> Declaration:
    row, setup = f"Row {cell.id.row!r}", cell.setup
    try:
        strategy = loaded.make(cell.strategy_settings)
        strategy.plugins()
    except (Exception, SystemExit) as error:
        shared = [key for key in cell.strategy_settings if key in cell.overrides]
        hint = f" To set it for one row only, write --set ROW:{shared[0]}=VALUE." if shared else ""
        raise ClnluError(f"{row}: {explain(error, cell.strategy)}{hint}") from error
    loaded.refuse_misfit(setup, f"{row} on {cell.id.scenario}")
    fields = type(strategy.settings).model_fields
    ignored = {name for name, field in fields.items() if PredictionOnly in field.metadata}
    base = None
    if not (strategy.own_base or strategy.per_task or setup.train.at_once):
        base = "plain" if type(strategy).build_model is Strategy.build_model else cell.strategy.name
    return Declaration(strategy.settings.model_dump(exclude=ignored), base, strategy.category)
