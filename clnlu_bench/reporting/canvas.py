"""What all figures share: each row's style, the frame, direct labels, and saving them the same way every time."""

import io
import warnings
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, NullLocator
from scipy.optimize import isotonic_regression

from clnlu_bench.boards.board import unswept
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.escaping import printable
from clnlu_bench.reporting.rows import described

SPARE_COLOURS = list(dict.fromkeys(each.style[0] for each in described()[3:]))
MARKERS = "osD^v<>phPXd"
DASHES = {"rehearsal-free": "-", "rehearsal": ":", "bound": "--"}
# In inches. The width is a page's text, or a phone's screen at two thirds of the size.
WIDTH, LINE, LETTER = 5.2, 0.155, 0.076
SCORE_TICKS = [0, 50, 70, 80, 85, 90, 93, 95, 97, 98, 99, 100]
THEME: Any = {
    "font.size": 10,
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
UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
# A page that is opened from a file cannot reach into a figure, so it sends the rows that its reader has picked.
PICKING = (
    b"<script>onmessage = ({data}) => { for (const g of document.querySelectorAll('[id^=\"row.\"]')) "
    b"g.style.display = !data.length || data.includes(g.id.split('.')[1]) ? '' : 'none' }</script></svg>"
)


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
            for number, artist in enumerate(figure.findobj(lambda each: each.get_gid() is not None)):
                artist.set_gid(f"row.{artist.get_gid()}.{number}")
            for path in paths:
                kind, content = path.suffix[1:], io.BytesIO()
                figure.savefig(content, format=kind, dpi=200, metadata=UNDATED.get(kind))
                path.write_bytes(
                    content.getvalue().replace(b"</svg>", PICKING) if kind == "svg" else content.getvalue()
                )


def short(text: str, most: int = 44) -> str:
    return printable(text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}")


def label_of(entry: Entry) -> str:
    return short(entry.label, 26)


def room_for(labels: Iterable[str]) -> float:
    """Inches. A Chinese character is twice as wide as a letter."""
    return LETTER * max((len(each) + sum(char > "\u2e7f" for char in each) for each in labels), default=0)


def styles(entries: Sequence[Entry]) -> dict[Entry, dict[str, Any]]:
    """A row keeps its own colour unless another has it. Those that are described under their name choose first."""
    chosen: dict[Entry, dict[str, Any]] = {}
    by_name = {name: each for each in described() for name in (each.name, *each.also)}
    for entry in sorted(entries, key=lambda e: (e.record.row not in by_name, e.record.row)):
        digest, row = zlib.crc32(entry.record.row.encode()), by_name.get(unswept(entry.record.row))
        turn, taken = digest % len(SPARE_COLOURS), {style["color"] for style in chosen.values()}
        colour, marker = row.style if row else (SPARE_COLOURS[turn], MARKERS[digest % len(MARKERS)])
        colour = next((c for c in (colour, *SPARE_COLOURS[turn:], *SPARE_COLOURS) if c not in taken), colour)
        line = {"ms": 10 if marker == "*" else 6, "ls": DASHES[entry.record.category], "gid": entry.key}
        chosen[entry] = {"color": colour, "marker": marker, **line}
    return {entry: chosen[entry] for entry in entries}


def frame(x_label: str, y_label: str, *, lines: int = 0, left: float = 0.9, right: float = 0.15) -> tuple[Figure, Axes]:
    """Axes that are high enough for `lines` of labels. Margins are fixed: a layout engine doubles the time to draw."""
    inner = max(2.7 * bool(y_label), LINE * 1.25 * lines, 0.5)
    figure = Figure((WIDTH, inner + 0.72))
    axes = figure.add_axes((left / WIDTH, 0.58 / (inner + 0.72), 1 - (left + right) / WIDTH, inner / (inner + 0.72)))
    axes.set(xlabel=short(x_label), ylabel=short(y_label, 34))
    # With a place given, matplotlib does not measure every tick to find one.
    axes.xaxis.set_label_coords(0.5, -0.33 / inner)
    axes.yaxis.set_label_coords((0.2 - left) / (WIDTH - left - right), 0.5)
    axes.set_title("", y=1)
    axes.grid(axis="y" if y_label else "x")
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return figure, axes


def labelled_frame(x_label: str, y_label: str, labels: Sequence[str]) -> tuple[Figure, Axes]:
    """With room at the right for `label_at_right`."""
    return frame(x_label, y_label, lines=len(labels), right=room_for(labels) + 0.3)


def label_at_right(axes: Axes, ends: Sequence[tuple[str, float, float, Mapping[str, Any]]]) -> None:
    """Lead from each point (label, x, y, style) to its label, as near its height as the others allow.

    The axes' limits must be final.
    """
    axes.autoscale_view()
    points = (axes.transData + axes.transAxes.inverted()).transform([(x, y) for _, x, y, _ in ends]).clip(0, 1)
    width, height = axes.get_position().size * axes.get_figure(root=True).get_size_inches()  # type: ignore[union-attr]
    order, steps = points[:, 1].argsort(kind="stable"), np.arange(len(ends)) * LINE / height
    heights = isotonic_regression(points[order, 1] - steps).x.clip(0, 1 - steps[-1]) + steps
    for index, at in zip(order, heights, strict=True):
        label, (x, y), style = ends[index][0], points[index], ends[index][3]
        shared: dict[str, Any] = {"color": style["color"], "gid": style.get("gid"), "transform": axes.transAxes}
        axes.plot([x, 1, 1 + 0.17 / width], [y, y, at], lw=0.5, alpha=0.5, clip_on=False, **shared)
        axes.text(1 + 0.2 / width, at, label, size=9, va="center_baseline", **shared)


def fit_scores(axes: Axes, scores: Sequence[float]) -> None:
    """Where one row is far behind, the axis goes by the logarithm of the error, so that the best stay apart."""
    low, high = min(scores), max(scores)
    if 101 - low > 4 * (101 - high) and high - low > 15:
        axes.set_yscale(
            "function", functions=(lambda y: -np.log(np.maximum(101 - y, 1e-3)), lambda v: 101 - np.exp(-v))
        )
        axes.set_ylim(101 - (101 - low) * 1.1, 101 - (101 - high) / 1.1)
        axes.yaxis.set_major_locator(FixedLocator(SCORE_TICKS))
    else:
        room = max(0.08 * (high - low), 0.3)
        axes.set_ylim(max(low - room, -room / 3), min(high + room, 100 + room / 3))


def fit_costs(axis: Axis, values: Sequence[float]) -> None:
    """A logarithmic scale where the values span more than a factor of ten."""
    if values and 0 < 10 * min(values) < max(values):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.set_major_locator(LogLocator(subs=(1,) if max(values) > 100 * min(values) else (1, 3)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter("{x:,g}")
