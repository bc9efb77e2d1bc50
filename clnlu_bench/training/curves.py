"""The figures of each epoch of a step. They are the harness's, so they neither count as kept nor are saved."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from clnlu_bench.models.encoder import Fixed

# Of a longer step, only this many evenly spaced epochs are scored for the curve.
MOST_SCORED_EPOCHS = 30


class Curves(Fixed):
    """Tensors stay on their device until the step ends, so that a GPU is not waited for."""

    scores_dev = False

    def __init__(self) -> None:
        self.epochs: list[dict[str, Tensor | float]] = []
        self.noted: dict[str, list[Tensor]] = defaultdict(list)

    def note(self, name: str, value: Tensor | float) -> None:
        self.noted[name].append(torch.as_tensor(value).detach().float().mean())

    def wants_dev(self, epoch: int, epochs: int) -> bool:
        """`epoch` counts from 0. The last is always scored."""
        return self.scores_dev and (epochs - 1 - epoch) % math.ceil(epochs / MOST_SCORED_EPOCHS) == 0

    def end_epoch(self) -> None:
        self.epochs.append({name: torch.stack(values).mean() for name, values in self.noted.items()})
        self.noted.clear()

    def state_dict(self) -> dict[str, Any]:
        self.epochs = [{name: float(value) for name, value in each.items()} for each in self.epochs]
        return {"epochs": self.epochs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epochs = state["epochs"]

    def take(self) -> list[dict[str, float]]:
        """What was noted after the last epoch, or without any, joins the last."""
        if self.noted:
            self.end_epoch()
            self.epochs[-2:] = [{name: value for each in self.epochs[-2:] for name, value in each.items()}]
        epochs, self.epochs = self.state_dict()["epochs"], []
        return [{name: value for name, value in each.items() if math.isfinite(value)} for each in epochs]
