"""The tables of a comparison, in the shapes of the ProgModel and MeLL papers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from clnlu_bench import registry
from clnlu_bench.files import file_name
from clnlu_bench.problems.metrics import Metric
from clnlu_bench.problems.problem import metrics
from clnlu_bench.problems.statistics import is_gain
from clnlu_bench.records.schema import Failure, Record
from clnlu_bench.reporting.comparison import Comparison, Standing
from clnlu_bench.reporting.entry import Entry, describe
from clnlu_bench.reporting.table import MISSING, Table, Value
from clnlu_bench.streams.splits import grouped

LEGEND = "Figures are mean ± half the 95% interval (seeds)."
CellName = tuple[str, str, int]  # row, scenario, seed


class Column(NamedTuple):
    title: str
    cell: Callable[[Entry], Value]
    better: int = 0


def metric_column(metric: str, step: int | None = None, title: str | None = None) -> Column:
    """A figure that nothing declares is a strategy's own."""
    shown = metrics().get(metric) or Metric(metric, metric.capitalize(), better=0, digits=None)
    return Column(title or shown.title, lambda e: Value.of(e.estimate(metric, step), shown.digits), shown.better)


def board_folder(board: str) -> str:
    return f"boards/{file_name(board)}"


def anchor(comparison: Comparison, entry: Entry) -> str:
    """Where a board's page describes an entry."""
    return f"row{comparison.number}-{file_name(entry.label)}"


def entry_table(
    comparison: Comparison,
    name: str,
    title: str,
    columns: Sequence[Column],
    note: str = "",
    groups: dict[str, list[Entry]] | None = None,
) -> Table:
    """A line for each entry, by league unless `groups` says otherwise."""
    groups = groups or {league: [s.entry for s in standings] for league, standings in comparison.leagues.items()}
    body = {}
    for group, entries in groups.items():
        names = [Value(e.label, link=f"#{anchor(comparison, e)}", key=e.key, is_own=e.is_own) for e in entries]
        cells = [_mark_best([column.cell(entry) for entry in entries], column.better) for column in columns]
        body[group] = [list(row) for row in zip(names, *cells, strict=True)]
    titles, better = ["Strategy", *(each.title for each in columns)], [0, *(each.better for each in columns)]
    return Table(name, title, titles, body, note, better)


def _mark_best(cells: list[Value], better: int) -> list[Value]:
    valued = [cell for cell in cells if cell.value is not None]
    if not better or len({cell.text for cell in valued}) < 2:
        return cells
    best = max(valued, key=lambda cell: better * (cell.value or 0))
    return [replace(cell, best=cell.text == best.text) for cell in cells]


def _ranked_table(comparison: Comparison, name: str, title: str, columns: Sequence[Column], note: str) -> Table:
    standings = {each.entry: each for league in comparison.leagues.values() for each in league}
    rank = Column("Rank", lambda entry: _rank_cell(standings[entry]))
    test = Column("p vs best", lambda entry: _p_cell(standings[entry]))
    note = f"A rank is shared down to the first row that its leader beats in a paired test. {note}"
    if bound := comparison.best_bound:
        columns = [columns[0], Column("Gap", lambda e: Value.of(None if e is bound else e.gap_to(bound))), *columns[1:]]
        note += _about_bound(comparison, bound)
    if (ours := registry.about()["ours"]) in {entry.record.strategy for entry in standings}:
        note += f"{ours} is the method of this benchmark's authors. "
    if any(each.behind and each.behind.seeds == 1 for each in standings.values()):
        note += "† One shared seed: the test covers the utterances, not the luck of training."
    table = entry_table(comparison, name, title, [rank, *columns, test], note.strip())
    recorded = {entry.record.row for entry in comparison.entries}
    for row in sorted({each.row for each in comparison.failures} - recorded):
        line = [Value(row, key=file_name(row)), Value("failed"), *[Value(MISSING)] * (len(columns) + 1)]
        table.groups.setdefault("Failed", []).append(line)
    return table


def _about_bound(comparison: Comparison, bound: Entry) -> str:
    note = f"The gap is the score of the best bound, {bound.label}, minus the row's, on the seeds that both have. "
    rows = (e for e in comparison.ordered if e.record.category != "bound" and not comparison.own_encoder(e))
    if above := [entry.label for entry in rows if is_gain(entry.minus(bound))]:
        note += f"The bounds are too weak: the paired test puts {', '.join(above)} above the best. "
    return note


def _rank_cell(standing: Standing) -> Value:
    return Value(str(standing.rank), standing.rank) if standing.rank else Value("incomplete")


def _p_cell(standing: Standing) -> Value:
    if standing.behind is None:
        return Value(MISSING)
    return p_cell(standing.behind.p, standing.behind.seeds)


def p_cell(p: float | None, seeds: int | None = None) -> Value:
    if p is None:
        return Value("untested")
    return Value(("<0.001" if p < 0.001 else f"{p:.3f}") + "†" * (seeds == 1), p, seeds=seeds)


def final_scores(comparison: Comparison) -> Table:
    columns = [metric_column(name) for name in comparison.recorded(comparison.record.problem.headline_metrics)]
    note = "Scores are means over all tasks, or over those after the base. " * (comparison.record.problem.task_known)
    return _ranked_table(comparison, "scores", "Final scores", columns, note)


def comparable_time(comparison: Comparison) -> Column:
    """Shows only the times from the commonest hardware, so that sorting cannot rank others against them."""
    time, usual = metric_column("update_seconds"), comparison.hardware
    return time._replace(cell=lambda e: time.cell(e) if e.hardware == usual else Value("other hardware"))


def _on_one_schedule(comparison: Comparison, metric: str) -> Column:
    shown = metric_column(metric)
    return shown._replace(cell=lambda e: Value("other schedule") if comparison.has_other_schedule(e) else shown.cell(e))


def _retention_columns(comparison: Comparison) -> list[Column]:
    """Forgetting is shown for one schedule only. Where steps were skipped, backward transfer leads: it needs none."""
    alike, transfer = _on_one_schedule(comparison, "forgetting"), metric_column("bwt")
    return [transfer, alike] if comparison.skips_steps else [alike, transfer]


def leaderboard(comparison: Comparison) -> Table:
    columns = [
        metric_column(comparison.metric),
        *map(metric_column, comparison.recorded([metrics()["next_score"]])),
        _retention_columns(comparison)[0],
        comparable_time(comparison),
        metric_column("model_mb"),
    ]
    note = f"Times: {describe(comparison.hardware)}. "
    if comparison.record.encoder.is_halved:
        note += "The pretrained weights were stored in float16. "
    return _ranked_table(comparison, "leaderboard", "Leaderboard", columns, note)


def _step_columns(comparison: Comparison, metric: str, most: int) -> list[Column]:
    steps = comparison.steps
    if len(steps) > most:
        steps = [steps[round(index * (len(steps) - 1) / (most - 1))] for index in range(most)]
    tasks = comparison.record.problem.task_known
    return [metric_column(metric, step, f"Task {step + 1}" if tasks else f"Step {step}") for step in steps]


def score_by_step(comparison: Comparison, most: int = 8) -> Table:
    columns = _step_columns(comparison, comparison.metric, most)
    return entry_table(comparison, "steps", f"{metrics()[comparison.metric].title} by step", columns)


def score_by_scenario(comparison: Comparison) -> Table:
    """Scenarios run down the page, as in the ProgModel paper's table for Snips."""
    columns = _step_columns(comparison, comparison.metric, 8) or [metric_column(comparison.metric)]
    tables = [entry_table(part, "", "", columns, groups={"": part.ordered}) for part in comparison.parts]
    groups = {part.title: table.rows for part, table in zip(comparison.parts, tables, strict=True)}
    return replace(
        tables[0], name="scenarios", title=f"{metrics()[comparison.metric].title} by scenario", groups=groups
    )


def forgetting(comparison: Comparison) -> Table:
    note = "Forgetting is the best earlier score minus the last; backward transfer is the last minus the first."
    if comparison.skips_steps:
        note += " Not every step was scored, so forgetting compares only between runs that scored the same ones."
    return entry_table(comparison, "forgetting", "Forgetting", _retention_columns(comparison), note)


def transfer_and_confidence(comparison: Comparison) -> Table:
    """The average is over the scored steps, so it is shown for one schedule only."""
    names = comparison.recorded([metrics()[name] for name in ("average", "fwt", "oos_auroc", "calibration_error")])
    columns = [_on_one_schedule(comparison, name) if name == "average" else metric_column(name) for name in names]
    note = "Forward transfer is a slice's score just before it is learned. The confidences are those at the end."
    return entry_table(comparison, "transfer", "Average, transfer and confidence", columns, note)


def score_by_slice(comparison: Comparison) -> Table:
    names = sorted(piece.name for piece in comparison.record.slices)
    columns = [Column(name, partial(lambda name, e: Value.of(e.on_slice(name)), name), 1) for name in names]
    return entry_table(comparison, "slices", f"{metrics()[comparison.metric].title} by slice, at the end", columns)


def training_time(comparison: Comparison) -> Table:
    columns = [*map(metric_column, ["base_seconds", "update_seconds", "total_seconds", "update_epochs"])]
    groups = grouped(comparison.ordered, lambda entry: describe(entry.hardware))
    note = f"On {next(iter(groups))}." if len(groups) == 1 else "Times compare only within a group."
    note = f"Updates are the steps after the base, or the one step of a row that learns all at once. {note}"
    return entry_table(comparison, "time", "Training time", columns, note, groups)


def model_size(comparison: Comparison, most: int = 5) -> Table:
    columns = _step_columns(comparison, "model_mb", most) or [metric_column("model_mb")]
    optional = ["stored_examples", *sorted({name for e in comparison.entries for name in e.record.steps[-1].extras})]
    shown = [m for m in optional if any(any(e.values(m).values()) for e in comparison.entries)]
    columns += map(metric_column, ["parameters", *shown])
    return entry_table(comparison, "size", "Model size (MB)", columns)


def failed_cells(failures: Iterable[Failure]) -> Table:
    rows = [
        [
            Value(f.row, key=file_name(f.row)),
            Value(f.scenario),
            Value(str(f.seed), f.seed),
            Value(f.error.strip().split("\n")[-1][:300]),
        ]
        for f in failures
    ]
    return Table("failures", "Failed cells", ["Strategy", "Scenario", "Seed", "Error"], {"": rows})


def coverage(records: Sequence[Record], failures: Sequence[Failure], planned: Iterable[CellName]) -> Table:
    """Which seeds each row has on each scenario. A row should have the same ones wherever it has any."""
    done = {(each.row, each.scenario, each.seed) for each in records}
    failed = {(each.row, each.scenario, each.seed) for each in failures}
    wanted = {*planned, *failed}
    for row, places in grouped(done, lambda place: place[0]).items():
        wanted.update(product([row], {place[1] for place in places}, {place[2] for place in places}))
    kinds = {"": done, "failed: ": failed, "missing: ": wanted - done - failed}
    found = {word: grouped(sorted(places), lambda place: place[:2]) for word, places in kinds.items()}

    def cell(row: str, scenario: str) -> Value:
        key = row, scenario
        seeds = {word: [str(place[2]) for place in places.get(key, [])] for word, places in found.items()}
        return Value("; ".join(word + ", ".join(each) for word, each in seeds.items() if each) or MISSING)

    rows, scenarios = (sorted({str(place[index]) for place in wanted}) for index in (0, 1))
    body = [[Value(row, key=file_name(row)), *(cell(row, scenario) for scenario in scenarios)] for row in rows]
    return Table("coverage", "Seeds run, failed and missing", ["Strategy", *scenarios], {"": body})
