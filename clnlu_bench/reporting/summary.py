"""What `clnlu run` prints and saves when it ends. It is quick: nothing here loads pandas or matplotlib."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from clnlu_bench.records.schema import Failure, Record
from clnlu_bench.reporting import tables
from clnlu_bench.reporting.escaping import markdown_text
from clnlu_bench.reporting.formats import markdown
from clnlu_bench.reporting.grouping import comparisons


def summary_tables(
    records: Iterable[Record], failures: Sequence[Failure] = (), published: Iterable[Record] = ()
) -> str:
    """Scores, forgetting, training time, model size and failed cells, as Markdown for a terminal."""
    blocks = []
    for comparison in comparisons(records, failures, published):
        shown = [tables.final_scores(comparison)]
        if len(comparison.steps) > 1:
            shown.append(tables.score_by_step(comparison, most=5))
        if comparison.parts:
            shown.append(tables.score_by_scenario(comparison))
        if comparison.has_few_slices:
            shown.append(tables.score_by_slice(comparison))
        shown += [
            make(comparison) for make in (tables.forgetting, tables.transfer_and_confidence, tables.training_time)
        ]
        shown.append(tables.model_size(comparison, most=2))
        blocks += [f"## {markdown_text(comparison.title)}", tables.LEGEND]
        blocks += [markdown(table, bold=False) for table in shown if table.columns[1:]]
    if failures:
        blocks.append(markdown(tables.failed_cells(failures)))
    return "\n\n".join(blocks) + "\n"


def leaderboards(records: Iterable[Record]) -> str:
    """The one table of each comparison that a run ends with."""
    shown = (replace(tables.leaderboard(each), title=each.title, note="") for each in comparisons(records))
    text = "\n\n".join([*(markdown(table, bold=False) for table in shown), tables.LEGEND])
    return text + " † One seed: the test leaves out the luck of training." * ("†" in text)
