"""How the arithmetic is done: mixed precision, and a dropout that is fast on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_precision = ContextVar("precision", default="float32")


@contextmanager
def precision(name: str) -> Iterator[None]:
    """Choose what `mixed_precision` does. Weights, losses and a strategy's own sums stay in float32."""
    token = _precision.set(name)
    try:
        yield
    finally:
        _precision.reset(token)


def mixed_precision(like: Tensor) -> torch.autocast:
    """A context in which matrix products on the device of `like` use the run's precision."""
    return torch.autocast(like.device.type, torch.bfloat16, enabled=_precision.get() == "bfloat16")


def dropout(values: Tensor, rate: float) -> Tensor:
    """Torch draws a CPU mask one number at a time; this takes four from each 64 random bits."""
    if rate == 0 or values.device.type != "cpu":
        return functional.dropout(values, rate)
    count = values.numel()
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(count // 4 + 1)
    keep = bits.view(np.uint16)[:count] >= round(rate * 2**16)
    mask = torch.from_numpy(keep.view(np.uint8)).view(values.shape).to(values.dtype)
    return values * mask.mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input
