"""ER-ACE: replay, where new utterances compete only among the labels of their own batch."""

from typing import Any

import torch
from pydantic import Field
from torch.nn import functional

from clnlu_bench import IGNORE, IMPOSSIBLE, Learner

from .replay import Replay


class ErAce(Replay):
    class Settings(Replay.Settings):
        buffer_size: int | None = Field(200, ge=1)

    # With a head for each task, new labels never compete with old ones to begin with.
    works_with = ("slots", "classes", "frames")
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
        logits, y = learner.mb_output.movedim(1, -1).flatten(0, -2), learner.batch.y.reshape(len(learner.batch), -1)
        is_new = torch.arange(len(y), device=y.device)[:, None] < self.incoming
        new, replayed = (torch.where(rows, y, IGNORE).flatten() for rows in (is_new, ~is_new))
        absent = (new[:, None] != torch.arange(logits.shape[1], device=y.device)).all(0)
        new_loss = functional.cross_entropy(logits.masked_fill(absent, IMPOSSIBLE), new)
        learner.loss = new_loss + functional.cross_entropy(logits, replayed)
