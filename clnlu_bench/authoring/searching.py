"""Runs the searches of a board's rows side by side, a round of trials at a time, on dev data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from clnlu_bench.authoring.proposals import next_round
from clnlu_bench.authoring.ranges import Point, Space, capped
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.boards.cells import Cell, Choices, plan
from clnlu_bench.boards.search import RowSearch, Trial, unpinned
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import file_name
from clnlu_bench.records.schema import Record
from clnlu_bench.running.machine import Share
from clnlu_bench.running.run import RunResult, run

# No published board uses this seed, so no published score has had a say in the settings.
TUNING_SEED = 1000


@dataclass(frozen=True)
class Subject:
    """A row to search: how it runs but for the searched settings, its first trial, and its search before any."""

    row: Row
    present: Point
    start: RowSearch


@dataclass(frozen=True)
class Searcher:
    """`shared` is what `--set` changes for the whole board."""

    board: Board
    budget: int
    out: str | Path | None
    device: str
    jobs: int | None
    quiet: bool
    shared: Mapping[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return max(TUNING_SEED, max(self.board.seeds) + 1)

    @property
    def folder(self) -> Path:
        return Path(self.out or Path("runs", "tune", file_name(self.board.name)))

    def given(self, settings: Mapping[str, Any]) -> Self:
        """With these as the board's own settings, so that a row's still go on top."""
        return replace(self, board=self.board.model_copy(update={"settings": self.board.settings | dict(settings)}))

    def subjects(
        self,
        scenarios: Sequence[str],
        picks: Sequence[str],
        held: Mapping[str, Any],
        at_most: Mapping[str, Mapping[str, float]],
    ) -> dict[str, Subject]:
        """`held` is spelt as for `--set`. What it sets is not searched."""
        from clnlu_bench.running.pool import Pool

        by_row: dict[str, list[Cell]] = {}
        for cell in plan(self.board, Choices(scenarios, picks, [self.seed], held, "dev")):
            by_row.setdefault(cell.id.row, []).append(cell)
        with Pool(Share(1, 1)) as pool:
            firsts = [cells[0] for cells in by_row.values()]
            spaces = pool.ask("clnlu_bench.authoring.search_space:search_spaces", firsts)
        return {
            name: self._subject(cells, capped(space, at_most.get(name, {})))
            for (name, cells), space in zip(by_row.items(), spaces, strict=True)
        }

    def _subject(self, cells: Sequence[Cell], space: Space) -> Subject:
        cell = cells[0]
        row = self.board.rows.get(cell.id.row, Row())
        ranges = {key: each for key, each in space.ranges.items() if key not in cell.overrides}
        held = {
            key: value for key, value in cell.overrides.items() if key not in self.shared or self.shared[key] != value
        }
        fixed = {k: v for k, v in (row.settings | held | dict(cell.strategy_settings)).items() if k not in ranges}
        start = RowSearch(
            strategy=cell.strategy.name,
            seed=self.seed,
            fingerprints={each.id.scenario: each.stream.fingerprint for each in cells},
            encoder=unpinned(cell.setup.encoder.public("encoder.")),
            base_settings=cell.setup.base_train.public("train."),
            fixed=fixed,
            defaults={key: value for key, value in space.settings.items() if key not in {*fixed, *ranges}},
            budget=self.budget,
            ranges=ranges,
        )
        runnable = Row(strategy=cell.strategy.target, settings=fixed, own_encoder=row.own_encoder)
        return Subject(runnable, {key: space.present[key] for key in ranges}, start)

    def rounds(
        self, subjects: Mapping[str, Subject], searches: Mapping[str, RowSearch]
    ) -> Iterator[tuple[str, RowSearch]]:
        """Yield each row's search whenever it has moved on, until all are finished."""
        searches = {name: search for name, search in searches.items() if not search.finished}
        while searches:
            points: dict[str, dict[int, Point]] = {}
            for name, search in list(searches.items()):
                searches[name], proposed = next_round(search, subjects[name].present)
                if proposed:
                    points[name] = proposed
                else:
                    yield name, searches.pop(name)
            for name, search in self._try(subjects, points, searches):
                searches[name] = search
                yield name, search

    def _try(
        self,
        subjects: Mapping[str, Subject],
        points: Mapping[str, Mapping[int, Point]],
        searches: Mapping[str, RowSearch],
    ) -> Iterator[tuple[str, RowSearch]]:
        rows, only = {}, {}
        for name, numbered in points.items():
            row = subjects[name].row
            for number, point in numbered.items():
                rows[f"{name}-trial{number}"] = row.model_copy(update={"settings": row.settings | point})
                only[f"{name}-trial{number}"] = [*searches[name].fingerprints]
        if not rows:
            return
        scenarios = sorted({scenario for each in only.values() for scenario in each})
        result = self.run(self.board.model_copy(update={"rows": rows, "only": only, "scenarios": scenarios}))
        for name, numbered in points.items():
            labels, tried = {f"{name}-trial{number}": number for number in numbered}, {}
            for label, number in labels.items():
                records = [each for each in result.records if each.row == label]
                tried[number] = trial_of(numbered[number], records, len(only[label]))
            search = searches[name].with_trials(tried)
            if all(trial.score is None for trial in search.trials):
                error = next(each.error for each in result.failures if each.row in labels)
                raise ClnluError(f"Every trial of {name} failed. One said: {error}")
            yield name, search

    def run(self, trials: Board) -> RunResult:
        return run(
            trials.model_copy(update={"settings": trials.settings | {"run.dev_curve": False}}),
            seeds=[self.seed],
            settings=self.shared,
            out=self.folder,
            device=self.device,
            jobs=self.jobs,
            split="dev",
            quiet=self.quiet,
        )


def trial_of(point: Point, records: Sequence[Record], cells: int) -> Trial:
    """It has no score if any of its cells has failed."""
    finals = [record.steps[-1].scores[record.problem.main.name] for record in records]
    used = records[0].hardware if records else None
    return Trial(
        settings=point,
        score=round(fmean(finals), 4) if len(finals) == cells else None,
        hardware=f"{used.processor if used.kind == 'cpu' else used.device}, {used.precision}" if used else "",
    )
