"""From what a user names to folders of records."""

from pathlib import Path

from clnlu_bench import registry
from clnlu_bench.records.store import RecordFolder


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
