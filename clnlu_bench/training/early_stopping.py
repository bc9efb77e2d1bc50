"""Early stopping on the current step's dev data."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench.models.examples import IGNORE, Examples, widened
from clnlu_bench.scoring.tally import main_metric, scores, tally
from clnlu_bench.streams.stream import Kind
from clnlu_bench.training.inference import predict_all


class EarlyStopping:
    """Keeps the weights of the epoch with the best dev score. The lower dev loss breaks a tie."""

    def __init__(self, model: nn.Module, dev: Examples, kind: Kind, labels: Sequence[str], patience: int) -> None:
        self.model, self.dev, self.labels, self.patience = model, dev, labels, patience
        self.kind: Kind = kind
        self.gold = [[labels[i] for i in row if i != IGNORE] for row in dev.y.reshape(len(dev), -1).tolist()]
        self.trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.best = (-torch.inf, -torch.inf)
        self.best_weights: list[Tensor] = []
        self.epochs_since_best = 0

    def _quality(self) -> tuple[float, float]:
        losses = []

        def decide(x: Tensor, members: Tensor) -> Tensor:
            logits, y = self.model(x, self.dev.t[members]), self.dev.y[members]
            y = widened(y, x.shape[1]) if y.dim() == 2 else y
            losses.append(functional.cross_entropy(logits, y, reduction="sum"))
            return torch.argmax(logits, 1)

        self.model.eval()
        ids = predict_all(decide, self.dev.x, torch.arange(len(self.dev), device=self.dev.x.device))
        self.model.train()
        counted = tally(self.kind, self.gold, ([self.labels[i] for i in row] for row in ids))
        return scores(self.kind, counted).get(main_metric(self.kind), 0), -float(torch.stack(losses).sum())

    def should_stop(self) -> bool:
        """Call after each epoch."""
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
