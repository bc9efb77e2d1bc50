"""Streaming linear discriminant analysis on a frozen encoder."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from clnlu_bench import Search

from ._closed_form import ClosedForm, LogOdds, SolvedHead, SummingHead


class Discriminant(SummingHead, LogOdds):
    """The shared covariance comes from exact sums, where the paper approximates it one example at a time."""

    def __init__(self, size: int, by_task: bool, shrinkage: float) -> None:
        super().__init__(size, by_task)
        self.shrinkage = shrinkage
        self.second_moment: Tensor = nn.Buffer(torch.zeros(size, size))

    def add(self, lifted: Tensor, y: Tensor) -> None:
        super().add(lifted, y)
        self.second_moment.addmm_(lifted.T, lifted)

    def solve(self) -> None:
        means = self.sums.double() / self.counts.clamp(min=1)
        covariance = (self.second_moment - means @ self.sums.double().T) / self.counts.sum()
        identity = torch.eye(len(means), dtype=torch.double, device=means.device)
        weight = torch.linalg.solve(covariance.lerp(identity, self.shrinkage), means)
        self.weight, self.bias = weight.float(), -0.5 * (weight * means).sum(0).float()


class Slda(ClosedForm):
    class Settings(ClosedForm.Settings):
        shrinkage: Annotated[float, Search(1e-6, 1e-2, log=True)] = Field(1e-4, gt=0, le=1)

    settings: Settings
    citation = "Hayes and Kanan 2020, Lifelong Machine Learning with Deep Streaming Linear Discriminant Analysis"

    def make_head(self, size: int, by_task: bool) -> SolvedHead:
        return Discriminant(size, by_task, self.settings.shrinkage)
