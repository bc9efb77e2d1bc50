"""The papers' figures beside ours, and a verdict on each of their claims."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel

from clnlu_bench import registry
from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.problems.problem import metrics
from clnlu_bench.problems.statistics import Difference, holm, is_gain
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.table import MISSING, Table, Value
from clnlu_bench.reporting.tables import p_cell

UNTESTED = Difference(0, None, 0)
FEWEST_SEEDS = 3


class Claim(BaseModel):
    """With no `metric`, it is about the main score. With `less`, the lower figure wins."""

    text: str
    row: str
    rivals: list[str]
    metric: str | None = None
    less: bool = False


class Paper(BaseModel):
    key: str
    title: str
    citation: str
    boards: dict[str, str]
    better_of: dict[str, list[str]] = {}
    differences: list[str]
    claims: list[Claim]


class Reproduction(NamedTuple):
    paper: Paper
    tables: list[Table]


def reproductions(comparisons: Sequence[Comparison], searches: Mapping[str, BoardSearch]) -> list[Reproduction]:
    """One for each paper that some of the comparisons bear on. `searches` are by board."""
    papers = tomllib.loads((registry.leaderboards() / "papers.toml").read_text(encoding="utf-8"))["papers"]
    published = pd.read_csv(registry.leaderboards() / "published.csv", dtype={"step": str})
    usable = [each for each in comparisons if each.record.split == "test" and _as_published(each)]
    by_board = {each.record.board: each for each in reversed(usable)}
    found = []
    for paper in map(Paper.model_validate, papers):
        if boards := [by_board[name] for name in paper.boards if name in by_board]:
            figures = published[published["paper"] == paper.key]
            tables = [table for board in boards for table in _beside(paper, board, figures)]
            found.append(Reproduction(paper, [_verdicts(paper, boards, searches), *tables]))
    return found


def _as_published(comparison: Comparison) -> dict[str, Entry]:
    """Each row as its board defines it. Of several, that on the commonest hardware with the most seeds."""
    entries = [e for e in comparison.settled if all(key.startswith("run.") for key in e.record.overrides)]
    entries.sort(key=lambda entry: (entry.hardware == comparison.hardware, len(entry.by_seed)))
    return {entry.record.row: entry for entry in entries}


def _verdicts(paper: Paper, boards: Sequence[Comparison], searches: Mapping[str, BoardSearch]) -> Table:
    groups = {
        board.title: [judge(claim, board, searches.get(board.record.board)) for claim in paper.claims]
        for board in boards
    }
    note = (
        f"A verdict needs {FEWEST_SEEDS} shared seeds of rows that have had their search. Then a claim holds if the "
        "paired test favours it against every rival, and does not hold if the test goes against it for any. "
        "The lead is that over the rival named. Where a claim is not tested, it is no evidence either way."
    )
    columns = ["Claim", "Verdict", "Lead", "Measure", "Against", "p"]
    return Table(f"{paper.key}-claims", f"{paper.title}: claims", columns, groups, note)


def judge(claim: Claim, comparison: Comparison, search: BoardSearch | None) -> list[Value]:
    """A line of the table of claims."""
    entries, metric = _as_published(comparison), claim.metric or comparison.metric

    def weigh(rival: str) -> tuple[Difference, str]:
        """The lead, and what keeps it from being evidence."""
        ours, theirs = entries.get(claim.row), entries.get(rival)
        if not (ours and theirs):
            return UNTESTED, "not run"
        if metric.endswith("_seconds") and ours.hardware != theirs.hardware:
            return UNTESTED, "other hardware"
        lead = theirs.minus(ours, metric) if claim.less else ours.minus(theirs, metric)
        if not (search and all(search.is_tuned(each.record) for each in (*ours.outcomes, *theirs.outcomes))):
            return lead._replace(p=None), "not tuned"
        return (lead, "") if lead.seeds >= FEWEST_SEEDS else (lead._replace(p=None), "too few seeds")

    weighed = {rival: weigh(rival) for rival in claim.rivals}
    leads = dict(zip(weighed, holm(lead for lead, _ in weighed.values()), strict=True))
    grounds = {
        "does not hold": [rival for rival, each in leads.items() if is_gain(each._replace(mean=-each.mean))],
        "not tested": [rival for rival, (_, obstacle) in weighed.items() if obstacle],
        "undecided": [rival for rival, each in leads.items() if not is_gain(each)],
        "holds": claim.rivals,
    }
    verdict = next(verdict for verdict, rivals in grounds.items() if rivals)
    rival = min(grounds[verdict], key=lambda name: leads[name].mean)
    (mean, p, seeds), obstacle = leads[rival], weighed[rival][1]
    return [
        Value(claim.text),
        Value(verdict),
        Value(f"{mean:+z.2f}", mean) if seeds else Value(MISSING),
        Value(metrics()[metric].title),
        Value(rival),
        Value(obstacle) if obstacle else p_cell(p, seeds),
    ]


def _beside(paper: Paper, board: Comparison, figures: pd.DataFrame) -> Iterator[Table]:
    """A table for each data set and metric that the paper gives by step, and one for its final scores."""
    ours = {part.title: part for part in board.parts} | {paper.boards[board.record.board]: board}
    if not board.parts and board.scenarios[0] in set(figures["scenario"]):
        ours = {board.scenarios[0]: board}  # one domain is no mean of domains
    figures = figures[figures["scenario"].isin(ours)]
    final = figures["step"] == "final"
    figures = figures.assign(
        subject=figures["metric"].mask(final, "scores"), column=figures["step"].mask(final, figures["metric"])
    )
    for subject, shown in figures.groupby("subject", sort=False):
        places = {
            metrics()[column].title if step == "final" else f"Step {step}": (column, metric, step)
            for column, metric, step in shown[["column", "metric", "step"]].itertuples(index=False)
        }
        groups = {
            ours[str(name)].title: list(
                _lines(paper, str(name), part, _as_published(ours[str(name)]), [*places.values()])
            )
            for name, part in shown.groupby("scenario", sort=False)
        }
        title = f"{board.record.board}: {metrics()[str(subject)].title if subject in metrics() else 'Final scores'}"
        yield Table(f"{board.record.board}-{subject}", title, ["Strategy", "Source", *places], groups)


def _lines(
    paper: Paper,
    data: str,
    figures: pd.DataFrame,
    entries: Mapping[str, Entry],
    places: Sequence[tuple[str, str, str]],
) -> Iterator[list[Value]]:
    for row, theirs in figures.groupby("strategy", sort=False):
        values = dict(zip(theirs["column"], theirs["value"], strict=True))
        published = [
            Value(f"{values[c]:.{1 if m == 'model_mb' else 2}f}", values[c]) if c in values else Value(MISSING)
            for c, m, _ in places
        ]
        measured = []
        for _, metric, step in places:
            names = paper.better_of.get(str(row), [str(row)]) if metrics()[metric].better > 0 else [str(row)]
            found = [
                entries[n].estimate(metric, None if step == "final" else int(step)) if n in entries else None
                for n in names
            ]
            best = max(filter(None, found), key=lambda each: each.mean) if all(found) else None
            measured.append(Value.of(best))
        yield [Value(str(row)), Value("paper" if data.islower() else f"paper, {data}"), *published]
        yield [Value(str(row)), Value("ours"), *measured]
