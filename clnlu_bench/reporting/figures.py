"""The figures of a comparison. Each function yields those that the records can fill."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from clnlu_bench.boards.board import unswept
from clnlu_bench.files import file_name
from clnlu_bench.problems.problem import metrics
from clnlu_bench.problems.statistics import Estimate, pareto_front
from clnlu_bench.reporting.canvas import MARKERS, WIDTH, Plot, frame, short, styles
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry, describe
from clnlu_bench.streams.splits import grouped

BANDS = "Bands are 95% intervals over seeds, drawn from three seeds up."


def curves(comparison: Comparison) -> Iterator[Plot]:
    if len(comparison.steps) > 1:
        title = f"{metrics()[comparison.metric].title} over the stream"
        yield Plot("curves", title, BANDS, partial(_over_stream, comparison, comparison.metric))


def growth(comparison: Comparison) -> Iterator[Plot]:
    if len(comparison.steps) > 1:
        caption = "How many numbers each strategy holds after each step."
        yield Plot(
            "parameters",
            "Parameters over the stream",
            caption,
            partial(_over_stream, comparison, "parameters"),
        )


def _over_stream(comparison: Comparison, metric: str) -> Figure:
    style = styles([entry for entry in comparison.ordered if entry.score])
    tasks = comparison.record.problem.task_known
    legend = {entry.label: each for entry, each in style.items()}
    figure, axes = frame("Tasks learned" if tasks else "Step", metrics()[metric].title, legend)
    for entry in reversed(style):  # the best lie on top
        points = {step + tasks: found for step in comparison.steps if (found := entry.estimate(metric, step))}
        _line(axes, points, style[entry])
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    if metric == "parameters":
        _scale(axes.yaxis, [float(y) for line in axes.lines for y in np.ravel(line.get_ydata())])
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        _fit_scores(axes)
    return figure


def _line(axes: Axes, points: dict[int, Estimate], style: dict[str, Any]) -> None:
    means = np.array([each.mean for each in points.values()])
    margins = np.array([_margin(each) for each in points.values()])
    axes.plot([*points], means, markevery=max(1, len(points) // 8), **style)
    if margins.any():
        axes.fill_between([*points], means - margins, means + margins, color=style["color"], alpha=0.12, lw=0)


def _margin(estimate: Estimate) -> float:
    """The interval of two seeds is 25 standard errors wide, and would cover the whole figure."""
    return (estimate.margin or 0) if estimate.seeds > 2 else 0


def _fit_scores(axes: Axes) -> None:
    """The means set the range: one wide interval would flatten every line."""
    means = [float(y) for line in axes.lines for y in np.ravel(line.get_ydata())] or [0.0]
    room = max(0.12 * (max(means) - min(means)), 0.3)
    axes.set_ylim(max(min(means) - room, -room / 3), min(max(means) + room, 100 + room / 3))


def _scale(axis: Axis, values: Sequence[float]) -> None:
    """A logarithmic scale where the values span more than a factor of ten."""
    if values and 0 < 10 * min(values) < max(values):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.set_major_locator(LogLocator(subs=(1,) if max(values) > 300 * min(values) else (1, 3)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter("{x:,g}")


def trade_offs(comparison: Comparison) -> Iterator[Plot]:
    front = "The grey line is the Pareto front of the rows that are not bounds. " + BANDS.replace("Bands", "Bars")
    scored = [entry for entry in comparison.ordered if entry.score]
    timed = [entry for entry in scored if entry.hardware == comparison.hardware]
    for name, cost, entries, caption in (
        ("time", "update_seconds", timed, f"Only rows timed on {describe(comparison.hardware)}. {front}"),
        ("size", "model_mb", scored, front),
    ):
        if costs := {entry: found.mean for entry in entries if (found := entry.estimate(cost))}:
            title = f"{metrics()[comparison.metric].title} against {name}"
            yield Plot(f"score-against-{name}", title, caption, partial(_scatter, comparison, cost, costs))


def _scatter(comparison: Comparison, cost: str, costs: dict[Entry, float]) -> Figure:
    style: dict[Entry, dict[str, Any]] = {
        entry: each | {"ls": "", "ms": each["ms"] * 1.3} for entry, each in styles(comparison.ordered).items()
    }
    legend = {entry.label: style[entry] for entry in costs}
    figure, axes = frame(metrics()[cost].title, metrics()[comparison.metric].title, legend)
    points = {entry: (x, entry.score) for entry, x in costs.items() if entry.score}
    front = pareto_front((x, y.mean) for entry, (x, y) in points.items() if entry.record.category != "bound")
    if front:
        xs, ys = zip(*front, (max(costs.values()), front[-1][1]), strict=True)
        axes.plot(xs, ys, drawstyle="steps-post", color="#BBBBBB", lw=1.2, zorder=1)
    for entry, (x, y) in reversed(points.items()):
        if margin := _margin(y):
            axes.vlines(x, y.mean - margin, y.mean + margin, color=style[entry]["color"], lw=1, alpha=0.45)
        axes.plot(x, y.mean, **style[entry])
    _scale(axes.xaxis, [*costs.values()])
    _fit_scores(axes)
    return figure


def forgetting_matrix(comparison: Comparison) -> Iterator[Plot]:
    if len(comparison.steps) > 1:
        changes = {entry.label: _changes(entry, comparison) for entry in comparison.ordered}
        if changes := {label: matrix for label, matrix in changes.items() if len(matrix) > 1}:
            caption = (
                "Each square is a slice's score at a step minus its score when learned, as a mean over "
                "seeds. Slices run left to right in the order of learning, and steps top to bottom."
            )
            yield Plot("forgetting-matrix", "Forgetting matrix", caption, partial(_heat_maps, changes))


def _changes(entry: Entry, comparison: Comparison) -> pd.DataFrame:
    """R[i, j] − R[j, j]. Seeds differ in their order, so j is a slice's place in it."""
    cells = []
    for record in (each.record for outcomes in entry.by_seed.values() for each in outcomes):
        for place, piece in enumerate(each for each in record.slices if each.learned_at is not None):
            column = {step: each[comparison.metric] for step, each in piece.scores.items() if comparison.metric in each}
            if (start := piece.learned_at or 0) in column:
                later = (step for step in comparison.steps if step >= start and step in column)
                cells += [(step, place, column[step] - column[start]) for step in later]
    long = pd.DataFrame(cells, columns=["step", "place", "change"])
    return long.groupby(["step", "place"])["change"].mean().unstack()


def _heat_maps(changes: dict[str, pd.DataFrame]) -> Figure:
    """All maps lie on one pair of axes, measured in inches: a pair for each would take five times as long."""
    columns = 2 if len(changes) < 3 or max(map(len, changes)) > 19 else 3
    across, down = WIDTH / columns, 1.25
    height = down * math.ceil(len(changes) / columns) + 0.75
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1))
    norm = CenteredNorm(halfrange=max(1, np.nanmax([np.nanmax(each.abs()) for each in changes.values()])))
    for index, (label, matrix) in enumerate(changes.items()):
        left, top = index % columns * across + 0.1, index // columns * down + 0.28
        extent = left, left + across - 0.2, top + down - 0.33, top
        image = axes.imshow(matrix, cmap="RdBu", norm=norm, extent=extent, aspect="auto", interpolation="none")
        axes.plot(
            [extent[i] for i in (0, 1, 1, 0, 0)],
            [extent[i] for i in (2, 2, 3, 3, 2)],
            color="#BBBBBB",
            lw=0.6,
        )
        axes.text(left, top - 0.06, short(label, 36), size=9)
    axes.set(xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    bar = figure.add_axes((0.2, 0.48 / height, 0.6, 0.1 / height))
    figure.colorbar(image, bar, orientation="horizontal", label="Change since learned (slices →, steps ↓)")
    return figure


def sweeps(comparison: Comparison) -> Iterator[Plot]:
    """One figure for each swept setting, with a line for each combination of the others."""
    points = [(entry, key) for entry in comparison.ordered if entry.score for key in _swept(entry)]
    for (row, key), found in sorted(grouped(points, lambda p: (unswept(p[0].record.row), p[1])).items()):
        entries = [entry for entry, _ in found]
        if len({_swept(entry)[key] for entry in entries}) > 1:
            name = "sweep-" + file_name(f"{row}-{key}")
            yield Plot(name, f"{row} by {key}", BANDS, partial(_sweep, comparison, key, entries))


def _swept(entry: Entry) -> dict[str, str]:
    return dict(re.findall(r"[\[,]([\w.]+)=([^,\]]*)", entry.record.row))


def _sweep(comparison: Comparison, key: str, entries: list[Entry]) -> Figure:
    def line_of(entry: Entry) -> str:
        return entry.label.replace(f"{key}={_swept(entry)[key]}", f"{key}=…", 1)

    texts = pd.Series(sorted({_swept(entry)[key] for entry in entries}))
    values = list(texts.sort_values(key=lambda each: pd.to_numeric(each, errors="coerce"), kind="stable"))
    lines = dict(sorted(grouped(entries, line_of).items()))
    colour, dashes = styles(entries)[entries[0]]["color"], ["-", "--", ":", "-."]
    legend = {
        label: {"color": colour, "marker": MARKERS[index % len(MARKERS)], "ls": dashes[index % len(dashes)]}
        for index, label in enumerate(lines)
    }
    figure, axes = frame(key, metrics()[comparison.metric].title, legend)
    for label, members in lines.items():
        points = {values.index(_swept(entry)[key]): entry.score for entry in members if entry.score}
        _line(axes, dict(sorted(points.items())), legend[label])
    axes.set_xticks(range(len(values)), [short(value, 12) for value in values])
    _fit_scores(axes)
    return figure


ALL = (curves, forgetting_matrix, trade_offs, growth, sweeps)
