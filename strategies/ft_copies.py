"""FT-Cp: fine-tune a copy of the model for each experience, keep them all, and combine them with c-IDE."""

import copy
from typing import Any, cast

import torch
from torch import Tensor, nn

from clnlu_bench import Examples, Learner, Model, Tokens, Vocabulary

from ._engines import CITATION, combined
from .finetune import FineTune


class Copies(Model):
    """The newest copy, and the frozen ones before it. Each votes on the words of its own experience."""

    def __init__(self, base: Model, base_words: Tensor) -> None:
        super().__init__(base.encoder, base.head)
        self.earlier = nn.ModuleList()
        self.vocabularies = nn.ModuleList([Vocabulary().to(base_words.device)])
        cast(Vocabulary, self.vocabularies[0]).add(base_words)

    def add_copy(self) -> None:
        self.earlier.append(copy.deepcopy(Model(self.encoder, self.head)).requires_grad_(False))
        self.vocabularies.append(Vocabulary())

    def grow(self, train: Examples, dev: Examples) -> None:
        super().grow(train, dev)
        cast(Vocabulary, self.vocabularies[-1]).add(train.x.ids[train.x.mask])


class FineTuneCopies(FineTune):
    works_with = ("slots",)
    citation = CITATION
    base_words = torch.zeros(0, dtype=torch.long)

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        x = learner.train_data.x
        self.base_words = x.ids[x.mask & learner.is_base].unique()  # after the base, the model has them

    def expand(self, learner: Learner) -> None:
        model = learner.model if isinstance(learner.model, Copies) else Copies(learner.model, self.base_words)
        model.add_copy()
        learner.model = model

    def label_scores(self, model: Model, x: Tokens, t: Tensor) -> Tensor:
        if not isinstance(model, Copies):
            return super().label_scores(model, x, t)
        logits = [each(x) for each in (*model.earlier, model)]
        return combined(logits, [vocabulary(x.ids)[0] for vocabulary in model.vocabularies]).log()
