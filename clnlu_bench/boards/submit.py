"""The gate to `leaderboards/`: `verify` checks records, and `submit` lets in those that suit their board."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from clnlu_bench.boards.board import Board, unswept
from clnlu_bench.boards.cells import Cell, Choices, plan
from clnlu_bench.boards.search import BoardSearch, differences
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import file_name
from clnlu_bench.records.schema import PROTOCOL_VERSION, Record
from clnlu_bench.records.sources import LEADERBOARDS, folders_of, is_published
from clnlu_bench.records.store import RecordFolder, read, write
from clnlu_bench.records.verification import discrepancies, stream_of

LOCAL_PATH = re.compile(r"""["\s=](/[\w.-]+/|~[\w.-]*[/\\]|[A-Za-z]:[/\\]|file:/)""")


@dataclass(frozen=True)
class Rules:
    """What a board asks of its records."""

    board: Board
    _planned: dict[str, list[Cell]] = field(default_factory=dict)

    @cached_property
    def search(self) -> BoardSearch:
        return BoardSearch.beside(self.board.folder)

    def cells(self, scenario: str) -> list[Cell]:
        if scenario in self.board.scenarios and scenario not in self._planned:
            self._planned[scenario] = plan(self.board, Choices([scenario], list(self.board.rows), [0]))
        return self._planned.get(scenario, [])

    def objections(self, record: Record) -> Iterator[str]:
        cells = self.cells(record.scenario)
        if record.board != self.board.name or not cells:
            yield f"{record.board!r} on {record.scenario!r} is no part of board {self.board.name!r}"
            return
        if record.split != "test":
            yield "it was scored on dev data, and only test scores are published"
        if record.fingerprint != cells[0].stream.fingerprint:
            yield "its stream differs from the board's"
        if LOCAL_PATH.search(record.model_dump_json(exclude={"labels", "order", "steps"})):
            yield "it holds a local path"
        own = next((cell for cell in cells if cell.id.row == record.row), None)
        rows = self.board.rows
        cell = own or next((c for c in cells if not rows[unswept(c.id.row)].own_encoder), cells[0])
        asked = cell.setup.encoder.public("encoder.") | dict(cell.scenario_settings)
        if own:
            if record.strategy != own.strategy.name:
                yield f"the board's row {record.row!r} is {own.strategy.name!r}, not {record.strategy!r}"
            asked |= own.setup.train.public("train.") | dict(own.strategy_settings)
            for key in sorted(record.overrides.keys() - asked.keys()):
                if not key.startswith("run."):
                    yield f"it changes {key!r} of the board's row: give it a row of its own in board.toml"
        yield from differences(record.settings, asked, "the board's")
        yield from differences(record.base_settings, cell.setup.base_train.public("train."), "the board's")
        if record.row in rows and self.search.binds(record):
            yield from self.search.departures(record)


def verify(source: str | Path) -> int:
    """Check every record of a source against the data, and return their number. Raises if any fails.

    Records under `leaderboards/` must also meet what `submit` asks of them, unless an earlier protocol made them.
    """
    faults, count = [], 0
    folders = folders_of(source)
    for folder in folders:
        rules = Rules(Board.load(folder.root / "board.toml")) if (folder.root / "board.toml").is_file() else None
        published = is_published(folder)
        for path in sorted((folder.root / "records").rglob("*.json")):
            count += 1
            try:
                record = read(path, Record)
            except ClnluError as error:
                faults.append(str(error))
                continue
            is_bound = published and record.protocol >= PROTOCOL_VERSION  # a board's settings move with the protocol
            found = list(rules.objections(record)) if rules and is_bound else []
            if published and path != folder.path("records", record, record.hardware.device):
                found.append("it lies in another cell's place")
            faults += _named(path, found or _discrepancies(record, rules))
    if not count and not any((folder.root / "board.toml").is_file() for folder in folders):
        raise ClnluError(f"{source} holds no records.")
    _refuse(faults, f"{len(faults)} of {count} records failed")
    return count


def submit(folder: str | Path, *, to: str | Path = LEADERBOARDS) -> list[Path]:
    """Copy a run's records into a checkout's `leaderboards/`, all or none. Returns the new files.

    They replace those of an earlier protocol.
    """
    run = RecordFolder.of(folder)
    if not (records := run.records()):
        raise ClnluError(f"{folder} holds no records.")
    boards: dict[str, Rules] = {}
    faults, new = [], dict[Path, Record]()
    for record in records:
        target = RecordFolder(Path(to, file_name(record.board)))
        if record.board not in boards:
            if not (target.root / "board.toml").is_file():
                raise ClnluError(
                    f"There is no board {record.board!r} in {Path(to).absolute()}. "
                    "Submit from a checkout of clnlu-bench, or name its leaderboards folder with --to."
                )
            boards[record.board] = Rules(Board.load(target.root / "board.toml"))
        rules, path = boards[record.board], target.path("records", record, record.hardware.device)
        found = list(rules.objections(record))
        if record.protocol != PROTOCOL_VERSION:
            found.append(f"it follows protocol {record.protocol}, and the board {PROTOCOL_VERSION}: run it again")
        elif not record.has_confidences:
            found.append("it holds no confidences: run it again")
        earlier = read(path, Record) if path.exists() else None
        if (earlier if earlier and earlier.protocol >= record.protocol else new.setdefault(path, record)) != record:
            found.append(f"a different record is already published as {path}: delete that one to replace it")
        faults += _named(run.path("records", record, record.hardware.device), found or _discrepancies(record, rules))
    _refuse(faults, f"Nothing was submitted, because {len(faults)} of {len(records)} records were refused")
    for path, record in new.items():
        write(path, record)
    return list(new)


def _discrepancies(record: Record, rules: Rules | None) -> list[str]:
    """The board's stream is taken where it fits, since only the board knows where a user's own data lies."""
    streams = [cell.stream for cell in rules.cells(record.scenario)[:1]] if rules else []
    try:
        stream = next((s for s in streams if s.fingerprint == record.fingerprint), None) or stream_of(record)
    except ClnluError as error:
        return [f"its stream cannot be built: {str(error).rstrip('.')}"]
    try:
        return list(discrepancies(record, stream))
    except ClnluError as error:
        return [str(error).rstrip(".")]


def _named(path: Path, found: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(found))
    more = f"; and {len(distinct) - 3} more" if len(distinct) > 3 else ""
    return [f"{path}: {'; '.join(distinct[:3])}{more}."] if found else []


def _refuse(faults: list[str], heading: str) -> None:
    if faults:
        more = [f"... and {len(faults) - 10} more."] if len(faults) > 10 else []
        raise ClnluError("\n  ".join([f"{heading}:", *faults[:10], *more]))
