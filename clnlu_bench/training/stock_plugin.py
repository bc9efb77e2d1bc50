"""Runs a stock Avalanche plugin as a strategy."""

from pkgutil import resolve_name
from typing import Any

from avalanche.core import SupervisedPlugin

from clnlu_bench.training.strategy import Strategy


class StockPlugin(Strategy):
    """A stock plugin declares nothing, so its category is read off the examples that it turns out to keep."""

    class Settings(Strategy.Settings):
        plugin: str
        arguments: dict[str, Any]

        def public(self, prefix: str = "") -> dict[str, Any]:
            return self.arguments

    settings: Settings
    category = "rehearsal"
    own_base = True

    def plugins(self) -> list[SupervisedPlugin]:
        return [resolve_name(self.settings.plugin)(**self.settings.arguments)]
