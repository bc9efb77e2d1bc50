"""Renames, merges and retires a model's labels. Its network keeps every output, so this suits any strategy."""

import torch
from torch import Tensor

from clnlu_bench.data.relabelling import Relabelling
from clnlu_bench.errors import ClnluError
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.manifest import FORMER


def fold(learner: Learner, change: Relabelling) -> None:
    problem, labels, folded = learner.setup.problem, list(learner.labels), dict(learner.folded)
    numbers: dict[str, int] = {}
    for number, label in enumerate(labels):
        prefix, old = problem.label_parts(label)
        if number in folded or not old:
            continue
        new = change.name(old)
        # A retired slot reads as no slot, and not as the next likeliest one.
        unmarked = labels.index("O") if prefix in ("B-", "I-") and "O" in labels else None
        into = numbers.setdefault(prefix + new, number) if new else unmarked
        labels[number] = prefix + (new if new and into == number else f"{FORMER} {number})")
        if into != number:
            folded = {gone: into if target == number else target for gone, target in folded.items()} | {number: into}
    if folded and not learner.strategy.gives_scores:
        raise ClnluError("This strategy gives its labels itself, in `predict`, so none can be merged or retired.")
    left = {"slot" if problem.label_parts(label)[0] in ("B-", "I-") else "intent" for label in numbers}
    if change.names and problem.targets[0] not in left:
        raise ClnluError(f"That would retire every {problem.targets[0]}.")
    learner.labels, learner.folded = labels, folded


def folded_scores(learner: Learner, scores: Tensor) -> Tensor:
    scores = scores.clone() if learner.folded else scores
    for gone, into in learner.folded.items():
        if into is not None:
            scores[:, into] = learner.model.merged(scores[:, into], scores[:, gone])
        scores[:, gone] = -torch.inf
    return scores
