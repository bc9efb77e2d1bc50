"""LwF: on the new data, keep the old outputs close to those of the model as it was."""

import copy
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from clnlu_bench import Learner, Model, Search, mean_by_position

from .finetune import FineTune


class Lwf(FineTune):
    """With a head for each task, every utterance distils one old head, drawn at random."""

    class Settings(FineTune.Settings):
        strength: Annotated[float, Search(0.1, 30, log=True)] = Field(1, ge=0)
        temperature: float = Field(2, gt=0)

    settings: Settings
    citation = "Li and Hoiem 2016, Learning without Forgetting"
    teacher: Model | None = None
    features: Tensor | None = None

    def before_train_dataset_adaptation(self, learner: Learner, **_: Any) -> None:
        if not learner.is_base:
            self.teacher = copy.deepcopy(learner.model).to(learner.device).eval()  # `to` packs LSTMs for cuDNN
            self.hook = learner.model.encoder.register_forward_hook(self._keep_features)

    def _keep_features(self, _encoder: object, _inputs: object, features: Tensor) -> None:
        self.features = features

    def before_backward(self, learner: Learner, **_: Any) -> None:
        assert self.teacher is not None
        batch, temperature = learner.batch, self.settings.temperature
        old_tasks = (torch.rand(len(batch), device=learner.device) * batch.t).long()
        with torch.no_grad():
            then = self.teacher(batch.x, old_tasks) / temperature
        now = learner.model.head(self.features, old_tasks)[:, : then.shape[1]] / temperature
        distances = -(then.movedim(1, -1).softmax(-1) * now.movedim(1, -1).log_softmax(-1)).sum(-1)
        learner.loss += self.settings.strength * mean_by_position(distances, batch.y)

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        if self.teacher is not None:
            self.hook.remove()
            del self.teacher, self.features, self.hook
