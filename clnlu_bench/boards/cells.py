"""From a board and a user's choices to cells."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from clnlu_bench import pretrained, registry
from clnlu_bench.boards.board import Board, Row, unswept
from clnlu_bench.boards.setup import Setup, section, setup_of
from clnlu_bench.boards.source_code import StrategySource, encoder_code, engine_code
from clnlu_bench.errors import ClnluError, FairnessError, unknown
from clnlu_bench.records.schema import PROTOCOL_VERSION, CellId
from clnlu_bench.settings import RunSettings, Settings
from clnlu_bench.streams.scenario import PREFIX, find_scenario
from clnlu_bench.streams.stream import Split, Stream


@dataclass(frozen=True)
class Choices:
    """What a user picks from a board. Empty means all that the board has."""

    scenarios: Sequence[str] = ()
    strategies: Sequence[str] = ()
    seeds: Sequence[int] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    split: Split = "test"
    device: str = "cpu"
    keep_model: bool = False
    loggers: Sequence[str] = ()


@dataclass(frozen=True)
class Cell:
    id: CellId
    stream: Stream
    scenario_settings: Mapping[str, Any]
    strategy: StrategySource
    strategy_settings: Mapping[str, Any]
    setup: Setup
    run: RunSettings
    overrides: Mapping[str, Any]
    device: str
    loggers: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.id.scenario} / {self.id.row} / seed {self.id.seed}"

    def encoder_revision(self) -> str:
        """Empty while the encoder has not been downloaded."""
        encoder = self.setup.encoder
        if source := pretrained.source_of(encoder):
            return found.revision if (found := pretrained.on_disk(source)) else ""
        return pretrained.RANDOM_VECTORS if encoder.reads_words else encoder_code(encoder.name)

    def key(self, *, training_only: Mapping[str, Any] | None = None) -> str:
        """A digest of the data, settings and code. Cells that can share a training have the same key
        when each is given the strategy settings that its training depends on."""
        whose = [self.id.row, self.strategy_settings] if training_only is None else training_only
        parts = [
            [self.id.board, self.id.scenario, self.id.split, self.stream.fingerprint, self.device, whose],
            [self.setup.model_dump(exclude={"keep_model"}), self.run.model_dump()],
            [self.strategy.name, self.encoder_revision(), engine_code(), PROTOCOL_VERSION],
            self.stream.out_of_scope,
        ]
        return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def plan(board: Board, choices: Choices) -> list[Cell]:
    if any(seed < 0 for seed in choices.seeds):
        raise ClnluError("Seeds must not be negative.")
    rows = _pick_rows(board, choices.strategies)
    for_all, for_row = split_overrides(choices.settings, board, rows)
    cells = []
    for name in dict.fromkeys(choices.scenarios or board.scenarios):
        scenario = find_scenario(name, board.folder if name in board.scenarios else Path())
        shared = anchored(board.settings | board.scenario_settings.get(name, {}), board.folder, scenario.settings)
        typed = anchored(for_all, Path(), scenario.settings)
        stream, scenario_settings = scenario.made({k: v for k, v in (shared | typed).items() if k.startswith(PREFIX)})
        for row_name, (row, source) in rows.items():
            insisted = choices.scenarios and choices.strategies
            if not insisted and name not in board.only.get(unswept(row_name), [name]):
                continue
            own = anchored(row.settings, board.folder)
            # A row that brings its own encoder keeps it when the board's is changed.
            kept = {key: value for key, value in own.items() if key.startswith("encoder.")}
            values = shared | own | typed | kept | anchored(for_row[row_name], Path())
            _check_row(row_name, row, values, shared | typed)
            for seed in dict.fromkeys(choices.seeds or board.seeds):
                if not stream.slices(seed, choices.split):
                    raise ClnluError(f"Scenario {name!r} has no {choices.split} utterances to score.")
                setup, run = setup_of(stream.kind, seed, shared | typed, values)
                cell = Cell(
                    id=CellId(board=board.name, scenario=Path(name).name, row=row_name, seed=seed, split=choices.split),
                    stream=stream,
                    scenario_settings=scenario_settings,
                    strategy=source,
                    strategy_settings=section(values, ""),
                    setup=setup.model_copy(update={"strategy_code": source.code, "keep_model": choices.keep_model}),
                    run=run,
                    overrides={k: v for k, v in for_all.items() if k not in kept} | for_row[row_name],
                    device=choices.device,
                    loggers=choices.loggers,
                )
                cells.append(cell)
    return cells


def _pick_rows(board: Board, picked: Sequence[str]) -> dict[str, tuple[Row, StrategySource]]:
    """A pick is a row of the board, all rows of a sweep, or a strategy that becomes a new row."""
    sweeps = {name: dict(row.swept(name)) for name, row in board.rows.items()}
    single = {name: {name: row} for sweep in sweeps.values() for name, row in sweep.items()}
    rows: dict[str, tuple[Row, StrategySource]] = {}
    for pick in picked or sweeps:
        if pick in single | sweeps:
            for name, row in (single | sweeps)[pick].items():
                rows[name] = row, StrategySource.find(row.strategy or name, board.folder)
            continue
        name, source = added_row_name(pick, board), StrategySource.find(pick, Path())
        if name in board.rows or (name in rows and rows[name][1] != source):
            raise ClnluError(f"{pick} would be a second row named {name!r}: rename it.")
        rows[name] = Row(), source
    return rows


def added_row_name(pick: str, board: Board) -> str:
    """The name of the row that a strategy's name, file or import path adds to a board."""
    if pick not in registry.strategies() and not set(pick) & set(".:"):
        raise unknown("row or strategy", pick, {*board.rows, *registry.strategies()})
    return Path(pick).stem if pick.endswith(".py") else pick.replace(":", ".").rpartition(".")[2]


def split_overrides(
    settings: Mapping[str, Any], board: Board, rows: Mapping[str, object]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Sort `--set` into the values for all rows and those for each."""
    for_all: dict[str, Any] = {}
    for_row: dict[str, dict[str, Any]] = {name: {} for name in rows}
    for spelt, value in settings.items():
        row, _, key = spelt.rpartition(":")
        named = [name for name in rows if row in (name, unswept(name))]
        if row and not named and unswept(row) not in board.rows:
            raise unknown("row", row, {*rows, *board.rows})
        for values in [for_row[name] for name in named] if row else [for_all]:
            values[key] = value
    return for_all, for_row


def anchored(values: Mapping[str, Any], folder: Path, scenario: type[Settings] = Settings) -> dict[str, Any]:
    """Make paths absolute, reading relative ones from `folder`."""
    paths = {f"scenario.{name}" for name, info in scenario.model_fields.items() if "Path" in str(info.annotation)}
    absolute = dict(values)
    for key, value in values.items():
        if isinstance(value, str | Path) and key in {*paths, "encoder.name", "encoder.vectors"}:
            path = (folder / Path(value).expanduser()).absolute()
            reserved = value in (*registry.encoders(), pretrained.RANDOM_VECTORS)
            if key in paths or (path.exists() and not reserved):
                absolute[key] = str(path)
    return absolute


def _check_row(name: str, row: Row, values: Mapping[str, Any], board_values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        prefix = key.rpartition(".")[0]
        differs = key not in board_values or board_values[key] != value
        if differs and key == "run.decoding":
            raise FairnessError(f"Row {name!r} sets {key}, but all rows decode alike. Set it for the whole board.")
        if differs and (prefix == "scenario" or (prefix == "encoder" and not row.own_encoder)):
            remedy = " or give the row `own_encoder = true`" if prefix == "encoder" else ""
            raise FairnessError(
                f"Row {name!r} sets {key}, but all rows of a board share the data and the encoder (rule 4). "
                f"Set it for the whole board{remedy}."
            )
