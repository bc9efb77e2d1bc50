"""What a strategy has put into a network, and so whether work on that network may be shared with other rows."""

import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.modules import module as torch_modules

from clnlu_bench.settings import Settings
from clnlu_bench.training.footprint import HOOKS, reachable

STOCK_LAYERS = ("clnlu_bench.models.", "torch.", "transformers.")
ENGINE = ("clnlu_bench.models.", "clnlu_bench.training.")
FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType)


def is_stock(layer: nn.Module) -> bool:
    return type(layer).__module__.startswith(STOCK_LAYERS)


@dataclass(frozen=True)
class StrategyCode:
    """A strategy, as the digest of its `code` and the `files` in which that lies."""

    code: str = ""
    files: frozenset[str] = frozenset()

    def identity(self, network: nn.Module) -> object:
        """What a network computes: its values, its layers and, if it has layers of its own, their code."""
        parts = list(reachable(network))
        layers = [f"{type(each).__module__}.{type(each).__qualname__}" for each in network.modules()]
        functions = [f"{each.__module__}.{each.__qualname__}" for each in parts if isinstance(each, FUNCTIONS)]
        settings = [each.model_dump_json() for each in parts if isinstance(each, Settings)]
        is_own = not all(map(is_stock, network.modules())) or any(self._wrote(type(each)) for each in parts)
        return network, layers, functions, settings, self.code * is_own

    def has_altered(self, network: nn.Module, *tools: object) -> bool:
        """Whether code that no `identity` can describe takes part: a hook, or a function put in another's place."""
        layers = list(network.modules())
        return (
            any(getattr(torch_modules, f"_global{hooks}") for hooks in HOOKS)
            or any(getattr(layer, hooks) for layer in layers for hooks in HOOKS)
            or any(parameter._backward_hooks for parameter in network.parameters())
            or any(_overrides_a_method(each) for each in (*layers, *tools))
            or (bool(self.files) and any(map(self._wrote, [*reachable(network), *self._patchable([*layers, *tools])])))
        )

    def _patchable(self, objects: list[object]) -> Iterator[object]:
        """The functions of the engine, of torch and of the classes of `objects`, but for the strategy's own."""
        engine = [each for name, each in list(sys.modules.items()) if name.startswith(ENGINE)]
        defined = {each for module in engine for each in vars(module).values() if isinstance(each, type)}
        classes = {base for each in {*map(type, objects), *defined} for base in each.__mro__ if not self._wrote(base)}
        modules = {*engine, torch, nn.functional, *(sys.modules.get(each.__module__, sys) for each in classes)}
        for space in (*classes, *modules):
            yield from list(vars(space).values())

    def _wrote(self, item: object) -> bool:
        if type(item) is types.FunctionType:
            return item.__code__.co_filename in self.files
        return issubclass(type(item), type) and getattr(sys.modules.get(item.__module__), "__file__", "") in self.files


def _overrides_a_method(item: object) -> bool:
    return any(callable(value) and callable(getattr(type(item), name, None)) for name, value in vars(item).items())
