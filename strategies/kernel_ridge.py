"""Ridge regression on random Fourier features of a frozen encoder, as in RanPAC and KLDA."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from clnlu_bench import Search

from ._closed_form import ClosedForm, FourierFeatures, SolvedHead, SummingHead


class KernelHead(SummingHead):
    def __init__(self, size: int, by_task: bool, features: int, gamma: float, ridge: float) -> None:
        super().__init__(features, by_task)
        self.ridge = ridge
        self.fourier = FourierFeatures(size, features, gamma)
        self.second_moment: Tensor = nn.Buffer(torch.zeros(features, features))

    def lift(self, features: Tensor) -> Tensor:
        return self.fourier.forward(super().lift(features))

    def add(self, lifted: Tensor, y: Tensor) -> None:
        super().add(lifted, y)
        self.second_moment.addmm_(lifted.T, lifted)

    def solve(self) -> None:
        system = self.second_moment.clone()
        system.diagonal().add_(self.ridge)
        self.weight = torch.cholesky_solve(self.sums, torch.linalg.cholesky(system))


class KernelRidge(ClosedForm):
    class Settings(ClosedForm.Settings):
        features: int = Field(4000, ge=1)
        gamma: Annotated[float, Search(0.1, 4, log=True)] = Field(1, gt=0)
        ridge: Annotated[float, Search(0.01, 3, log=True)] = Field(0.1, gt=0)

    settings: Settings
    citation = "McDonnell et al. 2023, RanPAC; Momeni, Mazumder and Liu 2025, KLDA"

    def make_head(self, size: int, by_task: bool) -> SolvedHead:
        return KernelHead(size, by_task, self.settings.features, self.settings.gamma, self.settings.ridge)
