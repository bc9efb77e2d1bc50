"""What is installed."""

import ast

from clnlu_bench import registry
from clnlu_bench.boards.board import Board
from clnlu_bench.boards.source_code import module_file, parse
from clnlu_bench.errors import unknown

LISTS = ("boards", "suites", "scenarios", "strategies")


def available(what: str) -> dict[str, str]:
    """The names of the `boards`, `suites`, `scenarios` or `strategies`, each with a line that describes it."""
    if what == "boards":
        return {name: Board.load(name).description for name in registry.boards()}
    if what == "suites":
        return {name: ", ".join(boards) for name, boards in registry.suites().items()}
    if what == "scenarios":
        return {name: scenario.description for name, scenario in registry.scenarios().items()}
    if what == "strategies":
        sources = {name: parse(module_file(target)) for name, target in registry.strategies().items()}
        return {name: (ast.get_docstring(tree) or "").partition("\n")[0] for name, tree in sources.items()}
    raise unknown("list", what, LISTS)
