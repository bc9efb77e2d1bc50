"""Tensors that gain rows as a stream goes on."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def extended(parameter: Tensor, rows: Tensor) -> nn.Parameter:
    """A parameter with `rows` appended. Old rows keep their place, as Avalanche's plugins expect."""
    return nn.Parameter(torch.cat([parameter.detach(), rows.to(parameter)]), parameter.requires_grad)


def load_grown(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Load a state whose tensors may be larger than the model's, and whose buffers it may not have yet."""
    present = model.state_dict(keep_vars=True)
    for name, tensor in state.items():
        if name not in present:
            owner, _, attribute = name.rpartition(".")
            model.get_submodule(owner).register_buffer(attribute, tensor)
        elif present[name].shape != tensor.shape:
            present[name].data = present[name].new_empty(tensor.shape)
    model.load_state_dict(state)


class RowTable(nn.Embedding):
    """A large table of which a step reads few rows. While `lookups` is a list, training notes them there."""

    lookups: list[Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.lookups is not None and torch.is_grad_enabled():
            self.lookups.append(input.flatten())
        return super().forward(input)
