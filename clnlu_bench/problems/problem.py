"""A problem: what is predicted for an utterance, and the one scorer of those predictions."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from statistics import fmean
from typing import Literal

from clnlu_bench import registry
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.problems.frame import NO_ANSWER, Frame, Span, spans_of
from clnlu_bench.problems.metrics import (
    FRAME_ACCURACY,
    OF_CONFIDENCES,
    OVER_STEPS,
    RESERVED,
    SCORES,
    STEP_COSTS,
    STREAM_COSTS,
    Metric,
)
from clnlu_bench.problems.tally import INTENT, Counts, Tally, pooled

# Ends the name of a score that covers only the tasks after the base.
NEW_TASKS = "_new"


@dataclass(frozen=True)
class Problem:
    """`head` is the import path of its `Head`. Rows are ranked by the first of its `metrics`, the highest first.

    With `task_known`, a model is told each utterance's task. With `scores_ahead`, every step is scored on the whole
    test set, and not only on the slices that have arrived.
    """

    name: str
    title: str
    targets: tuple[Literal["intent", "slot"], ...]
    head: str
    metrics: tuple[Metric, ...] = ()
    task_known: bool = False
    scores_ahead: bool = False

    def __post_init__(self) -> None:
        if self.metrics and self.main.better != 1:
            raise ClnluError(f"The first metric of the problem {self.name!r} must be one of which more is better.")

    @property
    def per_word(self) -> bool:
        return "slot" in self.targets

    @property
    def is_joint(self) -> bool:
        return len(self.targets) > 1

    @property
    def learned(self) -> str:
        """As `--learn` names its targets."""
        return "frames" if self.is_joint else "slots" if self.per_word else "intents"

    @property
    def main(self) -> Metric:
        return self.metrics[0]

    @property
    def headline_metrics(self) -> list[Metric]:
        later = [replace(m, name=m.name + NEW_TASKS, title=f"{m.title}, new tasks") for m in self.metrics]
        return [*self.metrics, *later * self.task_known]

    def labels(self, of: Utterance | Frame) -> tuple[str, ...]:
        """The intent and then each word's tag, as far as they are targets."""
        intent = INTENT * self.is_joint + of.intent if isinstance(of.intent, str) and of.intent else ""
        return (intent,) * ("intent" in self.targets) + tuple(of.tags or ()) * self.per_word

    def label_parts(self, label: str) -> tuple[str, str]:
        """What marks a label as a tag or an intent, and the name of its slot type or intent. `O` has none."""
        cut = len(INTENT) if self.is_joint and label.startswith(INTENT) else 2 * self.per_word
        return label[:cut], label[cut:]

    def frames(
        self, numbered: Iterable[Sequence[int]], names: Sequence[str], confidences: Iterable[float] = ()
    ) -> Iterator[Frame]:
        """From each utterance's `labels`, given as indices into `names`."""
        for numbers, confidence in zip(numbered, confidences or repeat(1.0), strict=False):
            rest = ("" if number == NO_ANSWER else names[number] for number in numbers)
            intent = next(rest).removeprefix(INTENT * self.is_joint) if "intent" in self.targets else None
            yield Frame(intent or None, tuple(tag or "O" for tag in rest) if self.per_word else None, confidence)

    def answers(self, of: Utterance | Frame, slot_types: Container[str] | None) -> set[Span]:
        """What counts as a hit or a miss. An intent is a span of no words."""
        spans = spans_of(of.tags or ()) if self.per_word else []
        intents = [Span(self.labels(of)[0], 0, 0)] if "intent" in self.targets and self.labels(of)[0] else []
        return {*intents, *(each for each in spans if slot_types is None or each.label in slot_types)}

    def count(self, wanted: set[Span], found: set[Span]) -> Counts:
        """One utterance's counts. The paired test takes the main score for the F1 of their sums."""
        return (
            Counts(int(wanted == found), 1, 1)
            if "intent" in self.targets
            else Counts(len(wanted & found), len(found), len(wanted))
        )

    def tally(
        self, gold: Iterable[Utterance | Frame], frames: Iterable[Frame], slot_types: Container[str] | None = None
    ) -> Tally:
        """With `slot_types`, slots of any other type are passed over."""
        hits, guesses, truths = Counter[str](), Counter[str](), Counter[str]()
        by_utterance = []
        for truth, guess in zip(gold, frames, strict=True):
            wanted, found = self.answers(truth, slot_types), self.answers(guess, slot_types)
            for counter, spans in ((hits, wanted & found), (guesses, found), (truths, wanted)):
                for span in spans:
                    counter[span.label] += 1
            by_utterance.append(self.count(wanted, found))
        by_label = {label: Counts(hits[label], guesses[label], truths[label]) for label in sorted(guesses | truths)}
        return Tally(by_label, by_utterance)

    def scores(self, tally: Tally) -> dict[str, float]:
        """There are none where nothing was there to find and nothing was predicted."""
        return {each.name: each.compute(tally) for each in self.metrics if each.compute and tally.by_label}

    def score(self, gold: Iterable[Utterance | Frame], frames: Iterable[Frame]) -> dict[str, float]:
        return self.scores(self.tally(gold, frames))

    def headline(self, tallies: Sequence[tuple[int, Tally]], base: int) -> dict[str, float]:
        """The scores of a step, from each slice's task and tally: pooled or, where tasks are known, their mean."""
        if not self.task_known:
            return self.scores(pooled(each for _, each in tallies))
        by_task = [(task, self.scores(each)) for task, each in tallies if each.by_label]
        groups = {"": [s for _, s in by_task], NEW_TASKS: [s for task, s in by_task if task >= base]}
        return {
            name + end: fmean(s[name] for s in group) for end, group in groups.items() if group for name in group[0]
        }


BUILT_IN = (
    Problem("slots", "slot filling", ("slot",), "clnlu_bench:LabelHead", scores_ahead=True),
    Problem("tasks", "intents with known tasks", ("intent",), "clnlu_bench:TaskHeads", task_known=True),
    Problem("classes", "intents with no task label", ("intent",), "clnlu_bench:LabelHead"),
    Problem("frames", "intents with their slots", ("intent", "slot"), "clnlu_bench:FrameHead", (FRAME_ACCURACY,)),
)


@cache
def added_metrics() -> list[Metric]:
    """Those that installed packages register."""
    added = [point.load() for point in registry.installed("metrics").values()]
    if taken := {each.name for each in added} & {*RESERVED, *(each.name for each in (*SCORES, FRAME_ACCURACY))}:
        raise ClnluError(f"An installed package declares the metric {min(taken)!r} anew. Give it another name.")
    return added


@cache
def problems() -> dict[str, Problem]:
    """Built-in and installed, each with every metric that names it."""
    scores = *SCORES, *added_metrics()
    return {
        each.name: replace(each, metrics=(*each.metrics, *(m for m in scores if each.name in m.problems)))
        for each in (*(point.load() for point in registry.installed("problems").values()), *BUILT_IN)
    }


def problem_named(name: str) -> Problem:
    if name not in problems():
        raise unknown("problem", name, problems())
    return problems()[name]


@cache
def metrics() -> dict[str, Metric]:
    scores = (metric for problem in problems().values() for metric in problem.headline_metrics)
    return {each.name: each for each in (*scores, *OVER_STEPS, *OF_CONFIDENCES, *STEP_COSTS, *STREAM_COSTS)}
