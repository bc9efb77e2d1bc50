"""Records as a tidy table: one figure a row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clnlu_bench.errors import ClnluError
from clnlu_bench.records.schema import COSTS, Record
from clnlu_bench.records.sources import folders_of
from clnlu_bench.scoring.matrix import retention
from clnlu_bench.scoring.tally import main_metric


def figures(record: Record) -> dict[int, dict[str, float]]:
    """The headline figures of each step, by metric. An undefined figure is left out."""
    metric = main_metric(record.kind)
    matrix = {
        step.step: {name: scores[metric] for name, scores in step.slices.items() if metric in scores}
        for step in record.steps
    }
    kept = dict(retention(matrix, {piece.name: piece.learned_at for piece in record.slices}))
    return {
        step.step: step.scores | kept.get(step.step, {}) | {cost: getattr(step, cost) for cost in COSTS} | step.extras
        for step in record.steps
    }


def tidy(record: Record, *, slices: bool = False) -> Iterator[dict[str, Any]]:
    cell = {
        "board": record.board,
        "scenario": record.scenario,
        "strategy": record.row,
        "seed": record.seed,
        "device": record.hardware.device,
        "split": record.split,
    }
    headline = figures(record)
    for step in record.steps:
        groups: list[tuple[str | None, dict[str, float]]] = [(None, headline[step.step])]
        for name, values in groups + (list(step.slices.items()) if slices else []):
            place = cell | {"step": step.step} | ({"slice": name} if slices else {})
            for metric, value in values.items():
                yield place | {"metric": metric, "value": value}


def results(source: str | Path, *, slices: bool = False) -> list[dict[str, Any]]:
    """The figures of a run's folder, a published board or a suite. `slices` adds the score matrix."""
    records = [record for folder in folders_of(source) for record in folder.records()]
    if not records:
        raise ClnluError(f"{source} holds no records.")
    return [row for record in records for row in tidy(record, slices=slices)]
