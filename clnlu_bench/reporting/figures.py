"""The figures of a comparison. Each function yields those that the records can fill."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FixedLocator, MaxNLocator, NullLocator

from clnlu_bench.boards.board import unswept
from clnlu_bench.files import file_name
from clnlu_bench.problems.problem import metrics
from clnlu_bench.problems.statistics import Estimate, pareto_front
from clnlu_bench.reporting import canvas
from clnlu_bench.reporting.canvas import Plot, label_at_right, label_of, labelled_frame, short, styles
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry, describe
from clnlu_bench.streams.splits import grouped

BARS = "Bars are 95% intervals over seeds, drawn from three seeds up."
SCALE = "Where one row is far behind, the scale stretches towards 100."
GAP_TICKS = [-50, -20, -10, -5, -2, -1, 0, 1, 2, 5, 10, 20, 50, 100]


def gaps(comparison: Comparison) -> Iterator[Plot]:
    bound = comparison.best_bound
    rows = (each for each in comparison.ordered if bound and each is not bound)
    if bound and (found := {entry: gap for entry in rows if (gap := entry.gap_to(bound))}):
        caption = f"{bound.label}'s final score minus each row's. {BARS}"
        yield Plot("gap", "Gap to the bound", caption, partial(_gaps, comparison, found))


def _gaps(comparison: Comparison, gaps: Mapping[Entry, Estimate]) -> Figure:
    ranked, style = sorted(gaps, key=lambda entry: gaps[entry].mean), styles(comparison.ordered)
    left = canvas.room_for(map(label_of, ranked)) + 0.2
    figure, axes = canvas.frame("Points under the bound", "", lines=len(ranked) + 1, left=left, right=0.6)
    for place, entry in enumerate(ranked):
        mean, margin, colour = gaps[entry].mean, _margin(gaps[entry]), style[entry]["color"]
        axes.plot([mean - margin, mean + margin], [place] * 2, color=colour, lw=1.2, alpha=0.6, gid=entry.key)
        axes.plot(mean, place, **style[entry])
        text: dict[str, Any] = {"size": 9, "va": "center_baseline", "transform": axes.get_yaxis_transform()}
        axes.text(-0.02, place, label_of(entry), ha="right", color=colour, gid=entry.key, **text)
        axes.text(1.02, place, f"{mean:z.2f}", gid=entry.key, **text)
    axes.axvline(0, color="#222222", lw=0.8, ls="--")
    if max(abs(each.mean) for each in gaps.values()) > 10:
        axes.set_xscale("asinh")
        axes.xaxis.set(major_locator=FixedLocator(GAP_TICKS), minor_locator=NullLocator(), major_formatter="{x:g}")
    axes.set(ylim=(len(ranked) - 0.4, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    return figure


def _margin(estimate: Estimate) -> float:
    """The interval of two seeds is 25 standard errors wide, and would cover the whole figure."""
    return (estimate.margin or 0) if estimate.seeds > 2 else 0


def curves(comparison: Comparison) -> Iterator[Plot]:
    if len(comparison.steps) > 1 and any(entry.score for entry in comparison.entries):
        title = f"{metrics()[comparison.metric].title} over the stream"
        yield Plot("curves", title, f"Means over seeds. {SCALE}", partial(_over_stream, comparison, comparison.metric))


def growth(comparison: Comparison) -> Iterator[Plot]:
    if len(comparison.steps) > 1 and any(entry.score for entry in comparison.entries):
        caption = "How many numbers each strategy holds after each step."
        yield Plot("parameters", "Parameters over the stream", caption, partial(_over_stream, comparison, "parameters"))


def _over_stream(comparison: Comparison, metric: str) -> Figure:
    tasks, style = comparison.record.problem.task_known, styles(comparison.ordered)
    lines = {
        entry: {step + tasks: found.mean for step in comparison.steps if (found := entry.estimate(metric, step))}
        for entry in comparison.ordered
        if entry.score
    }
    labels, values = [*map(label_of, lines)], [y for points in lines.values() for y in points.values()]
    figure, axes = labelled_frame("Tasks learned" if tasks else "Step", metrics()[metric].title, labels)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if metric == "parameters":
        canvas.fit_costs(axes.yaxis, values)
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        canvas.fit_scores(axes, values)
    _draw_lines(axes, [(label_of(entry), points, style[entry]) for entry, points in lines.items()])
    return figure


def _draw_lines(axes: Axes, lines: list[tuple[str, dict[int, float], dict[str, Any]]]) -> None:
    for _, points, style in reversed(lines):  # the best lie on top
        axes.plot([*points], [*points.values()], markevery=[-1], lw=1.3, **style)
    label_at_right(axes, [(label, max(points), points[max(points)], style) for label, points, style in lines])


def trade_offs(comparison: Comparison) -> Iterator[Plot]:
    front = f"The grey steps join the rows that no other beats on both counts, bounds apart. {SCALE}"
    scored = [entry for entry in comparison.ordered if entry.score]
    timed = [entry for entry in scored if entry.hardware == comparison.hardware]
    for name, cost, entries, caption in (
        ("time", "update_seconds", timed, f"Only rows timed on {describe(comparison.hardware)}. {front}"),
        ("size", "model_mb", scored, front),
    ):
        if points := {e: (found.mean, e.score.mean) for e in entries if e.score and (found := e.estimate(cost))}:
            title = f"{metrics()[comparison.metric].title} against {name}"
            yield Plot(f"score-against-{name}", title, caption, partial(_scatter, comparison, cost, points))


def _scatter(comparison: Comparison, cost: str, points: Mapping[Entry, tuple[float, float]]) -> Figure:
    style, (costs, scores) = styles(comparison.ordered), zip(*points.values(), strict=True)
    figure, axes = labelled_frame(metrics()[cost].title, metrics()[comparison.metric].title, [*map(label_of, points)])
    axes.grid(False)
    if front := pareto_front(point for entry, point in points.items() if entry.record.category != "bound"):
        xs, ys = zip(*front, (max(costs), front[-1][1]), strict=True)
        axes.plot(xs, ys, drawstyle="steps-post", color="#DDDDDD", lw=3, zorder=1)
    for entry, (x, y) in reversed([*points.items()]):
        axes.plot(x, y, zorder=3, **style[entry])
    axes.locator_params("x", nbins=4)
    canvas.fit_costs(axes.xaxis, costs)
    canvas.fit_scores(axes, scores)
    label_at_right(axes, [(label_of(entry), x, y, style[entry]) for entry, (x, y) in points.items()])
    return figure


def sweeps(comparison: Comparison) -> Iterator[Plot]:
    """One figure for each swept setting, with a line for each combination of the others."""
    points = [(entry, key) for entry in comparison.ordered if entry.score for key in _swept(entry)]
    for (row, key), found in sorted(grouped(points, lambda p: (unswept(p[0].record.row), p[1])).items()):
        entries = [entry for entry, _ in found]
        if len({_swept(entry)[key] for entry in entries}) > 1:
            name = "sweep-" + file_name(f"{row}-{key}")
            yield Plot(name, f"{row} by {key}", "Means over seeds.", partial(_sweep, comparison, key, entries))


def _swept(entry: Entry) -> dict[str, str]:
    return dict(re.findall(r"[\[,]([\w.]+)=([^,\]]*)", entry.record.row))


def _sweep(comparison: Comparison, key: str, entries: list[Entry]) -> Figure:
    def line_of(entry: Entry) -> str:
        return short(entry.label.replace(f"{key}={_swept(entry)[key]}", "…", 1), 26)

    texts = pd.Series(sorted({_swept(entry)[key] for entry in entries}))
    values = list(texts.sort_values(key=lambda each: pd.to_numeric(each, errors="coerce"), kind="stable"))
    style, lines = styles(entries), []
    for label, members in sorted(grouped(entries, line_of).items()):
        points = {values.index(_swept(entry)[key]): entry.score.mean for entry in members if entry.score}
        lines.append((label, dict(sorted(points.items())), style[members[0]] | {"gid": None}))
    figure, axes = labelled_frame(key, metrics()[comparison.metric].title, [label for label, *_ in lines])
    axes.set_xticks(range(len(values)), [short(value, 12) for value in values])
    canvas.fit_scores(axes, [y for _, points, _ in lines for y in points.values()])
    _draw_lines(axes, lines)
    return figure
