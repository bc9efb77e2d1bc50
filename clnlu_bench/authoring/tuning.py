"""Searches a row's declared space on dev data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import tomli_w

from clnlu_bench.errors import ClnluError
from clnlu_bench.files import file_name, write_text
from clnlu_bench.running.board import Board, Row, flatten
from clnlu_bench.running.machine import Share
from clnlu_bench.running.plan import Choices, plan
from clnlu_bench.running.run import run
from clnlu_bench.scoring.tally import main_metric

# No published board uses this seed, so no published score has had a say in the settings.
TUNING_SEED = 1000
TRIALS_AT_ONCE = 4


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
    trials: int = 8,
    scenarios: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    quiet: bool = False,
) -> Tuned:
    """Try `trials` settings, the row's present ones first. A search that was stopped goes on where it was."""
    try:
        import optuna
    except ImportError as error:
        raise ClnluError('Tuning needs Optuna: install the extra, pip install ".[tune]".') from error
    from clnlu_bench.running.pool import Pool

    loaded, changes = Board.load(board), flatten(settings or {})
    seed = max(TUNING_SEED, max(loaded.seeds) + 1)
    cells = plan(loaded, Choices(scenarios, [strategy], [seed], changes, "dev"))
    name = cells[0].id.row
    if len({cell.id.row for cell in cells}) > 1 or trials < 1:
        raise ClnluError("Tuning takes one row, not a sweep, and at least one trial.")
    with Pool(Share(1, 1)) as pool:
        space = pool.ask("clnlu_bench.running.loading:search_space", cells[0])
    start = loaded.rows.get(name, Row(strategy=strategy))
    for_row = {key.rpartition(":")[2]: value for key, value in changes.items() if key.startswith(f"{name}:")}
    fixed = start.settings | for_row | dict(cells[0].strategy_settings)
    for_board = {key: value for key, value in changes.items() if "." in key and ":" not in key}
    # A setting that was given, or that the row puts out of range as an ablation does, is not up for search.
    space = {
        key: (bounds, now)
        for key, (bounds, now) in space.items()
        if bounds.low <= now <= bounds.high and key not in cells[0].overrides
    }
    scenarios = [cell.id.scenario for cell in cells]
    folder = Path(out or Path("runs", "tune", file_name(loaded.name)))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=TRIALS_AT_ONCE, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({key: now for key, (_, now) in space.items()})
    tried: list[tuple[dict[str, Any], float | None]] = []
    while len(tried) < trials:
        batch = {f"{name}-trial{len(tried) + i}": study.ask() for i in range(min(TRIALS_AT_ONCE, trials - len(tried)))}
        points = {row: _suggest(trial, space) for row, trial in batch.items()}
        target = cells[0].strategy.target
        rows = {
            row: start.model_copy(update={"strategy": target, "settings": fixed | point})
            for row, point in points.items()
        }
        result = run(
            loaded.model_copy(update={"rows": rows}),
            scenarios=scenarios,
            seeds=[seed],
            settings=for_board,
            out=folder,
            device=device,
            jobs=jobs,
            split="dev",
            quiet=quiet,
        )
        for row, trial in batch.items():
            finals = [each.steps[-1].scores[main_metric(each.kind)] for each in result.records if each.row == row]
            score = fmean(finals) if len(finals) == len(cells) else None
            study.tell(trial, score, state=None if score is not None else optuna.trial.TrialState.FAIL)
            tried.append((points[row], score))
    tried.sort(key=lambda pair: -(pair[1] if pair[1] is not None else -1))
    if tried[0][1] is None:
        raise ClnluError(f"Every trial failed. The last said: {result.failures[-1].error}")
    best = start.model_copy(update={"settings": fixed | tried[0][0]}).model_dump(exclude_defaults=True)
    text = tomli_w.dumps({"rows": {name: best}})
    write_text(path := folder / f"{file_name(name)}.toml", text)
    return Tuned(tried, text, path)


def _suggest(trial: Any, space: Mapping[str, Any]) -> dict[str, Any]:
    """Three digits are as many as a search can tell apart."""
    return {
        key: trial.suggest_int(key, bounds.low, bounds.high, log=bounds.log)
        if isinstance(now, int)
        else float(f"{trial.suggest_float(key, bounds.low, bounds.high, log=bounds.log):.3g}")
        for key, (bounds, now) in space.items()
    }
