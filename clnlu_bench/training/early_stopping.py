"""Early stopping on the current step's dev data."""

from typing import Any

import torch
from torch import Tensor, nn


class EarlyStopping:
    """Keeps the weights of the epoch of the best quality: the dev score, with the lower dev loss to break a tie."""

    def __init__(self, model: nn.Module, patience: int) -> None:
        self.patience = patience
        self.trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.best = (-torch.inf, -torch.inf)
        self.best_weights: list[Tensor] = []
        self.epochs_since_best = 0

    @property
    def is_due(self) -> bool:
        return 0 < self.patience <= self.epochs_since_best

    def consider(self, quality: tuple[float, float]) -> None:
        self.epochs_since_best += 1
        if quality > self.best:
            self.best, self.epochs_since_best = quality, 0
            self.best_weights = [parameter.detach().clone() for parameter in self.trained]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("best", "best_weights", "epochs_since_best")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @torch.no_grad()
    def restore_best(self) -> None:
        for parameter, best in zip(self.trained, self.best_weights, strict=False):
            parameter.copy_(best)
