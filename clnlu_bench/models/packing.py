"""Runs a Hugging Face encoder on a batch without its padding.

All tokens go through the unchanged model as one row. Only attention needs to know where utterances end, so
the function registered here lays the tokens out by utterance, attends, and packs the result again.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface

from clnlu_bench.models.numerics import dropout as drop

PACKED_ATTENTION = "clnlu_packed"
# The CPU's matrix kernels are compiled for each new shape, so sizes are rounded up to keep shapes few.
TOKEN_MULTIPLE, WIDTH_MULTIPLE = 16, 4


@dataclass(frozen=True)
class Packing:
    """`places` (T,) says where each packed token lies in the flattened (B, L) batch."""

    places: Tensor
    real: Tensor

    @classmethod
    def of(cls, x: Tensor) -> "Packing":
        real = functional.pad(x != 0, (0, -x.shape[1] % WIDTH_MULTIPLE))
        count = int(real.sum())
        real_first = real.flatten().byte().argsort(descending=True, stable=True)
        return cls(real_first[: count + -count % TOKEN_MULTIPLE], real)

    def pack(self, grid: Tensor) -> Tensor:
        """(B, L, ...) to (T, ...)."""
        packed: Tensor = _Pick.apply(grid.flatten(0, 1), self.places)
        return packed

    def unpack(self, packed: Tensor) -> Tensor:
        """(T, ...) to (B, L, ...)."""
        return _spread(packed, self.places, self.real.numel()).view(*self.real.shape, *packed.shape[1:])


def _spread(rows: Tensor, places: Tensor, count: int) -> Tensor:
    return rows.new_zeros(count, *rows.shape[1:]).index_copy_(0, places, rows)


class _Pick(torch.autograd.Function):
    """`index_select` for distinct places, whose gradient can be copied where torch would add it."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, places: Tensor) -> Tensor:
        ctx.places, ctx.count = places, len(rows)
        return rows.index_select(0, places)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _spread(gradients[0], ctx.places, ctx.count), None


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    packing: Packing,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    """From (1, heads, T, d) to (1, T, heads, d), as transformers' attention interface asks."""
    query, key, value = (packing.unpack(each[0].transpose(0, 1)).transpose(1, 2) for each in (query, key, value))
    visible = packing.real[:, None, None, :]
    if dropout and query.device.type == "cpu":  # the fused CPU kernel has no dropout
        hidden = torch.where(visible, 0.0, -torch.inf).to(query.dtype)
        weights = torch.add(hidden, query @ key.transpose(2, 3), alpha=scaling).softmax(-1)
        attended = drop(weights, dropout) @ value
    else:
        attended = functional.scaled_dot_product_attention(query, key, value, visible, dropout, scale=scaling)
    return packing.pack(attended.transpose(1, 2))[None], None


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
