"""ExtendNER: where the new data says `O`, an old slot may stand, so the earlier model says what to learn there."""

import copy
from typing import Annotated, Any

import torch
from pydantic import Field
from torch.nn import functional

from clnlu_bench import IGNORE, Learner, Model, Search, mean_by_position

from .finetune import FineTune


class ExtendNer(FineTune):
    """Words of the new types learn by cross-entropy. The others match the teacher, for whom no new tag is possible."""

    class Settings(FineTune.Settings):
        strength: Annotated[float, Search(0.3, 30, log=True)] = Field(1, gt=0)
        temperature: Annotated[float, Search(1, 4)] = Field(2, gt=0)

    settings: Settings
    works_with = ("slots",)
    citation = "Monaikul et al. 2021, Continual Learning for Named Entity Recognition"
    teacher: Model | None = None

    def before_train_dataset_adaptation(self, learner: Learner, **_: Any) -> None:
        if not learner.is_base:
            self.teacher = copy.deepcopy(learner.model).to(learner.device).eval()  # `to` packs LSTMs for cuDNN

    def before_backward(self, learner: Learner, **_: Any) -> None:
        assert self.teacher is not None
        batch, logits, temperature = learner.batch, learner.mb_output, self.settings.temperature
        with torch.no_grad():
            then = (self.teacher(batch.x, batch.t) / temperature).softmax(1)
        now = (logits / temperature).log_softmax(1)[:, : then.shape[1]]
        distilled = self.settings.strength * functional.kl_div(now, then, reduction="none").sum(1)
        is_unmarked = batch.y == (learner.labels.index("O") if "O" in learner.labels else IGNORE)
        losses = torch.where(is_unmarked, distilled, functional.cross_entropy(logits, batch.y, reduction="none"))
        learner.loss = mean_by_position(losses, batch.y)

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        self.teacher = None
