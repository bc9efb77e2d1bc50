"""Where a strategy's code is, and digests of code. Nothing here imports what it reads."""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import xxhash

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.files import cache_folder, write_text

PACKAGE = Path(__file__).parents[1]
# Data and streams are left out: the fingerprint covers whatever they produce.
SHAPES_RESULTS = (
    "models/*.py",
    "training/*.py",
    "problems/*.py",
    "streams/stream.py",
    "data/words.py",
    "running/experiment.py",
    "running/recording.py",
    "running/scorer.py",
    "running/worker.py",
    "boards/setup.py",
    "settings.py",
)
LIBRARIES = ("clnlu-bench", "torch", "avalanche-lib", "transformers", "seqeval", "peft", "numpy")
# Their versions stand for their code, wherever they are installed.
LIBRARY_MODULES = {"clnlu_bench", "torch", "avalanche", "transformers", "seqeval", "peft", "numpy"}
LIBRARY_MODULES |= sys.stdlib_module_names
BUILT_IN = "clnlu_bench.strategies."

Files = dict[Path, bytes]


def files_digest(files: Mapping[Path, bytes]) -> str:
    """The same wherever the files lie."""
    return xxhash.xxh3_128_hexdigest(repr(sorted((path.name, text) for path, text in files.items())).encode())


def _read(paths: Iterable[Path]) -> Files:
    return {path: path.read_bytes() for path in paths}


@cache
def versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


@cache
def engine_code() -> str:
    """A digest of the engine's source, of installed metrics and problems, and of the libraries' versions."""
    source = files_digest(_read(path for pattern in SHAPES_RESULTS for path in PACKAGE.glob(pattern)))
    points = sorted(point.value for what in ("metrics", "problems") for point in registry.installed(what).values())
    added = [(each, files_digest(files_of(each))) for each in points]
    return xxhash.xxh3_128_hexdigest(f"{source}{added}{versions()}".encode())


def is_library(module: str, path: Path) -> bool:
    """Whether code came with Python or from a package index, unlike code that its user edits."""
    if module.startswith(BUILT_IN):
        return False
    installed = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return bool(installed) or module.partition(".")[0] in LIBRARY_MODULES


def module_file(target: str) -> Path:
    """The file of `package.module:Class` or `package.module.Class`."""
    module = target.partition(":")[0]
    if module.startswith("clnlu_bench."):  # its packages are torch-free, so they may be imported
        top, inner = ".".join(module.split(".")[:3]), []
    else:
        top, *inner = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        spec = None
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


def files_of(target: str) -> Files:
    """A file or, for an import path, its whole package, with all that they can be seen to import but libraries."""
    if target.endswith(".py"):
        return _with_imports([Path(target)], Path(target).parent)
    if target.startswith("clnlu_bench."):
        return _with_imports([module_file(target)], None)
    top = target.partition(":")[0].partition(".")[0]
    root = module_file(top)
    paths = list(root.parent.rglob("*.py")) if root.name == "__init__.py" else [root]
    return _read(paths) if is_library(top, root) else _with_imports(paths, None)


def encoder_code(name: str) -> str:
    return files_digest(files_of(registry.encoders()[name]))


def _with_imports(pending: list[Path], folder: Path | None) -> Files:
    found: Files = {}
    while pending:
        if (path := pending.pop().resolve()) not in found:
            found[path] = path.read_bytes()
            with suppress(SyntaxError):  # it matters only if the file is imported, and is told then
                pending += filter(Path.is_file, _imported(ast.parse(found[path]), path, folder))
    return found


def _imported(tree: ast.Module, path: Path, folder: Path | None) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, level = [alias.name for alias in node.names], 0
        elif isinstance(node, ast.ImportFrom):
            names, level = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names], node.level
        else:
            continue
        for name in names:
            home = path.parents[min(level, len(path.parents)) - 1] if level else folder
            parts = name.split(".")
            for module in (".".join(parts[: count + 1]) for count in range(len(parts))):
                yield from _candidates(home, module) if home else ()
                with suppress(ClnluError):
                    if not level and not is_library(module, Path()) and not is_library(module, module_file(module)):
                        yield module_file(module)


@dataclass(frozen=True)
class StrategySource:
    """`name` is what records call the strategy. `target` is an import path or the path of a file."""

    name: str
    target: str

    @classmethod
    def find(cls, reference: str, folder: Path) -> "StrategySource":
        """From a registered name, an import path, or a `.py` file relative to `folder`."""
        if reference.endswith(".py"):
            path = (folder / reference).resolve()
            if not path.is_file():
                raise ClnluError(f"There is no strategy file {path}.")
            parse(path)
            return cls(Path(reference).name, str(path))
        known = registry.strategies()
        if reference not in known and not set(reference) & set(".:"):
            raise unknown("strategy", reference, known)
        return cls(reference, known.get(reference, reference))

    @property
    def is_built_in(self) -> bool:
        return self.target.startswith(BUILT_IN)

    @property
    def foreign_files(self) -> frozenset[str]:
        """Its files, unless it is part of clnlu-bench or of a library that clnlu-bench is built on."""
        is_known = not self.target.endswith(".py") and is_library(self.target, Path())
        return frozenset() if is_known or self.is_built_in else frozenset(map(str, self.files))

    @cached_property
    def files(self) -> Files:
        """Read once. Workers run this copy, so an edit during a run reaches none of its cells."""
        return _read(self._noted()) | files_of(self.target)

    @cached_property
    def code(self) -> str:
        return files_digest(self.files)

    @property
    def _notes(self) -> Path:
        return cache_folder() / "imports" / xxhash.xxh3_64_hexdigest(self.target.encode(errors="surrogateescape"))

    def _noted(self) -> list[Path]:
        return list(filter(Path.is_file, (Path(note.read_text("utf-8")) for note in self._notes.glob("*.txt"))))

    def note(self, path: Path) -> None:
        """Remember a file that only running the strategy reveals, as one found through `sys.path.insert`."""
        write_text(self._notes / f"{xxhash.xxh3_64_hexdigest(bytes(path))}.txt", str(path))

    def is_outgrown(self) -> bool:
        """Whether the strategy has since been seen to import more than `files`."""
        return not self.files.keys() >= set(self._noted())
