"""EWC: a quadratic penalty holds the weights that mattered for earlier experiences."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from clnlu_bench import Examples, Learner, Model, Search, by_position

from .finetune import FineTune


def fisher_diagonal(model: Model, examples: Examples, device: torch.device) -> dict[str, Tensor]:
    """Avalanche squares the mean gradient of a batch. The Fisher information squares each example's."""
    diagonal = {name: torch.zeros_like(parameter) for name, parameter in model.named_parameters()}
    model.eval()
    for index in range(len(examples)):
        one = examples[index : index + 1]
        there = one.to(device)
        logits, _labels = by_position(model(there.x, there.t), one.y)
        drawn = torch.distributions.Categorical(logits=logits, validate_args=False).sample()
        model.zero_grad()
        functional.cross_entropy(logits, drawn, reduction="sum").backward()
        for name, parameter in model.named_parameters():
            if parameter.grad is not None:
                diagonal[name].addcmul_(parameter.grad, parameter.grad, value=1 / len(examples))
    return diagonal


class Ewc(FineTune):
    """The online form (Schwarz et al. 2018), with one anchor and one sum of Fisher diagonals for all steps."""

    class Settings(FineTune.Settings):
        strength: Annotated[float, Search(1, 1e5, log=True)] = Field(100, ge=0)
        decay: float = Field(1, gt=0, le=1)
        fisher_samples: int = Field(200, ge=1)

    settings: Settings
    citation = "Kirkpatrick et al. 2017, Overcoming catastrophic forgetting in neural networks"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.anchors: dict[str, Tensor] = {}
        self.importances: dict[str, Tensor] = {}

    @torch.no_grad()
    def after_backward(self, learner: Learner, **_: Any) -> None:
        """Autograd would go over all weights ten times for the penalty, so its gradient is added by hand."""
        for name, parameter in learner.model.named_parameters():
            if name in self.anchors and parameter.grad is not None:
                old = slice(len(self.anchors[name]))  # rows for new words and labels are free
                change = parameter[old] - self.anchors[name]
                parameter.grad[old].addcmul_(self.importances[name], change, value=self.settings.strength)

    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        examples = learner.train_data.to("cpu").sample(self.settings.fisher_samples)
        importances = fisher_diagonal(learner.model, examples, learner.device)
        for name, earlier in self.importances.items():
            importances[name][: len(earlier)] += self.settings.decay * earlier
        self.importances = importances
        self.anchors = {name: parameter.detach().clone() for name, parameter in learner.model.named_parameters()}
