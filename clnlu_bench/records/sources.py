"""From what a user names to folders of records."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clnlu_bench import registry
from clnlu_bench.records.schema import Failure, Record
from clnlu_bench.records.store import RecordFolder

LEADERBOARDS = "leaderboards"


class Cells(NamedTuple):
    """What some folders hold. `records` are those of runs."""

    records: list[Record]
    failures: list[Failure]
    published: list[Record]


def is_published(folder: RecordFolder) -> bool:
    return folder.root.resolve().parent.name == LEADERBOARDS


def cells_in(folders: Sequence[RecordFolder]) -> Cells:
    return Cells(
        [record for each in folders if not is_published(each) for record in each.records()],
        [failure for each in folders for failure in each.failures()],
        [record for each in folders if is_published(each) for record in each.records()],
    )


def folders_of(source: str | Path) -> list[RecordFolder]:
    """A run's folder, a published board, a suite of those, or each such folder in one like `leaderboards/`."""
    if source in registry.suites() and not _holds_cells(Path(source)):
        return [RecordFolder(registry.boards()[name].parent) for name in registry.suites()[str(source)]]
    folder = RecordFolder.of(source)
    if _holds_cells(folder.root):
        return [folder]
    return [RecordFolder(path) for path in sorted(folder.root.iterdir()) if _holds_cells(path)] or [folder]


def _holds_cells(path: Path) -> bool:
    return any((path / name).exists() for name in ("records", "failures", "board.toml"))
