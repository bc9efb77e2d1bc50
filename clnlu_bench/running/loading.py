"""Imports a strategy, and checks it against a cell before anything trains."""

import sys
import traceback
import types
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import xxhash
from avalanche.core import BasePlugin

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, FairnessError, unknown
from clnlu_bench.running.job import Declaration
from clnlu_bench.running.plan import Cell
from clnlu_bench.running.source_code import StrategySource, parse
from clnlu_bench.settings import ENGINE_KEYS, PredictionOnly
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
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == source.target]
    place = f" ({source.name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _import_file(path: Path) -> types.ModuleType:
    """Run from source: cached bytecode misses an edit that is made within a second of the last."""
    module = types.ModuleType(f"clnlu_plugin_{xxhash.xxh32_hexdigest(bytes(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(parse(path), path, "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = usual
    return module


@cache
def _strategy_class(source: StrategySource, code: str) -> type[Strategy]:
    try:
        found = _import_file(Path(source.target)) if source.target.endswith(".py") else resolve_name(source.target)
    except Exception as error:
        raise ClnluError(f"Cannot load the strategy {source.name}: {explain(error, source)}") from error
    if isinstance(found, type) and issubclass(found, BasePlugin):
        return found if issubclass(found, Strategy) else StockPlugin
    classes = [each for each in getattr(found, "__dict__", {}).values() if isinstance(each, type)]
    own = [each for each in classes if issubclass(each, Strategy) and each.__module__ == found.__name__]
    leaves = {each for each in own if not any(other is not each and issubclass(other, each) for other in own)}
    if len(leaves) != 1:
        raise ClnluError(f"{source.name} must define one subclass of clnlu_bench.Strategy, and has {len(leaves)}.")
    return leaves.pop()


def strategy_class(source: StrategySource) -> type[Strategy]:
    return _strategy_class(source, source.code)


def make_strategy(source: StrategySource, values: Mapping[str, Any]) -> Strategy:
    chosen = strategy_class(source)
    if chosen is StockPlugin:
        return StockPlugin(StockPlugin.Settings(plugin=source.target, arguments=dict(values)))
    for key in values.keys() - chosen.Settings.model_fields.keys():
        raise unknown("setting", key, [*chosen.Settings.model_fields, *ENGINE_KEYS])
    return chosen(chosen.Settings.parse(values))


def declare(cells: Sequence[Cell]) -> list[Declaration]:
    return [_declare(cell) for cell in cells]


def _declare(cell: Cell) -> Declaration:
    row, setup = f"Row {cell.id.row!r}", cell.setup
    try:
        strategy = make_strategy(cell.strategy, cell.strategy_settings)
        strategy.plugins()
    except Exception as error:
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
