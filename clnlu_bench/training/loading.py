"""Imports a strategy, and checks that it suits its work before anything trains."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from avalanche.core import BasePlugin

from clnlu_bench import pretrained, registry
from clnlu_bench.boards.setup import Setup
from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.errors import ClnluError, FairnessError, unknown
from clnlu_bench.problems.problem import problems
from clnlu_bench.settings import ENGINE_KEYS, EncoderSettings
from clnlu_bench.training.global_state import GlobalState
from clnlu_bench.training.own_code import OwnCode
from clnlu_bench.training.stock_plugin import StockPlugin
from clnlu_bench.training.strategy import Strategy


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
        self.global_state = GlobalState(code.loaded)

    def active(self) -> AbstractContextManager[None]:
        """A user's strategy may import its helpers at any time."""
        return nullcontext() if self.source.is_built_in else self.code.active()

    def refuse_misfit(self, setup: Setup, who: str) -> None:
        declared = self.declared
        if declared.works_with and setup.kind not in declared.works_with:
            able = " and ".join(problems()[name].title if name in problems() else name for name in declared.works_with)
            raise ClnluError(f"{who} works with {able}, not with {setup.problem.title}.")
        if declared.encoders and not any(_is_of_kind(setup.encoder, each) for each in declared.encoders):
            raise ClnluError(
                f"{who} needs the encoder {' or '.join(declared.encoders)}, not {setup.encoder.name}. "
                "Pick the other rows with --strategy."
            )
        if declared.per_task and not setup.problem.task_known:
            raise ClnluError(f"{who} learns each task apart (`per_task`), so it needs a problem with known tasks.")
        if setup.train.at_once and declared.category != "bound":
            raise FairnessError(f"{who} sets train.at_once, but only a bound may see later experiences (rule 1).")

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


def _is_of_kind(encoder: EncoderSettings, kind: str) -> bool:
    if encoder.name in registry.encoders():
        return kind == encoder.name
    if kind != "decoder":
        return kind == "transformer"
    from clnlu_bench.models.hugging_face import is_causal, load_network

    # A dry run downloads nothing.
    return not pretrained.on_disk(encoder.name) or is_causal(load_network(encoder.name, encoder.layers))


def _strategy_class(found: Any, source: StrategySource) -> type[Strategy]:
    if isinstance(found, type) and issubclass(found, BasePlugin):
        return found if issubclass(found, Strategy) else StockPlugin
    classes = [each for each in getattr(found, "__dict__", {}).values() if isinstance(each, type)]
    own = [each for each in classes if issubclass(each, Strategy) and each.__module__ == found.__name__]
    leaves = {each for each in own if not any(other is not each and issubclass(other, each) for other in own)}
    if len(leaves) != 1:
        raise ClnluError(f"{source.name} must define one subclass of clnlu_bench.Strategy, and has {len(leaves)}.")
    return leaves.pop()
