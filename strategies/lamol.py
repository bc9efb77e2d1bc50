"""LAMOL: a language model answers with the label's name, and learns to write examples, which it later rehearses."""

import math
from typing import Annotated, Any, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import EncoderSettings, Examples, LanguageModel, Learner, Model, Search, extended

from .finetune import FineTune

AT_ONCE = 256


class Dreaming(LanguageModel):
    """Each step that brings labels has a token of its own, after which the model writes their examples."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__(settings)
        self.openings = nn.Parameter(self.encoder.random_prompts(0, 1)[:, 0])
        self.opening_of_label: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.long))

    def grow(self, train: Examples, dev: Examples) -> None:
        super().grow(train, dev)
        if new := len(self.answers) - len(self.opening_of_label):
            self.opening_of_label = functional.pad(self.opening_of_label, (0, new), value=len(self.openings))
            self.openings = extended(self.openings, self.encoder.random_prompts(1, 1)[0])


class Lamol(FineTune):
    """A step rehearses `gamma` times as many examples as it brings. `text_weight` is the paper's λ."""

    class Settings(FineTune.Settings):
        gamma: Annotated[float, Search(0.05, 2, log=True)] = Field(0.2, ge=0)
        text_weight: Annotated[float, Search(0.1, 2, log=True)] = Field(0.25, ge=0)
        top_k: int = Field(20, ge=1)

    settings: Settings
    works_with = ("classes",)
    encoders = ("decoder",)
    own_base = True
    citation = "Sun, Ho and Lee 2020, LAMOL: LAnguage MOdeling for Lifelong Language Learning"
    longest = invented = 0

    def build_model(self, learner: Learner) -> Model:
        return Dreaming(learner.setup.encoder)

    def after_train_dataset_adaptation(self, learner: Learner, **_: Any) -> None:
        model = cast(Dreaming, learner.model.eval())
        new, parts = learner.train_data, []
        if not learner.is_base and self.settings.gamma:
            prompts = model.openings.repeat(math.ceil(self.settings.gamma * len(new) / len(model.openings)), 1)
            parts = [model.invent(each, self.longest, self.settings.top_k) for each in prompts[:, None].split(AT_ONCE)]
        learner.train_data = Examples.cat([new, *parts])
        self.longest, self.invented = max(self.longest, new.x.shape[1]), len(learner.train_data) - len(new)

    def before_backward(self, learner: Learner, **_: Any) -> None:
        model, batch = cast(Dreaming, learner.model), learner.batch
        openings = functional.embedding(model.opening_of_label[batch.y, None], model.openings)
        learner.log("text_loss", text_loss := model.text_loss(batch.x, batch.y, openings))
        learner.loss += self.settings.text_weight * text_loss

    def extras(self, learner: Learner) -> dict[str, float]:
        return {"invented": self.invented}
