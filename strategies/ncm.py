"""Nearest class mean on a frozen encoder."""

from torch import Tensor
from torch.nn import functional

from ._closed_form import ClosedForm, SolvedHead, SummingHead


class NearestMean(SummingHead):
    def solve(self) -> None:
        self.weight = functional.normalize(self.sums, dim=0)

    def merged(self, one: Tensor, other: Tensor) -> Tensor:
        return one.maximum(other)


class Ncm(ClosedForm):
    citation = "Mensink et al. 2013, Distance-Based Image Classification"

    def make_head(self, size: int, by_task: bool) -> SolvedHead:
        return NearestMean(size, by_task)
