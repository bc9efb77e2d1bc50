"""Imports a strategy's own code so that no other strategy, and no later cell, meets its modules."""

import sys
import threading
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import xxhash

from clnlu_bench.boards.source_code import StrategySource, is_library
from clnlu_bench.errors import ClnluError

# A process has one `sys.modules`, whichever of its threads predicts.
_ONE_AT_A_TIME = threading.RLock()


class OwnCode:
    """One import of a strategy. Its modules are in `sys.modules` only while it is `active`."""

    def __init__(self, source: StrategySource) -> None:
        self.source = source
        self.modules: dict[str, types.ModuleType] = {}
        self.unkeyed: set[Path] = set()
        self._folder = Path(source.target).parent if source.target.endswith(".py") else None
        self._names: set[str] = set()
        # A library keeps its name whatever lies beside the strategy, but the user's other folders come later.
        libraries = [entry for entry in sys.path if is_library("", Path(entry))]
        others = [entry for entry in sys.path if entry not in libraries]
        self._path = [*libraries, str(self._folder), *others] if self._folder else list(sys.path)

    def load(self) -> Any:
        """The strategy's module or, if the target names one, its class."""
        if not self._folder:
            return resolve_name(self.source.target)
        path = Path(self.source.target)
        module = types.ModuleType(f"clnlu_plugin_{xxhash.xxh32_hexdigest(bytes(path))}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        exec(self._compiled(module.__name__, path), vars(module))
        return module

    @contextmanager
    def active(self) -> Iterator[None]:
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> types.CodeType | None:
            path = Path(loader.path).resolve()
            return self._compiled(name, path) if self._is_own(name, path) else usual(loader, name)

        with _ONE_AT_A_TIME:
            if sys.path is self._path:  # it is active already
                yield
                return
            hidden = {name: sys.modules.pop(name) for name in self._namesakes()}
            sys.modules.update(self.modules)
            try:
                with patch.object(SourceFileLoader, "get_code", get_code), patch.object(sys, "path", self._path):
                    yield
            finally:
                self._put_away()
                sys.modules.update(hidden)

    def loaded(self) -> list[types.ModuleType]:
        """While it is active."""
        return [sys.modules[name] for name in sorted(self._names) if name in sys.modules]

    def note_unkeyed(self) -> None:
        """Put the imported files that the key leaves out into the next key."""
        for path in self.unkeyed:
            self.source.note(path)

    def refuse_unkeyed(self) -> None:
        self.note_unkeyed()
        if self.unkeyed:
            raise ClnluError(f"{self.source.name} imports {min(self.unkeyed)}, which it did not before. Run it again.")

    def _is_own(self, name: str, path: Path) -> bool:
        if is_library(name, path):
            return False
        if path in self.source.files:
            return True
        callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
        importer = next((each for each in callers if each != __name__ and "importlib" not in each), "")
        return importer in self._names

    def _compiled(self, name: str, path: Path) -> types.CodeType:
        """From the source that the key covers. Cached bytecode misses an edit within a second of the last."""
        self._names.add(name)
        if path not in self.source.files:
            self.unkeyed.add(path)
        text = self.source.files[path] if path in self.source.files else path.read_bytes()
        return compile(text, path, "exec", dont_inherit=True)

    def _namesakes(self) -> list[str]:
        """The modules of this process that would be taken for the strategy's own."""
        near = [path for path in self.source.files if self._folder and path.is_relative_to(self._folder)]
        tops = {path.relative_to(self._folder or "").parts[0].removesuffix(".py") for path in near}
        return [
            name
            for name, module in list(sys.modules.items())
            if name in self.modules or (name.partition(".")[0] in tops and not _is_library(name, module))
        ]

    def _put_away(self) -> None:
        # A folder without `__init__.py` has no code to compile, but holds on to its modules all the same.
        parents = {name.rsplit(".", depth)[0] for name in self._names for depth in range(name.count(".") + 1)}
        names = {name for name in parents & sys.modules.keys() if not _is_library(name, sys.modules[name])}
        self.modules = {name: sys.modules.pop(name) for name in names if name in self._names or self._folder}
        for name in self.modules:
            parent, _, child = name.rpartition(".")
            if parent in sys.modules:
                vars(sys.modules[parent]).pop(child, None)


def _is_library(name: str, module: types.ModuleType) -> bool:
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return place is None or name == "__main__" or is_library(name, Path(place))
