"""`tune` searches one row, and `tune_board` gives every row of a board that same search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from clnlu_bench.authoring.searching import Searcher
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.files import file_name, write_text
from clnlu_bench.records.search import TRIALS, BoardSearch, RowSearch, differences
from clnlu_bench.running.board import Board, Row, flatten


@dataclass(frozen=True)
class Tuned:
    """`trials` pairs settings with their final dev score, best first; a failed trial has none. `row` is TOML."""

    trials: list[tuple[dict[str, Any], float | None]]
    row: str
    path: Path


def tune(
    board: str | Path,
    strategy: str,
    *,
    trials: int = TRIALS,
    scenarios: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    quiet: bool = False,
) -> Tuned:
    """Try `trials` settings, the row's present ones first. A search that was stopped goes on where it was."""
    loaded, changes = Board.load(board), flatten(settings or {})
    shared = {key: value for key, value in changes.items() if "." in key and ":" not in key}
    searcher = Searcher(loaded, trials, out, device, jobs, quiet, shared)
    subjects = searcher.subjects(scenarios, [strategy], changes, {})
    if len(subjects) != 1 or trials < 1:
        raise ClnluError("Tuning takes one row, not a sweep, and at least one trial.")
    [(name, subject)] = subjects.items()
    if not subject.start.ranges:
        raise ClnluError(
            f"{subject.start.strategy} has nothing to tune here. Mark a setting: Annotated[float, Search(low, high)]."
        )
    *_, (_, search) = searcher.rounds(subjects, {name: subject.start})
    row = loaded.rows.get(name, Row(strategy=strategy))
    return _tuned(searcher, name, row, search, search.fixed | search.ranked[0].settings)


def tune_board(
    board: str | Path,
    *,
    rows: Sequence[str] = (),
    out: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    quiet: bool = False,
) -> dict[str, Tuned]:
    """Search the board's rows by its `search.toml`, keeping the trials beside it. It goes on from those there."""
    loaded = Board.load(board)
    kept = BoardSearch.beside(loaded.folder)
    searched = loaded if kept.folder == loaded.folder else Board.load(kept.folder)
    names = list(rows or (name for name, row in loaded.rows.items() if not row.sweep))
    leaders = list(dict.fromkeys(kept.rule(name).follows or name for name in names))
    for owner, wanted in ((loaded, names), (searched, [*leaders, *kept.plan.rows])):
        able = [name for name, row in owner.rows.items() if not row.sweep]
        if missing := [name for name in wanted if name not in able]:
            raise unknown(f"row to search on {owner.name}", missing[0], able)
    on_tuning_stream = searched.model_copy(update={"scenarios": kept.plan.scenarios or searched.scenarios})
    searcher = Searcher(on_tuning_stream, kept.plan.trials, out, device, jobs, quiet)
    held = {f"{name}:{key}": value for name in leaders for key, value in flatten(kept.rule(name).settings).items()}
    subjects = searcher.subjects((), leaders, held, {name: kept.rule(name).at_most for name in leaders})
    if absent := [name for name in leaders if name not in subjects]:
        raise ClnluError(f"Row {absent[0]!r} runs on none of the scenarios in {kept.folder / 'search.toml'}.")
    searches = {name: _resumed(kept, name, subject.start) for name, subject in subjects.items()}
    for name, search in searcher.rounds(subjects, searches):
        kept.save(name, search)
        searches[name] = search
    found = {name: searches[kept.rule(name).follows or name] for name in names}
    return {
        name: _tuned(searcher, name, loaded.rows[name], search, kept.best_settings(name, search))
        for name, search in found.items()
    }


def _resumed(kept: BoardSearch, name: str, start: RowSearch) -> RowSearch:
    """The row's values of the searched settings may have changed: that is how a board takes up its best trial."""
    if not (earlier := kept.read(name)):
        return start

    def conditions(search: RowSearch) -> dict[str, Any]:
        outline = search.model_dump(include={"strategy", "seed", "fingerprints", "budget"})
        base = {f"base stage's {key}": value for key, value in search.base_settings.items()}
        return search.base_settings | search.defaults | search.fixed | base | outline | {"space": sorted(search.ranges)}

    if change := next(differences(conditions(earlier), conditions(start), "the board's now"), None):
        raise ClnluError(f"{kept.path(name)} is out of date: {change}. Delete it to search the row again.")
    return earlier


def _tuned(searcher: Searcher, name: str, row: Row, search: RowSearch, settings: Mapping[str, Any]) -> Tuned:
    text = tomli_w.dumps(
        {"rows": {name: row.model_copy(update={"settings": settings}).model_dump(exclude_defaults=True)}}
    )
    write_text(path := searcher.folder / f"{file_name(name)}.toml", text)
    return Tuned([(trial.settings, trial.score) for trial in search.ranked], text, path)
