"""What all figures share: each row's style, the frame, and saving them the same way every time."""

import math
import tomllib
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clnlu_bench import registry
from clnlu_bench.boards.board import unswept
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.escaping import printable

STYLES = tomllib.loads((registry.leaderboards() / "styles.toml").read_text(encoding="utf-8"))
SPARE_COLOURS = ["#AA4499", "#117733", "#332288", "#CC6677", "#44AA99", "#997700", "#EE3377"]
MARKERS = "osD^v<>phPXd"
DASHES = {"rehearsal-free": "-", "rehearsal": ":", "bound": "--"}
WIDTH = 5.2  # inches: a page's text, or a phone's screen at two thirds of the size
THEME: Any = {
    "font.size": 10,
    "legend.fontsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "lines.markeredgewidth": 0.5,
    "lines.markeredgecolor": "white",
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "clnlu",
    "pdf.fonttype": 42,
}
UNDATED: dict[str, dict[str, Any]] = {".svg": {"Date": None, "Creator": None}, ".pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when it is saved. `name` is fit for a file."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]

    def save(self, paths: Sequence[Path]) -> None:
        with matplotlib.style.context(["default", THEME]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has its own fonts for SVG
            figure = self.draw()
            for path in paths:
                figure.savefig(path, dpi=200, metadata=UNDATED.get(path.suffix))


def short(text: str, most: int = 44) -> str:
    return printable(text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}")


def styles(entries: Sequence[Entry]) -> dict[Entry, dict[str, Any]]:
    """Points of a sweep, and one row on two machines, keep the row's colour and differ by marker."""
    chosen: dict[Entry, dict[str, Any]] = {}
    for entry in entries:
        name = unswept(entry.record.row)
        digest = zlib.crc32(name.encode())
        colour, own = STYLES.get(name) or (
            SPARE_COLOURS[digest % len(SPARE_COLOURS)],
            MARKERS[digest % len(MARKERS)],
        )
        taken = {style["marker"] for style in chosen.values() if style["color"] == colour}
        marker = next((each for each in own + MARKERS if each not in taken), own)
        size = 10 if marker == "*" else 6.5
        chosen[entry] = {"color": colour, "marker": marker, "ms": size, "ls": DASHES[entry.record.category]}
    return chosen


def frame(x_label: str, y_label: str, legend: dict[str, dict[str, Any]]) -> tuple[Figure, Axes]:
    """Axes with the legend below. Margins are fixed, because a layout engine doubles the time to draw."""
    labels = [short(label) for label in legend]
    columns = max(1, min(3, 56 // (max(map(len, labels), default=0) + 5)))
    below = 0.62 + 0.195 * math.ceil(len(labels) / columns)
    height = below + 2.75
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0.72 / WIDTH, below / height, 1 - 0.9 / WIDTH, 2.63 / height))
    axes.set(xlabel=short(x_label), ylabel=y_label)
    axes.grid(axis="y")
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    handles = [Line2D([], [], **style) for style in legend.values()]
    figure.legend(
        handles,
        labels,
        loc="lower center",
        ncols=columns,
        frameon=False,
        borderaxespad=0.1,
        columnspacing=1.2,
    )
    return figure, axes
