"""FT-Cp: fine-tune a copy of the model for each experience, keep them all, and combine them with c-IDE."""

import copy

from torch import Tensor, nn

from clnlu_bench import Learner, Model, Vocabulary

from ._engines import CITATION, combined
from .finetune import FineTune


class Copies(Model):
    """The newest copy, with the frozen ones before it. Each has the vocabulary of its own experience."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.encoder, model.head)
        self.earlier = nn.ModuleList()
        self.vocabularies = nn.ModuleList()


class FineTuneCopies(FineTune):
    works_with = ("slots",)
    citation = CITATION

    def after_training_exp(self, learner: Learner, **_: object) -> None:
        learner.model = model = self._copies(learner)
        model.to(learner.device).vocabularies[-1].add(learner.train_data.x)

    def _copies(self, learner: Learner) -> Copies:
        if isinstance(learner.model, Copies):
            return learner.model
        model = Copies(learner.model)
        model.vocabularies.append(Vocabulary())
        return model

    def expand(self, learner: Learner) -> None:
        learner.model = model = self._copies(learner)
        model.earlier.append(copy.deepcopy(Model(model.encoder, model.head)).requires_grad_(False))
        model.vocabularies.append(Vocabulary())

    def predict(self, model: Model, x: Tensor, t: Tensor) -> Tensor:
        logits = [each(x) for each in (*model.earlier, model)]
        return combined(logits, [vocabulary(x)[0] for vocabulary in model.vocabularies]).argmax(1)
