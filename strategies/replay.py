"""Replay: keep some utterances, and train on as many of them as of new ones in every batch."""

from typing import Any

from pydantic import Field

from clnlu_bench import Buffer, Examples, Learner

from .finetune import FineTune


class Replay(FineTune):
    """Keeps a `fraction` of each experience or, with `buffer_size`, a uniform sample of the whole stream."""

    class Settings(FineTune.Settings):
        fraction: float = Field(0.07, gt=0, le=1)
        buffer_size: int | None = Field(None, ge=1)

    settings: Settings
    category = "rehearsal"
    citation = "Chaudhry et al. 2019, On Tiny Episodic Memories in Continual Learning"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.buffer = Buffer()

    def before_training_iteration(self, learner: Learner, **_: Any) -> None:
        if self.buffer:
            learner.batch = Examples.cat([learner.batch, self.buffer[self.buffer.draw(len(learner.batch))]])

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        self.store(learner.train_data)

    def store(self, new: Examples) -> None:
        if self.settings.buffer_size is None:
            self.buffer.keep(new.sample(max(1, round(self.settings.fraction * len(new)))))
        else:
            self.buffer.offer(new, self.settings.buffer_size)
