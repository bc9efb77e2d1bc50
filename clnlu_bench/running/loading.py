"""Imports a strategy, and checks it against a cell before anything trains."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from avalanche.core import BasePlugin

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, FairnessError, unknown
from clnlu_bench.running.job import Declaration
from clnlu_bench.running.own_code import OwnCode
from clnlu_bench.running.plan import Cell
from clnlu_bench.running.source_code import StrategySource
from clnlu_bench.settings import ENGINE_KEYS, PredictionOnly
from clnlu_bench.streams.splits import grouped
from clnlu_bench.training.outside import Outside
from clnlu_bench.training.stock_plugin import StockPlugin
from clnlu_bench.training.strategy import Strategy

KINDS = {
    "slots": "slot filling",
    "tasks": "intents with known tasks",
    "classes": "intents with no task label",
}


def explain(error: BaseException, source: StrategySource) -> str:
    """One line for an error, with the last place in the strategy's own file that it passed through."""
    if isinstance(error, ClnluError):
        return str(error)
    own = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename) in source.files]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    what = f"It called sys.exit({error})" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
    return what + place


class Imported:
    """A strategy as one fresh import made it. Use it while its `code` is active."""

    def __init__(self, code: OwnCode) -> None:
        self.code, self.source = code, code.source
        try:
            found = code.load()
        except (Exception, SystemExit) as error:
            raise ClnluError(f"Cannot load the strategy {self.source.name}: {explain(error, self.source)}") from error
        self.declared = _strategy_class(found, self.source)
        self.outside = Outside(code.loaded)

    def make(self, values: Mapping[str, Any]) -> Strategy:
        chosen = self.declared
        if chosen is StockPlugin:
            return StockPlugin(StockPlugin.Settings(plugin=self.source.target, arguments=dict(values)))
        for key in values.keys() - chosen.Settings.model_fields.keys():
            raise unknown("setting", key, [*chosen.Settings.model_fields, *ENGINE_KEYS])
        return chosen(chosen.Settings.parse(values))


@contextmanager
def imported(source: StrategySource) -> Iterator[Imported]:
    code = OwnCode(source)
    with code.active():
        yield Imported(code)


def _strategy_class(found: Any, source: StrategySource) -> type[Strategy]:
    if isinstance(found, type) and issubclass(found, BasePlugin):
        return found if issubclass(found, Strategy) else StockPlugin
    classes = [each for each in getattr(found, "__dict__", {}).values() if isinstance(each, type)]
    own = [each for each in classes if issubclass(each, Strategy) and each.__module__ == found.__name__]
    leaves = {each for each in own if not any(other is not each and issubclass(other, each) for other in own)}
    if len(leaves) != 1:
        raise ClnluError(f"{source.name} must define one subclass of clnlu_bench.Strategy, and has {len(leaves)}.")
    return leaves.pop()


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
    if setup.kind not in strategy.works_with:
        able = " and ".join(KINDS.get(kind, kind) for kind in strategy.works_with)
        raise ClnluError(f"{row} works with {able}, but {cell.id.scenario} is {KINDS[setup.kind]}.")
    encoder = setup.encoder.name if setup.encoder.name in registry.encoders() else "transformer"
    if strategy.encoders and encoder not in strategy.encoders:
        raise ClnluError(
            f"{row} needs the encoder {' or '.join(strategy.encoders)}, not {setup.encoder.name}. "
            "Pick the other rows with --strategy."
        )
    if setup.train.at_once and strategy.category != "bound":
        raise FairnessError(f"{row} sets train.at_once, but only a bound may see later experiences (rule 1).")
    fields = type(strategy.settings).model_fields
    ignored = {name for name, field in fields.items() if PredictionOnly in field.metadata}
    base = None
    if not (strategy.own_base or strategy.per_task or setup.train.at_once):
        base = "plain" if type(strategy).build_model is Strategy.build_model else cell.strategy.name
    return Declaration(strategy.settings.model_dump(exclude=ignored), base, strategy.category)
