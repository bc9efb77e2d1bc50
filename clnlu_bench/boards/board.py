"""A `board.toml`: scenarios × rows × seeds."""

import itertools
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, field_validator

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, first_fault, unknown
from clnlu_bench.settings import flatten


def unswept(row: str) -> str:
    """The name that a row has in `board.toml`: `ROW` for `ROW[gamma=0.1]`."""
    return row.partition("[")[0]


class HasSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    settings: dict[str, Any] = {}

    @field_validator("settings", "sweep", mode="before", check_fields=False)
    @classmethod
    def _flat(cls, values: Any) -> Any:
        return flatten(values) if isinstance(values, Mapping) else values


class Row(HasSettings):
    """`strategy` is a registered name, a `.py` file or an import path. It defaults to the row's name."""

    strategy: str | None = None
    sweep: dict[str, list[Any]] = {}
    own_encoder: bool = False

    def swept(self, name: str) -> Iterator[tuple[str, "Row"]]:
        """One named row for each combination of swept values."""
        for values in itertools.product(*self.sweep.values()):
            point = dict(zip(self.sweep, values, strict=True))
            suffix = ",".join(f"{key}={value}" for key, value in point.items())
            row = Row(strategy=self.strategy or name, settings=self.settings | point, own_encoder=self.own_encoder)
            yield (f"{name}[{suffix}]" if point else name), row


class Board(HasSettings):
    """`scenario_settings` holds, for one scenario, settings that go on top of the board's.

    A row listed in `only` runs on the scenarios named there and on no other.
    """

    name: str
    folder: Path
    description: str = ""
    notes: str = ""
    scenarios: list[str] = Field(min_length=1)
    seeds: list[NonNegativeInt] = Field([0, 1, 2], min_length=1)
    scenario_settings: dict[str, dict[str, Any]] = {}
    rows: dict[str, Row] = Field(min_length=1)
    only: dict[str, list[str]] = {}

    @staticmethod
    def file(source: str | Path) -> Path:
        """Find a built-in board by name, or any board by the path of its file or folder."""
        path = registry.boards().get(str(source), Path(source))
        if path.is_dir():
            path /= "board.toml"
        if not path.is_file():
            raise unknown("board", str(source), registry.boards())
        return path

    @classmethod
    def load(cls, source: str | Path) -> Self:
        path = cls.file(source)
        folder = path.absolute().parent
        name = folder.name if path.stem == "board" else path.stem
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            return cls.model_validate({"name": name, **content, "folder": folder})
        except ValidationError as error:
            raise ClnluError(f"{path}: {first_fault(error)}.") from error
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise ClnluError(f"{path} is not TOML in UTF-8: {error}.") from error


def load_boards(board: str | Path | Board) -> list[Board]:
    if isinstance(board, Board):
        return [board]
    return [Board.load(name) for name in suite_named(board)] or [Board.load(board)]


def suite_named(board: str | Path | Board) -> list[str]:
    """The boards of the suite of that name, unless a user's own board has it."""
    is_name = isinstance(board, str) and (board == "all" or not Path(board, "board.toml").is_file())
    return registry.suites().get(str(board), []) if is_name else []
