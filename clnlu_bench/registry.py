"""Finds boards, scenarios, strategies and encoders by name, without importing torch."""

import importlib
import pkgutil
import tomllib
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnlu_bench.errors import unknown

if TYPE_CHECKING:
    from clnlu_bench.streams.scenario import Scenario


def _modules(package: str) -> list[str]:
    folders = importlib.import_module(package).__path__
    return [f"{package}.{found.name}" for found in pkgutil.iter_modules(folders) if found.name[0] != "_"]


@cache
def installed(what: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"clnlu_bench.{what}")}


def leaderboards() -> Path:
    return Path(importlib.import_module("clnlu_bench.leaderboards").__path__[0])


def boards() -> dict[str, Path]:
    """The `board.toml` of each built-in board."""
    return {path.parent.name: path for path in sorted(leaderboards().glob("*/board.toml"))}


@cache
def about() -> dict[str, Any]:
    """All that the engine is told of particular boards and rows."""
    return tomllib.loads((leaderboards() / "about.toml").read_text(encoding="utf-8"))


def suites() -> dict[str, list[str]]:
    """The names of the boards in each suite."""
    return {**about()["suites"], "all": list(boards())}


@cache
def scenarios() -> dict[str, "Scenario"]:
    """Those in the `SCENARIOS` of each built-in family, and those that installed packages register."""
    families = map(importlib.import_module, _modules("clnlu_bench.scenarios"))
    built_in = {each.name: each for family in families for each in family.SCENARIOS}
    return {name: point.load() for name, point in installed("scenarios").items()} | built_in


def scenario(name: str) -> "Scenario":
    if name not in scenarios():
        raise unknown("scenario", name, scenarios())
    return scenarios()[name]


def strategies() -> dict[str, str]:
    """The import path of each strategy, as `module` or `module:Class`."""
    modules = _modules("clnlu_bench.strategies")
    built_in = {module.rpartition(".")[2].replace("_", "-"): module for module in modules}
    return {name: point.value for name, point in installed("strategies").items()} | built_in


def encoders() -> dict[str, str]:
    """The import path of each encoder class. Any other name is taken for a Hugging Face model."""
    built_in = {"attrnn": "clnlu_bench.models.attrnn:AttRnn", "textcnn": "clnlu_bench.models.textcnn:TextCnn"}
    return {name: point.value for name, point in installed("encoders").items()} | built_in
