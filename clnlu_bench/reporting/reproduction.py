"""The papers' claims and figures beside ours."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel

from clnlu_bench import registry
from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.problems.problem import metrics
from clnlu_bench.reporting import claims
from clnlu_bench.reporting.claims import Claim, Verdict
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.table import MISSING, Table, Value
from clnlu_bench.streams.splits import grouped


class Paper(BaseModel):
    key: str
    title: str
    idea: str
    citation: str
    address: str
    boards: dict[str, str]
    better_of: dict[str, list[str]] = {}
    differences: list[str]
    claims: list[Claim]


class Reproduction(NamedTuple):
    """The first table is that of the claims."""

    paper: Paper
    summary: list[str]
    tables: list[Table]


def reproductions(comparisons: Sequence[Comparison], searches: Mapping[str, BoardSearch]) -> list[Reproduction]:
    """One for each paper that some of the comparisons bear on. `searches` are by board."""
    papers = tomllib.loads((registry.leaderboards() / "papers.toml").read_text(encoding="utf-8"))["papers"]
    published = pd.read_csv(registry.leaderboards() / "published.csv", dtype={"step": str})
    usable = [each for each in comparisons if each.record.split == "test" and each.as_defined]
    by_board = {each.record.board: each for each in reversed(usable)}
    found = []
    for paper in map(Paper.model_validate, papers):
        if boards := [by_board[name] for name in paper.boards if name in by_board]:
            figures = published[published["paper"] == paper.key]
            tables = [table for board in boards for table in _beside(paper, board, figures)]
            verdicts = {
                board.title: [claims.judge(each, board, searches.get(board.record.board)) for each in paper.claims]
                for board in boards
            }
            groups = {title: [each.cells for each in own] for title, own in verdicts.items()}
            judged = Table(f"{paper.key}-claims", f"{paper.title}: claims", claims.COLUMNS, groups, claims.NOTE)
            found.append(Reproduction(paper, list(_summary(verdicts)), [judged, *tables]))
    return found


def _summary(verdicts: Mapping[str, Sequence[Verdict]]) -> Iterator[str]:
    untested = []
    for own in verdicts.values():
        by_word, board = grouped(own, lambda each: each.word), own[0].comparison.record.board
        if by_word.keys() == {"not tested"}:
            untested.append(board)
        else:
            for word in (each for each in claims.VERDICTS if each in by_word):
                yield f"{word.capitalize()} on {board}: {'; '.join(each.claim.text for each in by_word[word])}."
    if untested:
        yield f"No claim is tested yet on {', '.join(untested)}, for want of tuned rows with enough seeds."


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
            ours[str(name)].title: list(_lines(paper, str(name), part, ours[str(name)].as_defined, [*places.values()]))
            for name, part in shown.groupby("scenario", sort=False)
        }
        title = f"{board.record.board}: {metrics()[str(subject)].title if subject in metrics() else 'Final scores'}"
        note = "Ours are means over all of a row's seeds. " + board.caveat
        yield Table(f"{board.record.board}-{subject}", title, ["Strategy", "Source", *places], groups, note.strip())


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
        measured, source = [], "ours"
        for _, metric, step in places:
            names = paper.better_of.get(str(row), [str(row)]) if metrics()[metric].better > 0 else [str(row)]
            source = f"ours, best of {', '.join(names)}" if names[1:] else source
            found = [
                entries[n].estimate(metric, None if step == "final" else int(step)) if n in entries else None
                for n in names
            ]
            best = max(filter(None, found), key=lambda each: each.mean) if all(found) else None
            measured.append(Value.of(best))
        yield [Value(str(row)), Value("paper" if data.islower() else f"paper, {data}"), *published]
        yield [Value(str(row)), Value(source), *measured]
