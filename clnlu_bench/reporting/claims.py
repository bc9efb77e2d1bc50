"""A verdict on each claim of a paper, beside the figures that it rests on."""

from dataclasses import dataclass
from statistics import fmean

from pydantic import BaseModel

from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.problems.problem import metrics
from clnlu_bench.problems.statistics import Difference, holm, is_gain
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.table import MISSING, Value
from clnlu_bench.reporting.tables import board_folder, p_cell

UNTESTED = Difference(0, None, 0)
FEWEST_SEEDS = 3
VERDICTS = ("holds", "does not hold", "undecided", "not tested")
COLUMNS = ["Claim", "Verdict", "Measure", "Its figure", "Against", "Rival's figure", "Difference", "Seeds", "p"]
NOTE = (
    f"A verdict needs {FEWEST_SEEDS} shared seeds of rows that have had their search; without them a claim is not "
    "tested, and its figures are no evidence. A claim holds if the paired test favours it against every rival, does "
    "not hold if the test goes against it for any, and is otherwise undecided. The rival shown is the one that "
    "decides. Both figures are means over the seeds that the two share, and the difference is the first minus the "
    "second, so for a cost less is better."
)


class Claim(BaseModel):
    """With no `metric`, it is about the main score. With `less`, the lower figure wins."""

    text: str
    row: str
    rivals: list[str]
    metric: str | None = None
    less: bool = False


@dataclass(frozen=True)
class Verdict:
    """`obstacle` is what keeps the `lead` over the `rival` from being evidence."""

    claim: Claim
    comparison: Comparison
    word: str
    rival: str
    lead: Difference
    obstacle: str

    @property
    def cells(self) -> list[Value]:
        metric, rows = self.claim.metric or self.comparison.metric, self.comparison.as_defined
        own = rival = difference = Value(MISSING)
        if self.lead.seeds:
            ours, theirs = (rows[name].values(metric) for name in (self.claim.row, self.rival))
            one, other = (round(fmean(each[seed] for seed in ours.keys() & theirs), 2) for each in (ours, theirs))
            own, rival = Value(f"{one:.2f}", one), Value(f"{other:.2f}", other)
            difference = Value(f"{one - other:+z.2f}", one - other)
        board = f"../{board_folder(self.comparison.record.board)}/index.html"
        return [
            Value(self.claim.text, link=board, key=self.word),
            Value(self.word),
            Value(metrics()[metric].title),
            own,
            Value(self.rival),
            rival,
            difference,
            Value(str(self.lead.seeds), self.lead.seeds),
            Value(self.obstacle) if self.obstacle else p_cell(self.lead.p),
        ]


def judge(claim: Claim, comparison: Comparison, search: BoardSearch | None) -> Verdict:
    entries, metric = comparison.as_defined, claim.metric or comparison.metric

    def weigh(rival: str) -> tuple[Difference, str]:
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
    word = next(word for word, rivals in grounds.items() if rivals)
    rival = min(grounds[word], key=lambda name: leads[name].mean)
    return Verdict(claim, comparison, word, rival, leads[rival], weighed[rival][1])
