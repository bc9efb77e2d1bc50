"""Records as a tidy table: one figure a row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clnlu_bench.errors import ClnluError
from clnlu_bench.records.schema import Record
from clnlu_bench.records.sources import folders_of


def tidy(record: Record, *, slices: bool = False) -> Iterator[dict[str, Any]]:
    cell = {
        "board": record.board,
        "scenario": record.scenario,
        "strategy": record.row,
        "seed": record.seed,
        "device": record.hardware.device,
        "split": record.split,
    }
    for step in record.steps:
        matrix = [(p.name, p.scores[step.step]) for p in record.slices if step.step in p.scores] if slices else []
        for name, values in [(None, record.figures[step.step]), *matrix]:
            place = cell | {"step": step.step} | ({"slice": name} if slices else {})
            for metric, value in values.items():
                yield place | {"metric": metric, "value": value}


def results(source: str | Path, *, slices: bool = False) -> list[dict[str, Any]]:
    """The figures of a run's folder, a published board or a suite. `slices` adds the score matrix."""
    records = [record for folder in folders_of(source) for record in folder.records()]
    if not records:
        raise ClnluError(f"{source} holds no records.")
    return [row for record in records for row in tidy(record, slices=slices)]
