"""Replay: keep some utterances, and train on as many of them as of new ones in every batch."""

from typing import Any

import torch
from pydantic import Field

from clnlu_bench import Examples, Learner, capturable

from ._reservoir import admit
from .finetune import FineTune


class Replay(FineTune):
    """Keeps a `fraction` of each experience or, with `buffer_size`, a uniform sample of the whole stream."""

    class Settings(FineTune.Settings):
        fraction: float = Field(0.07, gt=0, le=1)
        buffer_size: int | None = Field(None, ge=1)

    settings: Settings
    category = "rehearsal"
    citation = "Chaudhry et al. 2019, On Tiny Episodic Memories in Continual Learning"
    buffer: Examples | None = None
    offered = 0

    @capturable
    def before_training_iteration(self, learner: Learner, **_: Any) -> None:
        if self.buffer is not None:
            drawn = torch.randperm(len(self.buffer))[: len(learner.batch)]
            learner.batch = Examples.cat([learner.batch, self.buffer.pick(drawn)])

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        self.store(learner.train_data)

    def store(self, new: Examples) -> None:
        if self.settings.buffer_size is None:
            kept = new.sample(max(1, round(self.settings.fraction * len(new))))
            self.buffer = Examples.cat([self.buffer, kept])
        else:
            chosen = admit(len(new), self.offered, self.settings.buffer_size)
            self.buffer = Examples.cat([self.buffer, new])[chosen]
        self.offered += len(new)
