"""Records on disk. A run's folder and a published board have the same layout."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, first_fault
from clnlu_bench.files import atomic_file, file_name, write_text
from clnlu_bench.records.curves import Epoch
from clnlu_bench.records.migration import migrated
from clnlu_bench.records.schema import FORMAT_VERSION, CellId, Failure, Record

Stored = TypeVar("Stored", Record, Failure)


def cell_path(cell: CellId, device: str) -> Path:
    """Where a cell's files go inside `records/`, `failures/` or `models/`, without a suffix."""
    name = f"seed{cell.seed}-{cell.split}-{file_name(device)}"
    return Path(file_name(cell.board), file_name(cell.scenario), file_name(cell.row), name)


def slices_path(summary: Path) -> Path:
    return summary.with_suffix(".slices.gz")


def read(path: Path, model: type[Stored]) -> Stored:
    try:
        fields = from_json(path.read_bytes())
        if (version := fields["format_version"]) == 1:
            return model.model_validate(migrated(fields))
        if version != FORMAT_VERSION:
            raise ClnluError(f"Its format is {version!r}, and this release reads 1 and 2. Upgrade clnlu-bench.")
        packed = {"packed": slices_path(path).read_bytes()} if slices_path(path).exists() else {}
        return model.model_validate(fields | packed)
    except OSError as error:
        raise ClnluError(f"Cannot read {path}: {error.strerror}.") from error
    except ClnluError as error:
        raise ClnluError(f"Cannot read {path}. {error}") from error
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else repr(error)
        raise ClnluError(f"{path} is damaged or is not a record ({cause}).") from error


def write(path: Path, record: Record) -> None:
    """The summary comes last, so a record exists only once it is whole."""
    with atomic_file(slices_path(path)) as file:
        file.write(record.packed)
    write_text(path, record.model_dump_json() + "\n")


@dataclass(frozen=True)
class RecordFolder:
    root: Path

    @classmethod
    def of(cls, source: str | Path) -> "RecordFolder":
        """The folder of a run, or of the published board of that name."""
        path, boards = Path(source), registry.boards()
        holds_cells = (path / "records").is_dir() or (path / "failures").is_dir()
        if not holds_cells and str(source) in boards:
            return cls(boards[str(source)].parent)
        if not path.is_dir():
            raise ClnluError(f"{str(source)!r} is neither a run's folder nor a published board.")
        return cls(path)

    def records(self) -> list[Record]:
        return [read(path, Record) for path in sorted((self.root / "records").rglob("*.json"))]

    def failures(self) -> list[Failure]:
        return [read(path, Failure) for path in sorted((self.root / "failures").rglob("*.json"))]

    def path(self, area: str, cell: CellId, device: str) -> Path:
        return self.root / area / cell_path(cell, device).with_suffix(".json")

    def save(self, record: Record) -> None:
        """Store a record. One that it replaces moves to `superseded/`, where `find` still sees it."""
        path = self.path("records", record, record.hardware.device)
        if (earlier := _readable(path)) and earlier.key != record.key:
            write(self._superseded(earlier.key), earlier)
        write(path, record)
        restored = self._superseded(record.key)
        for outdated in (restored, slices_path(restored), self.path("failures", record, record.hardware.kind)):
            outdated.unlink(missing_ok=True)

    def save_failure(self, failure: Failure) -> None:
        write_text(self.path("failures", failure, failure.device), failure.model_dump_json() + "\n")

    def find(self, cell: CellId, key: str) -> Record | None:
        """The intact record that was made from exactly this data, settings and code, if there is one."""
        current = self.path("records", cell, "cpu").parent.glob(f"seed{cell.seed}-{cell.split}-*.json")
        for path in (*current, self._superseded(key)):
            if (record := _readable(path)) and record.key == key:
                return record
        return None

    def of_row(self, cell: CellId, but: Container[Path]) -> list[Record]:
        """The intact records of a cell's row and split, in all scenarios and seeds."""
        paths = (self.root / "records" / file_name(cell.board)).glob(f"*/{file_name(cell.row)}/*-{cell.split}-*.json")
        return list(filter(None, (_readable(path) for path in sorted(paths) if path not in but)))

    def is_current(self, record: Record) -> bool:
        return not self._superseded(record.key).exists()

    def model_path(self, record: Record) -> Path:
        return self._keyed("models", record, "safetensors")

    def save_curves(self, record: Record, epochs: list[Epoch]) -> None:
        write_text(self._keyed("curves", record, "jsonl"), "".join(each.model_dump_json() + "\n" for each in epochs))

    def curves(self, record: Record) -> list[Epoch]:
        """A published record has none."""
        if not (path := self._keyed("curves", record, "jsonl")).is_file():
            return []
        try:
            return [*map(Epoch.model_validate_json, path.read_bytes().splitlines())]
        except ValidationError as error:
            raise ClnluError(f"{path} is damaged ({first_fault(error)}). Delete it to go on without it.") from error

    def _keyed(self, area: str, record: Record, suffix: str) -> Path:
        """Named after the record's key, so that a later run never overwrites it."""
        path = self.path(area, record, record.hardware.device)
        return path.with_name(f"{path.stem}-{file_name(record.key)[:8]}.{suffix}")

    def _superseded(self, key: str) -> Path:
        return self.root / "superseded" / f"{file_name(key)}.json"


def _readable(path: Path) -> Record | None:
    try:
        return read(path, Record)
    except ClnluError:
        return None
