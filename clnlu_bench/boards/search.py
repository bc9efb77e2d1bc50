"""What lies beside a board about its search: the plan in `search.toml`, and each row's trials in `trials/`."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, JsonValue, ValidationError

from clnlu_bench.errors import ClnluError, first_fault
from clnlu_bench.files import file_name, write_text
from clnlu_bench.records.schema import Part, Record, Score
from clnlu_bench.settings import flatten

TRIALS = 8
# The search of the base stage is kept, and picked with `--row`, as that of a row of this name.
BASE_STAGE = "base-stage"
Values = dict[str, JsonValue]
FlatValues = Annotated[Values, AfterValidator(flatten)]


class Range(Part):
    """Where a setting is searched. Widening takes it as far as `widest`."""

    low: float
    high: float
    widest: tuple[float, float]
    log: bool
    integer: bool


class Trial(Part):
    """`score` is the final dev score, as a mean over the scenarios. A trial that failed has none."""

    settings: dict[str, int | float]
    score: Score | None
    hardware: str = ""


class RowSearch(Part):
    """Beside the searched `ranges`, every trial had what the row `fixed` and the strategy's other `defaults`.

    `hardware` is that of the latest trial.
    """

    strategy: str
    seed: int
    fingerprints: dict[str, str]
    encoder: Values = Field(default={})
    base_settings: Values
    fixed: Values
    defaults: Values
    budget: int
    ranges: dict[str, Range]
    widened: list[str] = Field(default=[])
    finished: bool = False
    hardware: str = ""
    trials: list[Trial] = Field(default=[])

    def with_trials(self, tried: Mapping[int, Trial]) -> Self:
        """By their numbers, so that a trial that was run again takes its own place."""
        hardware = next((each.hardware for each in tried.values() if each.hardware), self.hardware)
        numbered = dict(enumerate(self.trials)) | {
            n: t.model_copy(update={"hardware": hardware}) for n, t in tried.items()
        }
        return self.model_copy(update={"trials": list(numbered.values()), "hardware": hardware})

    @property
    def ranked(self) -> list[Trial]:
        """Best first. Of equal trials the earlier wins, so a tie keeps the row's present settings."""
        return sorted(self.trials, key=lambda trial: 1 if trial.score is None else -trial.score)


class RowPlan(Part):
    """`settings` make the row what it is, and are not searched. A row that `follows` another takes its best trial."""

    settings: FlatValues = Field(default={})
    at_most: dict[str, float] = Field(default={})
    follows: str | None = None


class Plan(Part):
    """A `search.toml`. Records of a protocol before `from_protocol` predate the search.

    Trials run with `settings` on top of the board's. The base stage is searched if it has `base_judges`:
    strategies, with their settings, by whose mean score it is chosen.
    """

    scenarios: list[str] = Field(default=[])
    trials: int = Field(TRIALS, ge=1)
    from_protocol: int = 1
    inherits: str | None = None
    settings: FlatValues = Field(default={})
    base_judges: dict[str, FlatValues] = Field(default={})
    rows: dict[str, RowPlan] = Field(default={})


@dataclass(frozen=True)
class BoardSearch:
    """For a board that inherits its settings, `folder` and `plan` are those of the board that was searched."""

    folder: Path
    plan: Plan

    @classmethod
    def beside(cls, folder: Path) -> Self:
        plan = _read_plan(folder / "search.toml")
        if plan.inherits is None:
            return cls(folder, plan)
        source = folder.parent / plan.inherits
        if not (source / "board.toml").is_file():
            raise ClnluError(f"{folder / 'search.toml'} inherits from {plan.inherits!r}, which is no board beside it.")
        return cls(source, _read_plan(source / "search.toml"))

    def rule(self, row: str) -> RowPlan:
        return self.plan.rows.get(row, RowPlan())

    def leader(self, row: str) -> str:
        """The row whose trials this one takes."""
        return self.rule(row).follows or row

    def path(self, row: str) -> Path:
        return self.folder / "trials" / f"{file_name(self.leader(row))}.json"

    def read(self, row: str) -> RowSearch | None:
        if not (path := self.path(row)).is_file():
            return None
        try:
            return RowSearch.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise ClnluError(f"{path} is damaged or holds no trials ({first_fault(error)}).") from error

    def save(self, row: str, search: RowSearch) -> None:
        write_text(self.path(row), search.model_dump_json(indent=1) + "\n")

    def finished(self, row: str) -> RowSearch | None:
        search = self.read(row)
        return search if search and search.finished and search.trials and search.budget == self.plan.trials else None

    def best_settings(self, row: str, search: RowSearch) -> Values:
        """What the row should have in `board.toml`."""
        return search.fixed | search.ranked[0].settings | self.rule(row).settings

    def binds(self, record: Record) -> bool:
        is_searched = (self.folder / "search.toml").exists() or (self.folder / "trials").exists()
        return is_searched and record.protocol >= self.plan.from_protocol

    def is_tuned(self, record: Record) -> bool:
        return self.binds(record) and not any(self.departures(record))

    def departures(self, record: Record) -> Iterator[str]:
        """How a record differs from its row's best trial."""
        if not (search := self.finished(record.row)):
            yield f"its row has no finished search of {self.plan.trials} trials: run `clnlu tune {self.folder.name}`"
            return
        if record.strategy != search.strategy:
            yield f"its row's trials ran {search.strategy!r}, not {record.strategy!r}"
        if record.scenario in search.fingerprints and (
            record.fingerprint != search.fingerprints[record.scenario]
            or any(differences(unpinned(record.settings), search.encoder, ""))
            or any(differences(record.base_settings, search.base_settings, ""))
        ):
            yield "its row's trials ran on another stream, encoder or base stage"
        if self.plan.base_judges:
            yield from self._base_departures(record)
        # A `train.*` that the trials did not set must be the board's, which is that of the base stage.
        best = record.base_settings | search.defaults | self.best_settings(record.row, search)
        yield from differences(record.settings, best, "its best trial's")

    def _base_departures(self, record: Record) -> Iterator[str]:
        if search := self.finished(BASE_STAGE):
            yield from differences(record.base_settings, search.ranked[0].settings, "the best base stage's")
        else:
            yield f"its base stage has no finished search: run `clnlu tune {self.folder.name}`"


def unpinned(settings: Mapping[str, Any]) -> Values:
    """With `NAME` for `NAME@REVISION`, so that trials outlive the pinning of the encoder that they ran on."""
    sources = settings.keys() & {"encoder.name", "encoder.vectors"}
    return {**settings} | {key: str(settings[key]).partition("@")[0] for key in sources}


def differences(stated: Mapping[str, Any], wanted: Mapping[str, Any], whose: str) -> Iterator[str]:
    """Only settings that both know are compared, so that a file outlives the addition of a new one."""
    for key in sorted(stated.keys() & wanted.keys()):
        if stated[key] != wanted[key]:
            yield f"its {key} is {json.dumps(stated[key])}, and {whose} {json.dumps(wanted[key])}"


def _read_plan(path: Path) -> Plan:
    try:
        return Plan.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {})
    except ValidationError as error:
        raise ClnluError(f"{path}: {first_fault(error)}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ClnluError(f"{path} is not TOML in UTF-8: {error}.") from error
