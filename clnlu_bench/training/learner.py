"""The one Avalanche template, on which every strategy runs as a plugin."""

import random
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import xxhash
from avalanche.training.templates import SupervisedTemplate
from torch import Tensor
from torch.nn import functional

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.encoder import Remembered
from clnlu_bench.models.examples import Examples
from clnlu_bench.models.growing import load_grown
from clnlu_bench.models.model import Model
from clnlu_bench.settings import Setup, TrainSettings
from clnlu_bench.training import bridge
from clnlu_bench.training.batches import Batches
from clnlu_bench.training.decoding import Decoder
from clnlu_bench.training.early_stopping import EarlyStopping
from clnlu_bench.training.graphs import Graphs, Update, can_capture, graphs_are_wanted
from clnlu_bench.training.midway import Midway, Stateful, hooks_within_epochs
from clnlu_bench.training.optimizer import Groups, RowAdam
from clnlu_bench.training.stages import Stages, remembering
from clnlu_bench.training.strategy import Strategy

EPOCHS = "(epochs)"


def cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    return functional.cross_entropy(logits.movedim(1, -1).flatten(0, -2), y.flatten())


class Learner(SupervisedTemplate):  # type: ignore[misc]
    """What hooks get. During a step it holds that step's `train_data` and `dev_data`, and no other data."""

    model: Model
    mbatch: list[Tensor]
    mb_output: Tensor
    loss: Tensor
    optimizer: torch.optim.Optimizer | None
    train_data: Examples
    dev_data: Examples

    def __init__(self, *, strategy: Strategy, setup: Setup, stages: Stages) -> None:
        with warnings.catch_warnings(action="ignore"):  # that the evaluator has no logger
            super().__init__(model=None, optimizer=None, criterion=cross_entropy, evaluator=None, device=stages.device)
        self.strategy, self.setup, self.stages = strategy, setup, stages
        self.steps_done = self.epochs = 0
        self.labels: Sequence[str] = ()
        self._seed("model")
        # Avalanche's evaluator is left out: scores come from the harness's own matrix.
        self.plugins = [strategy, *strategy.plugins(), self.clock]
        self.model = strategy.build_model(self).to(self.device)

    @property
    def is_base(self) -> bool:
        return self.steps_done == 0 and not (self.strategy.per_task or self.setup.train.at_once)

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
        """The encoder's features without dropout: a row for each utterance or, for slots, for each word."""
        encoder, x = self.model.encoder, examples.x
        features = self.stages.features(encoder, x).features
        return features[x[x != 0] > 0] if encoder.per_word else features

    def take_labels(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.strategy.board_decoder = Decoder(labels if self.setup.decoding == "iob" else None)

    def learn(self, train: Examples, dev: Examples, labels: Sequence[str]) -> None:
        """One step. Its benchmark has this experience alone, so no hook can reach a later one."""
        self._seed("step")
        self.epochs = 0
        self.take_labels(labels)
        self.train_data, self.dev_data = train.to(self.device), dev.to(self.device)
        self.train_mb_size = self.eval_mb_size = self.settings.batch_size
        self.train_epochs = self.settings.epochs
        if self.steps_done:
            self.strategy.expand(self)
        self.train(bridge.to_benchmark(train=[train]).train_stream[0], eval_streams=[])
        self.model.zero_grad()
        self.model.eval()
        self.optimizer, self.loss, self.is_training = None, torch.zeros(0), False
        del self.train_data, self.dev_data
        self.steps_done += 1

    def run_epochs(self) -> None:
        """Train by gradient descent. The base stage is looked up first, by everything that shapes it."""
        if self.is_base and self._is_usual and not self.strategy.own_base:
            self._train_base()
        else:
            self._descend(self.strategy.parameter_groups(self))
        self._seed("after epochs")

    @property
    def _is_usual(self) -> bool:
        return isinstance(self.dataloader, Batches) and self._criterion is cross_entropy

    @property
    def _has_recipe(self) -> bool:
        return bool(self.stages.context) and not self.stages.author.has_altered(self.model, self, self.dataloader)

    def _recipe(self) -> object:
        """All that shapes the epochs, if no plugin takes part."""
        settings = self.settings.model_dump(), self.train_epochs, self.setup.encoder.model_dump(), self.setup.seed
        data = self.dataloader.examples, self.dataloader.size, self.dev_data, self.labels
        return [settings, data, self.stages.author.identity(self.model)]

    def _train_base(self) -> None:
        def compute() -> dict[str, Tensor]:
            plugins, self.plugins = self.plugins, [self.clock]
            self._descend(self.groups(self.settings.lr, self.settings.head_lr))
            self.plugins = plugins
            return {**self.model.state_dict(), EPOCHS: torch.tensor(self.epochs)}

        state = self.stages.shared(self._recipe(), compute) if self._has_recipe else compute()
        self._skip_epochs(int(state.pop(EPOCHS)))
        load_grown(self.model, state)

    def _skip_epochs(self, epochs: int) -> None:
        """Count epochs of the first step that were trained elsewhere."""
        clock = self.clock
        self.epochs = clock.train_exp_epochs = epochs
        clock.train_iterations = clock.total_iterations = clock.train_exp_iterations = epochs * len(self.dataloader)
        clock.train_epoch_iterations = 0

    def _hooks(self) -> list[object]:
        """What the plugins, but for the clock, do within the epochs."""
        return [hook for plugin in self.plugins[:-1] for hook in hooks_within_epochs(plugin)]

    def _fixed_features(self, dev: Examples | None, is_plain_on_gpu: bool) -> Remembered | None:
        if not self.model.features_are_fixed:
            return None
        train = self.dataloader.examples if is_plain_on_gpu else self.train_data
        features = self.stages.features(self.model.encoder, Examples.cat([train, dev]).x)
        # A hook, or a model with a `forward` of its own, may show the encoder other tokens.
        features.is_complete = is_plain_on_gpu and not self._hooks() and type(self.model).forward is Model.forward
        return features

    def _midway(self, groups: Groups, parts: list[Stateful]) -> Midway | None:
        """Later steps are one experience each, and what a plugin does within the epochs cannot be restored."""
        first = self.steps_done == self.epochs == 0
        if not (first and self._is_usual and self._has_recipe) or self._hooks():
            return None
        return Midway(self.stages.path([self._recipe(), groups]), self.stages, [self.model, *parts])

    def _descend(self, groups: Groups) -> None:
        self._seed("epochs")
        self.optimizer = optimizer = RowAdam(self.model, groups, self.settings.clip)
        stopping = None
        if self.settings.patience and len(self.dev_data):
            stopping = EarlyStopping(self.model, self.dev_data, self.setup.kind, self.labels, self.settings.patience)
        # Batches keep their filler out of the loss, so only the usual loader and criterion can be captured.
        is_plain_on_gpu = self.device.type == "cuda" and self._is_usual and can_capture(self.model, self._hooks())
        summed_loss = torch.zeros(1, device=self.device)
        update: Update = partial(self._update, summed_loss)
        if is_plain_on_gpu and graphs_are_wanted():
            update = Graphs(update, optimizer, self.dataloader.examples.x.shape[1]).update
        features = self._fixed_features(self.dev_data if stopping else None, is_plain_on_gpu)
        midway = self._midway(groups, [optimizer, stopping] if stopping else [optimizer])
        if done := midway.restore() if midway else 0:
            self._skip_epochs(done)
        self.model.train()
        with remembering(self.model.encoder, features):
            for epoch in range(done + 1, self.train_epochs + 1):
                self._before_training_epoch()
                if self._stop_training:
                    break
                self._epoch(update)
                self.epochs += 1
                self._after_training_epoch()
                # A GPU is asked for the loss only at the end, since the answer has to be waited for.
                if (summed_loss.is_cpu and not summed_loss.isfinite()) or (stopping and stopping.should_stop()):
                    break
                if midway and epoch < self.train_epochs:
                    midway.save_if_due(epoch)
        if midway:
            midway.discard()
        if not summed_loss.isfinite():
            raise ClnluError(
                f"The loss became {summed_loss.item()} by epoch {self.epochs}. "
                "Lower the learning rate, or the weight of any penalty."
            )
        if stopping:
            stopping.restore_best()
        optimizer.release()

    def _epoch(self, update: Update) -> None:
        """Avalanche's epoch, with the part that a graph can replay set apart."""
        for batch in self.dataloader:
            if self._stop_training:
                break
            self.mbatch = batch
            self._unpack_minibatch()
            self._before_training_iteration()
            update(self.mbatch)
            self._after_training_iteration()

    def _update(self, summed_loss: Tensor, batch: list[Tensor]) -> None:
        assert self.optimizer is not None
        self.mbatch = batch
        self.optimizer.zero_grad()
        self.loss = torch.zeros_like(summed_loss)
        self._before_forward()
        self.mb_output = self.forward()
        self._after_forward()
        self.loss += self.criterion()
        self._before_backward()
        summed_loss += self.loss.detach()
        self.backward()
        self._after_backward()
        self._before_update()
        self.optimizer_step()
        self._after_update()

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
        self.model.to(self.device).grow(self.train_data, self.dev_data)
        # Stock plugins call `zero_grad` on it outside the epochs, for which a fresh one is made.
        self.optimizer = torch.optim.SGD(self.model.parameters())

    def _train_exp(self, *_: Any, **__: Any) -> None:
        self.strategy.fit(self)

    def forward(self) -> Tensor:
        logits: Tensor = self.model(self.mb_x, self.mb_task_id)
        return logits
