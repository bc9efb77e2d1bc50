"""KLDA: linear discriminant analysis on random Fourier features of a frozen encoder, as an ensemble of draws."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from clnlu_bench import Search, widened

from ._closed_form import ClosedForm, FourierFeatures, LogOdds, SolvedHead, SummingHead


class Member(SummingHead):
    """A wide kernel's features hardly vary, so their scatter is kept about the class means, and not about zero."""

    def __init__(self, size: int, settings: "Klda.Settings") -> None:
        super().__init__(settings.features, by_task=False)
        self.shrinkage = settings.shrinkage
        self.fourier = FourierFeatures(size, settings.features, settings.gamma)
        self.scatter: Tensor = nn.Buffer(torch.zeros(settings.features, settings.features))

    def lift(self, features: Tensor) -> Tensor:
        return self.fourier.forward(features)

    def add(self, lifted: Tensor, y: Tensor) -> None:
        counts, earlier = self.counts[y, None], (widened(self.sums, len(self.counts)) / self.counts.clamp(min=1)).T[y]
        super().add(lifted, y)
        means = (self.sums / self.counts.clamp(min=1)).T[y]
        # Welford's update. A new label has no earlier mean, and any will do.
        self.scatter.addmm_((lifted - torch.where(counts > 0, earlier, means)).T, lifted - means)

    def solve(self) -> None:
        means = self.sums.double() / self.counts.clamp(min=1)
        centre = self.sums.double().sum(1, keepdim=True) / self.counts.sum()
        covariance = self.scatter.double().div_(self.counts.sum())
        covariance.diagonal().add_(self.shrinkage * covariance.diagonal().mean() + 1e-12)
        weight = torch.cholesky_solve(means - centre, torch.linalg.cholesky(covariance))
        self.weight, self.bias = weight.float(), -0.5 * (weight * (means + centre)).sum(0).float()


class Ensemble(LogOdds):
    """Its scores are the logarithms of its members' mean probabilities."""

    def __init__(self, size: int, by_task: bool, settings: "Klda.Settings") -> None:
        super().__init__(0, by_task)
        self.members = nn.ModuleList(Member(size, settings) for _ in range(settings.members))

    def _members(self) -> list[Member]:
        return [each for each in self.members if isinstance(each, Member)]

    def grow(self, y: Tensor, t: Tensor) -> None:
        super().grow(y, t)
        for member in self._members():
            member.grow(y, t)

    def lift(self, features: Tensor) -> Tensor:
        return features

    def add(self, lifted: Tensor, y: Tensor) -> None:
        super().add(lifted, y)
        for member in self._members():
            member.add(member.lift(lifted), y)

    def solve(self) -> None:
        for member in self._members():
            member.solve()

    def forward(self, features: Tensor, t: Tensor) -> Tensor:
        # With little data, a discriminant can lie far under the usual score of a label that cannot be the answer.
        barred = self.narrowed((self.counts == 0).float().expand(len(features), -1), t) != 0
        scores = (each.lift(features) @ each.weight + each.bias for each in self._members())
        votes = [each.masked_fill(barred, -torch.inf).log_softmax(1) for each in scores]
        return torch.stack(votes).logsumexp(0) - math.log(len(votes))


class Klda(ClosedForm):
    class Settings(ClosedForm.Settings):
        features: int = Field(5000, ge=1)
        members: int = Field(5, ge=1)
        gamma: Annotated[float, Search(1e-4, 1e-1, log=True)] = Field(3e-3, gt=0)
        shrinkage: Annotated[float, Search(1e-3, 1, log=True)] = Field(0.01, gt=0)

    settings: Settings
    works_with = ("tasks", "classes")
    citation = "Momeni, Mazumder and Liu 2025, Continual Learning Using a Kernel-Based Method Over Foundation Models"

    def make_head(self, size: int, by_task: bool) -> SolvedHead:
        return Ensemble(size, by_task, self.settings)
