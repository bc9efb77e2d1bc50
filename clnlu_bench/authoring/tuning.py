"""`tune` searches one row, and `tune_board` gives every row of a board that same search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from clnlu_bench.authoring.applying import apply_settings
from clnlu_bench.authoring.base_search import BaseSearcher
from clnlu_bench.authoring.searching import Searcher
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.boards.search import BASE_STAGE, TRIALS, BoardSearch, RowSearch, differences
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.files import file_name, write_text
from clnlu_bench.records.schema import PROTOCOL_VERSION
from clnlu_bench.settings import flatten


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
    return _tuned(searcher, name, search, _row_table(name, row, search.fixed | search.ranked[0].settings))


def tune_board(
    board: str | Path,
    *,
    rows: Sequence[str] = (),
    apply: bool = False,
    out: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    quiet: bool = False,
) -> dict[str, Tuned]:
    """Search the board by its `search.toml`, keeping the trials beside it. It goes on from those there.

    With `apply`, the best trials are then written into its `board.toml`.
    """
    loaded = Board.load(board)
    kept = BoardSearch.beside(loaded.folder)
    if apply and kept.plan.from_protocol > PROTOCOL_VERSION:
        raise ClnluError(
            f"The search of {loaded.name} is for protocol {kept.plan.from_protocol}, and its records must keep the "
            f"settings of protocol {PROTOCOL_VERSION} until then. Leave out --apply to see the best rows."
        )
    is_heir = kept.folder != loaded.folder
    searched = Board.load(kept.folder) if is_heir else loaded
    names = _rows_to_search(loaded, searched, kept, rows)
    on_tuning_stream = searched.model_copy(update={"scenarios": kept.plan.scenarios or searched.scenarios})
    searcher = Searcher(on_tuning_stream, kept.plan.trials, out, device, jobs, quiet).given(kept.plan.settings)
    found, base = {}, {}
    if kept.plan.base_judges:
        search = _search_base(searcher, kept)
        base = search.ranked[0].settings
        found[BASE_STAGE] = _tuned(searcher, BASE_STAGE, search, {"settings": base})
    best = {}
    for name, search in _search_rows(searcher.given(base), kept, names).items():
        best[name] = kept.best_settings(name, search)
        found[name] = _tuned(searcher, name, search, _row_table(name, loaded.rows[name], best[name]))
    if apply:
        apply_settings(Board.file(board), base if is_heir else kept.plan.settings | base, best)
    return found


def _rows_to_search(loaded: Board, searched: Board, kept: BoardSearch, picks: Sequence[str]) -> list[str]:
    names = list(picks or (name for name, row in loaded.rows.items() if not row.sweep))
    if kept.plan.base_judges:
        if BASE_STAGE in loaded.rows | searched.rows:
            raise ClnluError(f"{BASE_STAGE!r} names the search of the base stage: give the row another name.")
        names = [name for name in names if name != BASE_STAGE]
    for owner, wanted in ((loaded, names), (searched, [*map(kept.leader, names), *kept.plan.rows])):
        able = [name for name, row in owner.rows.items() if not row.sweep]
        if missing := [name for name in wanted if name not in able]:
            raise unknown(f"row to search on {owner.name}", missing[0], able)
    return names


def _search_base(searcher: Searcher, kept: BoardSearch) -> RowSearch:
    base = BaseSearcher(searcher, kept.plan.base_judges)
    start, present = base.start()
    latest = _resumed(kept, BASE_STAGE, start)
    for search in base.rounds(latest, present):
        kept.save(BASE_STAGE, latest := search)
    return latest


def _search_rows(searcher: Searcher, kept: BoardSearch, names: Sequence[str]) -> dict[str, RowSearch]:
    if not (leaders := list(dict.fromkeys(map(kept.leader, names)))):
        return {}
    held = {f"{name}:{key}": value for name in leaders for key, value in kept.rule(name).settings.items()}
    subjects = searcher.subjects((), leaders, held, {name: kept.rule(name).at_most for name in leaders})
    if absent := [name for name in leaders if name not in subjects]:
        raise ClnluError(f"Row {absent[0]!r} runs on none of the scenarios in {kept.folder / 'search.toml'}.")
    searches = {name: _resumed(kept, name, subject.start) for name, subject in subjects.items()}
    for name, search in searcher.rounds(subjects, searches):
        kept.save(name, search)
        searches[name] = search
    return {name: searches[kept.leader(name)] for name in names}


def _resumed(kept: BoardSearch, name: str, start: RowSearch) -> RowSearch:
    """The row's values of the searched settings may have changed: that is how a board takes up its best trial."""
    if not (earlier := kept.read(name)):
        return start

    def conditions(search: RowSearch) -> dict[str, Any]:
        outline = search.model_dump(include={"strategy", "seed", "fingerprints", "budget"})
        base = {f"base stage's {key}": value for key, value in search.base_settings.items()}
        own = search.base_settings | search.defaults | search.fixed
        return own | search.encoder | base | outline | {"space": sorted(search.ranges)}

    if change := next(differences(conditions(earlier), conditions(start), "the board's now"), None):
        raise ClnluError(f"{kept.path(name)} is out of date: {change}. Delete it to search again.")
    return earlier


def _row_table(name: str, row: Row, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"rows": {name: row.model_copy(update={"settings": settings}).model_dump(exclude_defaults=True)}}


def _tuned(searcher: Searcher, name: str, search: RowSearch, table: Mapping[str, Any]) -> Tuned:
    write_text(path := searcher.folder / f"{file_name(name)}.toml", text := tomli_w.dumps(table))
    return Tuned([(trial.settings, trial.score) for trial in search.ranked], text, path)
