"""EWC: a quadratic penalty holds the weights that mattered for earlier experiences."""

import warnings
from typing import Annotated, Any

import torch
from avalanche.training.plugins import EWCPlugin
from avalanche.training.utils import zerolike_params_dict
from pydantic import Field
from torch.nn import functional

from clnlu_bench import Learner, Model, Search, by_position, capturable, from_dataset

from .finetune import FineTune

# Avalanche draws this from torch each time that it makes room for new rows.
warnings.filterwarnings("ignore", "Using a non-tuple sequence", module="avalanche")


class ExampleFisher(EWCPlugin):  # type: ignore[misc]
    """Avalanche squares the mean gradient of a batch. The Fisher information squares each example's."""

    samples = 0

    @capturable
    def before_backward(self, learner: Learner, **_: Any) -> None:
        """Autograd would go over all weights ten times for the penalty, so its gradient is added by hand."""

    @capturable
    @torch.no_grad()
    def after_backward(self, learner: Learner, **_: Any) -> None:
        previous = learner.clock.train_exp_counter - 1
        anchors, importances = self.saved_params[previous], self.importances[previous]
        for name, parameter in learner.model.named_parameters():
            if name in anchors and parameter.grad is not None:
                anchor, weight = (
                    each[name].expand(parameter.shape, parameter.new_zeros) for each in (anchors, importances)
                )
                parameter.grad.addcmul_(weight, parameter - anchor, value=2 * self.ewc_lambda)

    def compute_importances(
        self,
        model: Model,
        criterion: Any,
        optimizer: Any,
        dataset: Any,
        device: torch.device,
        *_: Any,
        **__: Any,
    ) -> Any:
        examples = from_dataset(dataset).sample(self.samples)
        importances = zerolike_params_dict(model)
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
                    importances[name].data.addcmul_(parameter.grad, parameter.grad, value=1 / len(examples))
        return importances


class Ewc(FineTune):
    """The online form (Schwarz et al. 2018), with one anchor and one sum of Fisher diagonals for all steps."""

    class Settings(FineTune.Settings):
        strength: Annotated[float, Search(1, 1e5, log=True)] = Field(100, ge=0)
        decay: float = Field(1, gt=0, le=1)
        fisher_samples: int = Field(200, ge=1)

    settings: Settings
    citation = "Kirkpatrick et al. 2017, Overcoming catastrophic forgetting in neural networks"

    def plugins(self) -> list[EWCPlugin]:
        plugin = ExampleFisher(self.settings.strength / 2, mode="online", decay_factor=self.settings.decay)
        plugin.samples = self.settings.fisher_samples
        return [plugin]
