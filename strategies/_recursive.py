"""Ridge regression on random features, brought up to date from the inverse of their second moment."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._closed_form import FourierFeatures, SolvedHead

TURNS = 3


class TurnedFeatures(nn.Module):
    """Random Fourier features whose frequencies are a random rotation (Yu et al. 2016).

    It is made of Fourier transforms and random phases, so no matrix is stored.
    """

    def __init__(self, size: int, features: int, gamma: float) -> None:
        super().__init__()
        pairs = math.ceil(max(size, features) / 2)
        self.scale = math.sqrt(4 * gamma * pairs)
        self.turns: Tensor = nn.Buffer(2 * math.pi * torch.rand(TURNS, pairs))
        self.phases: Tensor = nn.Buffer(2 * math.pi * torch.rand(features))

    def forward(self, points: Tensor) -> Tensor:
        padded = functional.pad(points, (0, 2 * self.turns.shape[1] - points.shape[1]))
        turned = torch.view_as_complex(padded.unflatten(1, (-1, 2)))
        for turn in torch.polar(torch.ones_like(self.turns), self.turns):
            turned = torch.fft.fft(turned * turn, norm="ortho")
        angles = self.scale * torch.view_as_real(turned).flatten(1)[:, : len(self.phases)] + self.phases
        return math.sqrt(2 / len(self.phases)) * angles.cos()


class RecursiveHead(SolvedHead):
    """Recursive least squares. Keeping (M + λI)⁻¹ makes a small step cheap. Between steps, it is one triangle."""

    def __init__(self, size: int, by_task: bool, features: int, gamma: float, ridge: float) -> None:
        super().__init__(features, by_task)
        self.fourier: nn.Module = TurnedFeatures(size, features, gamma)
        self.inverse_moment: Tensor = nn.Buffer(torch.eye(features) / ridge)
        self.register_load_state_dict_pre_hook(_migrate)  # type: ignore[no-untyped-call]

    def lift(self, features: Tensor) -> Tensor:
        lifted: Tensor = self.fourier(super().lift(features))
        return lifted

    def _triangle(self) -> Tensor:
        return self.weight.new_ones(len(self.weight), len(self.weight), dtype=torch.bool).tril()

    def add(self, lifted: Tensor, y: Tensor) -> None:
        super().add(lifted, y)
        if self.inverse_moment.dim() == 1:
            kept = self._triangle()
            lower = self.weight.new_zeros(kept.shape).masked_scatter_(kept, self.inverse_moment)
            self.inverse_moment = torch.where(kept, lower, lower.T)
        spread = lifted @ self.inverse_moment
        root = torch.linalg.cholesky(spread @ lifted.T + torch.eye(len(y), device=y.device))
        errors = functional.one_hot(y, len(self.counts)) - lifted @ self.weight
        gain, surprise = (torch.linalg.solve_triangular(root, each, upper=False) for each in (spread, errors))
        self.weight.addmm_(gain.T, surprise)
        self.inverse_moment.addmm_(gain.T, gain, alpha=-1)

    def solve(self) -> None:
        self.inverse_moment = self.inverse_moment.masked_select(self._triangle())


def _migrate(head: RecursiveHead, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A kept model of 0.1.0 has a matrix of frequencies."""
    if (frequencies := state.get(f"{prefix}fourier.frequencies")) is not None:
        head.fourier = FourierFeatures(len(frequencies), frequencies.shape[1], gamma=1)
