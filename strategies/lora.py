"""LoRA: freeze the encoder after the base stage, and give each later task a low-rank adapter of its own."""

import warnings
from typing import Annotated, ClassVar, cast

import peft
from peft.tuners.lora import LoraLayer
from pydantic import Field
from torch import Tensor, nn

from clnlu_bench import Groups, Learner, Model, Search, Strategy, TaskHeads, Tokens

# What the families call their query and value projections, or the one that holds them both.
PROJECTIONS = ["query", "value", "q_lin", "v_lin", "q_proj", "v_proj", "query_proj", "value_proj", "q", "v"]
FUSED_PROJECTIONS = ["c_attn", "query_key_value", "Wqkv"]


def inject_adapter(network: nn.Module, rank: int, name: str) -> None:
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=PROJECTIONS + FUSED_PROJECTIONS)
    # peft warns of a second adapter, and that it has found GPT-2's weights transposed.
    with warnings.catch_warnings(action="ignore"):
        peft.inject_adapter_in_model(config, network, name)


class Adapted(Model):
    """Adapters are numbered from 0 by task, starting after the base tasks, which have none."""

    adapters = 0

    def add_adapter(self, rank: int) -> None:
        inject_adapter(self.encoder.get_submodule("network"), rank, f"task{self.adapters}")
        self.encoder.requires_grad_(False)
        self._switch_to(self.adapters)
        self.adapters += 1

    def _switch_to(self, adapter: int) -> None:
        """peft also makes that adapter the only trainable one."""
        for module in self.encoder.modules():
            if isinstance(module, LoraLayer):
                module.set_adapter([f"task{adapter}"] if adapter >= 0 else [])

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tensor:
        """For a batch of one task, as all batches are. Only the newest task is ever trained."""
        if self.training:
            return super().forward(x, t)
        assert t is not None
        newest = self.adapters - 1
        wanted = newest - (len(cast(TaskHeads, self.head).tasks.labels) - 1 - int(t[0]))
        if wanted == newest:
            return super().forward(x, t)
        self._switch_to(wanted)
        logits = super().forward(x, t)
        self._switch_to(newest)
        return logits


class Lora(Strategy):
    class Settings(Strategy.Settings):
        rank: int = Field(8, ge=1)
        lr: Annotated[float, Search(1e-4, 1e-2, log=True)] = Field(1e-3, gt=0)
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(3, 40, log=True)}

    settings: Settings
    works_with: ClassVar[tuple[str, ...]] = ("tasks",)
    encoders = ("transformer",)
    citation = "Hu et al. 2022, LoRA: Low-Rank Adaptation of Large Language Models"

    def expand(self, learner: Learner) -> None:
        model = learner.model
        learner.model = model = model if isinstance(model, Adapted) else Adapted(model.encoder, model.head)
        model.add_adapter(self.settings.rank)

    def parameter_groups(self, learner: Learner) -> Groups:
        return learner.groups(self.settings.lr)
