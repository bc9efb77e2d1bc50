"""Runs a Hugging Face encoder on a batch without its padding.

All tokens go through the unchanged model as one row. Only attention needs to know where utterances end, so
the function registered here lays them out in a few full bins, attends within each utterance, and packs again.
A GPU has time for the padding and none for the bookkeeping, so there a batch keeps its shape.
"""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from clnlu_bench.models.numerics import dropout as drop

PACKED_ATTENTION = "clnlu_packed"
# The CPU's matrix kernels are compiled for each new shape, so sizes are rounded up to keep shapes few.
MULTIPLE = 16
# A softmax over fewer bfloat16 numbers than a vector register holds is several times slower.
LEAST_WIDTH = 32


def fill_bins(sizes: Sequence[int], width: int) -> list[int]:
    """Where each item starts in bins of `width` laid end to end. The largest item that fits goes in next."""
    waiting = sorted(range(len(sizes)), key=sizes.__getitem__)
    starts, end = [0] * len(sizes), 0
    while waiting:
        room = width - end % width
        if fitting := bisect_right(waiting, room, key=sizes.__getitem__):
            item = waiting.pop(fitting - 1)
            starts[item], end = end, end + sizes[item]
        else:
            end += room
    return starts


class Packing:
    """The T tokens of a batch (B, L) in one row, rounded up by a filler that counts as one more utterance."""

    def __init__(self, mask: Tensor, heads: int, is_causal: bool) -> None:
        real = mask.numpy()
        sizes = [*real.sum(1).tolist(), -int(real.sum()) % MULTIPLE]
        width = max(LEAST_WIDTH, max(sizes) + -max(sizes) % MULTIPLE)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        positions = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
        bins, columns = np.divmod(np.array(fill_bins(sizes, width))[owners] + positions, width)
        # One index moves a token into its bin and splits its heads.
        cells = ((bins[:, None] * heads + np.arange(heads)) * width + columns[:, None]).ravel()
        # Empty cells attend only to each other and are never read, so any token may stand in them.
        sources = np.zeros((bins.max() + 1) * heads * width, dtype=np.int64)
        sources[cells] = np.arange(len(cells))
        held = np.full((bins.max() + 1, 1, width), -1)
        held[bins, 0, columns] = owners
        tensor = torch.from_numpy
        self.shape, self.bin_shape = mask.shape, (len(held), heads, width)
        self.places, self.positions = tensor(np.flatnonzero(real)), tensor(positions * (owners < len(mask)))
        self.cells, self.sources = tensor(cells), tensor(sources)
        visible = tensor(held[..., None] == held[:, :, None])
        self.mask = torch.where(visible.tril() if is_causal else visible, 0.0, -torch.inf)

    def inputs(self, values: Tensor, filler: int) -> Tensor:
        """(B, L, ...) to (1, T, ...)."""
        spare = values.new_full((len(self.positions) - len(self.places), *values.shape[2:]), filler)
        return torch.cat([values.flatten(0, 1).index_select(0, self.places), spare])[None]

    def outputs(self, states: Tensor) -> Tensor:
        """(1, T, d) to (B, L, d), with zeros for padding."""
        grid = states.new_zeros(self.shape.numel(), states.shape[2])
        return grid.index_copy_(0, self.places, states[0, : len(self.places)]).view(*self.shape, -1)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scaling: float, dropout: float) -> Tensor:
        """Written out, since the fused CPU kernel has no dropout."""
        query, key, value = map(self.to_bins, (query, key, value))
        self.mask = self.mask.to(query.dtype)
        weights = torch.add(self.mask, query @ key.transpose(2, 3), alpha=scaling).softmax(-1)
        return self.from_bins(drop(weights, dropout) @ value)

    def to_bins(self, packed: Tensor) -> Tensor:
        """(1, heads, T, d) to (bins, heads, width, d)."""
        rows: Tensor = _Rearrange.apply(packed.transpose(1, 2).flatten(0, 2), self.sources, self.cells)
        return rows.view(*self.bin_shape, -1)

    def from_bins(self, binned: Tensor) -> Tensor:
        """(bins, heads, width, d) to (1, T, heads, d)."""
        rows: Tensor = _Rearrange.apply(binned.flatten(0, 2), self.cells, self.sources)
        return rows.view(1, len(self.positions), self.bin_shape[1], -1)


class Padding:
    """A batch (B, L) as it is. Unlike transformers' own masks, this reads nothing back from the device."""

    def __init__(self, mask: Tensor, is_causal: bool, queries: int | None = None) -> None:
        """With a cache, only the last `queries` tokens pass through the model."""
        self.positions = torch.arange(mask.shape[1], device=mask.device)
        visible = mask[:, None, None]
        if is_causal:
            visible = visible & (self.positions <= self.positions[-(queries or mask.shape[1]) :, None])
        self.mask = torch.where(visible, 0.0, -torch.inf)

    def inputs(self, values: Tensor, filler: int) -> Tensor:
        return values

    def outputs(self, states: Tensor) -> Tensor:
        return states

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scaling: float, dropout: float) -> Tensor:
        self.mask = self.mask.to(query.dtype)
        # On a GPU, cuDNN's kernel would plan anew for each shape.
        with nullcontext() if query.is_cpu else sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            attended = functional.scaled_dot_product_attention(query, key, value, self.mask, dropout, scale=scaling)
        return attended.transpose(1, 2)


def lay_out(mask: Tensor, heads: int, is_causal: bool) -> Packing | Padding:
    is_one_request = len(mask) == 1 and not torch.is_grad_enabled()  # it has no padding to spare
    return Packing(mask, heads, is_causal) if mask.is_cpu and not is_one_request else Padding(mask, is_causal)


class _Rearrange(torch.autograd.Function):
    """`index_select` with a known inverse, by which its gradient is gathered where torch would add it up."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0].index_select(0, ctx.inverse), None, None


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Packing | Padding,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    """From (rows, heads, T, d) to (rows, T, heads, d), as transformers' attention interface asks."""
    if (group := query.shape[1] // key.shape[1]) > 1:  # several queries share a key
        key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
    # Rotary positions leave queries and keys in float32.
    query, key = query.to(value.dtype), key.to(value.dtype)
    return layout.attend(query, key, value, scaling, dropout), None


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
