"""L2P: a frozen encoder reads each utterance after the prompts whose keys lie nearest to it."""

from typing import Annotated, Any, ClassVar, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import IMPOSSIBLE, Groups, Learner, Model, Search, Strategy, Tokens, Transformer


class Prompted(Model):
    encoder: Transformer

    def __init__(self, plain: Model, settings: "L2P.Settings") -> None:
        super().__init__(plain.encoder.requires_grad_(False), plain.head)
        self.chosen = min(settings.chosen, settings.pool)
        self.keys = nn.Parameter(torch.empty(settings.pool, self.encoder.size).uniform_(-1, 1))
        self.prompts = nn.Parameter(self.encoder.random_prompts(settings.pool, settings.length))

    @property
    def features_are_fixed(self) -> bool:
        """A GPU encodes the query again sooner than it can be waited for."""
        return self.keys.is_cpu

    def nearest(self, x: Tokens) -> tuple[Tensor, Tensor]:
        """The cosines (B, N) between an utterance's plain features and its nearest keys, and their numbers."""
        cosines, numbers = (functional.normalize(self.encoder(x)) @ functional.normalize(self.keys).T).topk(self.chosen)
        return cosines, numbers

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tensor:
        prompts = functional.embedding(self.nearest(x)[1], self.prompts.flatten(1))
        states = self.encoder.states(x, prompts.view(len(x), -1, self.prompts.shape[2]))
        logits: Tensor = self.head(self.encoder.pooled(states[:, -x.shape[1] :], x))
        return logits


class L2P(Strategy):
    """Of a `pool` of prompts of that `length`, an utterance gets the `chosen` nearest. `pull` is the paper's λ."""

    class Settings(Strategy.Settings):
        pool: int = Field(10, ge=1)
        length: int = Field(5, ge=1)
        chosen: int = Field(5, ge=1)
        pull: Annotated[float, Search(0.05, 5, log=True)] = Field(0.5, ge=0)
        lr: Annotated[float, Search(3e-4, 3e-2, log=True)] = Field(7.5e-3, gt=0)
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(2, 10, log=True)}

    settings: Settings
    works_with = ("classes",)
    encoders = ("transformer",)
    own_base = True
    citation = "Wang et al. 2022, Learning to Prompt for Continual Learning"

    def build_model(self, learner: Learner) -> Model:
        return Prompted(super().build_model(learner), self.settings)

    def parameter_groups(self, learner: Learner) -> Groups:
        return learner.groups(self.settings.lr)

    def before_training_exp(self, learner: Learner, **_: Any) -> None:
        self.absent = learner.train_data.y.bincount(minlength=len(learner.labels)) == 0
        self.absent &= (~self.absent).sum() > 1  # a label alone would have nothing to be told from

    def before_backward(self, learner: Learner, **_: Any) -> None:
        """As in the authors' code, only the step's own labels compete."""
        model = cast(Prompted, learner.model)
        learner.loss = model.loss(learner.mb_output.masked_fill(self.absent, IMPOSSIBLE), learner.batch.y)
        learner.loss += self.settings.pull * (1 - model.nearest(learner.batch.x)[0]).sum(1).mean()
