"""The slots and intents that each strategy forgot most."""

import pandas as pd

from clnlu_bench.problems.statistics import estimate
from clnlu_bench.problems.tally import Counts
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.table import Table, Value

SHOWN, FEWEST_EXAMPLES = 3, 5
NOTHING = Counts(0, 0, 0)


def most_forgotten(comparison: Comparison) -> Table:
    noun = " or ".join(comparison.record.problem.targets)
    rows = [
        [Value(entry.label, key=entry.key), Value(label), *(Value.of(estimate(list(seeds[name])), 1) for name in seeds)]
        for entry in comparison.ordered
        for label, seeds in _losses(entry).items()
    ]
    columns = ["Strategy", noun.capitalize(), "F1 when learned", "F1 at the end", "Lost", "Examples"]
    note = (
        f"Counts are pooled over the slices learned before the last step. A label needs {FEWEST_EXAMPLES} "
        "examples to be listed, and a strategy that lost nothing has no line."
    )
    return Table("forgotten", f"Most forgotten {noun}s", columns, {"": rows}, note)


def _losses(entry: Entry) -> dict[str, pd.DataFrame]:
    """For the labels that lost most, each seed's F1 before and after, the loss, and the gold count."""
    counts = [
        (
            label,
            seed,
            *piece.labels_when_learned.get(label, NOTHING),
            *piece.labels_at_end.get(label, NOTHING),
        )
        for seed, outcomes in entry.by_seed.items()
        for record in (outcome.record for outcome in outcomes)
        for piece in record.slices
        if piece.labels_when_learned and piece.learned_at != record.steps[-1].step
        for label in piece.labels_when_learned | piece.labels_at_end
    ]
    if not counts:
        return {}
    names = ["label", "seed", "hits", "predicted", "gold", "end_hits", "end_predicted", "end_gold"]
    pooled = pd.DataFrame(counts, columns=names).groupby(["label", "seed"]).sum()
    pooled = pooled[pooled["gold"] >= FEWEST_EXAMPLES]
    first, last = (200 * pooled[f"{t}hits"] / (pooled[f"{t}predicted"] + pooled["gold"]) for t in ("", "end_"))
    by_seed = pd.DataFrame({"first": first, "last": last, "lost": first - last, "gold": pooled["gold"]})
    lost = by_seed["lost"].groupby("label").mean().round(6).sort_values(ascending=False, kind="stable")
    return {label: by_seed.loc[[label]] for label in lost[lost >= 0.05].index[:SHOWN]}
