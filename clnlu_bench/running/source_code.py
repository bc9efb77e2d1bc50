"""Where a strategy's code is, and digests of code. Nothing here imports what it reads."""

import ast
import importlib.util
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import xxhash

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, unknown

PACKAGE = Path(__file__).parents[1]
# Data and streams are left out: the fingerprint covers whatever they produce.
SHAPES_RESULTS = (
    "models/*.py",
    "training/*.py",
    "scoring/tally.py",
    "streams/stream.py",
    "data/tokens.py",
    "running/course.py",
    "running/recording.py",
    "running/scorer.py",
    "running/worker.py",
    "settings.py",
)
LIBRARIES = ("clnlu-bench", "torch", "avalanche-lib", "transformers", "seqeval", "peft", "numpy")


def files_digest(paths: Iterable[Path]) -> str:
    return xxhash.xxh3_128_hexdigest(b"\0".join(path.read_bytes() for path in sorted(paths)))


@cache
def versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


@cache
def engine_code() -> str:
    """A digest of the engine's source and of the libraries' versions."""
    source = files_digest(path for pattern in SHAPES_RESULTS for path in PACKAGE.glob(pattern))
    return xxhash.xxh3_128_hexdigest(f"{source}{versions()}".encode())


def module_file(target: str) -> Path:
    """The file of `package.module:Class` or `package.module.Class`."""
    module = target.partition(":")[0]
    if module.startswith("clnlu_bench."):  # its packages are torch-free, so they may be imported
        spec, inner = importlib.util.find_spec(module), []
    else:
        top, *inner = module.split(".")
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
    if spec is None or not (spec.origin or spec.submodule_search_locations):
        raise ClnluError(f"Cannot import {target!r}: there is no such module.")
    path = Path(spec.origin or Path(next(iter(spec.submodule_search_locations or ())), "__init__.py"))
    for part in inner:
        path = next(filter(Path.is_file, _candidates(path.parent, part)), path)
    return path


def _candidates(folder: Path, dotted: str) -> list[Path]:
    base = folder.joinpath(*dotted.split("."))
    return [base / "__init__.py", base.with_name(f"{base.name}.py")]


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise ClnluError(f"{path}, line {error.lineno}: {error.msg}.") from error


def code_of(target: str) -> str:
    """A digest of a file and the neighbours that it imports or, for an import path, of its whole package."""
    path = Path(target) if target.endswith(".py") else module_file(target)
    if target.endswith(".py") or target.startswith("clnlu_bench."):
        return files_digest(_with_neighbours(path, set()))
    root = module_file(target.partition(":")[0].partition(".")[0])
    return files_digest(root.parent.rglob("*.py") if root.name == "__init__.py" else _with_neighbours(root, set()))


def _with_neighbours(path: Path, found: set[Path], root: Path | None = None) -> set[Path]:
    found.add(path)
    root = root or path.parent
    for node in ast.walk(parse(path)):
        folder, names = root, []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            folder = path.parents[node.level - 1] if node.level else root
            names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
        for neighbour in (each for name in filter(None, names) for each in _candidates(folder, name)):
            if neighbour.is_file() and neighbour not in found:
                _with_neighbours(neighbour, found, root)
    return found


@dataclass(frozen=True)
class StrategySource:
    """`name` is what records call the strategy. `target` is an import path or the path of a file."""

    name: str
    target: str

    @classmethod
    def find(cls, reference: str, folder: Path) -> "StrategySource":
        """From a registered name, an import path, or a `.py` file relative to `folder`."""
        if reference.endswith(".py"):
            path = (folder / reference).absolute()
            if not path.is_file():
                raise ClnluError(f"There is no strategy file {path}.")
            return cls(path.name, str(path))
        known = registry.strategies()
        if reference not in known and not set(reference) & set(".:"):
            raise unknown("strategy", reference, known)
        return cls(reference, known.get(reference, reference))

    @cached_property
    def code(self) -> str:
        return code_of(self.target)
