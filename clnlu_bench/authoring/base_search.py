"""Searches a board's base stage, by what the judges that start from it score at the end of the stream."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from clnlu_bench.authoring.proposals import next_round
from clnlu_bench.authoring.ranges import Point, in_effect, range_of
from clnlu_bench.authoring.searching import Searcher, trial_of
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.boards.search import BASE_STAGE, RowSearch, Values, unpinned
from clnlu_bench.errors import ClnluError
from clnlu_bench.settings import Search, TrainSettings

# For pretrained encoders.
SEARCHED = {
    "lr": Search(5e-6, 1e-4, log=True),
    "head_lr": Search(3e-3, 1e-1, log=True),
    "epochs": Search(4, 20, log=True),
}


@dataclass(frozen=True)
class BaseSearcher:
    """`judges` are strategies with their settings. They are no rows, so tuning a row cannot outdate this search."""

    searcher: Searcher
    judges: Mapping[str, Values]

    def start(self) -> tuple[RowSearch, Point]:
        """The search before any trial, and the board's present values."""
        cells = plan(self._board(0, {}), Choices(seeds=[self.searcher.seed], split="dev"))
        setup = cells[0].setup
        present = {f"train.{name}": in_effect(setup.base_train, name) for name in SEARCHED}
        ranges = {
            key: range_of(key, mark, TrainSettings.model_fields[name], present[key])
            for key, (name, mark) in zip(present, SEARCHED.items(), strict=True)
        }
        search = RowSearch(
            strategy=" + ".join(self.judges),
            seed=self.searcher.seed,
            fingerprints={cell.id.scenario: cell.stream.fingerprint for cell in cells},
            encoder=unpinned(setup.encoder.public("encoder.")),
            base_settings={k: v for k, v in setup.base_train.public("train.").items() if k not in ranges},
            fixed={f"{name}:{key}": value for name, values in self.judges.items() for key, value in values.items()},
            defaults={},
            budget=self.searcher.budget,
            ranges=ranges,
        )
        return search, present

    def rounds(self, search: RowSearch, present: Point) -> Iterator[RowSearch]:
        """Yield the search whenever it has moved on, until it is finished."""
        while not search.finished:
            search, points = next_round(search, present)
            tried, errors = {}, []
            for number, point in points.items():
                result = self.searcher.run(self._board(number, point))
                tried[number] = trial_of(point, result.records, len(result.cells))
                errors += [failure.error for failure in result.failures]
            search = search.with_trials(tried)
            if all(trial.score is None for trial in search.trials):
                raise ClnluError(f"Every trial of the base stage failed. One said: {errors[0]}")
            yield search

    def _board(self, trial: int, point: Point) -> Board:
        board = self.searcher.board
        rows = {
            f"{BASE_STAGE}-trial{trial}-{name}": Row(strategy=name, settings=values)
            for name, values in self.judges.items()
        }
        return board.model_copy(update={"settings": board.settings | point, "rows": rows})
