"""A network's linear maps, and the second moments of what goes into them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import Examples, LabelHead, Model, WordEmbedding, widened

BATCH = 128


def linear_maps(model: Model) -> dict[str, nn.Module]:
    """Its encoder's and head's layers that compute W [z; 1]. For an LSTM, z is the input and the previous state.

    A table of whole words is such a map too. Its z is one-hot, so its moment is diagonal: the words' counts.
    """
    return {
        name: layer
        for name, layer in Model(model.encoder, model.head).named_modules()
        if isinstance(layer, WordEmbedding)
        or (isinstance(layer, nn.LSTM | nn.Linear | LabelHead) and layer.bias is not None)
    }


def matrix(layer: Any) -> Tensor:
    if isinstance(layer, WordEmbedding):
        return layer.weight.T
    if isinstance(layer, nn.LSTM):
        inputs, states, input_bias, state_bias = layer.parameters()
        return torch.cat([inputs, states, (input_bias + state_bias)[:, None]], 1)
    return torch.cat([layer.weight, layer.bias[:, None]], 1)


def times_moment(change: Tensor, moment: Tensor) -> Tensor:
    """Δ M. A word that is newer than the moment has a count of zero."""
    return change @ moment if moment.dim() == 2 else change * widened(moment, change.shape[1])


@torch.no_grad()
def add_moments(moments: dict[str, Tensor], model: Model, examples: Examples) -> None:
    """Add Σ [z; 1][z; 1]ᵀ over the tokens of `examples` to each linear map's entry."""

    def add(name: str, layer: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        z = inputs[0]
        if isinstance(layer, WordEmbedding):
            counts = layer.vocabulary(z[batch.x.mask])[1].bincount(minlength=len(layer.weight)).float()
            moments[name] = counts + widened(moments.get(name, counts[:0]), len(counts))
            return
        if isinstance(layer, nn.LSTM):
            z = torch.cat([z, functional.pad(output[0], (0, 0, 1, -1))], -1)
        # A transformer's inner layers get their tokens packed, with no padding to leave out.
        z = z[:, 1:] if layer is model.head and model.encoder.whole_first else z
        rows = z[batch.x.mask] if z.shape[:2] == batch.x.shape else z.flatten(0, -2)
        rows = functional.pad(rows.float(), (0, 1), value=1)
        with torch.autocast(z.device.type, enabled=False):
            moments[name] = moments[name].addmm_(rows.T, rows) if name in moments else rows.T @ rows

    hooks = [layer.register_forward_hook(partial(add, name)) for name, layer in linear_maps(model).items()]
    model.eval()
    for start in range(0, len(examples), BATCH):
        batch = examples[start : start + BATCH]
        model.head(model.encoder(batch.x))
    for hook in hooks:
        hook.remove()
