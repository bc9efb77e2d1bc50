"""The one Avalanche template, on which every strategy runs as a plugin."""

import random
import warnings
from typing import Any

import numpy as np
import torch
import xxhash
from avalanche.training.templates import SupervisedTemplate
from torch import Tensor

from clnlu_bench.boards.setup import Setup
from clnlu_bench.errors import ClnluError
from clnlu_bench.models.examples import IGNORE, Examples
from clnlu_bench.models.model import Model
from clnlu_bench.records.curves import DEV_SCORE, LOSS
from clnlu_bench.settings import TrainSettings
from clnlu_bench.training import bridge, reuse
from clnlu_bench.training.batches import Batches
from clnlu_bench.training.curves import Curves
from clnlu_bench.training.dev_scoring import DevScorer
from clnlu_bench.training.early_stopping import EarlyStopping
from clnlu_bench.training.optimizer import Groups, RowAdam
from clnlu_bench.training.stages import Stages
from clnlu_bench.training.strategy import Strategy


class Learner(SupervisedTemplate):  # type: ignore[misc]
    """What hooks get. During a step it holds that step's `train_data` and `dev_data`, and no other data.

    `labels` and `tasks` are names, numbered in the order of their arrival. `folded` gives for the number of a merged
    label that of the one which took it over, and for a retired label None.
    """

    model: Model
    mbatch: list[Any]
    mb_output: Tensor
    loss: Tensor
    optimizer: torch.optim.Optimizer | None
    train_data: Examples
    dev_data: Examples

    def __init__(self, *, strategy: Strategy, setup: Setup, stages: Stages) -> None:
        with warnings.catch_warnings(action="ignore"):  # that the evaluator has no logger
            super().__init__(model=None, optimizer=None, criterion=self._loss, evaluator=None, device=stages.device)
        self.strategy, self.setup, self.stages, self.curves = strategy, setup, stages, Curves()
        self.steps_done = self.epochs = 0
        self.labels: list[str] = []
        self.tasks: list[str] = []
        self.folded: dict[int, int | None] = {}
        self._seed("model")
        # Avalanche's evaluator is left out: scores come from the harness's own matrix.
        self.plugins = [strategy, *strategy.plugins(), self.clock]
        self.model = strategy.build_model(self).to(self.device)

    @property
    def is_base(self) -> bool:
        return self.steps_done == 0 and not (self.strategy.per_task or self.setup.train.at_once)

    @property
    def is_usual(self) -> bool:
        """Whether the loader and the criterion are still the engine's own."""
        return isinstance(self.dataloader, Batches) and bool(self._criterion == self._loss)

    @property
    def settings(self) -> TrainSettings:
        """The board's settings in the base stage, and the row's after it."""
        return self.setup.base_train if self.is_base else self.setup.train

    @property
    def batch(self) -> Examples:
        return Examples(*self.mbatch)

    @batch.setter
    def batch(self, examples: Examples) -> None:
        self.mbatch = [examples.x, examples.y, examples.t]

    def groups(self, lr: float, head_lr: float | None = None) -> Groups:
        """Parameter groups: the encoder at `lr`, and the rest at `head_lr` if that is given."""
        in_encoder = set(self.model.encoder.parameters())
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        return [
            {"params": [p for p in trained if p in in_encoder], "lr": lr},
            {"params": [p for p in trained if p not in in_encoder], "lr": head_lr or lr},
        ]

    def features(self, examples: Examples) -> Tensor:
        """The encoder's features without dropout, a row for each label in `y`: an utterance's or a word's."""
        encoder, x = self.model.encoder, examples.x
        features = self.stages.features(encoder, x).features
        words = features[x.word_starts[x.mask]] if encoder.per_word else features
        if not encoder.whole_first:
            return words
        wholes, places = torch.segment_reduce(features, "mean", lengths=x.lengths), examples.y != IGNORE
        # Row by row, a frame's intent comes before its tags.
        owners = torch.cat([torch.arange(len(x), device=x.device), places[:, 1:].nonzero()[:, 0]])
        return torch.cat([wholes, words])[owners.argsort(stable=True)]

    def log(self, name: str, value: Tensor | float) -> None:
        """Note a figure for the run's curves, which show its mean over each epoch."""
        self.curves.note(f"own_{name}" if name in (LOSS, DEV_SCORE) else name, value)

    def learn(self, train: Examples, dev: Examples) -> None:
        """One step, which leads through Avalanche's `train` to the strategy's `fit`.

        Its benchmark has this experience alone, so no hook can reach a later one.
        """
        self._seed("step")
        self.epochs, self._summed_loss = 0, torch.zeros(1, device=self.device)
        self.train_data, self.dev_data = train.to(self.device), dev.to(self.device)
        self.train_mb_size = self.eval_mb_size = self.settings.batch_size
        self.train_epochs = self.settings.epochs
        if self.steps_done:
            self.strategy.expand(self)
        self.train(bridge.to_benchmark(train=[train]).train_stream[0], eval_streams=[])
        self._refuse_divergence()
        self.model.zero_grad()
        self.model.eval()
        self.optimizer, self.loss, self.is_training = None, torch.zeros(0), False
        del self.train_data, self.dev_data, self._summed_loss
        self.steps_done += 1

    def run_epochs(self) -> None:
        """Train by gradient descent, or take the base stage from the row that trained it first."""
        if self.is_base and self.is_usual and not self.strategy.own_base:
            reuse.share_base_stage(self)
        else:
            self.descend(self.strategy.parameter_groups(self))
        self._seed("after epochs")

    def descend(self, groups: Groups) -> None:
        """The training loop. An epoch is Avalanche's own, with all its hooks."""
        self._seed("epochs")
        self.optimizer = optimizer = RowAdam(self.model, groups, self.settings.clip)
        stopping, dev = EarlyStopping(self.model, self.settings.patience), DevScorer(self)
        self.model.train()
        parts = [optimizer, stopping, self.curves]
        with reuse.frozen_features(self), reuse.checkpointed_epochs(self, groups, parts) as epochs:
            for epoch in epochs:
                self._before_training_epoch()
                if self._stop_training:
                    break
                self.training_epoch()
                self.epochs += 1
                self._after_training_epoch()
                if stopping.patience and len(self.dev_data):
                    stopping.consider(dev.quality())
                elif self.curves.wants_dev(epoch, self.train_epochs):
                    dev.watch()
                self.curves.end_epoch()
                # A GPU is asked for the loss only at the end, since the answer has to be waited for.
                if (self._summed_loss.is_cpu and not self._summed_loss.isfinite()) or stopping.is_due:
                    break
        self._refuse_divergence()
        stopping.restore_best()
        optimizer.release()

    def _refuse_divergence(self) -> None:
        if not self._summed_loss.isfinite():
            raise ClnluError(
                f"The loss became {self._summed_loss.item()} by epoch {self.epochs}. "
                "Lower the learning rate, or the weight of any penalty."
            )

    def _seed(self, phase: str) -> None:
        """Each phase has its own seed, so it does not matter what was cached, resumed or scored before it."""
        seed = xxhash.xxh32_intdigest(f"{self.setup.seed} {self.steps_done} {phase}".encode())
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

    # What follows replaces the parts of Avalanche's template that are slow or wrong on text.

    def train_dataset_adaptation(self, **_: Any) -> None:
        self.adapted_dataset = self.experience.dataset

    def make_train_dataloader(self, **_: Any) -> None:
        if self.adapted_dataset is not self.experience.dataset:  # a stock plugin has swapped it
            self.train_data = bridge.from_dataset(self.adapted_dataset).to(self.device)
        self.dataloader = Batches(self.train_data, self.train_mb_size, self.model.encoder.pays_for_padding)

    def check_model_and_optimizer(self, **_: Any) -> None:
        self.model.to(self.device).name_labels(self.labels)
        self.model.grow(self.train_data, self.dev_data)
        # Stock plugins call `zero_grad` on it outside the epochs, for which a fresh one is made.
        self.optimizer = torch.optim.SGD(self.model.parameters())

    def _train_exp(self, *_: Any, **__: Any) -> None:
        self.strategy.fit(self)

    def forward(self) -> Tensor:
        logits: Tensor = self.model(self.mb_x, self.mb_task_id)
        return logits

    def _loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.model.loss(logits, y)

    def backward(self) -> None:
        self._summed_loss += self.loss.detach()
        self.curves.note(LOSS, self.loss)
        super().backward()
