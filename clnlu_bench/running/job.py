"""A job: the cells that share one training, and the files through which its worker is followed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from clnlu_bench.boards.cells import Cell
from clnlu_bench.boards.costs import Cost, expected
from clnlu_bench.boards.source_code import engine_code
from clnlu_bench.records.schema import Category, Record
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running.machine import Share


@dataclass(frozen=True)
class Declaration:
    """What only importing a cell's strategy can tell.

    `training_settings` are those that shape training. Cells of one scenario and seed with the same `base`
    are expected to share their base model; None shares with nobody.
    """

    training_settings: Mapping[str, Any]
    base: str | None
    category: Category


@dataclass(frozen=True)
class Job:
    """`base` is the same for jobs that should wait for the first of them to train the base model."""

    cells: Sequence[Cell]
    keys: Sequence[str]
    base: str | None
    folder: RecordFolder
    share: Share
    cost: Cost = field(default=Cost(1, 1))
    engine: str = field(default_factory=engine_code)

    @property
    def is_foreign(self) -> bool:
        return not self.cells[0].strategy.is_built_in

    def __str__(self) -> str:
        cell = self.cells[0].id
        return f"{cell.scenario} / {' + '.join(each.id.row for each in self.cells)} / seed {cell.seed}"

    def work_file(self, suffix: str) -> Path:
        return self.folder.root / ".work" / f"{self.keys[0]}.{suffix}"

    @property
    def seconds(self) -> float:
        return max(self.cost.base + self.cost.updates, 1e-3)

    def progress(self) -> tuple[int, float]:
        """The steps that are done, and the share of the work that is."""
        try:
            steps, of_first, of_rest = map(float, self.work_file("progress").read_text().split())
        except (OSError, ValueError):
            return 0, 0.0
        return int(steps), (of_first * self.cost.base + of_rest * self.cost.updates) / self.seconds


def finished(cell: Cell, key: str, folder: RecordFolder) -> Record | None:
    record = folder.find(cell.id, key)
    if record and cell.setup.keep_model and not folder.model_path(record).exists():
        return None
    return record


def group(pending: Sequence[tuple[Cell, Declaration]], folder: RecordFolder, share: Share) -> list[Job]:
    """Join the cells that train alike. Those likely to take longest come first, so that none ends alone.

    Before them all come strategies that are not built in, since they need a worker that has trained nothing.
    """
    sharing = Counter(declared.base for _, declared in pending if declared.base)

    def brevity(pair: tuple[Cell, Declaration]) -> tuple[bool, float]:
        cell, declared = pair
        cost = expected(cell, declared.category)
        return cell.strategy.is_built_in, -cost.updates - cost.base / max(1, sharing[declared.base or ""])

    alike: dict[str, list[tuple[Cell, Declaration]]] = {}
    for cell, declared in sorted(pending, key=brevity):
        alike.setdefault(cell.key(training_only=declared.training_settings), []).append((cell, declared))
    jobs, charged = [], dict[object, float]()
    for members in alike.values():
        cells, (first, declared) = [cell for cell, _ in members], members[0]
        start = first.stream.fingerprint, first.id.seed, first.setup.encoder
        base = declared.base and repr([*start, declared.base])
        cost = expected(first, declared.category)
        if base:  # a model of a strategy's own, as a closed-form one, mostly starts from the usual base too
            cost = replace(cost, base=max(0, cost.base - charged.get(start, 0)))
            charged[start] = charged.get(start, 0) + cost.base
        jobs.append(Job(cells, [cell.key() for cell in cells], base, folder, share, cost))
    return jobs
