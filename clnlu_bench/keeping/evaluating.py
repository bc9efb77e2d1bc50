"""`evaluate`: how a model does on labelled data, and what it has fixed and broken since an earlier one."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clnlu_bench.data.reading import Data
from clnlu_bench.data.relabelling import Relabelling
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError
from clnlu_bench.keeping.labelled_data import by_task, labelled_rows, readable, up_to_date
from clnlu_bench.keeping.predicting import opened
from clnlu_bench.problems.frame import Frame
from clnlu_bench.problems.problem import Problem
from clnlu_bench.problems.tally import INTENT, Counts
from clnlu_bench.training.continual_model import ContinualModel

MOST_CONFUSIONS = 10

log = logging.getLogger(__name__)


def evaluate(
    model: str | Path | ContinualModel,
    data: Data,
    *,
    against: str | Path | ContinualModel | None = None,
    threshold: float | None = None,
    strategy: str | None = None,
    device: str = "auto",
    **options: Any,
) -> dict[str, Any]:
    """The `scores` of the best labels, the figures of each of the `labels`, and the commonest `confusions`.

    With `against`, also its `earlier_scores`, the `drop` of the main score, and the texts `fixed` and `broken`.
    Both models are judged in the labels of `model`. Of a file that marks test data, only that is used.
    """
    new = opened(model, strategy, device)
    problem, relabelling = new.problem, new.manifest.relabelling
    rows = labelled_rows(data, options, problem)[0]
    if 0 < len(test := [row for row in rows if row.split == "test"]) < len(rows):
        rows = test
        log.info("Only the %d test utterances are used.", len(rows))
    if not (tasks := by_task(readable(new, up_to_date(rows, relabelling), options.get("skip_unusable", False)))):
        raise ClnluError("No utterance is left to evaluate on.")
    gold = [utterance for part in tasks.values() for utterance in part]
    frames = [frame for task, part in tasks.items() for frame in new.frames(part, task)]
    if not (tally := problem.tally(gold, frames)).by_label:
        raise ClnluError("The data has no slot, and none was predicted, so there is nothing to score.")
    found: dict[str, Any] = {
        "utterances": len(gold),
        "scores": problem.scores(tally),
        "labels": {
            label.removeprefix(INTENT * (label[len(INTENT) :] not in tally.by_label)): _figures(counts)
            for label, counts in tally.by_label.items()
        },
        "confusions": _confusions(problem, gold, frames),
    }
    if "intent" in problem.targets:
        least = new.manifest.threshold if threshold is None else threshold
        found["scores"]["rejected"] = 100 * sum(frame.confidence < least for frame in frames) / len(frames)
    if against is None:
        return found
    old = opened(against, strategy, device)
    if old.problem != problem:
        raise ClnluError(f"The earlier model is for {old.problem.title}, and this one for {problem.title}.")
    before = _in_new_labels(old, tasks, relabelling)
    earlier, main = problem.score(gold, before), problem.main.name
    was, now = ([_is_right(problem, *pair) for pair in zip(gold, each, strict=True)] for each in (before, frames))
    return found | {
        "earlier_scores": earlier,
        "drop": earlier.get(main, 0) - found["scores"].get(main, 0),
        "fixed": [each.text for each, *rights in zip(gold, was, now, strict=True) if rights == [False, True]],
        "broken": [each.text for each, *rights in zip(gold, was, now, strict=True) if rights == [True, False]],
    }


def _is_right(problem: Problem, gold: Utterance, frame: Frame) -> bool:
    return problem.answers(gold, None) == problem.answers(frame, None)


def _in_new_labels(old: ContinualModel, tasks: Mapping[str, Sequence[Utterance]], change: Relabelling) -> list[Frame]:
    """A task that it has not learned gets no answer."""
    frames = [
        frame
        for task, part in tasks.items()
        for frame in ([Frame()] * len(part) if old.tasks and task not in old.tasks else old.frames(part, task))
    ]
    return [Frame(each.intent and change.name(each.intent), change.tags(each.tags)) for each in frames]


def _figures(counts: Counts) -> dict[str, float]:
    hits, predicted, gold = counts
    return {
        "precision": 100 * hits / max(predicted, 1),
        "recall": 100 * hits / max(gold, 1),
        "f1": counts.f1,
        "gold": gold,
    }


def _confusions(problem: Problem, gold: Sequence[Utterance], frames: Sequence[Frame]) -> list[dict[str, Any]]:
    """Between intents, or between the labels of one stretch of words. None stands for no slot there."""
    pairs = Counter[tuple[str | None, str | None]]()
    for both in zip(gold, frames, strict=True):
        wanted, found = (
            {span[1:]: span.label.removeprefix(INTENT) for span in problem.answers(each, None)} for each in both
        )
        pairs.update(
            (wanted.get(at), found.get(at)) for at in sorted(wanted | found) if wanted.get(at) != found.get(at)
        )
    return [{"gold": a, "predicted": b, "count": count} for (a, b), count in pairs.most_common(MOST_CONFUSIONS)]
