"""Figures of what a run's cells noted in each epoch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from clnlu_bench.files import file_name
from clnlu_bench.records.curves import DEV_SCORE, LOSS, Epoch
from clnlu_bench.reporting.canvas import Plot, label_at_right, label_of, labelled_frame, styles
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.streams.splits import grouped

CurvesByKey = Mapping[str, Sequence[Epoch]]
TITLES = {LOSS: "Training loss", DEV_SCORE: "Score on the step's dev data"}
CAPTION = "Each row's first seed. A step's epochs are spread evenly over its place."


def learning_curves(comparison: Comparison, curves: CurvesByKey) -> Iterator[Plot]:
    if len(comparison.scenarios) > 1:
        return
    kept = {entry: curves.get(entry.record.key, ()) for entry in comparison.ordered}
    names = {name for epochs in kept.values() for epoch in epochs for name in epoch.figures}
    for name in sorted(names, key=lambda name: (name != LOSS, name != DEV_SCORE, name)):
        title = TITLES.get(name, name)
        yield Plot(f"epochs-{file_name(name)}", f"{title}, by epoch", CAPTION, partial(_draw, kept, name, title))


def _draw(kept: Mapping[Entry, Sequence[Epoch]], name: str, title: str) -> Figure:
    style = styles([*kept])
    shown = [entry for entry, epochs in kept.items() if any(name in each.figures for each in epochs)]
    figure, axes = labelled_frame("Step", title, [*map(label_of, shown)])
    ends = {}
    for entry in reversed(shown):
        for step, epochs in grouped(kept[entry], lambda each: each.step).items():
            places = enumerate((each.figures for each in epochs), 1)
            if points := {step + at / len(epochs): each[name] for at, each in places if name in each}:
                line: dict[str, Any] = style[entry] | {"lw": 1.1} | ({"marker": ""} if len(points) > 1 else {})
                axes.plot([*points], [*points.values()], **line)
                ends[entry] = label_of(entry), max(points), points[max(points)], style[entry]
    label_at_right(axes, [*ends.values()])
    return figure
