"""What cells are likely to cost, going by the published records of their board."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from statistics import median

from clnlu_bench import registry
from clnlu_bench.boards.cells import Cell
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import file_name
from clnlu_bench.records.schema import Category, Record
from clnlu_bench.records.store import read

# Only a board without records is weighed by this, and then only its rows against each other.
SECONDS_AN_UTTERANCE = 0.01


@dataclass(frozen=True)
class Cost:
    """Seconds of one core. Rows share the `base`; a row that learns all at once has none."""

    base: float
    updates: float


@cache
def _published(board: str, scenario: str) -> dict[str, tuple[Category, Cost]]:
    """By row, from one of its CPU records."""
    costs: dict[str, tuple[Category, Cost]] = {}
    if board in registry.boards():
        folder = registry.boards()[board].parent / "records" / file_name(board) / file_name(scenario)
        for path in filter(None, (min(row.glob("*-cpu.json"), default=None) for row in folder.glob("*"))):
            try:
                record = read(path, Record)
            except ClnluError:
                continue
            first, *later = (step.train_seconds for step in record.steps)
            costs[record.row] = record.category, Cost(first, sum(later)) if later else Cost(0, first)
    return costs


def expected(cell: Cell, category: Category = "rehearsal-free") -> Cost:
    """A row without records costs as much as the usual one of its category."""
    published = _published(cell.id.board, cell.id.scenario)
    if cell.id.row in published:
        return published[cell.id.row][1]
    if alike := [cost for each, cost in published.values() if each == category]:
        return Cost(median(cost.base for cost in alike), median(cost.updates for cost in alike))
    sizes = [SECONDS_AN_UTTERANCE * len(each.train) for each in cell.stream.experiences]
    if cell.setup.train.at_once:
        return Cost(0, sum(sizes))
    later = list(accumulate(sizes) if category == "bound" else sizes)[cell.stream.base :]
    return Cost(sum(sizes[: cell.stream.base]), sum(later) * (2 if category == "rehearsal" else 1))


def core_seconds(cells: Sequence[Cell]) -> float | None:
    """What training the cells takes on one core, or None if no published record says."""
    resized = any(key.startswith(("scenario.", "encoder.", "train.")) for cell in cells for key in cell.overrides)
    if resized or not all(_published(cell.id.board, cell.id.scenario) for cell in cells):
        return None
    bases: dict[object, float] = {}
    for cell in cells:
        shared = cell.id.board, cell.id.scenario, cell.id.seed, cell.setup.encoder
        bases[shared] = max(bases.get(shared, 0), expected(cell).base)
    return sum(bases.values()) + sum(expected(cell).updates for cell in cells)
