"""What a board's page holds, whatever the format."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from clnlu_bench.boards.board import Board
from clnlu_bench.files import file_name
from clnlu_bench.records.schema import Failure, Record
from clnlu_bench.reporting import figures, tables
from clnlu_bench.reporting.canvas import Plot
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.forgetting_matrix import forgetting_matrix
from clnlu_bench.reporting.forgotten import most_forgotten
from clnlu_bench.reporting.grouping import comparisons
from clnlu_bench.reporting.learning_curves import CurvesByKey, learning_curves
from clnlu_bench.reporting.table import Table


@dataclass(frozen=True)
class Section:
    """The first table is the leaderboard. `parts` are the sections on single scenarios."""

    comparison: Comparison
    tables: list[Table]
    plots: list[Plot]
    parts: list["Section"]


@dataclass(frozen=True)
class BoardPage:
    """`gaps` are the tables of failed and missing cells."""

    name: str
    board: Board | None
    sections: list[Section]
    gaps: list[Table]

    @property
    def folder(self) -> str:
        return tables.board_folder(self.name)

    @property
    def rows(self) -> dict[str, Record]:
        """A record of each row, by the key that picks it."""
        return {entry.key: entry.record for section in self.sections for entry in section.comparison.ordered}

    @property
    def state(self) -> str:
        """What keeps it from giving advice, if anything does."""
        if not self.sections:
            return "no records"
        return "earlier protocol" * all(each.comparison.caveat for each in self.sections)

    @property
    def all_sections(self) -> list[Section]:
        return [each for section in self.sections for each in (section, *section.parts)]

    def command(self, entry: Entry) -> str:
        """The command that repeats an entry."""
        record = entry.record
        # A row that the board lacks was added by naming its strategy.
        added = record.row not in _rows(self.board) if self.board else record.strategy.endswith(".py")
        words = ["clnlu", "run", record.board]
        for scenario in sorted({each.record.scenario for each in entry.outcomes}):
            words += ["--scenario", scenario]
        words += ["--strategy", record.strategy if added and "[" not in record.row else record.row]
        words += ["--seeds", ",".join(map(str, sorted({each.record.seed for each in entry.outcomes})))]
        for key, value in record.overrides.items():
            shared = key.startswith(("scenario.", "encoder.", "run.")) or record.base_settings.get(key, ()) == value
            text = value if isinstance(value, str) else json.dumps(value)
            words += ["--set", f"{key}={text}" if shared else f"{record.row}:{key}={text}"]
        if "run.precision" not in record.overrides:
            words += ["--set", f"run.precision={entry.hardware.precision}"]
        words += ["--split", "dev"] * (record.split == "dev")
        return shlex.join([*words, "--device", entry.hardware.kind, "--jobs", str(entry.hardware.jobs)])


def board_page(
    name: str,
    records: Sequence[Record],
    failures: Sequence[Failure],
    board: Board | None,
    *,
    whole: bool,
    published: Sequence[Record] = (),
    curves: CurvesByKey = MappingProxyType({}),
) -> BoardPage:
    """With `whole`, each cell of the board that has no record is shown as missing."""
    gaps = [tables.coverage([*published, *records], failures, _planned(board) if board and whole else ())]
    gaps += [tables.failed_cells(failures)] if failures else []
    return BoardPage(name, board, [_section(each, curves) for each in comparisons(records, failures, published)], gaps)


def _section(comparison: Comparison, curves: CurvesByKey) -> Section:
    shown = [tables.leaderboard(comparison)]
    if len(comparison.recorded(comparison.record.problem.headline_metrics)) > 1:
        shown.append(tables.final_scores(comparison))
    if len(comparison.steps) > 1:
        shown.append(tables.score_by_step(comparison))
    if comparison.parts:
        shown.append(tables.score_by_scenario(comparison))
    if comparison.has_few_slices:
        shown.append(tables.score_by_slice(comparison))
    shown += [make(comparison) for make in (tables.forgetting, tables.transfer_and_confidence, most_forgotten)]
    shown += [tables.training_time(comparison), tables.model_size(comparison)]
    prefix = f"{comparison.number}." if comparison.number > 1 else ""
    drawn = figures.gaps, figures.curves, figures.trade_offs, forgetting_matrix, figures.growth, figures.sweeps
    plots = [plot for make in drawn for plot in make(comparison)]
    parts = [_part(prefix, comparison, each, curves) for each in comparison.parts]
    return _named(prefix, Section(comparison, shown, [*plots, *learning_curves(comparison, curves)], parts))


def _part(prefix: str, whole: Comparison, part: Comparison, curves: CurvesByKey) -> Section:
    shown, plots = [tables.leaderboard(part)], [*figures.curves(part), *learning_curves(part, curves)]
    if not whole.steps:  # the scenarios differ in length, so only here can their steps be shown
        shown += [tables.score_by_step(part)] if len(part.steps) > 1 else []
        plots += [*forgetting_matrix(part), *figures.growth(part)]
    return _named(f"{prefix}on-{file_name(part.title)}.", Section(part, shown, plots, []))


def _named(prefix: str, section: Section) -> Section:
    """Give each file of a board its own name, and leave out tables with no line."""
    shown = [replace(table, name=prefix + table.name) for table in section.tables if table.rows and table.columns[1:]]
    return replace(section, tables=shown, plots=[replace(p, name=prefix + p.name) for p in section.plots])


def _rows(board: Board) -> list[str]:
    return [swept for name, row in board.rows.items() for swept, _ in row.swept(name)]


def _planned(board: Board) -> Iterator[tables.CellName]:
    for row in _rows(board):
        for scenario in board.only.get(row, board.scenarios):
            yield from ((row, scenario, seed) for seed in board.seeds)
