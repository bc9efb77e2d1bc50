"""Asks a strategy for its predictions. It gets tokens and tasks, and never labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.examples import label_places, labels_by_utterance
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.problems.frame import NO_ANSWER
from clnlu_bench.training.folding import folded_scores
from clnlu_bench.training.learner import Learner

# As many as float32 holds near 1, where most confidences lie.
CONFIDENCE_DIGITS = 7


class Predicted(NamedTuple):
    """For each utterance, its labels by number and a confidence."""

    numbered: list[list[int]]
    confidences: list[float]


@torch.no_grad()
def predicted(learner: Learner, x: Tokens, task: int) -> Predicted:
    # All batches are queued before any result is read, so a GPU is waited for once.
    batches = [(rows, batch, *_batch(learner, batch, task)) for rows, batch in x.to(learner.device).by_length()]
    found = Predicted([[]] * len(x), [0.0] * len(x))
    for rows, batch, y, confidence in batches:
        numbered = labels_by_utterance(y, label_places(learner.setup.problem, batch))
        for row, labels, sure in zip(rows.tolist(), numbered, confidence.tolist(), strict=True):
            found.numbered[row], found.confidences[row] = labels, round(sure, CONFIDENCE_DIGITS)
    if not all(NO_ANSWER <= label < len(learner.labels) for labels in found.numbered for label in labels):
        raise ClnluError("`predict` gave a label that the strategy has not been shown yet.")
    if not all(0 <= each <= 1 for each in found.confidences):
        raise ClnluError(
            "A confidence is not a number from 0 to 1: see the strategy's `confidence` and `label_scores`."
        )
    return found


def _batch(learner: Learner, x: Tokens, task: int) -> tuple[Tensor, Tensor]:
    """A strategy that gives labels itself, and no confidence, is taken to be sure."""
    strategy, model, t = learner.strategy, learner.model, torch.full_like(x.ids[:, 0], task)
    confidence = strategy.confidence(model, x, t)
    if not strategy.gives_scores:
        return strategy.predict(model, x, t), torch.ones(len(x)) if confidence is None else confidence
    scores = folded_scores(learner, strategy.label_scores(model, x, t))
    y, places = model.decode(scores, x), label_places(learner.setup.problem, x)
    if learner.setup.problem.is_joint:
        places = places & (torch.arange(places.shape[1], device=x.device) == 0)
    return y, model.confidence(scores, y, places) if confidence is None else confidence
