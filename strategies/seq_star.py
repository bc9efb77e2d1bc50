"""SEQ*: freeze the encoder after a warm-up, and train cosine classifiers that are frozen once their step ends."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import Head, Learner, Model, Search, Strategy, extended, widened

from ._closed_form import train_base


class CosineHead(Head):
    """Rows for labels yet to come are there from the start, and training pushes them away from what it sees."""

    def __init__(self, size: int, rows: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(self._drawn(rows, size))
        self.is_old: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.bool))

    @staticmethod
    def _drawn(rows: int, size: int) -> Tensor:
        return torch.empty(rows, size).uniform_(-1, 1) / math.sqrt(size)

    def grow(self, y: Tensor, t: Tensor) -> None:
        labels = max(len(self.is_old), int(y.max()) + 1)
        self.is_old = widened(self.is_old, labels)
        self.weight = extended(self.weight, self._drawn(max(0, labels - len(self.weight)), self.weight.shape[1]))

    def forward(self, features: Tensor, t: Tensor | None = None) -> Tensor:
        is_old = functional.pad(self.is_old, (0, len(self.weight) - len(self.is_old)))[:, None]
        weight = torch.where(is_old, self.weight.detach(), self.weight)
        cosines = functional.normalize(features) @ functional.normalize(weight).T
        return cosines if self.training else cosines[:, : len(self.is_old)]

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.clamp(0, 1)

    def merged(self, one: Tensor, other: Tensor) -> Tensor:
        return torch.maximum(one, other)


class SeqStar(Strategy):
    """The base stage is cut to `warm_up` epochs, and `rows` classifiers are allocated ahead.

    A step gets as many `updates` as one of CLINC150 does in the paper.
    """

    class Settings(Strategy.Settings):
        warm_up: Annotated[int, Search(1, 5)] = Field(1, ge=0)
        rows: int = Field(150, ge=0)
        head_lr: Annotated[float, Search(1e-4, 1e-1, log=True)] = Field(1e-3, gt=0)
        updates: Annotated[int, Search(100, 3000, log=True)] = Field(1250, ge=1)

    settings: Settings
    works_with = ("classes",)
    encoders = ("transformer",)
    citation = (
        "Zheng, Qiu and Ma 2024, Learn or Recall? Revisiting Incremental Learning with Pre-trained Language Models"
    )

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        model.head = CosineHead(model.encoder.size, self.settings.rows)
        return model

    def fit(self, learner: Learner) -> None:
        if learner.is_base and self.settings.warm_up:
            learner.train_epochs = self.settings.warm_up
            train_base(learner)
        learner.model.encoder.requires_grad_(False)
        learner.train_epochs = math.ceil(self.settings.updates / len(learner.dataloader))
        learner.descend(learner.groups(self.settings.head_lr))
        learner.model.get_buffer("head.is_old")[learner.train_data.y] = True
