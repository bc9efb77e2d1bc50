"""O-LoRA: each step learns a low-rank change B A whose A is held orthogonal to those of all earlier steps."""

from typing import Annotated, Any

import torch
from peft.tuners.lora import LoraLayer
from pydantic import Field
from torch import Tensor

from clnlu_bench import Learner, Search

from .lora import Lora, inject_adapter

ADAPTER = "default"


def adapted_layers(learner: Learner) -> dict[str, Any]:
    return {name: layer for name, layer in learner.model.named_modules() if isinstance(layer, LoraLayer)}


class OLora(Lora):
    """A finished adapter is merged into the weights, and only its A is kept. So prediction needs no task."""

    class Settings(Lora.Settings):
        strength: Annotated[float, Search(0.05, 50, log=True)] = Field(0.5, ge=0)

    settings: Settings
    works_with = ("slots", "tasks", "classes", "frames")
    citation = "Wang et al. 2023, Orthogonal Subspace Learning for Language Model Continual Learning"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.earlier: dict[str, Tensor] = {}

    def expand(self, learner: Learner) -> None:
        if learner.steps_done == 1:
            network = learner.model.encoder.requires_grad_(False).get_submodule("network")
            inject_adapter(network, self.settings.rank, ADAPTER)

    def before_training_exp(self, learner: Learner, **_: Any) -> None:
        for layer in adapted_layers(learner).values():
            layer.reset_lora_parameters(ADAPTER, True)

    def before_backward(self, learner: Learner, **_: Any) -> None:
        for name, earlier in self.earlier.items():
            overlap = earlier @ learner.model.get_parameter(f"{name}.lora_A.{ADAPTER}.weight").T
            learner.loss += self.settings.strength * overlap.square().sum()

    @torch.no_grad()
    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        for name, layer in adapted_layers(learner).items():
            layer.get_base_layer().weight += layer.get_delta_weight(ADAPTER)
            layer.lora_B[ADAPTER].weight.zero_()
            a = layer.lora_A[ADAPTER].weight
            self.earlier[name] = torch.cat([self.earlier.get(name, a[:0]), a])
