"""State that a strategy keeps outside its own object: in globals, class attributes and default arguments."""

import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from clnlu_bench.training.footprint import digest


class GlobalState:
    """Tells what has changed in `modules()` since each was first seen."""

    def __init__(self, modules: Callable[[], Iterable[types.ModuleType]]) -> None:
        self._modules = modules
        self._at_first: dict[types.ModuleType, dict[str, str]] = {}
        self.changed()

    def changed(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for module in self._modules():
            values = dict(_values(module, module.__name__))
            now = {name: digest(value) for name, value in values.items()}
            before = self._at_first.setdefault(module, now)
            found |= {name: value for name, value in values.items() if now[name] != before.get(name, digest(None))}
        return found


def _values(space: object, module: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in list(vars(space).items()):
        if isinstance(value, type):
            is_defined_here = value.__module__ == module and value.__qualname__ == prefix + name
            if is_defined_here and not issubclass(value, BaseModel):
                yield from _values(value, module, f"{prefix}{name}.")
        elif not name.startswith("__") or isinstance(value, types.FunctionType):
            yield prefix + name, value
