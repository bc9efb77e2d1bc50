"""What is installed, and the files that a board needs."""

import ast
from pathlib import Path

from clnlu_bench import pretrained, registry
from clnlu_bench.errors import unknown
from clnlu_bench.running.board import Board
from clnlu_bench.running.plan import Choices, plan
from clnlu_bench.running.run import load_boards
from clnlu_bench.running.source_code import module_file, parse

LISTS = ("boards", "scenarios", "strategies")


def available(what: str) -> dict[str, str]:
    """The names of the `boards`, `scenarios` or `strategies`, each with a line that describes it."""
    if what == "boards":
        return {name: Board.load(name).description for name in registry.boards()}
    if what == "scenarios":
        return {name: scenario.description for name, scenario in registry.scenarios().items()}
    if what == "strategies":
        sources = {name: parse(module_file(target)) for name, target in registry.strategies().items()}
        return {name: (ast.get_docstring(tree) or "").partition("\n")[0] for name, tree in sources.items()}
    raise unknown("list", what, LISTS)


def fetch(board: str | Path) -> list[Path]:
    """Download the data and encoders of a board, so that it runs with no network. Returns where they are."""
    paths = []
    for each in load_boards(board):
        paths += [source.fetch() for name in each.scenarios for source in registry.scenario(name).sources]
        encoders = {pretrained.source_of(cell.setup.encoder) for cell in plan(each, Choices(seeds=[0]))}
        paths += [pretrained.locate(name).path for name in sorted(filter(None, encoders))]
    return list(dict.fromkeys(paths))
