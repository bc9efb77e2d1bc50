"""Accrue: each linear map keeps the second moments of its inputs, which stand in for all earlier data.

Changing a map by Δ moves its outputs on earlier data by exactly tr(Δ M Δᵀ) in squared error, where M is the
sum of zzᵀ over the inputs z that it has met. docs/accrue.md has the method and its ablation.
"""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import Learner, Model, Search, mixed_precision

from ._closed_form import FourierFeatures, SolvedHead, train_base
from ._moments import add_moments, linear_maps, matrix
from .finetune import FineTune

SLOTS, INTENTS = ("slots",), ("tasks", "classes")


class RecursiveHead(SolvedHead):
    """Ridge regression by recursive least squares. Keeping (M + λI)⁻¹ makes a small step cheap."""

    def __init__(self, size: int, by_task: bool, settings: "Accrue.Settings") -> None:
        super().__init__(settings.features, by_task)
        self.fourier = FourierFeatures(size, settings.features, settings.gamma)
        self.inverse_moment: Tensor = nn.Buffer(torch.eye(settings.features) / settings.ridge)

    def lift(self, features: Tensor) -> Tensor:
        return self.fourier.forward(super().lift(features))

    def add(self, lifted: Tensor, y: Tensor) -> None:
        super().add(lifted, y)
        spread = lifted @ self.inverse_moment
        root = torch.linalg.cholesky(spread @ lifted.T + torch.eye(len(y), device=y.device))
        errors = functional.one_hot(y, len(self.counts)) - lifted @ self.weight
        gain, surprise = (torch.linalg.solve_triangular(root, each, upper=False) for each in (spread, errors))
        self.weight.addmm_(gain.T, surprise)
        self.inverse_moment.addmm_(gain.T, gain, alpha=-1)


class Accrue(FineTune):
    """A tagger trains all its linear maps under that penalty. An intent model moves only its last map, for
    which the penalised problem has a closed form."""

    class Settings(FineTune.Settings):
        # Slots
        lr_scale: Annotated[float, Search(0.03, 3, log=True, problems=SLOTS)] = Field(1, gt=0)
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(3, 40, log=True, problems=SLOTS)}
        hold: Annotated[float, Search(0.03, 10, log=True, problems=SLOTS)] = Field(0.3, ge=0)
        # Intents
        base_weight: Annotated[float, Search(0, 1, problems=INTENTS)] = Field(0.5, ge=0, le=1)
        depths: int = Field(3, ge=1)
        features: int = Field(3600, ge=1)
        gamma: Annotated[float, Search(0.1, 4, log=True, problems=INTENTS)] = Field(1, gt=0)
        ridge: Annotated[float, Search(0.03, 3, log=True, problems=INTENTS)] = Field(0.15, gt=0)

    settings: Settings
    works_with = SLOTS + INTENTS

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.moments: dict[str, Tensor] = {}
        self.anchors: dict[str, Tensor] = {}

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        if not learner.setup.problem.per_word:
            model.encoder.read_depths(self.settings.depths)
            model.head = RecursiveHead(model.encoder.size, learner.setup.problem.task_known, self.settings)
        return model

    def fit(self, learner: Learner) -> None:
        if isinstance(head := learner.model.head, RecursiveHead):
            if learner.is_base:
                self._adapt_encoder(learner)
            head.learn(learner)
        else:
            self._train_tagger(learner)

    def _adapt_encoder(self, learner: Learner) -> None:
        """Go only part of the way to the base model, so that features still serve labels yet to come."""
        encoder = learner.model.encoder
        if learner.setup.encoder.reads_words:  # it has no published weights to stay near
            train_base(learner)
        elif self.settings.base_weight:
            published = [parameter.detach().clone() for parameter in encoder.parameters()]
            encoder.read_depths(1)
            train_base(learner)
            encoder.read_depths(self.settings.depths)
            for parameter, start in zip(encoder.parameters(), published, strict=True):
                parameter.data.lerp_(start, 1 - self.settings.base_weight)

    def _train_tagger(self, learner: Learner) -> None:
        model = learner.model
        if not learner.is_base:
            model.requires_grad_(False)  # nothing but a linear map has moments to hold it
            self.anchors = {name: matrix(layer.requires_grad_()).detach() for name, layer in linear_maps(model).items()}
        learner.run_epochs()
        self.anchors = {}
        add_moments(self.moments, model, learner.train_data)

    def before_backward(self, learner: Learner, **_: Any) -> None:
        """Like the loss, the penalty is taken for each new word, so old data weighs as much as there was of it."""
        strength = self.settings.hold / learner.train_data.x.word_starts.sum()
        for name, anchor in self.anchors.items():
            change = matrix(learner.model.get_submodule(name)) - anchor
            with torch.no_grad(), mixed_precision(change):
                pull = (change @ self.moments[name]).float()  # half the gradient of tr(Δ M Δᵀ)
            learner.loss += strength * (change * pull).sum() / len(change)
