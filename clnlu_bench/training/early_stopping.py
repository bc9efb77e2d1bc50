"""Early stopping on the current step's dev data."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from clnlu_bench.models.decoding import Decoder
from clnlu_bench.models.examples import IGNORE, Examples, labels_by_utterance
from clnlu_bench.models.model import Model
from clnlu_bench.problems.frame import Frame
from clnlu_bench.problems.problem import Problem


class EarlyStopping:
    """Keeps the weights of the epoch with the best dev score. The lower dev loss breaks a tie.

    With no `patience` or no dev data, it does nothing.
    """

    def __init__(self, model: Model, dev: Examples, problem: Problem, labels: Sequence[str], patience: int) -> None:
        self.model, self.problem, self.labels, self.patience = model, problem, labels, patience
        self.batches = [dev.pick(rows, x.shape[1]) for rows, x in dev.x.by_length()] if patience else []
        self.gold = [frame for batch in self.batches for frame in self._frames(batch.y, batch)]
        self.trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.best = (-torch.inf, -torch.inf)
        self.best_weights: list[Tensor] = []
        self.epochs_since_best = 0

    def _frames(self, y: Tensor, batch: Examples) -> Iterator[Frame]:
        return self.problem.frames(labels_by_utterance(y, batch.y != IGNORE), self.labels)

    @torch.no_grad()
    def _quality(self) -> tuple[float, float]:
        self.model.eval()
        outputs = [(self.model(batch.x, batch.t), batch) for batch in self.batches]
        self.model.train()
        loss = torch.stack([self.model.loss(logits, batch.y, "sum") for logits, batch in outputs]).sum()
        frames = (f for logits, b in outputs for f in self._frames(self.model.decode(logits, b.x, Decoder()), b))
        return self.problem.score(self.gold, frames).get(self.problem.main.name, 0), -float(loss)

    def should_stop(self) -> bool:
        """Call after each epoch."""
        if not self.batches:
            return False
        self.epochs_since_best += 1
        if (quality := self._quality()) > self.best:
            self.best, self.epochs_since_best = quality, 0
            self.best_weights = [parameter.detach().clone() for parameter in self.trained]
        return self.epochs_since_best >= self.patience

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("best", "best_weights", "epochs_since_best")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @torch.no_grad()
    def restore_best(self) -> None:
        for parameter, best in zip(self.trained, self.best_weights, strict=False):
            parameter.copy_(best)
