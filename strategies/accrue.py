"""Accrue: each linear map keeps the second moments of its inputs, which stand in for all earlier data.

Changing a map by Δ moves its outputs on earlier data by exactly tr(Δ M Δᵀ) in squared error, where M is the
sum of zzᵀ over the inputs z that it has met. docs/accrue.md has the method and its ablation.
"""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from clnlu_bench import (
    IGNORE,
    LabelHead,
    Learner,
    Model,
    Search,
    Transformer,
    WordEmbedding,
    build_model,
    mixed_precision,
    widened,
)

from ._closed_form import train_base
from ._domains import FrameTagger, Tagger, fixed_vectors
from ._moments import add_moments, linear_maps, matrix, times_moment
from ._new_types import NewTypes
from ._recursive import RecursiveHead
from .finetune import FineTune

TAGS, INTENTS = ("slots", "frames"), ("tasks", "classes", "frames")
# Domains are few and far apart.
DOMAIN_FEATURES = 1000


class Accrue(FineTune):
    """A tagger trains all its linear maps under that penalty. An intent needs only a last map, for which the
    penalised problem has a closed form."""

    class Settings(FineTune.Settings):
        # Tags
        lr_scale: Annotated[float, Search(0.03, 3, log=True, problems=TAGS)] = Field(1, gt=0)
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(3, 40, log=True, problems=TAGS)}
        hold: Annotated[float, Search(0.03, 10, log=True, problems=TAGS)] = Field(1, ge=0)
        # Intents
        base_weight: Annotated[float, Search(0, 1, problems=("tasks",))] = Field(0.5, ge=0, le=1)
        depths: int = Field(3, ge=1)
        features: int = Field(3600, ge=1)
        gamma: Annotated[float, Search(0.1, 4, log=True, problems=INTENTS)] = Field(1, gt=0)
        ridge: Annotated[float, Search(0.01, 3, log=True, problems=INTENTS)] = Field(0.05, gt=0)

    settings: Settings
    works_with = ("slots", "tasks", "classes", "frames")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.moments: dict[str, Tensor] = {}
        self.anchors: dict[str, Tensor] = {}
        self.new_types: NewTypes | None = None
        # For each label before this step, whether training has met it.
        self.taught = torch.zeros(0, dtype=torch.bool)

    def build_model(self, learner: Learner) -> Model:
        model, problem, own = super().build_model(learner), learner.setup.problem, self.settings
        if not problem.per_word:
            model.encoder.read_depths(own.depths)
            model.head = RecursiveHead(model.encoder.size, problem.task_known, own.features, own.gamma, own.ridge)
            return model
        with torch.random.fork_rng(devices=[]):
            size = 2 * fixed_vectors(model.encoder, model.encoder.tokenize([])).shape[2]
            features = min(own.features, DOMAIN_FEATURES)
            if not problem.is_joint:
                return Tagger(model, RecursiveHead(size, False, features, own.gamma, own.ridge))
            reader = None
            if isinstance(model.encoder, Transformer):
                reader = build_model("classes", learner.setup.encoder).encoder.requires_grad_(False)
                reader.read_depths(own.depths)
            finder = RecursiveHead(reader.size if reader else size, False, own.features, own.gamma, own.ridge)
            return FrameTagger(model, finder, reader)

    def fit(self, learner: Learner) -> None:
        if isinstance(model := learner.model, Tagger):
            self._learn_tags(learner, model)
        elif isinstance(model.head, RecursiveHead):
            if learner.is_base:
                self._adapt_encoder(learner)
            model.head.learn(learner)

    def _adapt_encoder(self, learner: Learner) -> None:
        """Go only part of the way to the base model, so that features still serve labels yet to come.

        With no task to narrow the choice, old labels must stay apart from all of those, so it does not go at all.
        """
        encoder = learner.model.encoder
        if learner.setup.encoder.reads_words:  # it has no published weights to stay near
            train_base(learner)
        elif learner.setup.problem.task_known and self.settings.base_weight:
            published = [parameter.detach().clone() for parameter in encoder.parameters()]
            train_base(learner, self.settings.depths)
            for parameter, start in zip(encoder.parameters(), published, strict=True):
                parameter.data.lerp_(start, 1 - self.settings.base_weight)

    def _learn_tags(self, learner: Learner, model: Tagger) -> None:
        data, taught = learner.train_data, widened(self.taught.to(learner.device), len(learner.labels))
        met = torch.zeros_like(taught).index_fill(0, data.y[data.y != IGNORE], True)
        is_new = (data.y != IGNORE) & ~taught[data.y.clamp(min=0)]
        if learner.is_base:
            learner.model = Model(model.encoder, model.head)  # as the other rows have it, so that it is shared
            learner.run_epochs()
            learner.model = model
            model.place(data, is_new)
        else:
            learner.train_data = data = replace(data, t=model.eval().place(data, is_new))
            learner.make_train_dataloader()
            # Familiar data that has slots, but none of an earlier type, was not marked for those.
            self.new_types = NewTypes.of(learner.labels, met, taught) if model.opening is None else None
            self._anchor(model)
            learner.run_epochs()
            if self.new_types and self.new_types.contest(model, data):
                self.anchors["head"] = matrix(model.head).detach()  # so that they gain on no earlier data
                learner.run_epochs()
            model.close()
        self.anchors, self.new_types, self.taught = {}, None, taught | met
        add_moments(self.moments, model, data)

    def _anchor(self, model: Tagger) -> None:
        """Nothing but a linear map has moments to hold it, so nothing else trains."""
        model.encoder.requires_grad_(False)
        held = linear_maps(model)
        if self.new_types:
            self.new_types.start(model)
            # The new tags' rows are free. Words keep their vectors, since any may be a slot of another type.
            held = {name: layer for name, layer in held.items() if not isinstance(layer, LabelHead | WordEmbedding)}
        self.anchors = {name: matrix(layer.requires_grad_()).detach().clone() for name, layer in held.items()}

    def before_backward(self, learner: Learner, **_: Any) -> None:
        """Like the loss, the penalty is taken for each new word, so old data weighs as much as there was of it."""
        if self.new_types:
            learner.loss = learner.model.loss(
                self.new_types.open_choices(learner.mb_output, learner.mb_y), learner.mb_y
            )
        strength = self.settings.hold / learner.train_data.x.word_starts.sum()
        for name, anchor in self.anchors.items():
            change = matrix(learner.model.get_submodule(name)) - anchor
            with torch.no_grad(), mixed_precision(change):
                pull = times_moment(change, self.moments[name]).float()  # half the gradient of tr(Δ M Δᵀ)
            learner.loss += strength * (change * pull).sum() / len(change)

    def after_backward(self, learner: Learner, **_: Any) -> None:
        if self.new_types:
            self.new_types.keep_other_rows(learner.model)
