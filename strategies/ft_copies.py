"""FT-Cp: fine-tune a copy of the model for each experience, keep them all, and combine them with c-IDE."""

import copy
from typing import Any, cast

from torch import Tensor, nn

from clnlu_bench import Examples, Learner, Model, Vocabulary, capturable

from ._engines import CITATION, combined
from .finetune import FineTune


@capturable
class Copies(Model):
    """The newest copy, and the frozen ones before it. Each votes on the words of its own experience."""

    def __init__(self, base: Model, base_words: Vocabulary) -> None:
        super().__init__(base.encoder, base.head)
        self.earlier = nn.ModuleList()
        self.vocabularies = nn.ModuleList([base_words])

    def add_copy(self) -> None:
        self.earlier.append(copy.deepcopy(Model(self.encoder, self.head)).requires_grad_(False))
        self.vocabularies.append(Vocabulary())

    def grow(self, train: Examples, dev: Examples) -> None:
        super().grow(train, dev)
        cast(Vocabulary, self.vocabularies[-1]).add(train.x)


class FineTuneCopies(FineTune):
    works_with = ("slots",)
    citation = CITATION

    def __init__(self, settings: FineTune.Settings) -> None:
        super().__init__(settings)
        self.base_words = Vocabulary()

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        if learner.is_base:
            self.base_words.to(learner.device).add(learner.train_data.x)

    def expand(self, learner: Learner) -> None:
        model = learner.model if isinstance(learner.model, Copies) else Copies(learner.model, self.base_words)
        model.add_copy()
        learner.model = model

    def label_scores(self, model: Model, x: Tensor, t: Tensor) -> Tensor:
        if not isinstance(model, Copies):
            return super().label_scores(model, x, t)
        logits = [each(x) for each in (*model.earlier, model)]
        return combined(logits, [vocabulary(x)[0] for vocabulary in model.vocabularies]).log()
