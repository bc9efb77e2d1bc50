"""The one ranking over the boards of the suite `core`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean

from clnlu_bench import registry
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.rows import about, described
from clnlu_bench.reporting.table import MISSING, Table, Value
from clnlu_bench.reporting.tables import anchor, board_folder


@dataclass
class Line:
    """One strategy's entries, by the comparison that each is in."""

    label: str
    entries: dict[Comparison, Entry] = field(default_factory=dict)

    @property
    def first(self) -> Entry:
        return next(iter(self.entries.values()))

    @property
    def gaps(self) -> dict[Comparison, float]:
        found = {on: e.gap_to(on.best_bound) for on, e in self.entries.items() if on.best_bound}
        return {on: gap.mean for on, gap in found.items() if gap}

    def cost(self, metric: str) -> float | None:
        """As a multiple of the bound's on the same board and hardware, and then the geometric mean of those."""
        pairs = ((self.entries[on], on.best_bound) for on in self.gaps)
        costs = [(e.estimate(metric), b.estimate(metric)) for e, b in pairs if b and e.hardware == b.hardware]
        ratios = [own.mean / bound.mean for own, bound in costs if own and bound and own.mean and bound.mean]
        return geometric_mean(ratios) if ratios else None


def core_comparisons(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """For each board, the first that follows the current protocol on its test data."""
    current = [each for each in comparisons if each.record.split == "test" and not each.caveat and each.as_defined]
    by_board = {each.record.board: each for each in reversed(current)}
    return [by_board[name] for name in registry.suites()["core"] if name in by_board]


def ranking(comparisons: Sequence[Comparison]) -> Table | None:
    if not (boards := core_comparisons(comparisons)):
        return None
    bounded = sum(each.best_bound is not None for each in boards)
    # A row that lacks a board stands under all that have more, so it cannot gain by leaving one out.
    lines = sorted(_lines(boards), key=lambda line: (-len(line.gaps), fmean(line.gaps.values() or [0]), line.label))
    rows = []
    for place, line in enumerate(lines, 1):
        is_whole = 0 < len(line.gaps) == bounded
        mean = fmean(line.gaps.values()) if is_whole else None
        rows.append(
            [
                Value(line.label, link=_strategy_link(line.first), is_own=line.first.is_own),
                Value(str(place), place) if is_whole else Value("incomplete"),
                Value(MISSING) if mean is None else Value(f"{mean:z.2f}", mean),
                *(_gap(line, board) for board in boards),
                *(_times(line.cost(metric)) for metric in ("update_seconds", "model_mb")),
                Value(_keeps(line.first)),
            ]
        )
    columns = ["Strategy", "Rank", "Mean gap", *(each.record.board for each in boards), "Time", "Size", "Keeps"]
    better = [0, *[-1] * (len(boards) + 4), 0]
    title = f"Points under retraining on all data, on {bounded} of the {len(registry.suites()['core'])} core boards"
    return Table("ranking", title, columns, {"": rows}, _note(boards), better)


def _lines(boards: Sequence[Comparison]) -> list[Line]:
    lines: dict[tuple[str, str, bool], Line] = {}
    built_in = {each.name for each in described()}
    for board in boards:
        for entry in (each for each in board.contenders if each.score and each.is_as_defined):
            name = registry.about()["same_rows"].get(entry.record.row, entry.record.row)
            label = name + " (ours)" * (entry.record.strategy == registry.about()["ours"])
            label += f" ({entry.record.strategy})" * (not about(entry.record) and name in built_in)
            lines.setdefault((name, entry.record.strategy, entry.is_own), Line(label)).entries.setdefault(board, entry)
    return list(lines.values())


def _strategy_link(entry: Entry) -> str | None:
    return f"strategies/index.html#{row.name}" if (row := about(entry.record)) else None


def _gap(line: Line, board: Comparison) -> Value:
    if not (entry := line.entries.get(board)):
        return Value(MISSING)
    link = f"{board_folder(board.record.board)}/index.html#{anchor(board, entry)}"
    if (gap := line.gaps.get(board)) is None:
        return Value(f"scores {Value.of(entry.score, 1).text}", link=link)
    return Value(f"{gap:z.2f}", gap, link=link)


def _times(ratio: float | None) -> Value:
    return Value(MISSING) if ratio is None else Value(f"{ratio:.2g}×" if ratio < 10 else f"{ratio:.0f}×", ratio)


def _keeps(entry: Entry) -> str:
    if (row := about(entry.record)) and not entry.is_own:
        return row.keeps
    stored = entry.record.steps[-1].stored_examples
    return f"{stored:,} utterances" if stored else "No utterances"


def _note(boards: Sequence[Comparison]) -> str:
    note = (
        "A gap is the score of the board's best bound minus the row's, so less is better. Time, of all updates, and "
        "size are multiples of the bound's. Ranks go by the mean alone: each board's page shows the ties. A row that "
        "lacks a board, or cannot do its problem, is incomplete and stands under the others."
    )
    if unbounded := [each.record.board for each in boards if not each.best_bound]:
        note += f" No bound is published on {', '.join(unbounded)}: it shows scores, and counts in no mean."
    present = {each.record.board for each in boards}
    if absent := [name for name in registry.suites()["core"] if name not in present]:
        note += f" There are no records of the current protocol yet on {', '.join(absent)}."
    return note
