"""The figure of what each slice has lost since it was learned."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from clnlu_bench.reporting.canvas import WIDTH, Plot, short
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry

MOST_SQUARES, COLUMNS = 8, 3
# Points of score at which the colour changes. They are the same on every board.
EDGES = [-50, -20, -10, -5, -2, -0.5, 0.5, 2, 5]
COLOURS = colormaps["RdBu"]([0, 0.08, 0.17, 0.26, 0.34, 0.42, 0.5, 0.6, 0.72, 0.85])
# In points of length.
ACROSS, DOWN, SIDE, HIGH, KEY = 124, 96, 88, 56, 52
CAPTION = (
    "A slice's score at a step minus its score when it was learned, as a mean over seeds. Steps run down, and slices "
    "across by the step that learned them. On a long stream, a square is the mean of several."
)


def forgetting_matrix(comparison: Comparison) -> Iterator[Plot]:
    if len(comparison.steps) > 1 and (entries := [e for e in comparison.ordered if e.values("bwt")]):
        yield Plot("forgetting-matrix", "Forgetting matrix", CAPTION, partial(_heat_maps, comparison, entries))


def _changes(entry: Entry, comparison: Comparison) -> pd.DataFrame:
    """R[i, j] − R[j, j], by step i and the step j that learned the slice."""
    cells, metric, steps = [], comparison.metric, set(comparison.steps)
    for record in (each.record for outcomes in entry.by_seed.values() for each in outcomes):
        for piece in record.slices:
            column = {step: each[metric] for step, each in piece.scores.items() if metric in each}
            if (start := piece.learned_at) is not None and start in column:
                cells += [
                    (at, start, score - column[start]) for at, score in column.items() if start <= at and at in steps
                ]
    first = int(comparison.record.problem.task_known)  # tasks count from 1
    return pd.DataFrame(cells, columns=["step", "learned", "change"]) + np.array([first, first, 0])


def _heat_maps(comparison: Comparison, entries: list[Entry]) -> Figure:
    """All maps lie on one pair of axes: a pair for each would take five times as long."""
    height = DOWN * math.ceil(len(entries) / COLUMNS) + KEY
    figure = Figure((WIDTH, height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH * 72), ylim=(height, 0))
    axes.set_axis_off()
    for index, entry in enumerate(entries):
        _heat_map(axes, entry, _changes(entry, comparison), index % COLUMNS * ACROSS + 28, index // COLUMNS * DOWN + 20)
    top = height - KEY + 8
    _squares(axes, {level: [(37 + 30 * level, top, 30, 8)] for level in range(len(COLOURS))}, None)
    for level, edge in enumerate(EDGES, 1):
        axes.text(37 + 30 * level, top + 19, f"{edge:+g}", size=8, ha="center")
    axes.text(187, top + 35, "Change since learned (slices →, steps ↓)", size=9, ha="center")
    return figure


def _heat_map(axes: Axes, entry: Entry, changes: pd.DataFrame, left: int, top: int) -> None:
    rows, columns = (_binned(changes[name]) for name in ("step", "learned"))
    wide, high = SIDE // (columns.max() + 1), HIGH // (rows.max() + 1)
    squares: dict[int, list[tuple[int, int, int, int]]] = {}
    means: Any = changes["change"].groupby([rows, columns]).mean()
    for (row, column), change in means.items():
        squares.setdefault(int(np.digitize(change, EDGES)), []).append(
            (left + column * wide, top + row * high, wide, high)
        )
    _squares(axes, squares, entry.key)
    right, bottom = left + wide * (columns.max() + 1), top + high * (rows.max() + 1)
    axes.plot([left, left, right], [top, bottom, bottom], color="#666666", lw=0.6, gid=entry.key)
    axes.text(left - 16, top - 6, short(entry.label, 21), size=9, gid=entry.key)
    for end, x, y in (("min", left + wide / 2, top + high / 2), ("max", right - wide / 2, bottom - high / 2)):
        axes.text(left - 3, y + 3, str(changes["step"].agg(end)), size=8, ha="right", gid=entry.key)
        axes.text(x, bottom + 10, str(changes["learned"].agg(end)), size=8, ha="center", gid=entry.key)


def _binned(steps: "pd.Series[int]") -> "pd.Series[int]":
    places = steps.rank(method="dense").astype(int) - 1
    return places * min(MOST_SQUARES, places.max() + 1) // (places.max() + 1)


def _squares(axes: Axes, by_level: Mapping[int, list[tuple[int, int, int, int]]], key: str | None) -> None:
    """One shape for each colour keeps the file small."""
    for level, boxes in by_level.items():
        corners = np.array([[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in boxes])
        shape = PathPatch(Path.make_compound_path_from_polys(corners), color=COLOURS[level], lw=0, gid=key)
        axes.add_artist(shape)
