"""Tensors that gain rows as a stream goes on."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def extended(parameter: Tensor, rows: Tensor) -> nn.Parameter:
    """A parameter with `rows` appended. Old rows keep their place, as Avalanche's plugins expect."""
    return nn.Parameter(torch.cat([parameter.detach(), rows.to(parameter)]), parameter.requires_grad)


def load_grown(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Load a state whose tensors may be larger than the model's."""
    for name, tensor in model.state_dict(keep_vars=True).items():
        if name in state and tensor.shape != state[name].shape:
            tensor.data = tensor.new_empty(state[name].shape)
    model.load_state_dict(state)


class RowTable(nn.Embedding):
    """A large table of which a step reads few rows. While `lookups` is a list, training notes them there."""

    lookups: list[Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.lookups is not None and torch.is_grad_enabled():
            self.lookups.append(input.flatten())
        return super().forward(input)
