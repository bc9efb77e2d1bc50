"""ER-ACE: replay, where new utterances compete only among the labels of their own batch."""

from typing import Any

import torch
from pydantic import Field
from torch.nn import functional

from clnlu_bench import IMPOSSIBLE, Learner, by_position

from .replay import Replay


class ErAce(Replay):
    class Settings(Replay.Settings):
        buffer_size: int | None = Field(200, ge=1)

    # With a head for each task, new labels never compete with old ones to begin with.
    works_with = ("slots", "classes")
    citation = "Caccia et al. 2022, New Insights on Reducing Abrupt Representation Change"

    def before_training_exp(self, learner: Learner, **_: Any) -> None:
        """New and old labels meet only in replayed batches, so the buffer must hold the new ones already."""
        self.store(learner.train_data)

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        pass

    def before_training_iteration(self, learner: Learner, **_: Any) -> None:
        self.incoming = len(learner.batch)
        super().before_training_iteration(learner)

    def before_backward(self, learner: Learner, **_: Any) -> None:
        logits, y, split = learner.mb_output, learner.batch.y, self.incoming
        new_logits, new_labels = by_position(logits[:split], y[:split])
        absent = ~torch.isin(torch.arange(logits.shape[1], device=y.device), new_labels)
        new_loss = functional.cross_entropy(new_logits.masked_fill(absent, IMPOSSIBLE), new_labels)
        learner.loss = new_loss + functional.cross_entropy(logits[split:], y[split:])
